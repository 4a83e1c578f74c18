//! A kernel, with what each engine has made of it.

use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use cardless_ptx::ir;

use crate::{interp, jit};

/// Shared memory is granted in whole pieces, so a small overrun does not fault, as on the card.
const SHARED_GRANULE: u32 = 1024;
/// What a block finds in shared memory, where the card leaves an earlier block's bytes. As an integer or a float of
/// any size it is large, so a missing initialisation shows.
pub(crate) const STALE_BYTE: u8 = 0x5a;

/// Making one is cheap: an engine translates it when it first runs it.
pub struct Kernel {
    ir: Arc<ir::Kernel>,
    instruction_count: OnceLock<usize>,
    needs_cluster: OnceLock<bool>,
    interpreted: OnceLock<interp::Program>,
    pub(crate) compiled: jit::Translations,
    pub(crate) checked: OnceLock<Box<crate::check::Sites>>,
    pub(crate) profiled: OnceLock<Box<crate::profile::Profiled>>,
    /// From the last launch of several blocks; 0 before that.
    nanos_per_warp: AtomicU64,
}

impl Kernel {
    /// Wraps lowered code.
    pub fn new(ir: Arc<ir::Kernel>) -> Self {
        Self {
            ir,
            instruction_count: OnceLock::new(),
            needs_cluster: OnceLock::new(),
            interpreted: OnceLock::new(),
            compiled: jit::Translations::default(),
            checked: OnceLock::new(),
            profiled: OnceLock::new(),
            nanos_per_warp: AtomicU64::new(0),
        }
    }

    /// The lowered code.
    pub fn ir(&self) -> &Arc<ir::Kernel> {
        &self.ir
    }

    /// The entry's name in the PTX.
    pub fn name(&self) -> &str {
        &self.ir.name
    }

    pub(crate) fn instruction_count(&self) -> usize {
        let count = || self.ir.functions.iter().map(|function| function.instructions().count()).sum();
        *self.instruction_count.get_or_init(count)
    }

    pub(crate) fn interpreted(&self) -> &interp::Program {
        self.interpreted.get_or_init(|| interp::Program::new(&self.ir))
    }

    /// Whether its blocks need a [`Seat`](crate::cluster::Seat), even in clusters of one.
    pub(crate) fn needs_cluster(&self) -> bool {
        let mut ops = self.ir.functions.iter().flat_map(ir::Function::instructions).map(|each| each.op);
        *self.needs_cluster.get_or_init(|| ops.any(crate::cluster::is_needed_for))
    }

    /// Shared addresses below this do not fault.
    pub(crate) fn shared_limit(&self, dynamic_bytes: u32) -> u32 {
        (self.ir.dynamic_shared_offset + dynamic_bytes).next_multiple_of(SHARED_GRANULE)
    }

    /// The shared addresses that hold variables.
    pub(crate) fn shared_in_use(&self, dynamic_bytes: u32) -> Range<u32> {
        let dynamic = self.ir.dynamic_shared_offset;
        self.ir.shared_variables.iter().map(|variable| variable.offset).fold(dynamic, u32::min)..dynamic + dynamic_bytes
    }

    pub(crate) fn nanos_per_warp(&self) -> Option<u64> {
        Some(self.nanos_per_warp.load(Ordering::Relaxed)).filter(|&nanos| nanos != 0)
    }

    pub(crate) fn set_nanos_per_warp(&self, nanos: u64) {
        self.nanos_per_warp.store(nanos, Ordering::Relaxed);
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.name()).finish()
    }
}

//! What the checker needs to know of each of a kernel's sites.

use std::sync::atomic::AtomicBool;

use cardless_ptx::ir::{self, AtomicOp, BinaryOp, Location, Op, Order, Scope, SiteId, WgmmaOp};
use rustc_hash::FxHashMap;

use super::discarded::{Threads, discarding_threads};
use super::order::Reach;
use super::polls::deciding_sites;
use super::probes::{Probe, probed};
use super::products::early_use;
use super::provenance::Provenance;
use crate::observe::Probed;
use crate::{Kernel, Operation};

/// All but `op` and `location` is about memory accesses.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    pub(super) op: Op,
    pub(super) location: Location,
    pub(super) operation: Operation,
    /// Of one lane's access, and of each of its elements. 0 where it depends on a texture.
    pub(super) bytes: u32,
    pub(super) element_bytes: u32,
    pub(super) order: Order,
    pub(super) reach: Reach,
    /// Whether it is strong and is about a word that is polled, as opposed to data.
    pub(super) is_flag: bool,
    pub(super) is_deferred: bool,
    pub(super) has_results: bool,
    pub(super) compares: bool,
    /// Whether the thread gets, or the new value depends on, what was there.
    pub(super) uses_old_value: bool,
    /// Whether it is in [`Sites::discarding`].
    pub(super) may_discard: bool,
}

impl Site {
    fn new(site: &ir::Instruction) -> Self {
        let effects = site.op.effects();
        let operation = match (effects.reads.is_empty(), effects.writes.is_empty()) {
            (_, true) => Operation::Read,
            (true, false) => Operation::Write,
            (false, false) => Operation::Atomic,
        };
        let ignores_old_value = match site.op {
            // Cooperative groups initialise their words of shared memory by clearing one bit at a time.
            Op::Atomic(_, AtomicOp::Binary(BinaryOp::And)) => effects.scope == Scope::Block,
            Op::Atomic(_, AtomicOp::Exchange) => true,
            _ => operation == Operation::Write,
        };
        let (element_bytes, elements) = match site.op {
            Op::Load(access) => (access.bytes.into(), site.results.len() as u32),
            Op::Store(access) => (access.bytes.into(), site.operands.len() as u32 - 1),
            Op::Atomic(access, _) => (access.bytes.into(), 1),
            _ => (0, 0),
        };
        Self {
            op: site.op,
            location: site.location,
            operation,
            bytes: element_bytes * elements,
            element_bytes,
            order: effects.order,
            reach: match effects.scope {
                Scope::Block => Reach::Block,
                Scope::Cluster => Reach::Cluster,
                Scope::Device | Scope::System => Reach::Grid,
            },
            is_flag: operation == Operation::Read && effects.order.is_strong() && effects.order != Order::Volatile,
            is_deferred: effects.is_deferred,
            has_results: !site.results.is_empty(),
            compares: matches!(site.op, Op::Atomic(_, AtomicOp::CompareExchange)),
            uses_old_value: !ignores_old_value,
            may_discard: false,
        }
    }

    #[inline]
    pub(super) fn is_strong(&self) -> bool {
        self.operation == Operation::Atomic || self.order.is_strong()
    }

    #[inline]
    pub(super) fn is_volatile_store(&self) -> bool {
        self.operation == Operation::Write && self.order == Order::Volatile
    }

    /// What an asynchronous operation does at its source or its destination.
    pub(super) fn side_of_copy(self, operation: Operation) -> Self {
        Self { operation, order: Order::Weak, reach: Reach::Grid, uses_old_value: false, ..self }
    }

    /// A ticket counts too.
    pub(super) fn may_poll(&self) -> bool {
        self.is_flag || self.operation == Operation::Atomic && self.has_results
    }

    pub(super) fn acquires(&self) -> bool {
        matches!(self.order, Order::Acquire | Order::AcquireRelease | Order::Sequential)
    }

    pub(super) fn releases(&self) -> bool {
        matches!(self.order, Order::Release | Order::AcquireRelease | Order::Sequential)
    }
}

/// All that is known of a kernel apart from its launches.
pub(crate) struct Sites {
    sites: Vec<Site>,
    /// Whether threads can hand anything over through memory: by a fence, a release or a volatile store.
    pub(super) hand_over: bool,
    /// By the completion that it forces, each use of the sums of `wgmma` that no wait precedes.
    pub(super) early_uses: FxHashMap<SiteId, Location>,
    /// By load, the threads that throw its value away.
    pub(super) discarding: FxHashMap<SiteId, Threads>,
    pub(super) provenance: Provenance,
    pub(super) probed: Result<Probed<Probe>, &'static str>,
    /// Compiled code has had to hand many of its blocks back.
    pub(super) is_troubled: AtomicBool,
}

impl Sites {
    pub(super) fn of(kernel: &Kernel) -> Self {
        let (probed, kernel) = (probed(kernel), kernel.ir());
        let mut sites: Vec<_> = kernel.functions.iter().flat_map(ir::Function::instructions).map(Site::new).collect();
        let hand_over = sites.iter().any(|site| {
            matches!(site.op, Op::Fence(..)) || site.bytes > 0 && (site.releases() || site.is_volatile_store())
        });
        for site in kernel.functions.iter().filter(|_| hand_over).flat_map(deciding_sites) {
            sites[site.index()].is_flag |= sites[site.index()].is_strong();
        }
        let discarding: FxHashMap<_, _> = kernel.functions.iter().flat_map(discarding_threads).collect();
        discarding.keys().for_each(|site| sites[site.index()].may_discard = true);
        let mut early_uses = FxHashMap::default();
        for block in kernel.functions.iter().flat_map(|function| &function.blocks) {
            for (index, completion) in block.instructions.iter().enumerate() {
                if matches!(completion.op, Op::Wgmma(WgmmaOp::Complete { keep: None, .. })) {
                    early_uses.extend(
                        early_use(completion, &block.instructions[index + 1..])
                            .map(|it| (completion.location.site, it)),
                    );
                }
            }
        }
        Self {
            sites,
            hand_over,
            early_uses,
            discarding,
            provenance: Provenance::of(kernel),
            probed,
            is_troubled: AtomicBool::new(false),
        }
    }

    pub(super) fn count(&self) -> usize {
        self.sites.len()
    }
}

impl std::ops::Index<SiteId> for Sites {
    type Output = Site;

    #[inline]
    fn index(&self, site: SiteId) -> &Site {
        &self.sites[site.index()]
    }
}

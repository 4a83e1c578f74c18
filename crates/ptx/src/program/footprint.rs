//! What a kernel reaches, and where its shared variables go.

use rustc_hash::{FxHashMap, FxHashSet};

use super::KernelInfo;
use super::linker::{Definition, Links};
use crate::error::{Error, ErrorKind, Unsupported};
use crate::ir::VariableId;
use crate::limits;
use crate::syntax::{Shape, Space};

/// The card keeps the first bytes of a block's shared memory for the system, so variables start after them.
pub(crate) const RESERVED_SHARED_BYTES: u32 = 1024;
const DYNAMIC_SHARED_ALIGNMENT: u32 = 16;
/// Kernels with swizzled tiles count on dynamic memory that starts at a multiple of this, so gaps keep it there.
const SWIZZLE_PERIOD: u32 = 1024;

/// What a kernel uses, with every function that it may call.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Footprint {
    /// Static shared memory, as attributes report it and limits count it.
    pub shared_bytes: u32,
    /// The frames of all of those functions, each counted once.
    pub local_bytes: u32,
    /// The instructions, labels and declarations of all of those functions.
    pub statement_count: usize,
    pub variables: Vec<VariableId>,
    /// Why it cannot run, if it cannot.
    pub unsupported: Option<Unsupported>,
}

impl Footprint {
    pub(super) fn of(links: &Links, kernel: &KernelInfo) -> Self {
        let reach = Reach::of(links, kernel.definition);
        let bodies = || reach.functions.iter().filter_map(|&function| links.summary(function));
        let unsupported = bodies().find_map(|body| body.unsupported.clone()).or(reach.missing.clone());
        Self {
            shared_bytes: SharedLayout::of(links, &reach.variables, 0).static_bytes,
            local_bytes: bodies().fold(0, |bytes, body| bytes.saturating_add(body.frame_bytes)),
            statement_count: bodies().map(|body| body.statement_count).sum(),
            variables: reach.variables.iter().filter_map(|&variable| links.variable_id(variable)).collect(),
            unsupported,
        }
    }
}

/// Looks no further than the kernel's own body, and only if that has been checked, which keeps loading linear. A launch checks the whole.
pub(super) fn check_own_shared_memory(links: &Links, kernel: &KernelInfo) -> Result<(), Error> {
    let uses =
        links.symbol(kernel.definition).body().and_then(|body| body.summary.get()).into_iter().flat_map(|it| &it.uses);
    let used: Vec<_> = uses.map(|&(symbol, _)| links.target(kernel.definition.beside(symbol))).collect();
    if SharedLayout::of(links, &used, 0).static_bytes <= limits::SHARED_BYTES {
        return Ok(());
    }
    let cause = format!("uses more than {} bytes of shared memory", limits::SHARED_BYTES);
    Err(links.error(ErrorKind::Invalid, kernel.definition, &cause))
}

pub(super) struct Reach {
    /// The kernel first. A service is among them only if a pointer may lead to it.
    pub(super) functions: Vec<Definition>,
    /// In the order of their declarations.
    pub(super) variables: Vec<Definition>,
    /// A call to the device runtime.
    missing: Option<Unsupported>,
}

impl Reach {
    pub(super) fn of(links: &Links, kernel: Definition) -> Self {
        let mut reach = Self { functions: vec![kernel], variables: Vec::new(), missing: None };
        let mut seen = FxHashSet::default();
        let (mut next, mut follows_pointers) = (0, false);
        while let Some(&function) = reach.functions.get(next) {
            next += 1;
            let Some(body) = links.summary(function) else { continue };
            for &(used, line) in &body.uses {
                let target = links.target(function.beside(used));
                let symbol = links.symbol(target);
                if symbol.as_variable().is_some() {
                    reach.variables.extend(seen.insert(target).then_some(target));
                } else if symbol.as_function().is_some_and(|function| function.tuning.is_some()) {
                    // A kernel is named only to be launched.
                } else if symbol.is_defined() {
                    reach.functions.extend(seen.insert(target).then_some(target));
                } else if links.service(target).is_none() {
                    reach.missing.get_or_insert_with(|| Unsupported { what: format!("call {}", symbol.name), line });
                }
            }
            if body.calls_indirectly && !std::mem::replace(&mut follows_pointers, true) {
                let exists =
                    |&target: &Definition| links.symbol(target).is_defined() || links.service(target).is_some();
                reach
                    .functions
                    .extend(links.address_taken.iter().copied().filter(exists).filter(|&it| seen.insert(it)));
            }
        }
        reach.variables.sort_unstable();
        reach
    }
}

pub(super) struct SharedLayout {
    /// The address and the size of each static variable.
    pub(super) statics: FxHashMap<Definition, (u32, u32)>,
    pub(super) static_bytes: u32,
    /// The address of every `.extern` array.
    pub(super) dynamic_start: u32,
}

impl SharedLayout {
    /// Leaves `gap` bytes around each variable. Addresses stop growing once they are far past any limit.
    pub(super) fn of(links: &Links, variables: &[Definition], gap: u32) -> Self {
        const FAR: u32 = 1 << 30;
        let mut statics = FxHashMap::default();
        let (mut end, mut dynamic_alignment) = (RESERVED_SHARED_BYTES, None);
        for &definition in variables {
            let Some(Shape { space: Space::Shared, bytes, alignment, .. }) =
                links.symbol(definition).as_variable().map(|variable| variable.shape)
            else {
                continue;
            };
            // MLIR declares one byte, and runs over it into the dynamic memory, which a gap would part from it.
            if bytes == 0 || gap > 0 && bytes == 1 && links.symbol(definition).name.starts_with("__dynamic_shmem__") {
                dynamic_alignment = dynamic_alignment.max(Some(alignment.max(DYNAMIC_SHARED_ALIGNMENT)));
                continue;
            }
            let (start, bytes) = ((end + gap).next_multiple_of(alignment), bytes.min(FAR.into()) as u32);
            statics.insert(definition, (start, bytes));
            end = FAR.min(start + bytes);
        }
        let alignment = dynamic_alignment.unwrap_or(DYNAMIC_SHARED_ALIGNMENT);
        let dynamic_start =
            (end + gap).next_multiple_of(if gap > 0 { alignment.max(SWIZZLE_PERIOD) } else { alignment });
        // The padding before an `.extern` array counts as static memory.
        let end = end.next_multiple_of(dynamic_alignment.unwrap_or(1));
        Self { statics, static_bytes: end - RESERVED_SHARED_BYTES, dynamic_start }
    }
}

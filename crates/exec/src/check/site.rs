//! What the checker needs to know of each of a kernel's sites.

use cardless_ptx::ir::{self, AtomicOp, BinaryOp, Location, Op, Order, Scope, SiteId};

use crate::Operation;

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
    pub(super) scope: Scope,
    pub(super) compares: bool,
    /// Whether the thread gets, or the new value depends on, what was there.
    pub(super) uses_old_value: bool,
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
            scope: effects.scope,
            compares: matches!(site.op, Op::Atomic(_, AtomicOp::CompareExchange)),
            uses_old_value: !ignores_old_value,
        }
    }

    #[inline]
    pub(super) fn is_strong(&self) -> bool {
        self.operation == Operation::Atomic || self.order.is_strong()
    }

    pub(super) fn releases(&self) -> bool {
        matches!(self.order, Order::Release | Order::AcquireRelease | Order::Sequential)
    }
}

pub(crate) struct Sites {
    sites: Vec<Site>,
    /// Whether any is a fence, or an access that has one.
    pub(super) have_fences: bool,
}

impl Sites {
    pub(super) fn of(kernel: &ir::Kernel) -> Self {
        let sites: Vec<_> = kernel.functions.iter().flat_map(ir::Function::instructions).map(Site::new).collect();
        let fences = |site: &Site| matches!(site.op, Op::Fence(..)) || site.bytes > 0 && site.releases();
        Self { have_fences: sites.iter().any(fences), sites }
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

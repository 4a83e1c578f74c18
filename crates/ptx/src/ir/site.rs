//! Names for a kernel's instructions that mean the same in every engine.

use super::Kernel;

/// An instruction as lowering left it. It travels in the instruction's [`Location`](super::Location), so passes keep
/// it: inlined and duplicated copies share one, and what a pass makes has that of the instruction that it replaces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SiteId(pub u32);

impl SiteId {
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

impl Kernel {
    /// Numbers the instructions from 0, function by function and block by block.
    pub(crate) fn number_sites(&mut self) {
        let blocks = self.functions.iter_mut().flat_map(|function| &mut function.blocks);
        for instruction in blocks.flat_map(|block| &mut block.instructions) {
            instruction.location.site = SiteId(self.site_count);
            self.site_count += 1;
        }
    }
}

//! From `.loc` to the line that a user would want to see.

use rustc_hash::FxHashMap;

use crate::module::{Contents, is_library_source};
use crate::syntax::SourcePoint;

#[derive(Default)]
pub(super) struct Locations {
    /// What each point stood for when it was last seen. An `inlined_at` names a point that came before it.
    shown: FxHashMap<SourcePoint, SourcePoint>,
    in_library: FxHashMap<u32, bool>,
}

impl Locations {
    /// The innermost place in the user's own files: its index among the module's files, and its line.
    pub(super) fn resolve(
        &mut self,
        module: &Contents,
        point: SourcePoint,
        inlined_at: Option<SourcePoint>,
    ) -> Option<(usize, u32)> {
        let index = |point: SourcePoint| module.file_numbers.get(&point.file).copied();
        let is_library = || index(point).is_none_or(|index| is_library_source(&module.files[index]));
        let hidden = *self.in_library.entry(point.file).or_insert_with(is_library) || point.line == 0;
        let shown = match inlined_at {
            Some(caller) if hidden => self.shown.get(&caller).copied().unwrap_or(caller),
            _ => point,
        };
        self.shown.insert(point, shown);
        Some((index(shown)?, shown.line)).filter(|_| shown.line != 0)
    }
}

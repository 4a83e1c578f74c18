//! The resources that a graph's nodes use, which it keeps alive and orders its launches by.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::resource::{Kind, Resource};
use crate::usage::Access;

#[derive(Debug, Default)]
pub(super) struct Uses(BTreeMap<usize, (Arc<Resource>, Access)>);

impl Uses {
    pub(super) fn add(&mut self, resource: &Arc<Resource>, access: Access) {
        let entry = self.0.entry(Arc::as_ptr(resource).addr()).or_insert_with(|| (resource.clone(), access));
        entry.1 = entry.1.max(access);
    }

    /// Those that exist outside the graph.
    pub(super) fn into_external(self) -> Vec<(Arc<Resource>, Access)> {
        self.0.into_values().filter(|(resource, _)| !matches!(resource.kind, Kind::InGraph(_))).collect()
    }
}

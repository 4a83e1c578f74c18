//! The parameters of the nodes that signal external semaphores, and of those that wait for them.

use cardless_driver::graph::{Content, NodeRef};

use super::{Parameters, wrong_type};
use crate::calls::prelude::*;
use crate::calls::{signals, waits};

macro_rules! semaphore_nodes {
    ($($query:ident($node:ident, $parameters:ident, $batch:ident) = $kind:ident;)*) => {$(
        impl Parameters for $node<'_> {
            unsafe fn content(&self) -> Result<Content> {
                let semaphores = List::new(self.extSemArray, "extSemArray");
                // SAFETY: the caller's promise.
                unsafe { $batch(semaphores, List::new(self.paramsArray, "paramsArray"), self.numExtSems) }
                    .map(Content::Semaphores)
            }
        }

        pub(crate) fn $query(node: NodeRef, out: Out<$node<'_>>) -> Result<()> {
            let entries = match node.content()? {
                ref content @ Content::Semaphores(ref batch) if content.kind() == $kind => batch.entries.clone(),
                other => return Err(wrong_type(&other)),
            };
            // One list of words holds the handles, and after them the parameters, whose first word is their value.
            const WORDS: usize = size_of::<$parameters>() / 8;
            let parameters = entries.iter().flat_map(|entry| (0..WORDS).map(|word| if word == 0 { entry.1 } else { 0 }));
            let words = entries.iter().map(|entry| entry.0.handle().0).chain(parameters);
            let (list, mut all) = (node.lend(|_| Ok((words.collect(), ())))?, $node::default());
            (all.extSemArray, all.paramsArray) = (list.cast(), list.wrapping_add(entries.len()).cast());
            all.numExtSems = entries.len() as u32;
            out.give(all)
        }
    )*};
}

semaphore_nodes! {
    cuGraphExternalSemaphoresSignalNodeGetParams
        (CUDA_EXT_SEM_SIGNAL_NODE_PARAMS, CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS, signals) = CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL;
    cuGraphExternalSemaphoresWaitNodeGetParams
        (CUDA_EXT_SEM_WAIT_NODE_PARAMS, CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS, waits) = CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT;
}

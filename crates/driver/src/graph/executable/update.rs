//! Gives an executable graph the parameters of another graph of the same shape.

use std::sync::Arc;

use cardless_abi::*;

use super::InstantiateOptions;
use super::plan::{InstantiateError, Plan};
use crate::graph::Content;
use crate::memory::{DeviceAddress, space};
use crate::transfer::{Extent, PitchedRange};
use crate::{Error, Handle};

/// Why an update is refused, in the terms of `CUgraphExecUpdateResultInfo`.
#[derive(Debug)]
pub struct UpdateError {
    pub error: Error,
    pub result: CUgraphExecUpdateResult,
    /// The node of the new graph that does not fit, and its dependency that does not. Either may be null.
    pub node: Handle,
    pub dependency: Handle,
}

impl UpdateError {
    fn new(result: CUgraphExecUpdateResult, node: Handle, reason: &str) -> Self {
        let error = Error::new(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, reason);
        Self { error, result, node, dependency: Handle::NULL }
    }

    fn shape(node: Handle, reason: &str) -> Self {
        Self::new(CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, node, reason)
    }
}

/// The card leaves the result at "success" when it refuses the arguments themselves.
impl From<Error> for UpdateError {
    fn from(error: Error) -> Self {
        Self { error, result: CU_GRAPH_EXEC_UPDATE_SUCCESS, node: Handle::NULL, dependency: Handle::NULL }
    }
}

impl From<InstantiateError> for UpdateError {
    fn from(InstantiateError { error, node, .. }: InstantiateError) -> Self {
        Self::new(CU_GRAPH_EXEC_UPDATE_ERROR, node, &error.to_string())
    }
}

/// `old` with the contents of `new`. Its steps keep their nodes, and stay enabled or disabled.
pub(super) fn updated(old: &Plan, new: &Plan, options: InstantiateOptions) -> Result<Plan, UpdateError> {
    let mut plan = old.clone();
    for (theirs, place) in new.steps.iter().zip(pair(old, new)?) {
        let ours = &mut plan.steps[place];
        let refuse = |(result, reason)| UpdateError::new(result, theirs.node, reason);
        check_change(&ours.content, &theirs.content, options).map_err(refuse)?;
        if ours.nested.len() != theirs.nested.len() {
            return Err(refuse((CU_GRAPH_EXEC_UPDATE_ERROR_NOT_SUPPORTED, "a conditional node has other bodies")));
        }
        ours.content = theirs.content.clone();
        for (ours, theirs) in ours.nested.iter_mut().zip(&theirs.nested) {
            *ours = Arc::new(updated(ours, theirs, options)?);
        }
    }
    Ok(plan)
}

/// For each step of `new`, the place of its counterpart. Exits pair up in order, and so do each pair's dependencies.
fn pair(old: &Plan, new: &Plan) -> Result<Vec<usize>, UpdateError> {
    if old.steps.len() != new.steps.len() || old.exits.len() > new.exits.len() {
        return Err(UpdateError::shape(Handle::NULL, "the graph has another number of nodes, or fewer exits"));
    }
    if let Some(&surplus) = new.exits.get(old.exits.len()) {
        return Err(UpdateError::shape(new.steps[surplus].node, "the graph has more exits"));
    }
    let (mut counterparts, mut is_taken) = (vec![None; new.steps.len()], vec![false; old.steps.len()]);
    for (&theirs, &ours) in new.exits.iter().zip(&old.exits) {
        (counterparts[theirs], is_taken[ours]) = (Some(ours), true);
    }
    for &place in new.order.iter().rev() {
        let (step, ours) = (&new.steps[place], counterparts[place].expect("each step is an exit or precedes one"));
        if step.dependencies.len() != old.steps[ours].dependencies.len() {
            return Err(UpdateError::shape(step.node, "a node has another number of dependencies"));
        }
        for (&(theirs, their_data), &(ours, our_data)) in step.dependencies.iter().zip(&old.steps[ours].dependencies) {
            if their_data != our_data || counterparts[theirs].map_or(is_taken[ours], |paired| paired != ours) {
                let error = UpdateError::shape(step.node, "a node has another dependency");
                return Err(UpdateError { dependency: new.steps[theirs].node, ..error });
            }
            (counterparts[theirs], is_taken[ours]) = (Some(ours), true);
        }
    }
    Ok(counterparts.into_iter().flatten().collect())
}

/// Fails where the card cannot change the one into the other in an executable graph.
pub(super) fn check_change(
    old: &Content,
    new: &Content,
    options: InstantiateOptions,
) -> Result<(), (CUgraphExecUpdateResult, &'static str)> {
    const PARAMETERS: CUgraphExecUpdateResult = CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;
    Err(match (old, new) {
        _ if old.kind() != new.kind() => (CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, "a node has another type"),
        (Content::Kernel(_), Content::Kernel(_)) if old.context() != new.context() => {
            (CU_GRAPH_EXEC_UPDATE_ERROR_UNSUPPORTED_FUNCTION_CHANGE, "a kernel is in another context")
        }
        (Content::Kernel(old), Content::Kernel(new))
            if old.launch.shape().is_cooperative != new.launch.shape().is_cooperative
                || options.uses_node_priority && old.priority != new.priority =>
        {
            (CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED, "a kernel's priority or cooperation is different")
        }
        (Content::Copy(old), Content::Copy(new)) if old.transfer.ranges() != new.transfer.ranges() => {
            if old.owners != new.owners {
                (PARAMETERS, "a copy has memory of another kind or context")
            } else if !is_linear(old.transfer.extent()) || !is_linear(new.transfer.extent()) {
                (PARAMETERS, "a copy of several rows cannot change")
            } else {
                return new.transfer.ranges().into_iter().flatten().try_for_each(check_still_there);
            }
        }
        (Content::Fill(old), Content::Fill(new)) if old.range() != new.range() => {
            let rows = |target: PitchedRange| (!is_linear(target.extent)).then_some((target.extent, target.row_pitch));
            if old.range().and_then(rows) == new.range().and_then(rows) {
                return new.range().into_iter().try_for_each(check_still_there);
            }
            (PARAMETERS, "a memset of several rows cannot change its shape")
        }
        (Content::Values(old), Content::Values(new)) if old.operations().len() != new.operations().len() => {
            (PARAMETERS, "a batch has another number of operations")
        }
        (Content::Semaphores(old), Content::Semaphores(new)) if old.entries.len() != new.entries.len() => {
            (PARAMETERS, "a node has another number of semaphores")
        }
        (Content::Conditional(old), Content::Conditional(new)) if old.kind != new.kind => {
            (CU_GRAPH_EXEC_UPDATE_ERROR_NOT_SUPPORTED, "a conditional node is of another kind")
        }
        _ => return Ok(()),
    })
}

fn is_linear(extent: Extent) -> bool {
    extent.rows == 1 && extent.slices == 1
}

/// The card looks a changed address up again, and by then has forgotten those that the graph itself frees.
fn check_still_there(side: PitchedRange) -> Result<(), (CUgraphExecUpdateResult, &'static str)> {
    if side.is_allocated && space::check(DeviceAddress(side.start), 1).is_err() {
        return Err((CU_GRAPH_EXEC_UPDATE_ERROR, "a copy or memset cannot move to memory that is, or will be, freed"));
    }
    Ok(())
}

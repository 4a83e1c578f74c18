//! Spreads the steps of a launch over queues, so that one branch can run while another waits for it.
//!
//! A step continues the queue of a dependency that is still that queue's last step, and otherwise opens a queue. So queues
//! add no order to the graph's own, until there are too many, and a chain never leaves the stream it was launched in.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::launch::Launch;
use super::plan::{Plan, Step};
use crate::context::Context;
use crate::graph::{Conditional, ConditionalKind, Content};
use crate::operation::Operation;
use crate::stream::{Point, Queue, Work};
use crate::{Result, check};

/// With more branches than this at once, some take turns. The checker gets more, as it sees only races between queues.
const QUEUES: usize = 32;
const CHECKED_QUEUES: usize = 256;

struct Schedule<'a> {
    launch: &'a Arc<Launch>,
    branches: SmallVec<[Branch; 1]>,
    most_branches: usize,
    pushes: u64,
}

struct Branch {
    queue: Arc<Queue>,
    last_push: u64,
}

/// The end of a step.
#[derive(Clone)]
struct StepEnd {
    branch: usize,
    push: u64,
    point: Point,
}

/// Puts the plan after the work so far in `queue`, and gives the points that together are its end.
pub(super) fn submit(plan: &Plan, queue: Arc<Queue>, launch: &Arc<Launch>) -> SmallVec<[Point; 2]> {
    let start = StepEnd { branch: 0, push: 0, point: queue.tail() };
    let most_branches = if check::is_on() { CHECKED_QUEUES } else { QUEUES };
    let mut schedule =
        Schedule { launch, branches: smallvec![Branch { queue, last_push: 0 }], most_branches, pushes: 0 };
    schedule.add_plan(plan, &start).into_iter().map(|mark| mark.point).collect()
}

impl Schedule<'_> {
    fn add_plan(&mut self, plan: &Plan, start: &StepEnd) -> SmallVec<[StepEnd; 2]> {
        let mut ends: SmallVec<[Option<StepEnd>; 8]> = smallvec![None; plan.steps.len()];
        for &place in &plan.order {
            let step = &plan.steps[place];
            let after = latest(step.dependencies.iter().filter_map(|&(other, _)| ends[other].as_ref()), start);
            ends[place] = Some(self.add_step(step, &after));
        }
        latest(plan.exits.iter().filter_map(|&exit| ends[exit].as_ref()), start)
    }

    fn add_step(&mut self, step: &Step, after: &[StepEnd]) -> StepEnd {
        let operation = match &step.content {
            Content::Child => {
                let start = self.push(None, None, after);
                let ends = self.add_plan(&step.nested[0], &start);
                return self.push(None, None, &ends);
            }
            Content::Conditional(conditional) => {
                let (conditional, bodies, launch) = (conditional.clone(), step.nested.clone(), self.launch.clone());
                Some(Operation::Other(Work::new(move |context| {
                    run_conditional(&conditional, &bodies, &launch, context)
                })))
            }
            Content::Kernel(kernel) if step.is_enabled => {
                Some(Operation::Kernel(kernel.launch.clone().in_graph(self.launch.clone())))
            }
            content => step.is_enabled.then(|| content.operation()).flatten(),
        };
        self.push(operation, step.content.context(), after)
    }

    fn push(&mut self, operation: Option<Operation>, context: Option<&Arc<Context>>, after: &[StepEnd]) -> StepEnd {
        if let (None, [only]) = (&operation, after) {
            return only.clone();
        }
        let branch = self.choose_branch(context, after);
        let elsewhere = after.iter().filter(|mark| mark.branch != branch).map(|mark| mark.point.clone());
        let push =
            |work, own: &[Point]| self.branches[branch].queue.push(work, elsewhere.chain(own.to_vec()).collect());
        let point = operation.unwrap_or(Operation::NOTHING).enqueue(push);
        self.pushes += 1;
        self.branches[branch].last_push = self.pushes;
        StepEnd { branch, push: self.pushes, point }
    }

    fn choose_branch(&mut self, context: Option<&Arc<Context>>, after: &[StepEnd]) -> usize {
        let suits = |branch: &Branch| context.is_none_or(|context| branch.queue.context() == context);
        let continues =
            |mark: &&StepEnd| self.branches[mark.branch].last_push == mark.push && suits(&self.branches[mark.branch]);
        if let Some(mark) = after.iter().find(continues) {
            return mark.branch;
        }
        let suitable = self.branches.iter().enumerate().filter(|(_, branch)| suits(branch));
        if self.branches.len() >= self.most_branches
            && let Some((longest_unused, _)) = suitable.min_by_key(|(_, branch)| branch.last_push)
        {
            return longest_unused;
        }
        let queue = Queue::new(context.unwrap_or(self.branches[0].queue.context()).clone());
        self.branches.push(Branch { queue, last_push: 0 });
        self.branches.len() - 1
    }
}

/// The last of `marks` on each branch, or `start` if there are none.
fn latest<'a>(marks: impl Iterator<Item = &'a StepEnd>, start: &StepEnd) -> SmallVec<[StepEnd; 2]> {
    let mut latest = SmallVec::<[&StepEnd; 2]>::new();
    for mark in marks {
        match latest.iter_mut().find(|other| other.branch == mark.branch) {
            Some(other) if other.push < mark.push => *other = mark,
            Some(_) => {}
            None => latest.push(mark),
        }
    }
    if latest.is_empty() { smallvec![start.clone()] } else { latest.into_iter().cloned().collect() }
}

fn run_conditional(
    conditional: &Conditional,
    bodies: &[Arc<Plan>],
    launch: &Arc<Launch>,
    context: &Arc<Context>,
) -> Result<()> {
    let queue = Queue::new(context.clone());
    while context.check().is_ok()
        && let Some(body) = bodies.get(conditional.choose()?)
    {
        submit(body, queue.clone(), launch).iter().for_each(Point::reach);
        if conditional.kind != ConditionalKind::While {
            break;
        }
    }
    Ok(())
}

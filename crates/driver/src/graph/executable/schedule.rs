//! Spreads the steps of a launch over lanes, so that one branch can run while another waits for it.
//!
//! A step continues the lane of a dependency that is still that lane's last step, and otherwise opens a lane. So lanes
//! add no order to the graph's own, until there are too many, and a chain never leaves the stream it was launched in.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::plan::{Plan, Step};
use crate::context::Context;
use crate::graph::{Conditional, ConditionalKind, Content};
use crate::stream::{Lane, Operation, Point};
use crate::{Driver, Result};

/// With more branches than this at once, some take turns. The checker gets more, as it sees only races between lanes.
const LANES: usize = 32;
const CHECKED_LANES: usize = 256;

struct Schedule {
    tracks: SmallVec<[Track; 1]>,
    most_tracks: usize,
    pushes: u64,
}

struct Track {
    lane: Lane,
    last_push: u64,
}

/// The end of a step.
#[derive(Clone)]
struct Mark {
    track: usize,
    push: u64,
    point: Point,
}

/// Puts the plan after the work so far in `lane`, and gives the points that together are its end.
pub(super) fn submit(plan: &Plan, lane: Lane) -> SmallVec<[Point; 2]> {
    let start = Mark { track: 0, push: 0, point: lane.tail() };
    let most_tracks = if Driver::running().settings.is_checking() { CHECKED_LANES } else { LANES };
    let mut schedule = Schedule { tracks: smallvec![Track { lane, last_push: 0 }], most_tracks, pushes: 0 };
    schedule.add_plan(plan, &start).into_iter().map(|mark| mark.point).collect()
}

impl Schedule {
    fn add_plan(&mut self, plan: &Plan, start: &Mark) -> SmallVec<[Mark; 2]> {
        let mut ends: SmallVec<[Option<Mark>; 8]> = smallvec![None; plan.steps.len()];
        for &place in &plan.order {
            let step = &plan.steps[place];
            let after = latest(step.dependencies.iter().filter_map(|&(other, _)| ends[other].as_ref()), start);
            ends[place] = Some(self.add_step(step, &after));
        }
        latest(plan.exits.iter().filter_map(|&exit| ends[exit].as_ref()), start)
    }

    fn add_step(&mut self, step: &Step, after: &[Mark]) -> Mark {
        let operation = match &step.content {
            Content::Child => {
                let start = self.push(None, None, after);
                let ends = self.add_plan(&step.nested[0], &start);
                return self.push(None, None, &ends);
            }
            Content::Conditional(conditional) => {
                let (conditional, bodies) = (conditional.clone(), step.nested.clone());
                Some(Operation::task(move |context| run_conditional(&conditional, &bodies, context)))
            }
            content => step.is_enabled.then(|| content.operation()).flatten(),
        };
        self.push(operation, step.content.context(), after)
    }

    fn push(&mut self, operation: Option<Operation>, context: Option<&Arc<Context>>, after: &[Mark]) -> Mark {
        if let (None, [only]) = (&operation, after) {
            return only.clone();
        }
        let track = self.choose_track(context, after);
        let elsewhere = after.iter().filter(|mark| mark.track != track).map(|mark| mark.point.clone());
        let point = self.tracks[track].lane.push(operation, &elsewhere.collect::<SmallVec<[_; 2]>>());
        self.pushes += 1;
        self.tracks[track].last_push = self.pushes;
        Mark { track, push: self.pushes, point }
    }

    fn choose_track(&mut self, context: Option<&Arc<Context>>, after: &[Mark]) -> usize {
        let suits = |track: &Track| context.is_none_or(|context| track.lane.context() == context);
        let continues =
            |mark: &&Mark| self.tracks[mark.track].last_push == mark.push && suits(&self.tracks[mark.track]);
        if let Some(mark) = after.iter().find(continues) {
            return mark.track;
        }
        let suitable = self.tracks.iter().enumerate().filter(|(_, track)| suits(track));
        if self.tracks.len() >= self.most_tracks
            && let Some((longest_unused, _)) = suitable.min_by_key(|(_, track)| track.last_push)
        {
            return longest_unused;
        }
        let lane = Lane::new(context.unwrap_or(self.tracks[0].lane.context()));
        self.tracks.push(Track { lane, last_push: 0 });
        self.tracks.len() - 1
    }
}

/// The last of `marks` on each track, or `start` if there are none.
fn latest<'a>(marks: impl Iterator<Item = &'a Mark>, start: &Mark) -> SmallVec<[Mark; 2]> {
    let mut latest = SmallVec::<[&Mark; 2]>::new();
    for mark in marks {
        match latest.iter_mut().find(|other| other.track == mark.track) {
            Some(other) if other.push < mark.push => *other = mark,
            Some(_) => {}
            None => latest.push(mark),
        }
    }
    if latest.is_empty() { smallvec![start.clone()] } else { latest.into_iter().cloned().collect() }
}

fn run_conditional(conditional: &Conditional, bodies: &[Arc<Plan>], context: &Arc<Context>) -> Result<()> {
    let lane = Lane::new(context);
    while context.check().is_ok()
        && let Some(body) = bodies.get(conditional.choose()?)
    {
        submit(body, lane.clone()).iter().for_each(Point::reach);
        if conditional.kind != ConditionalKind::While {
            break;
        }
    }
    Ok(())
}

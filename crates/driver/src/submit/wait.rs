//! The host's waits and queries. After a wait, kernels' output is written and pools give back their surplus.

use cardless_exec::profile::HostCounts;

use crate::context::{Context, GreenContext};
use crate::graph::capture;
use crate::stream::{Event, Point, Stream, check_may_wait};
use crate::{Driver, Result, environment, pool};

pub fn for_stream(stream: &Stream) -> Result<()> {
    capture::check_stream_wait(stream)?;
    reach(&stream.ends(), stream.context())
}

pub fn for_event(event: &Event) -> Result<()> {
    capture::check_event_query(event)?;
    reach(&event.points(), event.context())
}

pub fn for_context(context: &Context) -> Result<()> {
    capture::check_context_wait(context)?;
    context.finish_work()?;
    reach(&[], context)
}

pub fn for_green_context(green: &GreenContext) -> Result<()> {
    capture::check_context_wait(green.primary())?;
    reach(&green.ends(), green.primary())
}

pub fn is_stream_done(stream: &Stream) -> Result<bool> {
    capture::check_stream_wait(stream)?;
    poll(&stream.ends(), stream.context())
}

/// Whether the latest recording has been reached. So it has, if there was none.
pub fn is_event_done(event: &Event) -> Result<bool> {
    capture::check_event_query(event)?;
    poll(&event.points(), event.context())
}

/// `None` while either event has not been reached.
pub fn milliseconds_between(start: &Event, end: &Event) -> Result<Option<f32>> {
    end.context().check()?;
    [start, end].into_iter().try_for_each(capture::check_event_timing)?;
    end.milliseconds_since(start)
}

/// Follows a launch. The checker sees no wait, since the program may well run without `CUDA_LAUNCH_BLOCKING`.
pub(super) fn if_launches_block(stream: &Stream) -> Result<()> {
    if !environment::get().launch_blocking || capture::is_capturing(stream) {
        return Ok(());
    }
    stream.tail().reach_unobserved();
    reach(&[], stream.context())
}

pub(super) fn reach(points: &[Point], context: &Context) -> Result<()> {
    check_may_wait()?;
    if let Some(profiler) = Driver::running().executor.profiler() {
        profiler.count(HostCounts { waits: 1, ..HostCounts::default() });
    }
    points.iter().for_each(Point::reach);
    pool::release_surplus();
    context.console().flush();
    context.check()
}

fn poll(points: &[Point], context: &Context) -> Result<bool> {
    let is_done = points.iter().all(Point::poll);
    context.check().map(|()| is_done)
}

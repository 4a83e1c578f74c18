//! Events: each remembers the point at which it was last recorded, and when that was reached.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use cardless_abi::*;
use parking_lot::Mutex;

use super::queue::Points;
use super::{Point, check_may_wait};
use crate::context::Context;
use crate::graph::capture::{self, CapturedEvent};
use crate::sharing::SharedEvent;
use crate::{Error, Handle, HandleKind, HandleTable, Result};

static EVENTS: HandleTable<Event> = HandleTable::new(HandleKind::Event, CUDA_ERROR_INVALID_HANDLE);

#[derive(Clone, Copy, Debug, Default)]
pub struct EventOptions {
    pub timed: bool,
    pub interprocess: bool,
}

pub struct Event {
    handle: Handle,
    context: Arc<Context>,
    options: EventOptions,
    latest: Mutex<Option<Recording>>,
    /// Set while its latest recording is one in a capture.
    captured: Mutex<Option<CapturedEvent>>,
    shared: Option<SharedEvent>,
}

/// One use of an event, which is complete when its points are reached.
#[derive(Clone)]
pub struct Recording {
    points: Points,
    time: Option<Arc<OnceLock<Instant>>>,
}

impl Recording {
    /// For a timed event, `time` must be set before the last of `points` is reached.
    pub fn new(points: impl IntoIterator<Item = Point>, time: Option<Arc<OnceLock<Instant>>>) -> Self {
        Self { points: points.into_iter().collect(), time }
    }

    pub fn points(&self) -> &[Point] {
        &self.points
    }

    fn is_done(&self) -> bool {
        self.points.iter().all(Point::poll)
    }
}

impl Event {
    pub fn create(context: &Arc<Context>, options: EventOptions) -> Result<Arc<Self>> {
        Self::create_with(context, options, options.interprocess.then(SharedEvent::new).transpose()?)
    }

    pub(crate) fn create_with(
        context: &Arc<Context>,
        options: EventOptions,
        shared: Option<SharedEvent>,
    ) -> Result<Arc<Self>> {
        let event = EVENTS.insert_with(|handle| Self { shared, ..Self::new(handle, context, options) })?;
        context.sweep_if_destroyed(release_all)?;
        Ok(event)
    }

    /// An untimed event without a handle, for the driver's own use.
    pub fn hidden(context: &Arc<Context>) -> Arc<Self> {
        Arc::new(Self::new(Handle::NULL, context, EventOptions::default()))
    }

    pub fn get(handle: Handle) -> Result<Arc<Self>> {
        Ok(EVENTS.get(handle)?)
    }

    pub fn destroy(handle: Handle) -> Result<()> {
        EVENTS.remove(handle)?;
        Ok(())
    }

    pub fn handle(&self) -> Handle {
        self.handle
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    pub fn options(&self) -> EventOptions {
        self.options
    }

    pub fn is_timed(&self) -> bool {
        self.options.timed
    }

    pub fn latest(&self) -> Option<Recording> {
        let mut latest = self.latest.lock();
        if let Some(point) = self.shared().and_then(|shared| shared.foreign_recording(&self.context)) {
            *latest = Some(Recording::new(point, None));
        }
        latest.clone()
    }

    pub fn set_latest(&self, recording: Recording) {
        let _earlier = self.latest.lock().replace(recording);
        *self.captured.lock() = None;
    }

    pub(crate) fn captured(&self) -> Option<CapturedEvent> {
        self.captured.lock().clone()
    }

    pub(crate) fn set_captured(&self, captured: CapturedEvent) {
        *self.captured.lock() = Some(captured);
    }

    pub(crate) fn shared(&self) -> Option<&SharedEvent> {
        self.shared.as_ref()
    }

    /// Whether the latest recording has been reached. So it has, if there was none.
    pub fn is_done(&self) -> Result<bool> {
        capture::check_event_query(self)?;
        let is_done = self.latest().is_none_or(|recording| recording.is_done());
        self.context.check()?;
        Ok(is_done)
    }

    pub fn synchronize(&self) -> Result<()> {
        check_may_wait()?;
        capture::check_event_query(self)?;
        self.latest().iter().flat_map(Recording::points).for_each(Point::reach);
        crate::pool::release_surplus();
        self.context.console().flush();
        self.context.check()
    }

    /// Milliseconds from `start` to this event, or `None` while either has not been reached.
    pub fn milliseconds_since(&self, start: &Event) -> Result<Option<f32>> {
        self.context.check()?;
        [start, self].into_iter().try_for_each(capture::check_event_timing)?;
        if self.context != start.context {
            return Err(Error::new(CUDA_ERROR_INVALID_HANDLE, "the events belong to different contexts"));
        }
        Ok(start.time()?.zip(self.time()?).map(|(start, end)| {
            let seconds = end.duration_since(start).as_secs_f64() - start.duration_since(end).as_secs_f64();
            (seconds * 1e3) as f32
        }))
    }

    pub(super) fn record_now(&self) {
        self.set_latest(Recording::new([], self.is_timed().then(|| Arc::new(Instant::now().into()))));
    }

    fn new(handle: Handle, context: &Arc<Context>, options: EventOptions) -> Self {
        Self {
            handle,
            context: context.clone(),
            options,
            latest: Mutex::new(None),
            captured: Mutex::new(None),
            shared: None,
        }
    }

    fn time(&self) -> Result<Option<Instant>> {
        let refuse = |reason| Error::new(CUDA_ERROR_INVALID_HANDLE, format!("event {} {reason}", self.handle));
        let recording = self.latest().ok_or_else(|| refuse("has not been recorded"))?;
        let time = recording.time.as_ref().ok_or_else(|| refuse("was created without timing"))?;
        Ok(recording.is_done().then(|| time.get().copied()).flatten())
    }
}

pub(super) fn release_all(context: &Context) {
    EVENTS.remove_where(|event| *event.context == *context);
}

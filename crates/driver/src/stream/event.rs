//! Events: each remembers the point at which it was last recorded, and when that was reached.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use cardless_abi::*;
use parking_lot::Mutex;

use super::work::Action;
use super::{Point, Points, SharedEvent, Work};
use crate::context::Context;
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

/// Which of the recordings in which capture an event stands for.
#[derive(Clone, Copy)]
pub(crate) struct CapturedEvent {
    pub capture: u64,
    pub recording: usize,
}

/// One use of an event.
#[derive(Clone)]
struct Recording {
    /// `None` if it was known to be reached.
    point: Option<Point>,
    /// Of a timed event. It is set before the point is reached.
    time: Option<Arc<OnceLock<Instant>>>,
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
        let (latest, captured) = Default::default();
        let event = EVENTS.insert_with(|handle| Self {
            handle,
            context: context.clone(),
            options,
            latest,
            captured,
            shared,
        })?;
        context.sweep_if_destroyed(release_all)?;
        Ok(event)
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

    /// Makes the event stand for the point after the work that it has `push` queue.
    pub(crate) fn record(&self, push: impl FnOnce(Work) -> Point) -> Point {
        let time = self.options.timed.then(Arc::default);
        let point = push(match (time.clone(), &self.shared) {
            (Some(time), _) => Work { action: Action::Stamp(time), ..Work::NOTHING },
            (None, shared) => shared.as_ref().map_or(Work::NOTHING, SharedEvent::announce),
        });
        let _earlier = self.latest.lock().replace(Recording { point: Some(point.clone()), time });
        *self.captured.lock() = None;
        point
    }

    pub(crate) fn is_recorded(&self) -> bool {
        self.latest().is_some()
    }

    /// What a wait for its latest recording waits for.
    pub(crate) fn points(&self) -> Points {
        self.latest().and_then(|recording| recording.point).into_iter().collect()
    }

    pub(crate) fn captured(&self) -> Option<CapturedEvent> {
        *self.captured.lock()
    }

    pub(crate) fn set_captured(&self, captured: CapturedEvent) {
        *self.captured.lock() = Some(captured);
    }

    pub(crate) fn shared(&self) -> Option<&SharedEvent> {
        self.shared.as_ref()
    }

    /// Milliseconds from `start` to this event, or `None` while either has not been reached.
    pub(crate) fn milliseconds_since(&self, start: &Event) -> Result<Option<f32>> {
        if self.context != start.context {
            return Err(Error::new(CUDA_ERROR_INVALID_HANDLE, "the events belong to different contexts"));
        }
        Ok(start.time()?.zip(self.time()?).map(|(start, end)| {
            let seconds = end.duration_since(start).as_secs_f64() - start.duration_since(end).as_secs_f64();
            (seconds * 1e3) as f32
        }))
    }

    fn latest(&self) -> Option<Recording> {
        let mut latest = self.latest.lock();
        if let Some(point) = self.shared().and_then(|shared| shared.foreign_recording(&self.context)) {
            *latest = Some(Recording { point, time: None });
        }
        latest.clone()
    }

    fn time(&self) -> Result<Option<Instant>> {
        let refuse = |reason| Error::new(CUDA_ERROR_INVALID_HANDLE, format!("event {} {reason}", self.handle));
        let recording = self.latest().ok_or_else(|| refuse("has not been recorded"))?;
        let time = recording.time.as_ref().ok_or_else(|| refuse("was created without timing"))?;
        Ok(recording.point.iter().all(Point::poll).then(|| time.get().copied()).flatten())
    }
}

pub(super) fn release_all(context: &Context) {
    EVENTS.remove_where(|event| *event.context == *context);
}

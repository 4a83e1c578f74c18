//! Events that several processes record and wait for.
//!
//! A shared page counts the recordings that have been submitted, and holds the highest that has been reached. To wait
//! for another process's recording is to wait for a local stream that polls the page.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use cardless_abi::*;

use super::{Purpose, Ticket};
use crate::context::Context;
use crate::memory::{Backing, Storage};
use crate::stream::{Event, EventOptions, Lane, Operation, Point, poll_until};
use crate::{Error, Result};

const PAGE: usize = 4096;

/// The words of the page.
#[derive(Clone, Copy)]
enum Word {
    Submitted,
    Reached,
    /// The process that made the latest recording.
    Recorder,
}

pub(crate) struct SharedEvent {
    page: Arc<Backing>,
    /// The number of this event's own latest recording, which needs no polling.
    own: AtomicU64,
}

impl SharedEvent {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self::on(Backing::shareable(PAGE)?))
    }

    /// Counts a recording. The result tells the other processes when a stream reaches it.
    pub(crate) fn announce(&self) -> Operation {
        word(&self.page, Word::Recorder).store(std::process::id().into(), Ordering::Relaxed);
        let number = word(&self.page, Word::Submitted).fetch_add(1, Ordering::AcqRel) + 1;
        self.own.store(number, Ordering::Relaxed);
        let page = self.page.clone();
        Operation::task(move |_| {
            word(&page, Word::Reached).fetch_max(number, Ordering::AcqRel);
            Ok(())
        })
    }

    /// If the latest recording was made elsewhere: the point that follows it, or `None` once it has been reached.
    pub(crate) fn foreign_recording(&self, context: &Arc<Context>) -> Option<Option<Point>> {
        let number = word(&self.page, Word::Submitted).load(Ordering::Acquire);
        if self.own.swap(number, Ordering::Relaxed) == number {
            return None;
        }
        let (page, recorder) = (self.page.clone(), word(&self.page, Word::Recorder).load(Ordering::Relaxed));
        let is_reached = move || word(&page, Word::Reached).load(Ordering::Acquire) >= number;
        if is_reached() {
            return Some(None);
        }
        let wait = Operation::task(move |context| {
            poll_until(context, || is_reached() || !is_running(recorder));
            if is_reached() || context.check().is_err() {
                return Ok(());
            }
            Err(Error::new(
                CUDA_ERROR_LAUNCH_FAILED,
                format!("process {recorder} ended before it reached a shared event"),
            ))
        });
        Some(Some(Lane::new(context).push(Some(wait), &[])))
    }

    fn on(page: Backing) -> Self {
        Self { page: Arc::new(page), own: AtomicU64::new(0) }
    }
}

fn word(page: &Backing, word: Word) -> &AtomicU64 {
    page.atomic_u64(word as usize * size_of::<u64>())
}

/// A process that has ended has no program any more, even before its parent has noticed.
fn is_running(process: u64) -> bool {
    let program = std::fs::read_link(format!("/proc/{process}/exe"));
    !program.is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
}

impl Event {
    pub fn export(&self) -> Result<Ticket> {
        let refuse = || Error::new(CUDA_ERROR_INVALID_HANDLE, "the event was created without CU_EVENT_INTERPROCESS");
        let storage = Storage::without_margins(self.shared().ok_or_else(refuse)?.page.clone(), 0);
        Ticket::new(&storage, PAGE, self.context().device(), Purpose::Event)
    }

    pub fn open(context: &Arc<Context>, ticket: &Ticket) -> Result<Arc<Self>> {
        let refuse = || Error::new(CUDA_ERROR_MAP_FAILED, "cuIpcGetEventHandle did not make this handle");
        if !ticket.is_for(Purpose::Event) {
            return Err(refuse());
        }
        ticket.check_foreign()?;
        let page = Some(ticket.open()?).filter(|page| page.size() == PAGE).ok_or_else(refuse)?;
        Self::create_with(context, EventOptions { timed: false, interprocess: true }, Some(SharedEvent::on(page)))
    }
}

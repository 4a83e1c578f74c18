//! Events that several processes record and wait for.
//!
//! A shared page counts the recordings that have been submitted, and holds the highest that has been reached. To wait
//! for another process's recording is to wait for a local queue that polls the page.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use cardless_abi::*;

use super::{Point, Points, Queue, Work, poll_until};
use crate::context::Context;
use crate::memory::{Backing, PAGE};
use crate::{Error, Result};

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
    pub(crate) fn announce(&self) -> Work {
        word(&self.page, Word::Recorder).store(std::process::id().into(), Ordering::Relaxed);
        let number = word(&self.page, Word::Submitted).fetch_add(1, Ordering::AcqRel) + 1;
        self.own.store(number, Ordering::Relaxed);
        let page = self.page.clone();
        Work::infallible(move || _ = word(&page, Word::Reached).fetch_max(number, Ordering::AcqRel))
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
        let wait = Work::new(move |context| {
            poll_until(context, || is_reached() || !is_running(recorder));
            if is_reached() || context.check().is_err() {
                return Ok(());
            }
            Err(Error::new(
                CUDA_ERROR_LAUNCH_FAILED,
                format!("process {recorder} ended before it reached a shared event"),
            ))
        });
        Some(Some(Queue::new(context.clone()).push(wait, Points::new())))
    }

    pub(crate) fn page(&self) -> &Arc<Backing> {
        &self.page
    }

    pub(crate) fn on(page: Backing) -> Self {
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

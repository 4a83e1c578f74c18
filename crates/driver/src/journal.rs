//! The latest failures, kept for programs that ask for them whatever is printed.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;

use cardless_abi::*;
use parking_lot::Mutex;

use crate::{Error, Handle, HandleKind, HandleTable, Result};

const CAPACITY: usize = 100;

static JOURNAL: Mutex<Journal> = Mutex::new(Journal { latest: VecDeque::new(), count: 0 });
static LISTENERS: HandleTable<Listener> = HandleTable::new(HandleKind::Callback, CUDA_ERROR_INVALID_VALUE);

thread_local! {
    /// A listener's own failing calls are not passed to listeners, which could go on for ever.
    static IS_IN_LISTENER: Cell<bool> = const { Cell::new(false) };
}

struct Journal {
    /// Kept unformatted, since nearly all are never read.
    latest: VecDeque<(&'static str, Error)>,
    /// Of all failures so far, wrapping round.
    count: u32,
}

/// Is told of each failure, on the thread where it happens.
pub struct Listener(Box<dyn Fn(&str) + Send + Sync>);

impl Listener {
    pub fn register(listen: impl Fn(&str) + Send + Sync + 'static) -> Result<Handle> {
        Ok(LISTENERS.insert(Arc::new(Self(Box::new(listen))))?)
    }

    pub fn unregister(handle: Handle) -> Result<()> {
        LISTENERS.remove(handle)?;
        Ok(())
    }
}

pub(crate) fn record(source: &'static str, error: &Error) {
    let mut journal = JOURNAL.lock();
    if journal.latest.len() == CAPACITY {
        journal.latest.pop_front();
    }
    journal.latest.push_back((source, error.clone()));
    journal.count = journal.count.wrapping_add(1);
    drop(journal);
    if !IS_IN_LISTENER.replace(true) {
        LISTENERS.entries().iter().for_each(|(_, listener)| listener.0(&line(source, error)));
        IS_IN_LISTENER.set(false);
    }
}

/// The lines that are still kept from position `from` on, and the position after them.
pub fn read(from: Option<u32>) -> (Vec<String>, u32) {
    let journal = JOURNAL.lock();
    let wanted = from.map_or(CAPACITY, |from| journal.count.wrapping_sub(from) as usize);
    let entries = journal.latest.iter().skip(journal.latest.len().saturating_sub(wanted));
    (entries.map(|(source, error)| line(source, error)).collect(), journal.count)
}

pub(crate) fn line(source: &str, error: &Error) -> String {
    format!("cardless: {source}: {error} ({:?})\n", error.status())
}

//! Which streams use a resource, so that others can wait for them.
//!
//! A resource that stays on one stream costs one atomic load for each use. No event is recorded until a second stream
//! turns up, which then waits for all that the first has queued so far.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use crate::stream::Queue;
use crate::{Result, lock};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    Read,
    Write,
}

#[derive(Default)]
pub(crate) struct Usage {
    /// For each `Access`, the address of a queue in `users` that may have it without waiting, or 0.
    admitted: [AtomicUsize; 2],
    users: Mutex<Users>,
}

#[derive(Clone, Default)]
struct Users {
    writer: Option<Arc<Queue>>,
    /// The other queues that read since the last write. Each has already waited for `writer`.
    readers: Vec<Arc<Queue>>,
}

impl Users {
    /// The queues that `access` conflicts with.
    fn rivals(&self, access: Access) -> impl Iterator<Item = &Arc<Queue>> {
        self.writer.iter().chain(self.readers.iter().filter(move |_| access == Access::Write))
    }
}

impl Usage {
    #[inline]
    pub(crate) fn admits(&self, queue: &Arc<Queue>, access: Access) -> bool {
        self.admitted[access as usize].load(Ordering::Acquire) == Arc::as_ptr(queue).addr()
    }

    /// Makes `queue` wait for the uses that conflict with `access`, and notes it as a user.
    pub(crate) fn admit(&self, queue: &Arc<Queue>, access: Access) -> Result<()> {
        let is_this = |other: &Arc<Queue>| Arc::ptr_eq(other, queue);
        let mut users = lock(&self.users);
        let follows_writer = users.rivals(Access::Write).any(is_this);
        for rival in users.rivals(access).skip(usize::from(follows_writer && users.writer.is_some())) {
            if !is_this(rival) {
                queue.follow(rival)?;
            }
        }
        match access {
            Access::Write => *users = Users { writer: Some(queue.clone()), readers: Vec::new() },
            Access::Read if follows_writer => {}
            Access::Read => {
                users.readers.retain(|reader| !reader.is_retired());
                users.readers.push(queue.clone());
            }
        }
        let address = Arc::as_ptr(queue).addr();
        let is_alone = users.readers.is_empty();
        self.admitted[Access::Read as usize].store(address, Ordering::Release);
        self.admitted[Access::Write as usize].store(if is_alone { address } else { 0 }, Ordering::Release);
        Ok(())
    }

    /// Blocks until the host may have `access`. Every user is waited for, even after one reports a fault.
    pub(crate) fn wait(&self, access: Access) -> Result<()> {
        let users = lock(&self.users).clone();
        users.rivals(access).map(|queue| queue.synchronize()).fold(Ok(()), Result::and)
    }

    pub(crate) fn writer(&self) -> Option<Arc<Queue>> {
        lock(&self.users).writer.clone()
    }
}

//! What an observer learns of copies and barriers. It comes with the instruction during which it happened.
//!
//! Shared addresses in pieces and of mbarriers are all in [`window::CLUSTER`](cardless_ptx::ir::window::CLUSTER).

use super::Cluster;
use super::copy::Piece;

pub(crate) enum Event {
    /// A bulk copy, `st.async` or `red.async` has started, with one event for each block of a multicast. Without an
    /// mbarrier, it is in the thread's open bulk group.
    Issued {
        pieces: Vec<Piece>,
        counts_on: Option<Ticket>,
    },
    /// The thread will arrive once its small copies so far are done.
    Promised(Ticket),
    /// What had this ticket has taken effect, and counts on its mbarrier next.
    Delivered(Ticket),
    /// The thread arrives at this mbarrier.
    Arrived(u64),
    PhaseCompleted(u64),
    ArrivedAtCluster,
    ClusterBarrierCompleted,
}

/// Names something that will count on an mbarrier.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Ticket {
    pub(crate) mbarrier: u64,
    /// No other in the cluster has the same.
    pub(crate) number: u64,
}

impl Cluster {
    #[inline]
    pub(super) fn record(&mut self, event: impl FnOnce() -> Event) {
        if let Some(events) = &mut self.events {
            events.push(event());
        }
    }
}

//! Allocation and free nodes.
//!
//! A graph's [`Planner`] gives each allocation its address when the node is added, in one of the graph's heaps. A heap
//! gets memory when the graph is launched or uploaded, and keeps it until that is needed elsewhere or trimmed, which
//! the [`ledger`] decides. So an allocation node only has to poison its bytes when it runs.
//!
//! An allocation that its graph does not free is *live* from the call that launches the graph to the call that frees it.

mod free_set;
mod gaps;
mod ledger;
mod planner;
mod request;

pub(super) use free_set::FreeSet;
pub(super) use ledger::MemoryUse;
pub(crate) use ledger::free_allocation;
pub use ledger::{Mark, reserved_memory, reset_high_mark, trim_memory};
pub use planner::PlannedAllocation;
pub(super) use planner::Planner;
pub use request::AllocationRequest;

//! What the checker and the profiler report. The driver writes it and the command reads it, and neither needs the
//! other's code.

mod finding;
mod journal;
mod names;
pub mod profile;

pub use finding::{Finding, Kind, Note, Place};
pub use journal::{Journal, LOST, Record, has_lost_records, key_of, mark_lost};
pub use names::demangled;

//! What the checker reports. The driver writes it and the command reads it, and neither needs the other's code.

mod finding;
mod journal;
mod names;

pub use finding::{Finding, Kind, Note, Place};
pub use journal::{Journal, LOST, Record, has_lost_records, key_of};
pub use names::demangled;

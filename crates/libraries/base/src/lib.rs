//! What the CUDA libraries share.
//!
//! A call goes from a [`Library`]'s table to an entry, which checks its arguments and puts a [`Task`] on the caller's
//! stream. Entries do not touch device memory, and tasks do not touch the caller's, so a call that is refused has
//! written nothing and one that is accepted can be captured in a graph.

mod argument;
mod call;
pub mod driver;
mod element;
mod error;
mod handle;
mod host;
pub mod log;
mod operand;
mod table;
mod task;
mod version;
mod view;

pub use argument::{Argument, Integer, Pointer, Returned, Word};
pub use call::{Call, Ignored, Registers};
pub use cardless_dense::{self as dense, C32, C64, Matrix, Number, Operation, Triangle, Workers};
pub use element::{Element, Precision, Stored};
pub use error::{Class, Error, Result};
pub use handle::{Handle, Object};
pub use host::Host;
pub use operand::{Diagonal, Operand, PointerMode, Scalar, Side};
pub use table::{Entry, Function, Library, Statuses};
pub use task::{Access, Queue, Stream, Task};
pub use version::Version;
pub use view::{Mapped, View};

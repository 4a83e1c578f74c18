//! LLVM, found and loaded at run time, so that building cardless needs none.

mod exit;
mod library;
mod locate;
pub(super) mod text;
mod x86;

pub(super) use exit::hold;
pub(super) use library::{Output, compile, is_loaded, load};
pub use locate::LlvmLibrary;
pub(super) use locate::{Missing, candidates};
pub(super) use x86::{Ordered, Target};

//! The version that a library reports: that of the headers which its table was made from.

use crate::{Host, Integer, Result};

/// The major, minor and patch numbers.
#[derive(Clone, Copy)]
pub struct Version(pub [usize; 3]);

impl Version {
    /// The version of the CUDA runtime that every library says it was built with.
    pub const RUNTIME: usize = 13_000;

    /// As one number, in which the major version counts in `unit`s and the minor one in hundreds.
    pub fn number(self, unit: usize) -> usize {
        let [major, minor, patch] = self.0;
        major * unit + minor * 100 + patch
    }

    /// Answers a `GetProperty`.
    pub fn property(self, which: Integer, value: Host) -> Result {
        value.set_integer(self.0[which.at_most(2)?] as i64)
    }
}

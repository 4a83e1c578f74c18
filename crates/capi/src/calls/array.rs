//! Arrays.

use cardless_driver::memory::ArrayStorage;

use super::prelude::*;

/// The elements of an array, for copies.
pub(crate) fn array_storage(array: CUarray) -> Result<ArrayStorage> {
    Err(Error::invalid_value(format!("{:#x} is not the handle of any array", array.0)))
}

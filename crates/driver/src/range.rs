//! Strided ranges of device addresses, as host tasks name them.

use std::fmt;
use std::ops::Range;

use cardless_abi::task::{Axis, MAY_BE_UNWRITTEN, READ, WRITE};
use smallvec::SmallVec;

use crate::{Error, Result, require};

/// A run of bytes, repeated along some axes.
#[derive(Clone)]
pub struct StridedRange {
    name: Box<str>,
    address: u64,
    /// The length of a run, once it has taken in the axes along which runs touch. 0 if the range is empty.
    run: usize,
    /// The other axes, narrowest first.
    axes: SmallVec<[Axis; 2]>,
    /// From the first byte to the last.
    span: usize,
    access: u32,
}

impl StridedRange {
    pub fn new(name: &str, address: u64, bytes: usize, axes: &[Axis], access: u32) -> Result<Self> {
        let is_known = access & !(READ | WRITE | MAY_BE_UNWRITTEN) == 0 && access & (READ | WRITE) != 0;
        require!(is_known, "{access:#x} is no access to a range");
        let mut range = Self { name: name.into(), address, run: 0, axes: SmallVec::new(), span: 0, access };
        if bytes == 0 || axes.iter().any(|axis| axis.count == 0) {
            return Ok(range);
        }
        let reach = |axis: &Axis| (axis.count - 1).checked_mul(axis.stride);
        let span = axes.iter().try_fold(bytes, |span, axis| span.checked_add(reach(axis)?));
        let span = span.filter(|&span| address.checked_add(span as u64).is_some());
        range.span = span.ok_or_else(|| Error::invalid_value(format!("{range} ends beyond the last address")))?;
        range.run = bytes;
        let mut axes: SmallVec<[Axis; 8]> = axes.iter().copied().filter(|axis| axis.count > 1).collect();
        axes.sort_unstable_by_key(|axis| axis.stride);
        for axis in axes {
            if axis.stride <= range.run {
                range.run += (axis.count - 1) * axis.stride;
            } else {
                range.axes.push(axis);
            }
        }
        Ok(range)
    }

    /// From the first byte to the last, gaps included.
    pub(crate) fn bounds(&self) -> Range<u64> {
        self.address..self.address + self.span as u64
    }

    pub(crate) fn reads(&self) -> bool {
        self.access & READ != 0
    }

    pub(crate) fn writes(&self) -> bool {
        self.access & WRITE != 0
    }

    /// Whether it is a bug to give the task bytes that nothing wrote.
    pub(crate) fn must_be_written(&self) -> bool {
        self.reads() && self.access & MAY_BE_UNWRITTEN == 0
    }

    /// In no particular order.
    pub(crate) fn runs(&self) -> impl Iterator<Item = Range<u64>> {
        let count = self.axes.iter().fold(self.run.min(1), |count, axis| count.saturating_mul(axis.count));
        (0..count).map(|index| {
            let step = |(offset, index): (usize, usize), axis: &Axis| {
                (offset + index % axis.count * axis.stride, index / axis.count)
            };
            let start = self.address + self.axes.iter().fold((0, index), step).0 as u64;
            start..start + self.run as u64
        })
    }
}

impl fmt::Display for StridedRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.name {
            "" => write!(f, "the operand at {:#x}", self.address),
            name => write!(f, "`{name}` at {:#x}", self.address),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs(bytes: usize, axes: &[(usize, usize)]) -> Vec<(u64, u64)> {
        let axes: Vec<_> = axes.iter().map(|&(count, stride)| Axis { count, stride }).collect();
        let range = StridedRange::new("", 100, bytes, &axes, READ).unwrap();
        range.runs().map(|run| (run.start, run.end)).collect()
    }

    #[test]
    fn axes_in_any_order_join_where_their_runs_touch() {
        assert_eq!(runs(4, &[(2, 12), (9, 0), (3, 4)]), [(100, 124)]);
        assert_eq!(runs(4, &[(2, 100), (2, 16), (2, 4)]), [(100, 108), (116, 124), (200, 208), (216, 224)]);
        assert_eq!(runs(4, &[(2, 100), (0, 4)]), []);
    }
}

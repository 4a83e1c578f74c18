//! Stream memory operations: writing a word, and holding a stream until a word has some value.

use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};
use std::thread;
use std::time::Duration;

use crate::context::Context;
use crate::memory::{DeviceAddress, space};
use crate::{Error, Result, check, require};

const LONGEST_NAP: Duration = Duration::from_micros(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    /// The difference, taken as signed, is not negative. That lets a counter wrap round.
    AtLeast,
    Equal,
    AnyBitSet,
    AnyOtherBitClear,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word {
    pub address: DeviceAddress,
    /// 64 bits rather than 32.
    pub is_wide: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueOperation {
    Wait { word: Word, comparison: Comparison, value: u64 },
    Write { word: Word, value: u64 },
    Barrier,
}

/// Validated operations, which run in order.
#[derive(Clone)]
pub struct ValueBatch(Arc<[ValueOperation]>);

impl ValueBatch {
    pub const MAX_LENGTH: usize = 255;

    pub fn new(operations: &[ValueOperation]) -> Result<Self> {
        for word in operations.iter().filter_map(ValueOperation::word) {
            require!(word.address.is_aligned_to(word.size()), "{} is not a multiple of {}", word.address, word.size());
            let allocation = space::check(word.address, word.size())?;
            let is_read_only = allocation.is_some_and(|allocation| allocation.is_read_only());
            require!(!is_read_only, "{} is read-only", word.address);
        }
        Ok(Self(operations.into()))
    }

    /// Only a graph's nodes may name memory that it has not allocated yet.
    pub(crate) fn check_memory_exists(&self) -> Result<()> {
        Ok(self.0.iter().filter_map(ValueOperation::word).try_for_each(|word| space::find(word.address).map(drop))?)
    }

    pub fn operations(&self) -> &[ValueOperation] {
        &self.0
    }

    pub(crate) fn run(&self, context: &Context) -> Result<()> {
        for operation in self.0.iter().take_while(|_| context.check().is_ok()) {
            match *operation {
                ValueOperation::Barrier => fence(Ordering::SeqCst),
                ValueOperation::Write { word, value } => {
                    check::value_written(word.bytes());
                    word.write(value)?;
                }
                ValueOperation::Wait { word, comparison, value } => {
                    poll_until(context, || word.read().map_or(true, |found| comparison.holds(found, value, word)));
                    word.read()?;
                    check::value_awaited(word.bytes());
                }
            }
        }
        Ok(())
    }
}

impl ValueOperation {
    fn word(&self) -> Option<Word> {
        match *self {
            Self::Wait { word, .. } | Self::Write { word, .. } => Some(word),
            Self::Barrier => None,
        }
    }
}

impl Word {
    pub(crate) fn size(self) -> usize {
        if self.is_wide { 8 } else { 4 }
    }

    fn bytes(self) -> std::ops::Range<u64> {
        self.address.0..(self.address + self.size()).0
    }

    pub(crate) fn read(self) -> Result<u64> {
        let (backing, offset) = self.locate()?;
        Ok(if self.is_wide {
            backing.atomic_u64(offset).load(Ordering::Acquire)
        } else {
            backing.atomic_u32(offset).load(Ordering::Acquire).into()
        })
    }

    pub(crate) fn write(self, value: u64) -> Result<()> {
        let (backing, offset) = self.locate()?;
        if self.is_wide {
            backing.atomic_u64(offset).store(value, Ordering::Release);
        } else {
            backing.atomic_u32(offset).store(value as u32, Ordering::Release);
        }
        Ok(())
    }

    fn locate(self) -> Result<(Arc<crate::memory::Backing>, usize)> {
        let gone = |error| Error::from(error).with_status(cardless_abi::CUDA_ERROR_ILLEGAL_ADDRESS);
        let span = space::resolve(self.address, self.size()).map_err(gone)?.swap_remove(0);
        Ok((span.backing, span.offset))
    }
}

impl Comparison {
    fn holds(self, found: u64, value: u64, word: Word) -> bool {
        let top_aligned = |bits: u64| bits << (64 - 8 * word.size());
        match self {
            Self::AtLeast => top_aligned(found.wrapping_sub(value)) as i64 >= 0,
            Self::Equal => top_aligned(found ^ value) == 0,
            Self::AnyBitSet => top_aligned(found & value) != 0,
            Self::AnyOtherBitClear => top_aligned(!(found | value)) != 0,
        }
    }
}

/// Returns once `is_ready`, or once the context has faulted or ended. Nothing signals a change in plain memory.
pub(crate) fn poll_until(context: &Context, is_ready: impl Fn() -> bool) {
    let mut nap = Duration::from_micros(1);
    while !is_ready() && !context.cancel_flag().load(Ordering::Acquire) {
        thread::sleep(nap);
        nap = LONGEST_NAP.min(nap * 2);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comparisons_look_only_at_the_word_and_let_counters_wrap() {
        let [narrow, wide] = [false, true].map(|is_wide| Word { address: DeviceAddress::NULL, is_wide });
        assert!(Comparison::AtLeast.holds(2, u32::MAX.into(), narrow));
        assert!(!Comparison::AtLeast.holds(2, u32::MAX.into(), wide));
        assert!(!Comparison::AnyOtherBitClear.holds(0xffff_0000, 0xffff, narrow));
        assert!(Comparison::AnyOtherBitClear.holds(0xffff_0000, 0xffff, wide));
    }
}

//! Stream memory operations. The forms without `_v2` are switched off in NVIDIA's driver, and are refused here too.

use cardless_driver::stream::{Comparison, ValueBatch, ValueOperation, Word};

use super::prelude::*;

const COMPARISONS: [Comparison; 4] =
    [Comparison::AtLeast, Comparison::Equal, Comparison::AnyBitSet, Comparison::AnyOtherBitClear];

fn wait(address: CUdeviceptr, is_wide: bool, value: u64, flags: u32) -> Result<ValueOperation> {
    if flags & CU_STREAM_WAIT_VALUE_FLUSH.0 != 0 {
        return Err(no_remote_writes());
    }
    check_flags(flags, COMPARISONS.len() as u32 - 1)?;
    let word = Word { address: DeviceAddress(address), is_wide };
    Ok(ValueOperation::Wait { word, comparison: COMPARISONS[flags as usize], value })
}

fn write(address: CUdeviceptr, is_wide: bool, value: u64, flags: u32) -> Result<ValueOperation> {
    check_flags(flags, 0u32)?;
    Ok(ValueOperation::Write { word: Word { address: DeviceAddress(address), is_wide }, value })
}

fn no_remote_writes() -> Error {
    Error::not_supported("as on the card, remote writes cannot be flushed")
}

macro_rules! single_operations {
    ($($name:ident: $operation:ident $value:ty;)*) => {$(
        pub(crate) fn $name(stream: Arc<Stream>, address: CUdeviceptr, value: $value, flags: u32) -> Result<()> {
            let operation = $operation(address, size_of::<$value>() == 8, value.into(), flags)?;
            submit::operation(&stream, Operation::Values(ValueBatch::new(&[operation])?))
        }
    )*};
}

single_operations! {
    cuStreamWaitValue32_v2: wait u32;
    cuStreamWaitValue64_v2: wait u64;
    cuStreamWriteValue32_v2: write u32;
    cuStreamWriteValue64_v2: write u64;
}

pub(crate) unsafe fn cuStreamBatchMemOp_v2(
    stream: Arc<Stream>,
    count: u32,
    list: List<CUstreamBatchMemOpParams>,
    flags: u32,
) -> Result<()> {
    // SAFETY: the program's promise.
    submit::operation(&stream, Operation::Values(unsafe { value_batch(&list, count, flags) }?))
}

/// # Safety
/// The list has `count` elements.
pub(super) unsafe fn value_batch(list: &List<CUstreamBatchMemOpParams>, count: u32, flags: u32) -> Result<ValueBatch> {
    check_flags(flags, 0u32)?;
    require!(count as usize <= ValueBatch::MAX_LENGTH, "a batch has at most {} operations", ValueBatch::MAX_LENGTH);
    // SAFETY: any bytes are a value of each member, and `operation` says which the program has set.
    let read = |entry: &CUstreamBatchMemOpParams| unsafe {
        let (waits, writes) = (&entry.waitValue, &entry.writeValue);
        match entry.operation {
            CU_STREAM_MEM_OP_WAIT_VALUE_32 => wait(waits.address, false, waits.u.value.into(), waits.flags),
            CU_STREAM_MEM_OP_WAIT_VALUE_64 => wait(waits.address, true, waits.u.value64, waits.flags),
            CU_STREAM_MEM_OP_WRITE_VALUE_32 => write(writes.address, false, writes.u.value.into(), writes.flags),
            CU_STREAM_MEM_OP_WRITE_VALUE_64 => write(writes.address, true, writes.u.value64, writes.flags),
            CU_STREAM_MEM_OP_BARRIER => Ok(ValueOperation::Barrier),
            CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES => Err(no_remote_writes()),
            other => Err(Error::invalid_value(format!("{other:?} is no memory operation"))),
        }
    };
    // SAFETY: the caller's promise.
    ValueBatch::new(&unsafe { list.get(count as usize) }?.iter().map(read).collect::<Result<Vec<_>>>()?)
}

pub(super) fn describe_values(batch: &ValueBatch) -> Vec<CUstreamBatchMemOpParams> {
    let describe = |operation: &ValueOperation| {
        let mut entry = CUstreamBatchMemOpParams::default();
        let (kinds, word, value, flags) = match *operation {
            ValueOperation::Barrier => return entry.operation(CU_STREAM_MEM_OP_BARRIER),
            ValueOperation::Write { word, value } => {
                ([CU_STREAM_MEM_OP_WRITE_VALUE_32, CU_STREAM_MEM_OP_WRITE_VALUE_64], word, value, 0)
            }
            ValueOperation::Wait { word, comparison, value } => {
                ([CU_STREAM_MEM_OP_WAIT_VALUE_32, CU_STREAM_MEM_OP_WAIT_VALUE_64], word, value, comparison as u32)
            }
        };
        // Waits and writes are laid out alike.
        entry.waitValue.operation = kinds[usize::from(word.is_wide)];
        (entry.waitValue.address, entry.waitValue.u.value64, entry.waitValue.flags) = (word.address.0, value, flags);
        entry
    };
    batch.operations().iter().map(describe).collect()
}

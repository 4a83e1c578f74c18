//! Batches of copies. All of a batch is validated before any of it starts.

use cardless_driver::graph::capture;
use cardless_driver::stream::StreamKind;
use cardless_driver::transfer::{Extent, Place, Side, Transfer};

use super::array_storage;
use super::prelude::*;

pub(super) fn check_batch_stream(stream: &Stream) -> Result<()> {
    require!(stream.kind() != StreamKind::Legacy, "a batch cannot go to the legacy stream");
    stream.context().check()
}

/// A value for each of `count` items, where `values[i]` holds from item `starts[i]` up to the next start.
pub(super) fn spread<'a, T>(values: &'a [T], starts: &'a [usize], count: usize) -> Result<impl Iterator<Item = &'a T>> {
    let rises = starts.is_sorted_by(|earlier, later| earlier < later);
    let is_inside = starts.first() == Some(&0) && starts.last() < Some(&count);
    require!(rises && is_inside, "the indices must begin at 0, rise, and stay below {count}");
    Ok((0..count).map(|item| &values[starts.partition_point(|&start| start <= item) - 1]))
}

fn start_all(
    transfers: impl Iterator<Item = Result<(Transfer, CUmemcpySrcAccessOrder)>>,
    failed: Option<Out<usize>>,
    stream: &Arc<Stream>,
) -> Result<()> {
    if capture::is_capturing(stream) {
        // As on the card, the capture stays valid.
        return Err(Error::new(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a batch of copies cannot be captured"));
    }
    let mut checked = Vec::new();
    for (index, transfer) in transfers.enumerate() {
        match transfer {
            Ok(transfer) => checked.push(transfer),
            Err(error) => {
                set_optional(failed, index);
                return Err(Error::new(error.status(), format!("copy {index}: {error}")));
            }
        }
    }
    checked.into_iter().try_for_each(|(transfer, order)| match order {
        CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL => submit::copy_async(stream, transfer.staged()?),
        // Even pageable memory must then be read no sooner than the stream gets there.
        CU_MEMCPY_SRC_ACCESS_ORDER_STREAM => submit::operation(stream, Operation::Copy(transfer)),
        _ => submit::copy_async(stream, transfer),
    })
}

fn check_options(order: CUmemcpySrcAccessOrder, flags: u32) -> Result<CUmemcpySrcAccessOrder> {
    let known = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM.0..=CU_MEMCPY_SRC_ACCESS_ORDER_ANY.0;
    require!(known.contains(&order.0), "srcAccessOrder {} is no order", order.0);
    check_flags(flags, CU_MEMCPY_FLAG_PREFER_OVERLAP_WITH_COMPUTE.0)?;
    Ok(order)
}

pub(crate) unsafe fn cuMemcpyBatchAsync(
    targets: List<CUdeviceptr>,
    sources: List<CUdeviceptr>,
    sizes: List<usize>,
    count: usize,
    attributes: List<CUmemcpyAttributes>,
    starts: List<usize>,
    attribute_count: usize,
    failed: Option<Out<usize>>,
    stream: Arc<Stream>,
) -> Result<()> {
    failed.iter().for_each(|failed| failed.set(usize::MAX));
    check_batch_stream(&stream)?;
    // SAFETY: each list has as many elements as its count says, and the program keeps its memory as the order needs.
    unsafe {
        let (targets, sources, sizes) = (targets.get(count)?, sources.get(count)?, sizes.get(count)?);
        let attributes = spread(attributes.get(attribute_count)?, starts.get(attribute_count)?, count)?;
        let transfers = attributes.enumerate().map(|(index, attributes)| {
            let [source, target] = [sources[index], targets[index]].map(|address| Side::at(Place::Any(address)));
            let order = check_options(attributes.srcAccessOrder, attributes.flags)?;
            require!(sizes[index] > 0, "it is empty");
            Ok((Transfer::new(&source, &target, Extent::linear(sizes[index]))?, order))
        });
        start_all(transfers, failed, &stream)
    }
}

pub(crate) unsafe fn cuMemcpyBatchAsync_v2(
    targets: List<CUdeviceptr>,
    sources: List<CUdeviceptr>,
    sizes: List<usize>,
    count: usize,
    attributes: List<CUmemcpyAttributes>,
    starts: List<usize>,
    attribute_count: usize,
    stream: Arc<Stream>,
) -> Result<()> {
    // SAFETY: the program's promise.
    unsafe { cuMemcpyBatchAsync(targets, sources, sizes, count, attributes, starts, attribute_count, None, stream) }
}

pub(crate) unsafe fn cuMemcpy3DBatchAsync(
    count: usize,
    copies: List<CUDA_MEMCPY3D_BATCH_OP>,
    failed: Option<Out<usize>>,
    flags: u64,
    stream: Arc<Stream>,
) -> Result<()> {
    failed.iter().for_each(|failed| failed.set(usize::MAX));
    check_batch_stream(&stream)?;
    check_flags(flags, 0u32)?;
    require!(count > 0, "the batch is empty");
    // SAFETY: the list has `count` elements, and the program keeps its memory as the order needs.
    unsafe {
        let describe =
            |copy: &CUDA_MEMCPY3D_BATCH_OP| Ok((transfer(copy)?, check_options(copy.srcAccessOrder, copy.flags)?));
        start_all(copies.get(count)?.iter().map(describe), failed, &stream)
    }
}

pub(crate) unsafe fn cuMemcpy3DBatchAsync_v2(
    count: usize,
    copies: List<CUDA_MEMCPY3D_BATCH_OP>,
    flags: u64,
    stream: Arc<Stream>,
) -> Result<()> {
    // SAFETY: the program's promise.
    unsafe { cuMemcpy3DBatchAsync(count, copies, None, flags, stream) }
}

/// Sizes count elements here: those of the arrays, or bytes if there is none.
///
/// # Safety
/// As for [`Transfer::new`].
unsafe fn transfer(copy: &CUDA_MEMCPY3D_BATCH_OP) -> Result<Transfer> {
    let mut sides = [side(&copy.src)?, side(&copy.dst)?];
    let mut element_sizes = sides.iter().filter_map(|side| match &side.place {
        Place::Array(array) => Some(array.element_size()),
        _ => None,
    });
    let element = element_sizes.next().unwrap_or(1);
    require!(element_sizes.all(|other| other == element), "the arrays' elements differ in size");
    for side in &mut sides {
        side.origin.bytes = side.origin.bytes.saturating_mul(element);
        side.pitch = side.pitch.saturating_mul(element);
    }
    let extent = Extent::new(copy.extent.width.saturating_mul(element), copy.extent.height, copy.extent.depth);
    require!(!extent.is_empty(), "the extent is empty");
    // SAFETY: the caller's promise.
    unsafe { Transfer::new(&sides[0], &sides[1], extent) }
}

fn side(operand: &CUmemcpy3DOperand) -> Result<Side> {
    // SAFETY: any bytes are a value of either member.
    let (linear, in_array) = unsafe { (operand.op.ptr, operand.op.array) };
    match operand.r#type {
        CU_MEMCPY_OPERAND_TYPE_POINTER => {
            Ok(Side { pitch: linear.rowLength, height: linear.layerHeight, ..Side::at(Place::Any(linear.ptr)) })
        }
        CU_MEMCPY_OPERAND_TYPE_ARRAY => {
            let CUoffset3D { x, y, z } = in_array.offset;
            Ok(Side { origin: Extent::new(x, y, z), ..Side::at(Place::Array(array_storage(in_array.array)?)) })
        }
        other => Err(Error::invalid_value(format!("{} is no kind of operand", other.0))),
    }
}

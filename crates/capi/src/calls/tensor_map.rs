//! Tensor maps, which describe a tensor to a kernel's bulk copies.

use std::ffi::c_void;

use cardless_driver::tensor_map::{self, MAX_RANK, Tensor, TensorMap};

use super::prelude::*;

const _: () = assert!(size_of::<TensorMap>() == size_of::<CUtensorMap>());

/// # Safety
/// The lists must be as long as the rank needs.
unsafe fn tensor<'a>(
    (data_type, rank, address): (CUtensorMapDataType, u32, *mut c_void),
    (sizes, strides, element_strides): (List<u64>, List<u64>, List<u32>),
    (interleave, swizzle): (CUtensorMapInterleave, CUtensorMapSwizzle),
    (promotion, fill): (CUtensorMapL2promotion, CUtensorMapFloatOOBfill),
) -> Result<Tensor<'a>> {
    let (rank, address) = (rank as usize, address.addr() as u64);
    require!((1..=MAX_RANK).contains(&rank), "a tensor has 1 to {MAX_RANK} dimensions, not {rank}");
    // SAFETY: the caller's promise.
    let (sizes, strides, element_strides) =
        unsafe { (sizes.get(rank)?, strides.get(rank - 1)?, element_strides.get(rank)?) };
    Ok(Tensor { data_type, address, sizes, strides, element_strides, interleave, swizzle, promotion, fill })
}

pub(crate) unsafe fn cuTensorMapEncodeTiled(
    map: Out<CUtensorMap>,
    data_type: CUtensorMapDataType,
    rank: u32,
    address: *mut c_void,
    sizes: List<u64>,
    strides: List<u64>,
    box_sizes: List<u32>,
    steps: List<u32>,
    interleave: CUtensorMapInterleave,
    swizzle: CUtensorMapSwizzle,
    promotion: CUtensorMapL2promotion,
    fill: CUtensorMapFloatOOBfill,
) -> Result<()> {
    // SAFETY: the program's promise.
    unsafe {
        let tensor =
            tensor((data_type, rank, address), (sizes, strides, steps), (interleave, swizzle), (promotion, fill))?;
        map.cast::<TensorMap>().give(tensor.tiled(box_sizes.get(rank as usize)?)?)
    }
}

pub(crate) unsafe fn cuTensorMapEncodeIm2col(
    map: Out<CUtensorMap>,
    data_type: CUtensorMapDataType,
    rank: u32,
    address: *mut c_void,
    sizes: List<u64>,
    strides: List<u64>,
    lower: List<i32>,
    upper: List<i32>,
    channels: u32,
    pixels: u32,
    steps: List<u32>,
    interleave: CUtensorMapInterleave,
    swizzle: CUtensorMapSwizzle,
    promotion: CUtensorMapL2promotion,
    fill: CUtensorMapFloatOOBfill,
) -> Result<()> {
    require!(rank >= 3, "an im2col tensor has at least three dimensions, not {rank}");
    // SAFETY: the program's promise.
    unsafe {
        let tensor =
            tensor((data_type, rank, address), (sizes, strides, steps), (interleave, swizzle), (promotion, fill))?;
        let corners = [lower.get(rank as usize - 2)?, upper.get(rank as usize - 2)?];
        map.cast::<TensorMap>().give(tensor.im2col(corners, channels, pixels)?)
    }
}

pub(crate) unsafe fn cuTensorMapReplaceAddress(map: Out<CUtensorMap>, address: *mut c_void) -> Result<()> {
    // SAFETY: the program's promise, and any bits are a map.
    unsafe {
        let place = map.cast::<TensorMap>();
        let mut map = place.get();
        tensor_map::replace_address(&mut map, address.addr() as u64)?;
        place.give(map)
    }
}

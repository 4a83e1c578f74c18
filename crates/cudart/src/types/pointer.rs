//! `cudaPointerAttributes`.

use cardless_abi::*;

use crate::driver::Driver;
use crate::error::{Error, Result};

const UNREGISTERED: u32 = 0;
const MANAGED: u32 = 3;
const INVALID_DEVICE: i32 = -2;

/// The struct's words, whose order depends on the release. Two integers make a word.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct PointerAttributes([u64; 5]);

impl PointerAttributes {
    /// The struct, and the status that goes with it: before CUDA 11, memory that the driver does not know is an error.
    pub fn of(cu: &Driver, pointer: CUdeviceptr) -> Result<(Self, Result)> {
        let (mut memory, mut device, mut on_device, mut on_host, mut managed) = (0_u32, 0_i32, 0_u64, 0_u64, 0_u32);
        let mut questions = [
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
            CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
            CU_POINTER_ATTRIBUTE_HOST_POINTER,
            CU_POINTER_ATTRIBUTE_IS_MANAGED,
        ];
        let mut answers = [
            (&raw mut memory).cast(),
            (&raw mut device).cast(),
            (&raw mut on_device).cast(),
            (&raw mut on_host).cast(),
            (&raw mut managed).cast(),
        ];
        // SAFETY: each answer is a local of its question's type.
        unsafe { cu.cuPointerGetAttributes(5, questions.as_mut_ptr(), answers.as_mut_ptr(), pointer) }?;
        let kind = if managed != 0 { MANAGED } else { memory };
        let is_refused = kind == UNREGISTERED && cu.runtime.major() < 11;
        if kind == UNREGISTERED {
            (device, on_device, on_host) = if is_refused { (-1, 0, 0) } else { (INVALID_DEVICE, 0, pointer) };
        }
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let words = match cu.runtime.major() {
            ..10 => [pair(memory, device as u32), on_device, on_host, managed.into(), 0],
            10 => [pair(memory, kind), pair(device as u32, 0), on_device, on_host, managed.into()],
            _ => [pair(kind, device as u32), on_device, on_host, 0, 0],
        };
        Ok((Self(words), if is_refused { Err(Error::InvalidValue) } else { Ok(()) }))
    }
}

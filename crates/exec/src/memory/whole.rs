//! Moves a thread's vector in one piece, as the card does. CUB relies on that to pass a value together with its flag.

#[cfg(target_arch = "x86_64")]
type Quad = std::arch::x86_64::__m128i;
#[cfg(not(target_arch = "x86_64"))]
type Quad = u128;

/// Reads a vector of 2, 4, 8 or 16 bytes.
///
/// # Safety
///
/// `place` must be valid for reads of `bytes`.
pub(crate) unsafe fn read(place: *const u8, bytes: u32) -> u128 {
    // SAFETY: the caller's promise. Only a kernel's parameters can be misaligned on the host, and they never change.
    unsafe {
        match bytes {
            _ if !place.addr().is_multiple_of(bytes as usize) => {
                let mut copy = [0; 16];
                place.copy_to_nonoverlapping(copy.as_mut_ptr(), bytes as usize);
                u128::from_le_bytes(copy)
            }
            16 => bytemuck::cast(place.cast::<Quad>().read_volatile()),
            8 => place.cast::<u64>().read_volatile().into(),
            4 => place.cast::<u32>().read_volatile().into(),
            _ => place.cast::<u16>().read_volatile().into(),
        }
    }
}

/// Writes a vector of 2, 4, 8 or 16 bytes.
///
/// # Safety
///
/// `place` must be valid for writes of `bytes`.
pub(crate) unsafe fn write(place: *mut u8, bytes: u32, vector: u128) {
    // SAFETY: the caller's promise. Memory that other threads can see is aligned on the host as on the device.
    unsafe {
        match bytes {
            _ if !place.addr().is_multiple_of(bytes as usize) => {
                place.copy_from_nonoverlapping(vector.to_le_bytes().as_ptr(), bytes as usize)
            }
            16 => place.cast::<Quad>().write_volatile(bytemuck::cast(vector)),
            8 => place.cast::<u64>().write_volatile(vector as u64),
            4 => place.cast::<u32>().write_volatile(vector as u32),
            _ => place.cast::<u16>().write_volatile(vector as u16),
        }
    }
}

/// Element `index` of a vector whose elements have `bytes` each.
pub(crate) fn element(vector: u128, index: usize, bytes: u8) -> u64 {
    (vector >> (8 * index * usize::from(bytes))) as u64 & u64::MAX >> (64 - 8 * bytes)
}

pub(crate) fn pack(elements: impl DoubleEndedIterator<Item = u64>, bytes: u8) -> u128 {
    elements.rev().fold(0, |above, each| above << (8 * bytes) | u128::from(element(each.into(), 0, bytes)))
}

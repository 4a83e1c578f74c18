//! What new device memory holds, so that a program which forgets to initialise it does not pass by luck.

/// Repeated, this is a NaN in every floating-point type of 16 bits or more, and a large positive integer.
const PATTERN: [u16; 32] = [0x7ffa; 32];

/// # Safety
/// `start` is valid for writes of `size` bytes.
pub unsafe fn poison(start: *mut u8, size: usize) {
    const STEP: usize = size_of_val(&PATTERN);
    let whole = size - size % STEP;
    // SAFETY: every write ends within `size`.
    unsafe {
        (0..whole).step_by(STEP).for_each(|offset| start.add(offset).cast::<[u16; 32]>().write_unaligned(PATTERN));
        start.add(whole).copy_from_nonoverlapping(PATTERN.as_ptr().cast(), size - whole);
    }
}

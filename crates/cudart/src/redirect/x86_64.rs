//! The machine code that the redirector writes and reads, for x86-64.

use std::arch::naked_asm;

pub(super) const FAR_JUMP_BYTES: usize = 12;
pub(super) const NEAR_JUMP_BYTES: usize = 5;
pub(super) const PAGE_BYTES: usize = 4096;

/// `mov rax, to; jmp rax`. No runtime function is variadic, so none expects anything in `rax`.
pub(super) fn far_jump(to: usize) -> Vec<u8> {
    [&[0x48, 0xb8][..], &to.to_le_bytes(), &[0xff, 0xe0]].concat()
}

pub(super) fn near_jump(from: usize, to: usize) -> Option<Vec<u8>> {
    let distance = i32::try_from(to.wrapping_sub(from + NEAR_JUMP_BYTES) as isize).ok()?;
    Some([&[0xe9][..], &distance.to_le_bytes()].concat())
}

#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn __gmon_start__() {
    // The return address says which library is starting.
    naked_asm!("mov rdi, [rsp]", "jmp {}", sym super::redirect_library)
}

//! A kernel's atomic operations, on host memory that other threads and the host program may be using.

use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::SeqCst};

use cardless_ptx::ir::{AtomicOp, BinaryOp, Type};

/// Applies `op` to the `bytes` (1, 2, 4 or 8) at `place`, and gives their old value.
///
/// # Safety
///
/// `place` must be aligned to `bytes`, and valid for reads and writes of them.
#[inline]
pub(crate) unsafe fn update(place: *mut u8, bytes: u8, op: AtomicOp, value: u64, expected: u64) -> u64 {
    macro_rules! on {
        ($atomic:ty, $integer:ty, $ty:expr) => {{
            // SAFETY: the caller's promise.
            let cell = unsafe { <$atomic>::from_ptr(place.cast()) };
            u64::from(match op {
                AtomicOp::Binary(BinaryOp::Add) => cell.fetch_add(value as $integer, SeqCst),
                AtomicOp::Exchange => cell.swap(value as $integer, SeqCst),
                _ => {
                    let apply = |old: $integer| Some(op.apply($ty, old.into(), value, expected) as $integer);
                    cell.fetch_update(SeqCst, SeqCst, apply).unwrap_or_else(|old| old)
                }
            })
        }};
    }
    match bytes {
        1 => on!(AtomicU8, u8, Type::B32),
        2 => on!(AtomicU16, u16, Type::B32),
        4 => on!(AtomicU32, u32, Type::B32),
        _ => on!(AtomicU64, u64, Type::B64),
    }
}

/// Exchanges 16 bytes: always, or only if they equal `expected`. Gives their old value.
///
/// # Safety
///
/// `place` must be aligned to 16 bytes, and valid for reads and writes of them.
pub(crate) unsafe fn exchange_wide(place: *mut u8, value: u128, expected: Option<u128>) -> u128 {
    let mut guess = expected.unwrap_or(0);
    loop {
        // SAFETY: the caller's promise.
        let old = unsafe { compare_exchange_wide(place.cast(), guess, value) };
        if old == guess || expected.is_some() {
            return old;
        }
        guess = old;
    }
}

/// In an unoptimised build the intrinsic becomes a call into `libatomic`, which is not linked.
#[cfg(target_arch = "x86_64")]
unsafe fn compare_exchange_wide(place: *mut u128, expected: u128, value: u128) -> u128 {
    let (mut low, mut high) = (expected as u64, (expected >> 64) as u64);
    // SAFETY: the caller's promise; every x86-64 processor since 2006 has the instruction. `rbx` is put back.
    unsafe {
        std::arch::asm!(
            "xchg rsi, rbx", "lock cmpxchg16b [rdi]", "mov rbx, rsi",
            in("rdi") place, inout("rsi") value as u64 => _, in("rcx") (value >> 64) as u64,
            inout("rax") low, inout("rdx") high, options(nostack),
        );
    }
    u128::from(high) << 64 | u128::from(low)
}

#[cfg(not(target_arch = "x86_64"))]
unsafe fn compare_exchange_wide(place: *mut u128, expected: u128, value: u128) -> u128 {
    static LOCK: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
    let _held = LOCK.lock();
    // SAFETY: the caller's promise, and the lock keeps other wide atomics out.
    unsafe { if place.read() == expected { place.replace(value) } else { place.read() } }
}

//! Gives kernels IEEE arithmetic on a thread whose owner may have chosen flush-to-zero, another rounding or traps.

/// The default floating-point mode, until dropped.
pub(crate) struct DefaultFloatMode {
    host_mode: u32,
}

impl DefaultFloatMode {
    pub(crate) fn enter() -> Self {
        let host_mode = control::read();
        if host_mode != control::DEFAULT {
            control::write(control::DEFAULT);
        }
        Self { host_mode }
    }
}

impl Drop for DefaultFloatMode {
    fn drop(&mut self) {
        if self.host_mode != control::DEFAULT {
            control::write(self.host_mode);
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod control {
    use std::arch::asm;

    pub(super) const DEFAULT: u32 = 0x1f80;
    const STICKY_FLAGS: u32 = 0x3f;

    pub(super) fn read() -> u32 {
        let mut mode = 0u32;
        // SAFETY: writes four bytes to a local.
        unsafe { asm!("stmxcsr [{}]", in(reg) &mut mode, options(nostack, preserves_flags)) };
        mode & !STICKY_FLAGS
    }

    pub(super) fn write(mode: u32) {
        // SAFETY: sets the mode that Rust assumes, or puts back the one that the host program had.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &mode, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod control {
    use std::arch::asm;

    pub(super) const DEFAULT: u32 = 0;

    pub(super) fn read() -> u32 {
        let mode: u64;
        // SAFETY: only reads a register.
        unsafe { asm!("mrs {}, fpcr", out(reg) mode, options(nomem, nostack, preserves_flags)) };
        mode as u32
    }

    pub(super) fn write(mode: u32) {
        // SAFETY: sets the mode that Rust assumes, or puts back the one that the host program had.
        unsafe { asm!("msr fpcr, {}", in(reg) u64::from(mode), options(nostack, preserves_flags)) };
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use std::hint::black_box;

    use super::*;

    #[test]
    fn flush_to_zero_is_suspended() {
        let halve_smallest = || black_box(black_box(f32::MIN_POSITIVE) / black_box(2.0)).to_bits();
        control::write(control::DEFAULT | 0x8040);
        let mode = DefaultFloatMode::enter();
        let inside = halve_smallest();
        drop(mode);
        let outside = halve_smallest();
        control::write(control::DEFAULT);
        assert_eq!((inside, outside), (0x0040_0000, 0));
    }
}

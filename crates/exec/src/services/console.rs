//! What kernels print, held until the host synchronises, as the card holds it.

use parking_lot::Mutex;

/// The card drops what overflows its buffer. Here it is written out early instead.
const CAPACITY: usize = 1 << 20;

/// The output of `printf` in the kernels of one context.
#[derive(Debug, Default)]
pub struct Console {
    pending: Mutex<Vec<u8>>,
}

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

impl Console {
    /// A console with nothing to write.
    pub const fn new() -> Self {
        Self { pending: Mutex::new(Vec::new()) }
    }

    /// Writes what is pending to C's `stdout`, in order with the program's own `printf`.
    pub fn flush(&self) {
        write_out(&mut self.pending.lock());
    }

    /// Takes what is pending, instead of writing it.
    pub fn take(&self) -> Vec<u8> {
        std::mem::take(&mut self.pending.lock())
    }

    pub(crate) fn append(&self, text: &[u8]) {
        let mut pending = self.pending.lock();
        pending.extend_from_slice(text);
        if pending.len() > CAPACITY {
            write_out(&mut pending);
        }
    }
}

fn write_out(pending: &mut Vec<u8>) {
    if !pending.is_empty() {
        // SAFETY: the pointer and length are those of a live vector, and C's streams lock themselves.
        unsafe {
            libc::fwrite(pending.as_ptr().cast(), 1, pending.len(), stdout);
            libc::fflush(stdout);
        }
        pending.clear();
    }
}

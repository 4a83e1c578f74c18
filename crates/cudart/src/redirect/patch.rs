//! Overwrites the starts of functions with jumps.
//!
//! A function that is too short for a jump to anywhere gets a near one, to a far one that is written into the body of
//! the longest function. That body is never run again, so no memory has to be found within reach.

use std::io;

use libc::{PROT_EXEC, PROT_READ, PROT_WRITE};

use super::architecture::{FAR_JUMP_BYTES, NEAR_JUMP_BYTES, PAGE_BYTES, far_jump, near_jump};

/// A function of `room` bytes at `from`, whose callers are to arrive at `to`.
#[derive(Clone, Copy)]
pub(super) struct Jump {
    pub from: usize,
    pub room: usize,
    pub to: usize,
}

/// The bytes to write and where, or `None` if some function has no room.
fn plan(jumps: &[Jump]) -> Option<Vec<(usize, Vec<u8>)>> {
    let longest = jumps.iter().max_by_key(|jump| jump.room)?;
    let mut spare = (1..longest.room / FAR_JUMP_BYTES).map(|slot| longest.from + slot * FAR_JUMP_BYTES);
    let mut writes = Vec::new();
    for &Jump { from, room, to } in jumps {
        match room {
            FAR_JUMP_BYTES.. => writes.push((from, far_jump(to))),
            NEAR_JUMP_BYTES.. => {
                let relay = spare.next()?;
                writes.extend([(relay, far_jump(to)), (from, near_jump(from, relay)?)]);
            }
            _ => return None,
        }
    }
    Some(writes)
}

/// # Safety
/// The functions lie in one object's code, and no thread is inside any of them.
pub(super) unsafe fn apply(jumps: &[Jump]) -> io::Result<()> {
    let writes = plan(jumps).ok_or_else(|| io::Error::other("one of its functions is too short to hold a jump"))?;
    let start = jumps.iter().map(|jump| jump.from).min().unwrap_or(0) / PAGE_BYTES * PAGE_BYTES;
    let end = jumps.iter().map(|jump| jump.from + jump.room).max().unwrap_or(0);
    // SAFETY: the range is code, which stays readable and executable throughout.
    let protect = |extra| match unsafe { libc::mprotect(start as _, end - start, PROT_READ | PROT_EXEC | extra) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    };
    protect(PROT_WRITE)?;
    for (address, bytes) in writes {
        // SAFETY: each write lies within one of the functions, which are now writable and idle.
        unsafe { (address as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    }
    protect(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_function_jumps_by_way_of_the_longest() {
        let jumps = [Jump { from: 0x1000, room: 24, to: 0xaaaa }, Jump { from: 0x1020, room: 10, to: 0xbbbb }];
        let back = near_jump(0x1020, 0x100c).unwrap();
        assert_eq!(plan(&jumps), Some(vec![(0x1000, far_jump(0xaaaa)), (0x100c, far_jump(0xbbbb)), (0x1020, back)]));
    }

    #[test]
    fn nothing_is_planned_without_room() {
        assert_eq!(plan(&[Jump { from: 0x1000, room: 24, to: 1 }, Jump { from: 0x1020, room: 4, to: 2 }]), None);
        assert_eq!(plan(&[Jump { from: 0x1000, room: 23, to: 1 }, Jump { from: 0x1020, room: 5, to: 2 }]), None);
    }
}

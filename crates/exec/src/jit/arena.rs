//! The memory of one running block. Compiled code reaches all of it at fixed offsets from one pointer.

use std::alloc::{self, Layout};
use std::mem::offset_of;
use std::ops::Range;
use std::ptr::NonNull;

use cardless_ptx::ir::{Op, Space, Type, VariableId};
use cardless_ptx::passes::{Plan, Routine, Shape};

use super::fiber::Running;
use crate::memory::NoRoom;
use crate::texture::inline::FIELDS;

/// One operand or result of a callout, as wide as it can be.
pub(super) const ROW_BYTES: usize = 256;
/// A vector access may reach this far from the lanes that are active.
const SHARED_SLACK: usize = 4096;
/// A small overrun of the frame does not fault on the card.
pub(super) const LOCAL_SLACK: u32 = 256;
const ALIGNMENT: usize = 128;

/// What starts the arena.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Header {
    /// Does what a site's instruction asks for the given lanes, and returns whether that went well.
    pub(super) callout: unsafe extern "C" fn(arena: *mut u8, site: u32, lanes: u32) -> bool,
    /// Shows a site's probe to the observer, and returns whether the block may go on.
    pub(super) probe: unsafe extern "C" fn(arena: *mut u8, site: u32, lanes: u32, group: u32) -> bool,
    /// The callout's own state.
    pub(super) context: *mut (),
    /// Null unless the code runs on a fiber.
    pub(super) running: *mut Running,
    pub(super) block: [u32; 3],
    pub(super) block_size: [u32; 3],
    pub(super) groups: u32,
    /// Which local memory the running call uses, unless each group has its own.
    pub(super) frame: u32,
    pub(super) grid: [u32; 3],
    pub(super) shared_limit: u32,
    pub(super) dynamic_shared_bytes: u32,
    /// The group that made the latest callout.
    pub(super) group: u32,
    /// Threads that have come to a counting barrier with a true predicate.
    pub(super) counting: u32,
    /// That number for the barrier that was passed last.
    pub(super) counted: u32,
    /// What the latest callout returned.
    pub(super) went_well: bool,
    /// A flag for each [`Sense`](super::stall::Sense).
    pub(super) sensed: [u8; 4],
}

/// The stretch of memory that a site touched last. Compiled code checks an access against it, and calls out on a miss.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Window {
    /// The first address, aligned for every access.
    pub(super) start: u64,
    pub(super) host: u64,
    /// How many aligned places there are at which a whole group's run of accesses can begin.
    pub(super) runs: u64,
    /// How many bytes there are at which one lane's access can begin: less than 2³¹.
    pub(super) reach: u64,
}

/// What an inlined fetch reads about its texture. The last two fields are its handle.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct TextureWords {
    pub(super) texels: *const u8,
    pub(super) fields: [u32; FIELDS + 2],
}

/// Where each part of the arena starts.
#[derive(Clone, Debug)]
pub(super) struct ArenaMap {
    pub(super) rows: usize,
    pub(super) windows: usize,
    pub(super) window_count: usize,
    pub(super) textures: usize,
    pub(super) variables: usize,
    /// The variables whose addresses stand there, in order.
    pub(super) variable_ids: Vec<VariableId>,
    pub(super) parameters: usize,
    pub(super) parameter_bytes: u32,
    /// For each slot, where it starts, and the bytes for one group.
    pub(super) slots: Vec<(usize, usize)>,
    /// A group's local memory is interleaved: each lane's first word, then each lane's second.
    pub(super) local: usize,
    pub(super) local_bytes_per_group: usize,
    /// Without suspensions, a call is done with one group before it starts the next, so they can share one frame.
    pub(super) groups_share_frames: bool,
    pub(super) local_limit: u32,
    pub(super) shared: usize,
}

impl ArenaMap {
    pub(super) fn new(plan: &Plan, subroutines: &[Routine], parameter_bytes: u32, texture_count: usize) -> Self {
        let instructions = || {
            plan.phases
                .iter()
                .map(|phase| &phase.routine)
                .chain(subroutines)
                .flat_map(|routine| routine.function.instructions())
        };
        let window_count = instructions().filter(|each| uses_window(each.op)).count();
        let row_count = instructions().map(|each| (2 * each.operands.len()).max(each.results.len())).max().unwrap_or(0);
        let mut variable_ids: Vec<VariableId> =
            instructions().filter_map(|each| if let Op::Address(id) = each.op { Some(id) } else { None }).collect();
        variable_ids.sort_unstable();
        variable_ids.dedup();

        let (width, groups) = (plan.layout.width as usize, plan.layout.groups() as usize);
        let mut end = size_of::<Header>();
        let mut take = |bytes: usize| {
            let start = end.next_multiple_of(64);
            end = start + bytes;
            start
        };
        let (parameters, variables) = (take(parameter_bytes as usize + 32), take(8 * variable_ids.len()));
        let (windows, textures) =
            (take(size_of::<Window>() * window_count), take(size_of::<TextureWords>() * texture_count));
        let rows = take(ROW_BYTES * row_count);
        let slots = plan.slots.iter().map(|slot| {
            let bytes = stored_bytes(slot.ty) * if slot.facts.shape == Shape::Varying { width } else { 1 };
            (take(bytes * groups), bytes)
        });
        let slots = slots.collect();
        let (local_bytes_per_group, groups_share_frames) = (plan.frame_bytes as usize * width, plan.phases.len() == 1);
        let frames = if groups_share_frames && !plan.phases[0].routine.has_loops() { 1 } else { groups };
        let local = take(local_bytes_per_group * frames + LOCAL_SLACK as usize * width);
        take(SHARED_SLACK);
        let shared = take(0).next_multiple_of(ALIGNMENT);
        let local_limit = plan.frame_bytes + LOCAL_SLACK;
        Self {
            rows,
            windows,
            window_count,
            textures,
            variables,
            variable_ids,
            parameters,
            parameter_bytes,
            slots,
            local,
            local_bytes_per_group,
            groups_share_frames,
            local_limit,
            shared,
        }
    }

    pub(super) fn bytes(&self, shared_limit: u32) -> usize {
        self.shared + shared_limit as usize + SHARED_SLACK
    }

    /// The slots, local memory and shared memory.
    pub(super) fn state(&self, shared_limit: u32) -> Range<usize> {
        self.slots.first().map_or(self.local, |&(start, _)| start)..self.shared + shared_limit as usize
    }

    pub(super) fn window_field(&self, window: usize, field: usize) -> usize {
        self.windows + size_of::<Window>() * window + field
    }

    pub(super) fn texture_field(&self, texture: usize, field: usize) -> usize {
        self.textures + size_of::<TextureWords>() * texture + offset_of!(TextureWords, fields) + 4 * field
    }
}

pub(super) fn uses_window(op: Op) -> bool {
    matches!(op, Op::Load(access) | Op::Store(access) | Op::Atomic(access, _) if matches!(access.space, Space::Global | Space::Generic))
}

/// In memory, a predicate is a word that is zero or not.
pub(super) fn stored_bytes(ty: Type) -> usize {
    if ty == Type::B64 { 8 } else { 4 }
}

/// Zeroed memory that compiled code and callouts both write, so it is only ever touched through raw pointers.
pub(super) struct Arena {
    allocation: NonNull<u8>,
    layout: Layout,
    start: NonNull<u8>,
}

impl Arena {
    pub(super) fn new(bytes: usize) -> Result<Self, NoRoom> {
        // Asked for more alignment, the allocator would clear every page, and most frames are never touched.
        let layout = Layout::array::<u8>(bytes.max(size_of::<Header>()) + ALIGNMENT).or(Err(NoRoom::FOR_A_BLOCK))?;
        // SAFETY: the size is not zero, and leaves room to align the start.
        unsafe {
            let allocation = NonNull::new(alloc::alloc_zeroed(layout)).ok_or(NoRoom::FOR_A_BLOCK)?;
            Ok(Self { allocation, layout, start: allocation.add(allocation.align_offset(ALIGNMENT)) })
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.layout.size() - ALIGNMENT
    }

    pub(super) fn header(&self) -> *mut Header {
        self.start.as_ptr().cast()
    }

    /// Panics unless a `T` at `offset` lies inside.
    pub(super) fn at<T>(&self, offset: usize) -> *mut T {
        assert!(offset + size_of::<T>() <= self.bytes());
        self.start.as_ptr().wrapping_add(offset).cast()
    }

    pub(super) fn read<T: bytemuck::Pod>(&self, offset: usize) -> T {
        // SAFETY: `at` checks the bounds, any bits are a `T`, and only this thread uses the arena.
        unsafe { self.at::<T>(offset).read_unaligned() }
    }

    pub(super) fn write<T: Copy>(&self, offset: usize, value: T) {
        // SAFETY: `at` checks the bounds, and only this thread uses the arena.
        unsafe { self.at::<T>(offset).write_unaligned(value) }
    }

    pub(super) fn write_bytes(&self, offset: usize, bytes: &[u8]) {
        assert!(offset + bytes.len() <= self.bytes());
        // SAFETY: the bounds are checked, and no reference into the arena exists.
        unsafe { self.at::<u8>(offset).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) }
    }

    #[inline]
    pub(super) fn fill(&self, range: Range<usize>, byte: u8) {
        if !range.is_empty() {
            assert!(range.end <= self.bytes());
            // SAFETY: the bounds are checked, and no reference into the arena exists.
            unsafe { self.at::<u8>(range.start).write_bytes(byte, range.len()) }
        }
    }

    pub(super) fn fingerprint(&self, range: Range<usize>) -> u64 {
        assert!(range.end <= self.bytes());
        // SAFETY: the bounds are checked, and nothing writes while this thread, the arena's only user, reads.
        xxhash_rust::xxh3::xxh3_64(unsafe { std::slice::from_raw_parts(self.at(range.start), range.len()) })
    }

    /// Makes what a counting barrier has counted readable, and starts the next count.
    pub(super) fn finish_count(&self) {
        // SAFETY: the arena starts with its header, and only this thread uses it.
        unsafe { (*self.header()).counted = std::mem::take(&mut (*self.header()).counting) }
    }

    /// The value of `bytes` (4 or 8) at `offset`.
    pub(super) fn read_value(&self, offset: usize, bytes: usize) -> u64 {
        if bytes == 8 { self.read(offset) } else { self.read::<u32>(offset).into() }
    }

    pub(super) fn write_value(&self, offset: usize, bytes: usize, value: u64) {
        if bytes == 8 { self.write(offset, value) } else { self.write(offset, value as u32) }
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        // SAFETY: allocated in `new` with this layout.
        unsafe { alloc::dealloc(self.allocation.as_ptr(), self.layout) }
    }
}

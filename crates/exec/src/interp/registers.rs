//! A warp's registers: one row of 32 lanes for each.
//!
//! Narrow (predicate and 32-bit) and wide rows live in separate arrays, so a lane owns the same column of every row.
//! Lanes that are in different functions can therefore share rows, as long as every write is masked.

use cardless_ptx::ir::{Type, WARP_SIZE};

use crate::lanes::{LaneMask, Lanes};
use crate::memory::{NoRoom, lengthen};

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Row<T>([T; WARP_SIZE]);

/// Where an operand or a result lives: a byte offset, with the bank in its low bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Slot(u32);

impl Slot {
    const WIDE: u32 = 1;
    const CONSTANT: u32 = 2;
    const BANK: u32 = Self::WIDE | Self::CONSTANT;

    /// Every function keeps the local address of its frame, and its stack pointer, in its first rows.
    pub(super) const FRAME: Self = Self::register(Type::B32, 0);
    pub(super) const STACK: Self = Self::register(Type::B32, 1);
    pub(super) const RESERVED: Rows = Rows { narrow: 2, wide: 0 };
    /// The first constant of every program.
    pub(super) const ZERO: Self = Self(Self::CONSTANT);

    pub(super) const fn register(ty: Type, row: u32) -> Self {
        match ty {
            Type::B64 => Self(row * size_of::<Row<u64>>() as u32 + Self::WIDE),
            Type::B32 | Type::Pred => Self(row * size_of::<Row<u32>>() as u32),
        }
    }

    /// The same row, counted from the kernel's first and not from that of the activation at `base`.
    pub(super) fn absolute(self, base: Rows) -> Self {
        let first =
            if self.is_wide() { Self::register(Type::B64, base.wide) } else { Self::register(Type::B32, base.narrow) };
        Self(self.0.wrapping_add(first.0 & !Self::BANK))
    }

    pub(super) fn is_wide(self) -> bool {
        self.0 & Self::WIDE != 0
    }

    pub(super) fn is_constant(self) -> bool {
        self.0 & Self::CONSTANT != 0
    }
}

/// A number of rows of each width.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Rows {
    pub(super) narrow: u32,
    pub(super) wide: u32,
}

impl std::ops::Add for Rows {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { narrow: self.narrow + other.narrow, wide: self.wide + other.wide }
    }
}

/// Storage for a warp's registers, or for a program's constants.
#[derive(Default)]
pub(super) struct RegisterFile {
    narrow: Vec<Row<u32>>,
    wide: Vec<Row<u64>>,
}

impl RegisterFile {
    /// Adds a row with `bits` in every lane.
    pub(super) fn push_constant(&mut self, ty: Type, bits: u64) -> Slot {
        let row = if ty == Type::B64 {
            self.wide.push(Row([bits; WARP_SIZE]));
            self.wide.len()
        } else {
            self.narrow.push(Row([bits as u32; WARP_SIZE]));
            self.narrow.len()
        };
        Slot(Slot::register(ty, row as u32 - 1).0 | Slot::CONSTANT)
    }

    pub(super) fn grow_to(&mut self, rows: Rows) -> Result<(), NoRoom> {
        lengthen(&mut self.narrow, rows.narrow as usize, Row([0; WARP_SIZE]))?;
        lengthen(&mut self.wide, rows.wide as usize, Row([0; WARP_SIZE]))
    }

    pub(super) fn holds(&self, rows: Rows) -> bool {
        self.narrow.len() >= rows.narrow as usize && self.wide.len() >= rows.wide as usize
    }

    pub(super) fn fingerprint(&self, hasher: &mut impl std::hash::Hasher) {
        self.narrow.iter().for_each(|row| hasher.write(bytemuck::bytes_of(&row.0)));
        self.wide.iter().for_each(|row| hasher.write(bytemuck::bytes_of(&row.0)));
    }

    /// The registers of the activation whose rows start at `base`.
    ///
    /// # Safety
    ///
    /// The file must have grown to hold the activation. The view must be given only slots of that activation's
    /// function, whose constants are `constants`, and must not be used after either file grows or is dropped.
    pub(super) unsafe fn view(&mut self, base: Rows, constants: &Self) -> Registers {
        Registers([
            self.narrow.as_mut_ptr().wrapping_add(base.narrow as usize).cast(),
            self.wide.as_mut_ptr().wrapping_add(base.wide as usize).cast(),
            constants.narrow.as_ptr().cast_mut().cast(),
            constants.wide.as_ptr().cast_mut().cast(),
        ])
    }
}

/// What a lane of a row holds.
pub(super) trait Word: Copy + Into<u64> {
    fn truncate(bits: u64) -> Self;
}

impl Word for u32 {
    #[inline(always)]
    fn truncate(bits: u64) -> Self {
        bits as u32
    }
}

impl Word for u64 {
    #[inline(always)]
    fn truncate(bits: u64) -> Self {
        bits
    }
}

/// The registers and constants of one activation of a function. See [`RegisterFile::view`].
#[derive(Clone, Copy)]
pub(super) struct Registers([*mut u8; 4]);

impl Registers {
    #[inline(always)]
    fn row<T: Word>(&self, slot: Slot) -> *mut [T; WARP_SIZE] {
        debug_assert_eq!(slot.is_wide(), size_of::<T>() == 8);
        self.0[(slot.0 & Slot::BANK) as usize].wrapping_add((slot.0 & !Slot::BANK) as usize).cast()
    }

    /// `T` must be the slot's width, as for `set`.
    #[inline(always)]
    pub(super) fn get<T: Word>(&self, slot: Slot) -> [T; WARP_SIZE] {
        // SAFETY: the promise made to `view`.
        unsafe { self.row(slot).read() }
    }

    #[inline(always)]
    pub(super) fn set<T: Word>(&self, slot: Slot, lanes: LaneMask, values: [T; WARP_SIZE]) {
        debug_assert!(!slot.is_constant());
        // SAFETY: the promise made to `view`; a result is never a constant, and no other reference to a row exists.
        let row = unsafe { &mut *self.row::<T>(slot) };
        if lanes == LaneMask::ALL {
            *row = values;
        } else {
            for lane in 0..WARP_SIZE {
                row[lane] = T::truncate(lanes.choose(lane, values[lane].into(), row[lane].into()));
            }
        }
    }

    /// A row of either width.
    #[inline(always)]
    pub(super) fn read(&self, slot: Slot) -> Lanes {
        if slot.is_wide() {
            return self.get(slot);
        }
        let (narrow, mut wide) = (self.get::<u32>(slot), [0; WARP_SIZE]);
        for lane in 0..WARP_SIZE {
            wide[lane] = narrow[lane].into();
        }
        wide
    }

    #[inline(always)]
    pub(super) fn write(&self, slot: Slot, lanes: LaneMask, values: &Lanes) {
        if slot.is_wide() {
            return self.set(slot, lanes, *values);
        }
        let mut narrow = [0; WARP_SIZE];
        for lane in 0..WARP_SIZE {
            narrow[lane] = values[lane] as u32;
        }
        self.set(slot, lanes, narrow);
    }

    #[inline(always)]
    pub(super) fn fill(&self, slot: Slot, lanes: LaneMask, value: u64) {
        if slot.is_wide() {
            self.set(slot, lanes, [value; WARP_SIZE]);
        } else {
            self.set(slot, lanes, [value as u32; WARP_SIZE]);
        }
    }

    #[inline(always)]
    pub(super) fn lane(&self, slot: Slot, lane: usize) -> u64 {
        // SAFETY: the promise made to `view`.
        unsafe { if slot.is_wide() { (*self.row::<u64>(slot))[lane] } else { (*self.row::<u32>(slot))[lane].into() } }
    }

    /// The lanes in which a predicate is true.
    #[inline(always)]
    pub(super) fn true_lanes(&self, predicate: Slot) -> LaneMask {
        // An inactive lane may hold any other register.
        let row = self.get::<u32>(predicate);
        LaneMask::where_true(|lane| row[lane] & 1 != 0)
    }
}

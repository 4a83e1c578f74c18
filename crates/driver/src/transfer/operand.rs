//! One side of a copy or a fill: as the program describes it, and once it has been checked.

use std::ops::Range;
use std::sync::Arc;

use cardless_abi::*;
use smallvec::smallvec;

use super::bytes::Rows;
use super::{Extent, TransferError};
use crate::device::limits;
use crate::memory::{self, Access, ArrayStorage, Backing, DeviceAddress, space};
use crate::memory::{MemoryError, MemoryKind, Span};
use crate::texture::Array;
use crate::{Error, Handle, Result, check};

#[derive(Clone, Debug)]
pub enum Place {
    /// An address in some allocation, which may be pinned or managed.
    Device(DeviceAddress),
    /// An address in some allocation, or else in the program's pageable memory.
    Any(u64),
    Array(ArrayStorage),
}

#[derive(Clone, Debug)]
pub struct Side {
    pub place: Place,
    pub origin: Extent,
    /// Bytes from row to row, with 0 for rows that end where the box does. An array has its own.
    pub pitch: usize,
    /// Rows from slice to slice, with 0 likewise. An array has its own.
    pub height: usize,
}

impl Side {
    /// Packed bytes from the start of `place`.
    pub fn at(place: Place) -> Self {
        Self { place, origin: Extent::default(), pitch: 0, height: 0 }
    }
}

/// The bytes that one side of a copy or fill touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PitchedRange {
    /// The first byte's device address, or for pageable memory and arrays its host address.
    pub start: u64,
    /// Whether `start` lies in an allocation.
    pub is_allocated: bool,
    /// The array, and where the box begins in it.
    pub array: Option<(Handle, Extent)>,
    pub extent: Extent,
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

impl PitchedRange {
    /// Its rows at the addresses by which kernels reach them. The host's own memory has none.
    pub(super) fn device_rows(self) -> impl Iterator<Item = Range<u64>> + Clone {
        let in_array = self.array.and_then(|(array, _)| Some(Array::get(array).ok()?.device_address(self.start)));
        let Extent { bytes, rows, slices } = self.extent;
        let offsets = (0..slices * rows).map(move |row| row / rows * self.slice_pitch + row % rows * self.row_pitch);
        let starts = in_array.or(self.is_allocated.then_some(self.start)).into_iter();
        starts.flat_map(move |start| offsets.clone().map(move |at| start + at as u64..start + (at + bytes) as u64))
    }
}

#[derive(Clone)]
pub(super) struct Operand {
    pub memory: Memory,
    /// The array, and where the box begins in it.
    pub array: Option<(Handle, Extent)>,
    /// An array whose memory the program maps, and the size of the box.
    paged: Option<(Arc<Array>, Extent)>,
    row_pitch: usize,
    slice_pitch: usize,
    /// From the first byte to the last.
    pub span: usize,
}

#[derive(Clone)]
pub(super) enum Memory {
    Pageable(u64),
    Allocated {
        address: DeviceAddress,
        kind: MemoryKind,
        is_synchronous: bool,
        /// Whether a graph had only promised the memory.
        is_promised: bool,
    },
    /// An array, or a staged copy of pageable memory.
    Held {
        backing: Arc<Backing>,
        offset: usize,
    },
}

impl Operand {
    /// `extent` is not empty.
    pub(super) fn new(side: &Side, extent: Extent, is_written: bool) -> Result<Self> {
        let (row_pitch, height) = match &side.place {
            Place::Array(array) => array_pitches(array, side.origin, extent)?,
            _ => linear_pitches(side, extent)?,
        };
        let slice_pitch = row_pitch.saturating_mul(height);
        let offset_of = |Extent { bytes, rows, slices }| {
            slices.checked_mul(slice_pitch)?.checked_add(rows.checked_mul(row_pitch)?)?.checked_add(bytes)
        };
        let offset = offset_of(side.origin).ok_or(TransferError::Overflow)?;
        let span = offset_of(Extent::new(extent.bytes, extent.rows - 1, extent.slices - 1));
        let span = span.ok_or(TransferError::Overflow)?;
        let memory = match side.place {
            Place::Array(ref array) => {
                Memory::Held { backing: array.backing().clone(), offset: array.offset() + offset }
            }
            Place::Device(base) => Memory::linear(base, offset, span, false, is_written)?,
            Place::Any(base) => Memory::linear(DeviceAddress(base), offset, span, true, is_written)?,
        };
        let array = if let Place::Array(array) = &side.place { Some((array.handle(), side.origin)) } else { None };
        let whole = array.and_then(|(handle, _)| Array::get(handle).ok());
        whole.iter().try_for_each(|array| array.check_copy(side.origin.bytes, extent.bytes))?;
        let paged = whole.filter(|array| array.is_paged()).map(|array| (array, extent));
        Ok(Self { memory, array, paged, row_pitch, slice_pitch, span })
    }

    /// Fresh memory that holds `extent`, packed.
    pub(super) fn packed(extent: Extent) -> Result<Self> {
        let memory = Memory::Held { backing: Arc::new(Backing::new(extent.volume())?), offset: 0 };
        Ok(Self {
            memory,
            array: None,
            paged: None,
            row_pitch: extent.bytes,
            slice_pitch: extent.bytes * extent.rows,
            span: extent.volume(),
        })
    }

    pub(super) fn range(&self, extent: Extent) -> PitchedRange {
        let (start, is_allocated) = match &self.memory {
            Memory::Pageable(start) => (*start, false),
            Memory::Allocated { address, .. } => (address.0, true),
            Memory::Held { backing, offset } => ((backing.as_ptr().addr() + offset) as u64, false),
        };
        PitchedRange {
            start,
            is_allocated,
            array: self.array,
            extent,
            row_pitch: self.row_pitch,
            slice_pitch: self.slice_pitch,
        }
    }

    /// Where the bytes are now.
    pub(super) fn resolve(&self) -> Result<Rows> {
        if let (Some((array, extent)), Some((_, origin))) = (&self.paged, self.array) {
            let [start, size] = [origin, *extent].map(|Extent { bytes, rows, slices }| [bytes, rows, slices]);
            return Ok(Rows::new(array.spans(start, size)?, extent.bytes, extent.bytes * extent.rows));
        }
        let size = self.span;
        let spans = match &self.memory {
            Memory::Pageable(start) => {
                // SAFETY: whoever made the transfer has promised that the bytes are valid whenever it runs.
                let backing =
                    unsafe { Backing::borrowed(std::ptr::with_exposed_provenance_mut(*start as usize), size) };
                smallvec![Span { backing: Arc::new(backing), offset: 0, size }]
            }
            Memory::Held { backing, offset } => smallvec![Span { backing: backing.clone(), offset: *offset, size }],
            Memory::Allocated { address, .. } => space::resolve(*address, size)
                .map_err(|gone| Error::from(gone).with_status(CUDA_ERROR_ILLEGAL_ADDRESS))?,
        };
        Ok(Rows::new(spans, self.row_pitch, self.slice_pitch))
    }
}

impl Memory {
    fn linear(
        base: DeviceAddress,
        offset: usize,
        span: usize,
        may_be_pageable: bool,
        is_written: bool,
    ) -> Result<Self> {
        if base.is_null() {
            return Err(TransferError::Null.into());
        }
        let address = base.checked_add(offset).filter(|start| start.checked_add(span).is_some());
        let address = address.ok_or(TransferError::Overflow)?;
        // Checking from the base keeps a large offset from landing in some other allocation.
        match space::check(base, offset + span) {
            Ok(Some(allocation))
                if matches!(allocation.kind(), MemoryKind::Registered { .. })
                    && !memory::is_mapped(address.0, span) =>
            {
                Err(MemoryError::NotHostMemory { address: address.0, size: span }.into())
            }
            Ok(Some(allocation)) if is_written && allocation.is_read_only() => {
                Err(TransferError::ReadOnly { address }.into())
            }
            Ok(Some(allocation))
                if allocation.access() == Access::NOBODY && !(may_be_pageable && allocation.kind().is_host()) =>
            {
                Err(TransferError::NoAccess { address }.into())
            }
            Ok(allocation) => Ok(Self::Allocated {
                address,
                is_promised: allocation.is_none(),
                kind: allocation.as_ref().map_or(MemoryKind::Graph, |allocation| allocation.kind()),
                is_synchronous: allocation.is_some_and(|allocation| allocation.has_synchronous_copies()),
            }),
            Err(MemoryError::NotAllocated { .. }) if may_be_pageable && !space::is_device_address(base) => {
                if memory::is_mapped(address.0, span) && !space::is_device_address(address) {
                    Ok(Self::Pageable(address.0))
                } else {
                    Err(MemoryError::NotHostMemory { address: address.0, size: span }.into())
                }
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Only a graph's nodes may name memory that it has not allocated yet, and only kernels may name the heap.
    pub(super) fn check_exists(&self) -> Result<(), MemoryError> {
        match *self {
            Self::Allocated { address, is_promised: true, .. } => Err(MemoryError::NotAllocated { address }),
            Self::Allocated { address, kind: kind @ MemoryKind::Heap, .. } => {
                Err(MemoryError::WrongKind { address, kind })
            }
            _ => Ok(()),
        }
    }

    pub(super) fn is_pageable(&self) -> bool {
        matches!(self, Self::Pageable(_))
    }

    pub(super) fn is_host(&self) -> bool {
        self.is_pageable() || matches!(self, Self::Allocated { kind, .. } if kind.is_host())
    }

    /// Whether a call that names no stream waits for its work on this memory. On the card, work that the host cannot
    /// see stays asynchronous.
    pub(super) fn makes_calls_wait(&self) -> bool {
        match self {
            Self::Pageable(_) => true,
            Self::Allocated { kind, is_synchronous, .. } => kind.is_host_visible() || *is_synchronous,
            Self::Held { .. } => false,
        }
    }
}

fn array_pitches(array: &ArrayStorage, origin: Extent, extent: Extent) -> Result<(usize, usize), TransferError> {
    let [_, rows, slices] = array.extent();
    let size = Extent::new(array.row_size(), rows, slices);
    if fits(origin.bytes, extent.bytes, size.bytes)
        && fits(origin.rows, extent.rows, rows)
        && fits(origin.slices, extent.slices, slices)
    {
        Ok((size.bytes, rows))
    } else {
        Err(TransferError::OutsideArray { extent, origin, size })
    }
}

fn linear_pitches(side: &Side, extent: Extent) -> Result<(usize, usize), TransferError> {
    let &Side { origin, pitch, height, .. } = side;
    if pitch > limits::PITCH && (extent.rows > 1 || extent.slices > 1) {
        return Err(TransferError::PitchTooLarge { pitch });
    }
    if pitch != 0 && !fits(origin.bytes, extent.bytes, pitch) {
        return Err(TransferError::PitchTooSmall { x: origin.bytes, bytes: extent.bytes, pitch });
    }
    if height != 0 && !fits(origin.rows, extent.rows, height) {
        return Err(TransferError::SliceTooLow { y: origin.rows, rows: extent.rows, height });
    }
    if pitch == 0 && extent.rows > 1 {
        let breach = format_args!("a copy of {} rows has a pitch of 0, and the rows are taken as packed", extent.rows);
        check::tolerated("a pitch must be at least the width of a row", breach);
    }
    let or_least =
        |given: usize, start: usize, size: usize| if given == 0 { start.saturating_add(size) } else { given };
    Ok((or_least(pitch, origin.bytes, extent.bytes), or_least(height, origin.rows, extent.rows)))
}

fn fits(start: usize, size: usize, limit: usize) -> bool {
    start.checked_add(size).is_some_and(|end| end <= limit)
}

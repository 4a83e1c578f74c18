//! An image found in a launch's address map. Every access to a texture's memory is checked here.

use cardless_ptx::ir::{AtomicOp, BinaryOp};

use super::{Codec, Image, Level};
use crate::memory::atomic;
use crate::{AddressMap, Region};

/// The codes of a texel's channels; those that the format lacks are 0.
pub(super) type Texel = [u32; 4];

/// The unit in which virtual memory is mapped.
const MAPPING_GRANULE: u64 = 2 << 20;

#[derive(Clone, Copy)]
pub(super) struct Texels<'a> {
    pub(super) image: &'a Image,
    memory: &'a AddressMap,
    region: &'a Region,
    /// Each texel reads as 0 if it has memory, and as an infinity if not, which any blend passes on.
    pub(super) tells_residency: bool,
}

impl<'a> Texels<'a> {
    /// `None` if the image's memory has been freed.
    pub(super) fn locate(image: &'a Image, memory: &'a AddressMap) -> Option<Self> {
        Some(Self { image, memory, region: memory.find(image.address)?, tells_residency: false })
    }

    /// The bytes from the image's address to the end of its allocation. A binding may claim more.
    pub(super) fn available(&self) -> u64 {
        self.region.start() + self.region.padded_size() - self.image.address
    }

    /// Whether the image runs on into a further mapping of one range of virtual memory, or into tiles.
    pub(super) fn is_split(&self) -> bool {
        self.image.is_sparse
            || self.image.span() > self.available()
                && self.region.size().is_multiple_of(MAPPING_GRANULE)
                && self.memory.find(self.region.start() + self.region.size()).is_some()
    }

    /// Where `bytes` at an offset in the image live, if they are all in its allocation.
    pub(super) fn place(&self, offset: u64, bytes: u32, writing: bool) -> Option<*mut u8> {
        let address = self.image.address.checked_add(offset)?;
        let region = if offset < self.available() {
            self.region
        } else {
            self.memory.find(address).filter(|_| self.is_split())?
        };
        let within = address - region.start();
        (within + u64::from(bytes) <= region.padded_size() && (region.is_writable() || !writing))
            .then(|| region.host().as_ptr().wrapping_add(within as usize))
    }

    /// Leaves `bytes` as they are if the place is outside the allocation.
    pub(super) fn read(&self, offset: u64, bytes: &mut [u8]) {
        if let Some(place) = self.place(offset, bytes.len() as u32, false) {
            // SAFETY: `place` checked the range against a region, which the address map keeps alive.
            unsafe { place.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
        }
    }

    pub(super) fn write(&self, offset: u64, bytes: &[u8]) {
        if let Some(place) = self.place(offset, bytes.len() as u32, true) {
            // SAFETY: as in `read`, and the region is writable.
            unsafe { place.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        }
    }

    /// Combines `value` atomically with the 4 or 8 bytes at an offset.
    pub(super) fn reduce(&self, offset: u64, bytes: u8, op: BinaryOp, value: u64) {
        match self.place(offset, bytes.into(), true) {
            // SAFETY: as in `write`, and the guard checks the alignment.
            Some(place) if place.addr().is_multiple_of(bytes.into()) => unsafe {
                atomic::update(place, bytes, AtomicOp::Binary(op), value, 0);
            },
            _ => {}
        }
    }

    /// The texel at an index inside a level.
    pub(super) fn texel(&self, level: &Level, [x, y, z]: [u32; 3]) -> Texel {
        let format = self.image.format;
        let index = if format.codec.is_some() { [x / Codec::SIDE, y / Codec::SIDE, z] } else { [x, y, z] };
        let offset = level.element(index, format.bytes());
        if self.image.is_sparse && (self.tells_residency || format.codec.is_some()) {
            match self.place(offset, format.bytes(), false) {
                None if self.tells_residency => return [f32::INFINITY.to_bits(); 4],
                Some(_) if !self.tells_residency => {}
                _ => return [0; 4],
            }
        }
        let mut bytes = [0; 16];
        // Copies of a fixed size are plain loads.
        match format.bytes() {
            1 => self.read(offset, &mut bytes[..1]),
            2 => self.read(offset, &mut bytes[..2]),
            4 => self.read(offset, &mut bytes[..4]),
            8 => self.read(offset, &mut bytes[..8]),
            _ => self.read(offset, &mut bytes),
        }
        if let Some(codec) = format.codec {
            return codec.decode(bytes, (y % Codec::SIDE * Codec::SIDE + x % Codec::SIDE) as usize);
        }
        let (bits, width) = (u128::from_le_bytes(bytes), 8 * format.element.bytes());
        std::array::from_fn(|channel| format.element.widen((bits >> (channel as u32 * width)) as u32))
    }
}

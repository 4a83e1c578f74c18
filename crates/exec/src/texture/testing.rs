//! One texture in an address map of its own, for tests.

use std::ptr::NonNull;
use std::sync::Arc;

use cardless_ptx::ir::TextureOp;
use cardless_ptx::ir::texture::{Fetch, Geometry, Level as LevelOperand, Texel};

use super::{Format, Image, Lanes, Level, Sampler, Shape, Texture, TextureTable};
use crate::{AddressMap, FaultKind, Region};

pub(super) const HANDLE: u64 = 8;
pub(super) const ADDRESS: u64 = 0x1000;

pub(super) struct Fixture {
    pub(super) table: TextureTable,
    pub(super) memory: AddressMap,
}

pub(super) fn plain_fetch(geometry: Geometry) -> Fetch {
    Fetch {
        geometry,
        integer_coordinates: false,
        level: LevelOperand::Base,
        has_offset: false,
        has_depth_compare: false,
        gather: None,
        result: Texel::F32,
    }
}

impl Fixture {
    /// `codes` fill every channel of every texel in turn.
    pub(super) fn new(
        shape: Shape,
        format: Format,
        extent: [u32; 3],
        sampler: Sampler,
        codes: impl Iterator<Item = u32>,
    ) -> Self {
        Self::mipmapped(shape, format, &[extent], sampler, codes)
    }

    pub(super) fn mipmapped(
        shape: Shape,
        format: Format,
        extents: &[[u32; 3]],
        sampler: Sampler,
        codes: impl Iterator<Item = u32>,
    ) -> Self {
        let mut size = 0;
        let mut next_level = |extent: [u32; 3]| {
            let level = Level::packed(size, extent, format);
            size = level.row(0, extent[2]);
            level
        };
        let levels = extents.iter().copied().map(&mut next_level).collect();
        let bytes = codes.flat_map(|code| code.to_le_bytes().into_iter().take(format.element.bytes() as usize));
        let image = Image::new(ADDRESS, shape, format, levels);
        let mut table = TextureTable::default();
        table.insert(HANDLE, Texture { name: None, image: Some(image), sampler });
        Self { table, memory: map(&bytes.take(size as usize).collect::<Vec<_>>()) }
    }

    /// The same, with the bits of a NaN after the last texel.
    pub(super) fn padded(self) -> Self {
        Self { memory: map(&[self.bytes(), &[0xff; 16]].concat()), table: self.table }
    }

    pub(super) fn bytes(&self) -> &[u8] {
        let region = self.memory.find(ADDRESS).unwrap();
        // SAFETY: the region keeps its bytes alive, and no test holds them across a store.
        unsafe { std::slice::from_raw_parts(region.host().as_ptr(), region.size() as usize) }
    }

    /// In one lane. `operands` are those after the handle.
    pub(super) fn perform(&self, op: TextureOp, operands: &[u32]) -> Result<[u32; 4], FaultKind> {
        let mut results = [[0; 32]; 4];
        self.table.perform(&self.memory, op, 1, &in_every_lane(operands), &mut results).map_err(|(_, fault)| fault)?;
        Ok(results.map(|lanes| lanes[0] as u32))
    }

    pub(super) fn fetch(&self, fetch: Fetch, operands: &[u32]) -> [u32; 4] {
        self.perform(TextureOp::Fetch(fetch), operands).unwrap()
    }
}

pub(super) fn in_every_lane(operands: &[u32]) -> Vec<Lanes> {
    std::iter::once(HANDLE).chain(operands.iter().map(|&operand| operand.into())).map(|value| [value; 32]).collect()
}

fn map(bytes: &[u8]) -> AddressMap {
    let mut words = vec![0u128; bytes.len().div_ceil(16)];
    bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
    let (host, size) = (NonNull::new(words.as_mut_ptr()).unwrap().cast(), bytes.len() as u64);
    let mut memory = AddressMap::new();
    // SAFETY: the region owns the words, which are aligned as the address is.
    memory.insert(unsafe { Region::new(ADDRESS, size, size, host, Arc::new(words)) });
    memory
}

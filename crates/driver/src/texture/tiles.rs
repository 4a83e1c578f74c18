//! The sizes that the card gives an array whose memory the program maps, and where a sparse array's levels lie here.
//!
//! The card stores a level in blocks that are 64 bytes wide and some multiple of 8 rows high. A sparse array is cut
//! into tiles of 64 KiB. Its levels that are smaller than a tile in some direction share a *tail*: one for each layer,
//! or one for the whole array if even the first level is that small.

use std::ops::Range;

use cardless_abi::*;
use cardless_exec::texture::{Codec, Level, Shape};

use super::layout::{LEVEL_ALIGNMENT, Layout};
use crate::{Result, require};

pub(super) const TILE: u64 = Level::TILE_BYTES;

const BLOCK_BYTES: u32 = 64;
const BLOCK_ROWS: u32 = 8;

/// Where the parts of a sparse array lie, counted from its address. The first tile's worth of addresses is unused.
pub(super) struct Tiling {
    layout: Layout,
    /// In elements.
    tile: [u32; 3],
    pub levels: Vec<Level>,
    first_in_tail: u32,
    tail_start: u64,
    tail_bytes: u64,
}

impl Layout {
    fn layers(&self) -> u32 {
        if self.shape == Shape::Volume { 1 } else { self.extent(0)[2] }
    }

    /// The elements of a level in one layer.
    fn elements(&self, level: u32) -> [u32; 3] {
        let [columns, rows, slices] = self.format.elements(self.extent(level));
        [columns, rows, slices / self.layers()]
    }

    /// The card's size of some levels of one layer, in blocks of at most so many rows and slices.
    fn padded_bytes(&self, levels: Range<u32>, [most_rows, most_slices]: [u32; 2]) -> u64 {
        let padded = |size: u32, least: u32, most: u32| {
            u64::from(size.next_multiple_of(size.next_power_of_two().clamp(least, most)))
        };
        let bytes = |[columns, rows, slices]: [u32; 3]| {
            let width = (columns * self.format.bytes()).next_multiple_of(BLOCK_BYTES);
            u64::from(width) * padded(rows, BLOCK_ROWS, most_rows) * padded(slices, 1, most_slices)
        };
        levels.map(|level| bytes(self.elements(level))).sum()
    }

    /// The memory that the card needs for the whole array.
    pub(super) fn required_bytes(&self, levels: u32) -> u64 {
        let block = if self.shape == Shape::Volume { [BLOCK_ROWS, 16] } else { [16 * BLOCK_ROWS, 1] };
        // Each layer starts at a block of the first level.
        let rows = self.elements(0)[1];
        let block_rows = (1 << (rows + rows / 2).ilog2()).clamp(BLOCK_ROWS, block[0]);
        let layer = self.padded_bytes(0..levels, block).next_multiple_of((BLOCK_BYTES * block_rows).into());
        (layer * u64::from(self.layers())).next_multiple_of(TILE)
    }
}

impl Tiling {
    pub fn new(layout: Layout, count: u32) -> Self {
        const FLAT: [[u32; 3]; 5] = [[256, 256, 1], [256, 128, 1], [128, 128, 1], [128, 64, 1], [64, 64, 1]];
        const DEEP: [[u32; 3]; 5] = [[64, 32, 32], [32, 32, 32], [32, 32, 16], [32, 16, 16], [16, 16, 16]];
        let tile = if layout.shape == Shape::Volume { DEEP } else { FLAT }[layout.format.bytes().ilog2() as usize];
        let is_small = |&level: &u32| layout.elements(level).iter().zip(tile).any(|(&size, tile)| size < tile);
        let first_in_tail = (0..count).find(is_small).unwrap_or(count);
        let tail_bytes = match first_in_tail {
            0 => layout.required_bytes(count),
            _ => layout.padded_bytes(first_in_tail..count, [tile[1], tile[2]]).next_multiple_of(TILE),
        };

        let (mut levels, mut end) = (Vec::new(), TILE);
        for extent in (0..first_in_tail).map(|level| layout.extent(level)) {
            let elements = layout.format.elements(extent);
            let [across, down, deep] = [0, 1, 2].map(|axis| elements[axis].div_ceil(tile[axis]));
            let level = Level { tile: Some(tile), ..Level::pitched(end, extent, across * TILE as u32, down) };
            end = level.row(0, deep);
            levels.push(level);
        }
        let (tail_start, tail_of_each_layer) = (end, first_in_tail > 0 && layout.shape != Shape::Volume);
        for extent in (first_in_tail..count).map(|level| layout.extent(level)) {
            let level = Level::packed(end.next_multiple_of(LEVEL_ALIGNMENT), extent, layout.format);
            end = level.row(0, if tail_of_each_layer { 1 } else { extent[2] });
            levels.push(if tail_of_each_layer { Level { slice_pitch: tail_bytes, ..level } } else { level });
        }
        Self { layout, tile, levels, first_in_tail, tail_start, tail_bytes }
    }

    fn tails(&self) -> u32 {
        if self.first_in_tail == 0 { 1 } else { self.layout.layers() }
    }

    /// How many addresses the array takes.
    pub fn span(&self) -> u64 {
        self.tail_start + self.tail_bytes * u64::from(self.tails())
    }

    fn tile_in_texels(&self) -> [u32; 3] {
        let side = if self.layout.format.codec.is_some() { Codec::SIDE } else { 1 };
        [self.tile[0] * side, self.tile[1] * side, self.tile[2]]
    }

    pub fn properties(&self, is_mipmapped: bool) -> CUDA_ARRAY_SPARSE_PROPERTIES {
        let [width, height, depth] = self.tile_in_texels();
        CUDA_ARRAY_SPARSE_PROPERTIES::default()
            .tileExtent(CUDA_ARRAY_SPARSE_PROPERTIES_v1_tileExtent { width, height, depth })
            .miptailFirstLevel(if is_mipmapped { self.first_in_tail } else { 0 })
            .miptailSize(self.tail_bytes)
            .flags(if self.first_in_tail == 0 { CU_ARRAY_SPARSE_PROPERTIES_SINGLE_MIPTAIL } else { 0 })
    }

    /// The offsets of the tiles of a box of texels, along its rows.
    pub fn tiles_of_level(&self, level: u32, layer: u32, origin: [u32; 3], extent: [u32; 3]) -> Result<Vec<u64>> {
        require!(level < self.first_in_tail, "only {} levels lie before the mip tail", self.first_in_tail);
        require!(layer < self.layout.layers(), "the array has no layer {layer}");
        let (level, tile) = (&self.levels[level as usize], self.tile_in_texels());
        let size = [level.extent[0], level.extent[1], level.extent[2] / self.layout.layers()];
        let along = |axis: usize| {
            let (start, end) = (origin[axis], origin[axis].saturating_add(extent[axis]));
            let is_whole = start.is_multiple_of(tile[axis]) && (end.is_multiple_of(tile[axis]) || end == size[axis]);
            require!(
                is_whole && start < end && end <= size[axis],
                "{extent:?} texels at {origin:?} are not whole tiles of {tile:?} in a level of {size:?}"
            );
            Ok(start / tile[axis]..end.div_ceil(tile[axis]))
        };
        let (columns, rows, slices) = (along(0)?, along(1)?, along(2)?);
        let rows = slices.flat_map(|z| rows.clone().map(move |y| level.row(y, z + layer)));
        Ok(rows.flat_map(|row| columns.clone().map(move |x| row + u64::from(x) * TILE)).collect())
    }

    /// The offsets of the tiles of a part of a tail.
    pub fn tiles_of_tail(&self, layer: u32, offset: u64, bytes: u64) -> Result<Vec<u64>> {
        require!(layer < self.tails(), "the array has no mip tail for layer {layer}");
        let is_whole = offset.is_multiple_of(TILE) && bytes.is_multiple_of(TILE) && bytes > 0;
        require!(
            is_whole && offset.saturating_add(bytes) <= self.tail_bytes,
            "{bytes} bytes at {offset} are not whole tiles of a tail of {}",
            self.tail_bytes
        );
        let start = self.tail_start + u64::from(layer) * self.tail_bytes + offset;
        Ok((0..bytes / TILE).map(|tile| start + tile * TILE).collect())
    }
}

//! The shape of a copy through a tensor map: rows of the tensor, which lie one after another in shared memory.
//!
//! In an interleaved tensor the first dimension counts groups of 16 or 32 bytes, and the last but one says which group
//! of a pixel's channels that is. Each group is then a row of its own.

use cardless_ptx::ir::tensor_map::TensorMap;
use smallvec::SmallVec;

use super::issue::CHUNK;

/// A dimension that the rows go along.
#[derive(Clone, Copy)]
struct Axis {
    size: i64,
    stride: u64,
    position: i64,
    /// The position goes up by `step`. At `end` it returns to `first`, and the next axis moves.
    step: i64,
    first: i64,
    end: i64,
    /// Added to the position: an im2col copy's place in its filter.
    offset: i64,
}

pub(super) struct Tile {
    address: u64,
    axes: SmallVec<[Axis; 5]>,
    pub(super) rows: u64,
    /// In bytes: a row of the box, where that starts in a row of the tensor, and the latter's length.
    pub(super) width: i64,
    pub(super) start: i64,
    pub(super) length: i64,
    /// From one row to the next in shared memory.
    pub(super) pitch: u64,
}

impl Tile {
    /// `map` has as many dimensions as `at`, and elements of `unit` bytes. The error says what the card refuses.
    pub(super) fn new(map: &TensorMap, unit: i64, at: &[i64], offsets: &[i64], is_store: bool) -> Result<Self, String> {
        let (rank, is_interleaved) = (at.len(), map.interleave != 0);
        let group = i64::from(CHUNK / 2) << map.interleave;
        let size = |dimension: usize| i64::from(map.last_indices[dimension]) + 1;
        let extent = |dimension: usize| i64::from(map.box_lasts[dimension]) + 1;
        let axis = |dimension: usize| {
            let (position, step) = (at[dimension], i64::from(map.skips[dimension]) + 1);
            let stride = dimension.checked_sub(1).map_or(group as u64, |below| map.strides[below]);
            let end = position + if is_interleaved && dimension + 2 == rank { 1 } else { extent(dimension) };
            Axis { size: size(dimension), stride, position, step, first: position, end, offset: 0 }
        };
        let mut axes: SmallVec<[Axis; 5]> = (usize::from(!is_interleaved)..rank).map(axis).collect();
        let mut rows = axes.iter().map(|axis| ((axis.end - axis.first - 1) / axis.step + 1) as u64).product();
        if map.is_im2col != 0 {
            rows = extent(1) as u64;
            go_round_images(map, &mut axes, rank - 2, offsets, is_store)?;
        }
        let (width, start, length) =
            if is_interleaved { (group, 0, group) } else { (extent(0) * unit, at[0] * unit, size(0) * unit) };
        if start % i64::from(CHUNK) != 0 {
            return Err(format!("a tensor copy from byte {start} of a row, which is not a multiple of {CHUNK}"));
        } else if width % i64::from(CHUNK) != 0 {
            return Err(format!(
                "a tensor map whose box has rows of {width} bytes, which is not a multiple of {CHUNK}"
            ));
        } else if is_store && at.iter().any(|&coordinate| coordinate < 0) {
            return Err(format!("a store to a tensor at {at:?}, which is negative"));
        }
        // The card stores whole chunks, even past the end of a row.
        let length = if is_store { (length as u64).next_multiple_of(CHUNK.into()) as i64 } else { length };
        // Narrow rows are padded to what is swizzled.
        let pitch = (width as u64).max(if is_interleaved { 0 } else { u64::from(CHUNK) << map.swizzle });
        Ok(Self { address: map.address, axes, rows, width, start, length, pitch })
    }

    /// The address of the next row of the tensor, or `None` for one outside it.
    pub(super) fn next_row(&mut self) -> Option<u64> {
        let address = self.axes.iter().try_fold(self.address, |address, axis| {
            let index = axis.position + axis.offset;
            (0..axis.size).contains(&index).then_some(address.wrapping_add((index as u64).wrapping_mul(axis.stride)))
        });
        for axis in &mut self.axes {
            axis.position += axis.step;
            if axis.position < axis.end {
                break;
            }
            axis.position = axis.first;
        }
        address
    }
}

/// An im2col copy goes round the pixels between the corners of an image, and on into the next image.
fn go_round_images(
    map: &TensorMap,
    axes: &mut [Axis],
    spatial: usize,
    offsets: &[i64],
    is_store: bool,
) -> Result<(), String> {
    for (index, axis) in axes[..spatial].iter_mut().enumerate() {
        let [lower, upper] = map.corners.map(|corner| i64::from(corner[index]));
        (axis.first, axis.end, axis.offset) = (lower, axis.size + upper, offsets.get(index).copied().unwrap_or(0));
        if !(axis.first..axis.end).contains(&axis.position) {
            return Err(format!(
                "an im2col copy from pixel {}, outside its box of {:?}",
                axis.position,
                axis.first..axis.end
            ));
        } else if is_store && (lower < 0 || upper > 0) {
            return Err("an im2col store through a map whose box reaches outside the image".to_owned());
        }
    }
    axes[axes.len() - 1].end = i64::MAX;
    Ok(())
}

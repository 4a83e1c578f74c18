//! Setting every element of a view to one value.

use std::sync::Arc;

use super::Region;
use crate::resource::Resource;
use crate::sys::CUDA_MEMSET_NODE_PARAMS;
use crate::usage::Access;
use crate::{Pod, Result, Stream, ViewMut};

/// A fill as the driver's two-dimensional memsets, which repeat 1, 2 or 4 bytes.
pub(crate) struct Fill<'a> {
    pub(crate) owner: &'a Arc<Resource>,
    pub(crate) memsets: Vec<CUDA_MEMSET_NODE_PARAMS>,
}

impl<'a> Fill<'a> {
    pub(crate) fn new(region: Region<'a>, value: &[u8]) -> Result<Self> {
        let (owner, memory) = region.on_device("fill")?;
        let (extent, mut memsets) = (region.extent, Vec::new());
        if extent.count() == 0 || value.is_empty() {
            return Ok(Self { owner, memsets });
        }
        let layout = memory.base as usize | memory.pitch | value.len();
        let unit = 1 << layout.trailing_zeros().min(2);
        let memset = |offset: usize, pattern: &[u8]| {
            let mut word = [0; 4];
            word[..unit].copy_from_slice(pattern);
            let start = memory.base + offset as u64;
            CUDA_MEMSET_NODE_PARAMS::default().dst(start).value(u32::from_le_bytes(word)).elementSize(unit as u32)
        };
        let is_uniform = value.chunks(unit).all(|part| part == &value[..unit]);
        // Whole slices follow each other at the pitch of their rows.
        let (slices, rows) = if extent.height == memory.rows {
            (1, extent.height * extent.depth)
        } else {
            (extent.depth, extent.height)
        };
        for slice in (0..slices).map(|z| z * memory.rows * memory.pitch) {
            if is_uniform {
                let width = region.row_bytes() / unit;
                memsets.push(memset(slice, &value[..unit]).pitch(memory.pitch).width(width).height(rows));
                continue;
            }
            // Each part of the value is set by a memset one unit wide, which strides along the longer axis.
            let (along_x, along_y) = ((extent.width, value.len()), (rows, memory.pitch));
            let ((lines, gap), (count, stride)) =
                if rows < extent.width { (along_y, along_x) } else { (along_x, along_y) };
            for line in (0..lines).map(|line| slice + line * gap) {
                let parts = value.chunks(unit).enumerate().map(|(index, part)| memset(line + index * unit, part));
                memsets.extend(parts.map(|part| part.pitch(stride).width(1).height(count)));
            }
        }
        Ok(Self { owner, memsets })
    }
}

impl Stream {
    /// Sets every element in a view of a buffer or a volume to `value`.
    ///
    /// It is fastest for a value that repeats a pattern of up to four bytes, as zero does.
    pub fn fill<'a, T: Pod>(&self, to: impl Into<ViewMut<'a, T>>, value: T) -> Result<()> {
        self.run_fill(Fill::new(to.into().region?, bytemuck::bytes_of(&value))?)
    }

    fn run_fill(&self, fill: Fill<'_>) -> Result<()> {
        self.admit(fill.owner, Access::Write, "fill")?;
        let (driver, queue) = (self.context().enter()?, self.as_raw());
        fill.memsets.into_iter().try_for_each(|memset| {
            let CUDA_MEMSET_NODE_PARAMS { dst, pitch, value, elementSize: unit, width, height } = memset;
            match (unit, height) {
                (1, 1) => call!(driver, cuMemsetD8Async(dst, value as u8, width, queue)),
                (2, 1) => call!(driver, cuMemsetD16Async(dst, value as u16, width, queue)),
                (_, 1) => call!(driver, cuMemsetD32Async(dst, value, width, queue)),
                (1, _) => call!(driver, cuMemsetD2D8Async(dst, pitch, value as u8, width, height, queue)),
                (2, _) => call!(driver, cuMemsetD2D16Async(dst, pitch, value as u16, width, height, queue)),
                (_, _) => call!(driver, cuMemsetD2D32Async(dst, pitch, value, width, height, queue)),
            }
        })
    }
}

//! The bytes that an instruction touches, for the checker.

use std::ops::Range;

use cardless_ptx::ir::TextureOp;
use smallvec::SmallVec;

use super::surface::Surface;
use super::{Lanes, Shape, TextureTable};
use crate::AddressMap;
use crate::lanes::LaneMask;

fn of_lane(operands: &[Lanes], lane: usize) -> SmallVec<[u64; 8]> {
    operands[1..].iter().map(|operand| operand[lane]).collect()
}

impl TextureTable {
    /// The device addresses of the texels that a fetch can reach.
    pub(crate) fn texel_range(&self, handle: u64) -> Option<Range<u64>> {
        let image = self.get(handle)?.image.as_ref()?;
        Some(image.address + u64::from(image.skipped_bytes)..image.address + image.span())
    }

    /// For a surface access or a fetch from linear memory by `lanes`, which have one handle: fills in `addresses`,
    /// and gives the lanes that touch memory and how many bytes each.
    pub(crate) fn exact_texels(
        &self,
        memory: &AddressMap,
        op: TextureOp,
        lanes: LaneMask,
        operands: &[Lanes],
        addresses: &mut Lanes,
    ) -> Option<(LaneMask, u32)> {
        let (texels, _) = self.locate(operands[0][lanes.first()], memory)?;
        let (image, mut inside) = (texels.image, LaneMask::NONE);
        let (surface, bytes) = match op {
            TextureOp::Fetch(fetch) if image.shape == Shape::Buffer && !fetch.has_offset => {
                (None, image.format.bytes())
            }
            TextureOp::SurfaceLoad(access) | TextureOp::SurfaceStore(access) | TextureOp::SurfaceReduce(access, _) => {
                let is_texel = access.formatted && matches!(op, TextureOp::SurfaceStore(_));
                let bytes = if is_texel { image.format.bytes() } else { u32::from(access.bytes * access.elements) };
                (Some(Surface { texels: Some(texels), access }), bytes)
            }
            _ => return None,
        };
        for lane in lanes {
            let offset = match &surface {
                Some(surface) => surface.offset(&of_lane(operands, lane), bytes as usize),
                None => Some(operands[1][lane] * u64::from(bytes)).filter(|&offset| offset < image.span()),
            };
            // A row need not start at a multiple of a wide access, and the shadow knows only aligned ones.
            if let Some(offset) = offset.filter(|offset| offset.is_multiple_of(bytes.into())) {
                addresses[lane] = image.address + offset;
                inside |= LaneMask::only(lane);
            }
        }
        Some((inside, bytes))
    }

    /// Performs one lane's surface store, and says whether that changed the memory.
    pub(crate) fn store_changes(&self, memory: &AddressMap, op: TextureOp, lane: usize, operands: &[Lanes]) -> bool {
        let TextureOp::SurfaceStore(access) = op else { return false };
        let texels = self.locate(operands[0][lane], memory).map(|(texels, _)| texels);
        Surface { texels, access }.store(&of_lane(operands, lane)).unwrap_or(false)
    }
}

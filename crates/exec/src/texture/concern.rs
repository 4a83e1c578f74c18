//! Uses of a texture that the card answers with zeros or with the wrong texels, and never with an error.

use cardless_ptx::ir::TextureOp;
use cardless_ptx::ir::texture::{Geometry, Texel as ResultType};

use super::format::Reading;
use super::table::lanes;
use super::texels::Texels;
use super::{Element, Lanes, Shape, TextureTable};
use crate::AddressMap;

/// A likely bug, for the checker to report.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{subject} {problem}")]
pub struct Concern {
    subject: String,
    problem: Problem,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
enum Problem {
    #[error("does not exist: it was never created, or has been destroyed")]
    Unknown,
    #[error("is not bound to any texels, or its format does not fit them, so it reads as zero")]
    Unbound,
    #[error("is bound to memory that has been freed, or is not mapped")]
    Freed,
    #[error("has the shape {shape:?}, which a fetch of the geometry {geometry:?} reads as zero")]
    WrongGeometry { shape: Shape, geometry: Geometry },
    #[error("is bound to linear memory, which a fetch at float coordinates reads as zero; use tex1Dfetch")]
    FloatIndex,
    #[error("gives {gives} for its {element:?} texels, whose bits the fetch takes for {wanted}")]
    WrongType { element: Element, gives: &'static str, wanted: &'static str },
    #[error("is read before the start of its binding: add the offset of {bytes} bytes that the bind returned")]
    OffsetIgnored { bytes: u32 },
    #[error("is bound to {claimed} bytes, of which only {allocated} are allocated")]
    Overlong { claimed: u64, allocated: u64 },
}

impl Concern {
    /// Whether the texture's memory or array had been freed.
    pub fn is_use_after_free(&self) -> bool {
        self.problem == Problem::Freed
    }

    /// What usually mends it.
    pub fn hint(&self) -> &'static str {
        match self.problem {
            Problem::Unknown => "check that the object was created, and destroy it only after its last launch",
            Problem::Unbound => "bind it before the launch, in the module and context of the kernel",
            Problem::Freed => "free or unmap a texture's memory only after its last launch, or bind it again",
            Problem::WrongGeometry { .. } | Problem::FloatIndex => {
                "use the fetch function for what the texture is bound to"
            }
            Problem::WrongType { .. } => "make the fetch's type agree with the texture's format and read mode",
            Problem::OffsetIgnored { .. } => "pass the offset to the kernel, and divide it by the size of a texel",
            Problem::Overlong { .. } => "check the size, height and pitch that it was bound with",
        }
    }
}

impl TextureTable {
    /// The first lane for which an operation is suspect, and why. The arguments are those of [`Self::perform`].
    pub fn concern(
        &self,
        memory: &AddressMap,
        op: TextureOp,
        active: u32,
        operands: &[Lanes],
    ) -> Option<(usize, Concern)> {
        let mut last_image = None;
        lanes(active).find_map(|lane| {
            let handle = operands[0][lane];
            // Only with linear memory does the coordinate matter.
            if last_image == Some(handle) {
                return None;
            }
            let image = self.get(handle).and_then(|texture| texture.image.as_ref());
            last_image = image.filter(|image| image.shape != Shape::Buffer).map(|_| handle);
            let problem = self.inspect(memory, op, handle, operands.get(1).map_or(0, |x| x[lane])).err()?;
            let noun = if matches!(op, TextureOp::Fetch(_) | TextureOp::Query(_)) { "texture" } else { "surface" };
            let subject = match self.get(handle).and_then(|texture| texture.name.as_ref()) {
                Some(name) => format!("{noun} reference `{name}`"),
                None => format!("{noun} object {handle:#x}"),
            };
            Some((lane, Concern { subject, problem }))
        })
    }

    fn inspect(&self, memory: &AddressMap, op: TextureOp, handle: u64, x: u64) -> Result<(), Problem> {
        let texture = self.get(handle).ok_or(Problem::Unknown)?;
        let image = texture.image.as_ref().ok_or(Problem::Unbound)?;
        let texels = Texels::locate(image, memory).ok_or(Problem::Freed)?;
        let TextureOp::Fetch(fetch) = op else { return Ok(()) };
        if !image.shape.answers(fetch.geometry) {
            return Err(Problem::WrongGeometry { shape: image.shape, geometry: fetch.geometry });
        }
        let name = |is_integer| if is_integer { "integers" } else { "floats" };
        let gives = name(matches!(image.format.reading(&texture.sampler, 0), Reading::Integer(_)));
        let wanted = name(matches!(fetch.result, ResultType::U32 | ResultType::S32));
        if gives != wanted && fetch.result != ResultType::Residency {
            return Err(Problem::WrongType { element: image.format.element, gives, wanted });
        }
        // Buffers are often bound with no thought for their size, so only a fetch past the allocation counts.
        let mut reach = image.span();
        if image.shape == Shape::Buffer {
            let offset = x * u64::from(image.format.bytes());
            if !fetch.integer_coordinates {
                return Err(Problem::FloatIndex);
            } else if offset < image.skipped_bytes.into() {
                return Err(Problem::OffsetIgnored { bytes: image.skipped_bytes });
            }
            reach = if offset < reach { offset + 1 } else { 0 };
        }
        if reach > texels.available() && !texels.is_split() {
            return Err(Problem::Overlong { claimed: image.span(), allocated: texels.available() });
        }
        Ok(())
    }
}

//! The manual's rules for textures over buffers and pitched rows.

use std::sync::Arc;

use crate::memory::Region;
use crate::resource::Resource;
use crate::sys::*;
use crate::{Device, ErrorKind, Result};

/// Device memory that a texture can be put over.
pub(super) struct Texels<'a> {
    pub(super) owner: &'a Arc<Resource>,
    pub(super) address: CUdeviceptr,
    pub(super) width: usize,
    pub(super) height: usize,
    pub(super) pitch: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    alignment: usize,
    pitch_alignment: usize,
    line_width: usize,
    width: usize,
    height: usize,
    pitch: usize,
}

impl Limits {
    pub(super) fn of(device: Device) -> Result<Self> {
        let get = |attribute| device.attribute(attribute).map(|value| value as usize);
        Ok(Self {
            alignment: get(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)?,
            pitch_alignment: get(CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT)?,
            line_width: get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH)?,
            width: get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH)?,
            height: get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT)?,
            pitch: get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH)?,
        })
    }

    /// One row, at any address.
    pub(super) fn line<'a>(&self, region: &Region<'a>, call: &'static str) -> Result<Texels<'a>> {
        if !region.extent.is_one_row() {
            return ErrorKind::Invalid("the view must be a single row").fail(call);
        }
        at_most("width", region.extent.width, self.line_width, call)?;
        texels(region, call)
    }

    /// One slice of aligned rows.
    pub(super) fn rows<'a>(&self, region: &Region<'a>, call: &'static str) -> Result<Texels<'a>> {
        if region.extent.depth != 1 {
            return ErrorKind::Invalid("the view must be a single slice").fail(call);
        }
        let texels = texels(region, call)?;
        self.check_address(texels.address, call)?;
        aligned("pitch", texels.pitch as u64, self.pitch_alignment, call)?;
        at_most("width", texels.width, self.width, call)?;
        at_most("height", texels.height, self.height, call)?;
        at_most("pitch", texels.pitch, self.pitch, call)?;
        Ok(texels)
    }

    pub(super) fn check_address(&self, address: CUdeviceptr, call: &'static str) -> Result<()> {
        aligned("address", address, self.alignment, call)
    }
}

fn texels<'a>(region: &Region<'a>, call: &'static str) -> Result<Texels<'a>> {
    let (owner, memory) = region.on_device(call)?;
    owner.check_reachable(&owner.context, None, call)?;
    Ok(Texels {
        owner,
        address: memory.base,
        width: region.extent.width,
        height: region.extent.height,
        pitch: memory.pitch,
    })
}

fn at_most(what: &'static str, value: usize, limit: usize, call: &'static str) -> Result<()> {
    if value > limit { ErrorKind::AboveLimit { what, value, limit }.fail(call) } else { Ok(()) }
}

fn aligned(what: &'static str, value: u64, multiple: usize, call: &'static str) -> Result<()> {
    if value.is_multiple_of(multiple as u64) {
        Ok(())
    } else {
        ErrorKind::Misaligned { what, value, multiple }.fail(call)
    }
}

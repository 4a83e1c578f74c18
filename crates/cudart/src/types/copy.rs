//! The runtime's descriptions of a copy, all translated to `CUDA_MEMCPY3D`.
//!
//! The runtime counts in elements wherever an array takes part, and the driver always in bytes.

use cardless_abi::*;

use super::describe_array;
use crate::driver::Driver;
use crate::error::{Error, Result};

/// `cudaMemcpyKind`.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct CopyKind(u32);

impl CopyKind {
    pub const HOST_TO_HOST: Self = Self(0);
    pub const HOST_TO_DEVICE: Self = Self(1);
    pub const DEVICE_TO_HOST: Self = Self(2);
    pub const DEVICE_TO_DEVICE: Self = Self(3);
    pub const DEFAULT: Self = Self(4);

    /// The memory types of the source and the destination.
    pub fn ends(self) -> Result<(CUmemorytype, CUmemorytype)> {
        match self {
            Self::HOST_TO_HOST => Ok((CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_HOST)),
            Self::HOST_TO_DEVICE => Ok((CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_DEVICE)),
            Self::DEVICE_TO_HOST => Ok((CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST)),
            Self::DEVICE_TO_DEVICE => Ok((CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_DEVICE)),
            Self::DEFAULT => Ok((CU_MEMORYTYPE_UNIFIED, CU_MEMORYTYPE_UNIFIED)),
            _ => Err(Error::InvalidMemcpyDirection),
        }
    }

    fn between(source: CUmemorytype, destination: CUmemorytype) -> Self {
        match (source, destination) {
            (CU_MEMORYTYPE_UNIFIED, _) | (_, CU_MEMORYTYPE_UNIFIED) => Self::DEFAULT,
            (CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_HOST) => Self::HOST_TO_HOST,
            (CU_MEMORYTYPE_HOST, _) => Self::HOST_TO_DEVICE,
            (_, CU_MEMORYTYPE_HOST) => Self::DEVICE_TO_HOST,
            _ => Self::DEVICE_TO_DEVICE,
        }
    }
}

/// `cudaExtent`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct Extent {
    pub width: usize,
    pub height: usize,
    pub depth: usize,
}

impl Extent {
    pub fn is_empty(self) -> bool {
        self.width == 0 || self.height == 0 || self.depth == 0
    }
}

/// `cudaPos`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct Position {
    pub x: usize,
    pub y: usize,
    pub z: usize,
}

/// `cudaPitchedPtr`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct PitchedPointer {
    pub address: CUdeviceptr,
    pub pitch: usize,
    pub width: usize,
    pub height: usize,
}

/// One end of a copy: an array or pitched memory, and a position in it.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct Side {
    array: CUarray,
    position: Position,
    pointer: PitchedPointer,
}

impl Side {
    pub fn rows(address: CUdeviceptr, pitch: usize) -> Self {
        Self { pointer: PitchedPointer { address, pitch, width: 0, height: 0 }, ..Self::default() }
    }

    pub fn array(array: CUarray, x: usize, y: usize) -> Result<Self> {
        let side = Self { array, position: Position { x, y, z: 0 }, ..Self::default() };
        if array.is_null() { Err(Error::InvalidResourceHandle) } else { Ok(side) }
    }

    /// The side and the bytes of the array's elements, if this is an array.
    fn element(self, cu: &Driver) -> Result<Option<(usize, usize)>> {
        (!self.array.is_null()).then(|| Ok(describe_array(cu, self.array)?.0.element())).transpose()
    }

    fn check_pitch(self, extent: Extent) -> Result {
        let short_rows = (extent.height > 1 || extent.depth > 1) && self.pointer.pitch < extent.width;
        let short_slices = extent.depth > 1 && self.pointer.height < extent.height;
        let too_short = self.pointer.address != 0 && !extent.is_empty() && (short_rows || short_slices);
        if too_short { Err(Error::InvalidPitchValue) } else { Ok(()) }
    }

    /// The driver judges this even for a single slice, where programs leave it unset.
    fn rows_per_slice(self, extent: Extent) -> usize {
        let one_slice = self.array.is_null() && extent.depth <= 1 && self.position.z == 0;
        let least = if one_slice { self.position.y.saturating_add(extent.height) } else { 0 };
        self.pointer.height.max(least)
    }

    fn memory_type(self, by_kind: CUmemorytype) -> Result<CUmemorytype> {
        match (self.array.is_null(), self.pointer.address == 0) {
            (false, true) => Ok(CU_MEMORYTYPE_ARRAY),
            (true, false) => Ok(by_kind),
            _ => Err(Error::InvalidValue),
        }
    }
}

/// `cudaMemcpy3DParms`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Copy3D {
    pub source: Side,
    pub destination: Side,
    pub extent: Extent,
    pub kind: CopyKind,
}

impl Copy3D {
    /// A copy of rows, counted in bytes.
    pub fn planar(destination: Side, source: Side, width: usize, height: usize, kind: CopyKind) -> Result<Self> {
        let (from, to) = kind.ends()?;
        let on_host = |side: Side, memory| !side.array.is_null() && memory == CU_MEMORYTYPE_HOST;
        if on_host(source, from) || on_host(destination, to) {
            return Err(Error::InvalidMemcpyDirection);
        }
        Self { source, destination, extent: Extent { width, height, depth: 1 }, kind }.with_pitches_checked()
    }

    pub fn linear(destination: CUdeviceptr, source: CUdeviceptr, bytes: usize, kind: CopyKind) -> Result<Self> {
        Self::planar(Side::rows(destination, bytes), Side::rows(source, bytes), bytes, 1, kind)
    }

    fn with_pitches_checked(self) -> Result<Self> {
        self.source.check_pitch(self.extent).and(self.destination.check_pitch(self.extent)).map(|()| self)
    }

    /// Turns the counts of elements into bytes.
    pub fn in_bytes(self, cu: &Driver) -> Result<Self> {
        let scale = |x: usize, y: usize, (side, bytes)| Some((x.div_ceil(side).checked_mul(bytes)?, y.div_ceil(side)));
        let scaled = self.rescaled(cu, scale)?;
        // NVIDIA's runtime holds a pitch against the width in elements, and leaves the rest to the driver.
        Self { extent: Extent { width: self.extent.width, ..scaled.extent }, ..self }.with_pitches_checked()?;
        Ok(scaled)
    }

    fn rescaled(
        mut self,
        cu: &Driver,
        scale: impl Fn(usize, usize, (usize, usize)) -> Option<(usize, usize)>,
    ) -> Result<Self> {
        let (source, destination) = (self.source.element(cu)?, self.destination.element(cu)?);
        if source.zip(destination).is_some_and(|(source, destination)| source.1 != destination.1) {
            return Err(Error::InvalidValue);
        }
        let Some(element) = source.or(destination) else { return Ok(self) };
        // Against its manual, NVIDIA's runtime counts a pointer's position in the array's elements too.
        let of_pointer = (1, element.1);
        let (from, to, extent) = (&mut self.source.position, &mut self.destination.position, &mut self.extent);
        for (x, y, element) in [
            (&mut from.x, &mut from.y, source.unwrap_or(of_pointer)),
            (&mut to.x, &mut to.y, destination.unwrap_or(of_pointer)),
            (&mut extent.width, &mut extent.height, element),
        ] {
            (*x, *y) = scale(*x, *y, element).ok_or(Error::InvalidValue)?;
        }
        Ok(self)
    }

    /// The driver's form of a copy that counts in bytes.
    pub fn to_driver(self) -> Result<CUDA_MEMCPY3D<'static>> {
        let Self { source, destination, extent, kind } = self;
        let (from, to) = kind.ends()?;

        Ok(CUDA_MEMCPY3D {
            srcXInBytes: source.position.x,
            srcY: source.position.y,
            srcZ: source.position.z,
            srcMemoryType: source.memory_type(from)?,
            srcHost: source.pointer.address as _,
            srcDevice: source.pointer.address,
            srcArray: source.array,
            srcPitch: source.pointer.pitch,
            srcHeight: source.rows_per_slice(extent),
            dstXInBytes: destination.position.x,
            dstY: destination.position.y,
            dstZ: destination.position.z,
            dstMemoryType: destination.memory_type(to)?,
            dstHost: destination.pointer.address as _,
            dstDevice: destination.pointer.address,
            dstArray: destination.array,
            dstPitch: destination.pointer.pitch,
            dstHeight: destination.rows_per_slice(extent),
            WidthInBytes: extent.width,
            Height: extent.height,
            Depth: extent.depth,
            ..CUDA_MEMCPY3D::default()
        })
    }

    /// The runtime's form of a driver's copy, counted in elements.
    pub fn from_driver(cu: &Driver, copy: &CUDA_MEMCPY3D) -> Result<Self> {
        let side = |memory, host: CUdeviceptr, device, array, [x, y, z]: [usize; 3], pitch, height| {
            let position = Position { x, y, z };
            let address = if memory == CU_MEMORYTYPE_HOST { host } else { device };
            match memory {
                CU_MEMORYTYPE_ARRAY => Side { array, position, ..Side::default() },
                _ => Side { position, pointer: PitchedPointer { address, pitch, width: 0, height }, ..Side::default() },
            }
        };
        let c = copy;
        let (from, to) = ([c.srcXInBytes, c.srcY, c.srcZ], [c.dstXInBytes, c.dstY, c.dstZ]);
        let in_bytes = Self {
            source: side(c.srcMemoryType, c.srcHost as _, c.srcDevice, c.srcArray, from, c.srcPitch, c.srcHeight),
            destination: side(c.dstMemoryType, c.dstHost as _, c.dstDevice, c.dstArray, to, c.dstPitch, c.dstHeight),
            extent: Extent { width: c.WidthInBytes, height: c.Height, depth: c.Depth },
            kind: CopyKind::between(c.srcMemoryType, c.dstMemoryType),
        };
        in_bytes.rescaled(cu, |x, y, (side, bytes)| Some((x / bytes * side, y.checked_mul(side)?)))
    }
}

/// `cudaMemcpy3DPeerParms`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct PeerCopy3D {
    source: Side,
    source_device: CUdevice,
    destination: Side,
    destination_device: CUdevice,
    extent: Extent,
}

impl PeerCopy3D {
    /// The driver's form, or `None` if there is nothing to copy.
    pub fn to_driver(self, cu: &Driver) -> Result<Option<CUDA_MEMCPY3D_PEER<'static>>> {
        let Self { source, destination, extent, .. } = self;
        let srcContext = crate::context::primary(cu, self.source_device)?;
        let dstContext = crate::context::primary(cu, self.destination_device)?;
        let copy =
            Copy3D { source, destination, extent, kind: CopyKind::DEVICE_TO_DEVICE }.in_bytes(cu)?.to_driver()?;
        // SAFETY: the two structs differ only in that one has contexts where the other has reserved pointers.
        let copy = unsafe { std::mem::transmute::<CUDA_MEMCPY3D, CUDA_MEMCPY3D_PEER>(copy) };
        Ok((!extent.is_empty()).then_some(CUDA_MEMCPY3D_PEER { srcContext, dstContext, ..copy }))
    }
}

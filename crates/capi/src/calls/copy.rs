//! Copies: every form becomes one [`Transfer`].
//!
//! Each function here relies on the program's promise that the host memory it names is valid.

use cardless_driver::transfer::{Extent, Place, Side, Transfer};

use super::array_storage;
use super::prelude::*;
use crate::arguments::FromC;

/// One side of a linear copy, as a parameter.
pub(crate) struct Linear<const MAY_BE_PAGEABLE: bool>(pub u64);
pub(crate) type OnDevice = Linear<false>;
pub(crate) type Anywhere = Linear<true>;

impl<const MAY_BE_PAGEABLE: bool> Linear<MAY_BE_PAGEABLE> {
    fn side(self) -> Result<Side> {
        Ok(Side::at(if MAY_BE_PAGEABLE { Place::Any(self.0) } else { Place::Device(DeviceAddress(self.0)) }))
    }
}

impl<const MAY_BE_PAGEABLE: bool> FromC<CUdeviceptr> for Linear<MAY_BE_PAGEABLE> {
    unsafe fn from_c(address: CUdeviceptr, _: &'static str) -> Result<Self> {
        Ok(Self(address))
    }
}

impl FromC<*const c_void> for Anywhere {
    unsafe fn from_c(pointer: *const c_void, _: &'static str) -> Result<Self> {
        Ok(Self(pointer.expose_provenance() as u64))
    }
}

impl FromC<*mut c_void> for Anywhere {
    unsafe fn from_c(pointer: *mut c_void, _: &'static str) -> Result<Self> {
        Ok(Self(pointer.expose_provenance() as u64))
    }
}

/// Waits as a call without a stream does.
fn complete(transfer: impl FnOnce() -> Result<Transfer>) -> Result<()> {
    let stream = objects::default_stream()?;
    submit::copy(&stream, transfer()?)
}

/// An empty copy is valid whatever its sides are.
fn linear(source: Result<Side>, target: Result<Side>, size: usize) -> Result<Transfer> {
    if size == 0 {
        return Ok(Transfer::EMPTY);
    }
    let (source, target) = (source?, target?);
    // SAFETY: host addresses come only from the program's arguments, and the transfer is started before it returns.
    unsafe { Transfer::new(&source, &target, Extent::linear(size)) }
}

macro_rules! linear_copies {
    ($($waiting:ident $asynchronous:ident: $source:ty => $target:ty;)*) => {$(
        pub(crate) fn $waiting(target: $target, source: $source, size: usize) -> Result<()> {
            complete(|| linear(source.side(), target.side(), size))
        }

        pub(crate) fn $asynchronous(target: $target, source: $source, size: usize, stream: Arc<Stream>) -> Result<()> {
            submit::copy_async(&stream, linear(source.side(), target.side(), size)?)
        }
    )*};
}

linear_copies! {
    cuMemcpy cuMemcpyAsync: Anywhere => Anywhere;
    cuMemcpyHtoD_v2 cuMemcpyHtoDAsync_v2: Anywhere => OnDevice;
    cuMemcpyDtoH_v2 cuMemcpyDtoHAsync_v2: OnDevice => Anywhere;
    cuMemcpyDtoD_v2 cuMemcpyDtoDAsync_v2: OnDevice => OnDevice;
}

pub(crate) fn cuMemcpyPeer(
    target: OnDevice,
    target_context: CUcontext,
    source: OnDevice,
    source_context: CUcontext,
    size: usize,
) -> Result<()> {
    check_contexts([source_context, target_context])?;
    cuMemcpyDtoD_v2(target, source, size)
}

pub(crate) fn cuMemcpyPeerAsync(
    target: OnDevice,
    target_context: CUcontext,
    source: OnDevice,
    source_context: CUcontext,
    size: usize,
    stream: Arc<Stream>,
) -> Result<()> {
    check_contexts([source_context, target_context])?;
    cuMemcpyDtoDAsync_v2(target, source, size, stream)
}

/// An address says by itself whose memory it is, so a context only has to exist, or be null.
fn check_contexts(contexts: [CUcontext; 2]) -> Result<()> {
    contexts.into_iter().filter(|each| !each.is_null()).try_for_each(|each| objects::context_or_current(each)?.check())
}

fn in_array(array: CUarray, offset: usize) -> Result<Side> {
    require!(!array.is_null(), "the array is null");
    Ok(Side { origin: Extent::new(offset, 0, 0), ..Side::at(Place::Array(array_storage(array)?)) })
}

pub(crate) fn cuMemcpyHtoA_v2(target: CUarray, offset: usize, source: Anywhere, size: usize) -> Result<()> {
    complete(|| linear(source.side(), in_array(target, offset), size))
}

pub(crate) fn cuMemcpyDtoA_v2(target: CUarray, offset: usize, source: OnDevice, size: usize) -> Result<()> {
    complete(|| linear(source.side(), in_array(target, offset), size))
}

pub(crate) fn cuMemcpyAtoH_v2(target: Anywhere, source: CUarray, offset: usize, size: usize) -> Result<()> {
    complete(|| linear(in_array(source, offset), target.side(), size))
}

pub(crate) fn cuMemcpyAtoD_v2(target: OnDevice, source: CUarray, offset: usize, size: usize) -> Result<()> {
    complete(|| linear(in_array(source, offset), target.side(), size))
}

pub(crate) fn cuMemcpyAtoA_v2(target: CUarray, to: usize, source: CUarray, from: usize, size: usize) -> Result<()> {
    complete(|| linear(in_array(source, from), in_array(target, to), size))
}

pub(crate) fn cuMemcpyHtoAAsync_v2(
    target: CUarray,
    offset: usize,
    source: Anywhere,
    size: usize,
    stream: Arc<Stream>,
) -> Result<()> {
    submit::copy_async(&stream, linear(source.side(), in_array(target, offset), size)?)
}

pub(crate) fn cuMemcpyAtoHAsync_v2(
    target: Anywhere,
    source: CUarray,
    offset: usize,
    size: usize,
    stream: Arc<Stream>,
) -> Result<()> {
    submit::copy_async(&stream, linear(in_array(source, offset), target.side(), size)?)
}

/// The fields that C's 2D, 3D and peer descriptions have for each side.
struct Fields {
    kind: CUmemorytype,
    host: *const c_void,
    device: CUdeviceptr,
    array: CUarray,
    origin: Extent,
    level: usize,
    pitch: usize,
    height: usize,
}

impl Fields {
    fn side(self, name: &str) -> Result<Side> {
        let place = match self.kind {
            CU_MEMORYTYPE_HOST => Place::Any(self.host.expose_provenance() as u64),
            CU_MEMORYTYPE_DEVICE => Place::Device(DeviceAddress(self.device)),
            CU_MEMORYTYPE_UNIFIED => Place::Any(self.device),
            CU_MEMORYTYPE_ARRAY => {
                require!(self.level == 0, "{name}LOD must be 0: cuMipmappedArrayGetLevel gives each level's array");
                require!(!self.array.is_null(), "{name}Array is null");
                Place::Array(array_storage(self.array)?)
            }
            other => return Err(Error::invalid_value(format!("{name}MemoryType {} is no kind of memory", other.0))),
        };
        Ok(Side { place, origin: self.origin, pitch: self.pitch, height: self.height })
    }
}

/// A C description of a copy.
pub(crate) trait Description {
    /// # Safety
    /// Pageable memory that it names must be valid as [`Transfer::new`] says.
    unsafe fn transfer(&self) -> Result<Transfer>;
}

/// Implements [`Description`] for a struct with the 3D fields, after `$check` on it.
macro_rules! three_dimensional {
    ($($description:ident, $check:expr;)*) => {$(
        impl Description for $description<'_> {
            unsafe fn transfer(&self) -> Result<Transfer> {
                $check(self)?;
                let source = Fields {
                    kind: self.srcMemoryType,
                    host: self.srcHost,
                    device: self.srcDevice,
                    array: self.srcArray,
                    origin: Extent::new(self.srcXInBytes, self.srcY, self.srcZ),
                    level: self.srcLOD,
                    pitch: self.srcPitch,
                    height: self.srcHeight,
                };
                let target = Fields {
                    kind: self.dstMemoryType,
                    host: self.dstHost,
                    device: self.dstDevice,
                    array: self.dstArray,
                    origin: Extent::new(self.dstXInBytes, self.dstY, self.dstZ),
                    level: self.dstLOD,
                    pitch: self.dstPitch,
                    height: self.dstHeight,
                };
                let extent = Extent::new(self.WidthInBytes, self.Height, self.Depth);
                if extent.is_empty() {
                    return Ok(Transfer::EMPTY);
                }
                // SAFETY: the caller's promise.
                unsafe { Transfer::new(&source.side("src")?, &target.side("dst")?, extent) }
            }
        }
    )*};
}

three_dimensional! {
    CUDA_MEMCPY3D, |_| Ok::<_, Error>(());
    CUDA_MEMCPY3D_PEER, |copy: &CUDA_MEMCPY3D_PEER<'_>| check_contexts([copy.srcContext, copy.dstContext]);
}

impl Description for CUDA_MEMCPY2D<'_> {
    unsafe fn transfer(&self) -> Result<Transfer> {
        let one_slice = CUDA_MEMCPY3D {
            srcXInBytes: self.srcXInBytes,
            srcY: self.srcY,
            srcMemoryType: self.srcMemoryType,
            srcHost: self.srcHost,
            srcDevice: self.srcDevice,
            srcArray: self.srcArray,
            srcPitch: self.srcPitch,
            dstXInBytes: self.dstXInBytes,
            dstY: self.dstY,
            dstMemoryType: self.dstMemoryType,
            dstHost: self.dstHost,
            dstDevice: self.dstDevice,
            dstArray: self.dstArray,
            dstPitch: self.dstPitch,
            WidthInBytes: self.WidthInBytes,
            Height: self.Height,
            Depth: 1,
            ..Default::default()
        };
        // SAFETY: the caller's promise.
        unsafe { one_slice.transfer() }
    }
}

macro_rules! described_copies {
    ($($waiting:ident $asynchronous:ident: $description:ident;)*) => {$(
        pub(crate) unsafe fn $waiting(copy: &$description<'_>) -> Result<()> {
            // SAFETY: the program's promise.
            complete(|| unsafe { copy.transfer() })
        }

        pub(crate) unsafe fn $asynchronous(copy: &$description<'_>, stream: Arc<Stream>) -> Result<()> {
            // SAFETY: the program's promise.
            submit::copy_async(&stream, unsafe { copy.transfer() }?)
        }
    )*};
}

described_copies! {
    cuMemcpy2D_v2 cuMemcpy2DAsync_v2: CUDA_MEMCPY2D;
    cuMemcpy3D_v2 cuMemcpy3DAsync_v2: CUDA_MEMCPY3D;
    cuMemcpy3DPeer cuMemcpy3DPeerAsync: CUDA_MEMCPY3D_PEER;
}

pub(crate) use cuMemcpy2D_v2 as cuMemcpy2DUnaligned_v2;

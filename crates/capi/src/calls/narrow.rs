//! The forms from before CUDA 3.2, whose sizes and device addresses have 32 bits.
//!
//! No header has named them since, but a program that calls `cuCtxCreate` and `cuMemAlloc` through a foreign function
//! interface, without the `_v2`, gets these. They work only in a context that the old `cuCtxCreate` made.

use cardless_driver::memory::space;
use cardless_driver::module::Module;
use cardless_driver::texture::{Array, TextureReference};

use super::prelude::*;
use super::*;

const API_VERSION: u32 = 3010;

fn narrow_context() -> Result<Arc<Context>> {
    let context = Context::current()?;
    if context.preferences().api_version != API_VERSION {
        return Err(Error::new(CUDA_ERROR_INVALID_CONTEXT, "this is the form with 32-bit addresses, from CUDA 3.1")
            .with_help("call the function whose name ends in _v2, as cuda.h does"));
    }
    Ok(context)
}

/// The current context, unless it is one for the narrow forms.
pub(super) fn wide_context() -> Result<Arc<Context>> {
    let context = Context::current()?;
    if context.preferences().api_version == API_VERSION {
        return Err(Error::new(CUDA_ERROR_INVALID_CONTEXT, "the context has 32-bit addresses, from CUDA 3.1")
            .with_help("create it with cuCtxCreate_v2"));
    }
    Ok(context)
}

fn narrow(value: impl TryInto<u32> + Copy + std::fmt::LowerHex) -> Result<u32> {
    value.try_into().map_err(|_| Error::invalid_value(format!("{value:#x} does not fit in the 32 bits of this form")))
}

pub(crate) fn cuCtxCreate(out: Out<CUcontext>, flags: u32, device: &'static Device) -> Result<()> {
    cuCtxCreate_v2(out, flags, device)?;
    Context::current()?.preferences().api_version = API_VERSION;
    Ok(())
}

pub(crate) fn cuMemGetInfo(free: Option<Out<u32>>, total: Option<Out<u32>>) -> Result<()> {
    let device = narrow_context()?.device();
    set_optional(free, narrow(device.free_memory()).unwrap_or(u32::MAX));
    set_optional(total, narrow(device.total_memory()).unwrap_or(u32::MAX));
    Ok(())
}

pub(crate) fn cuMemAlloc(out: Out<u32>, size: u32) -> Result<()> {
    out.give(narrow(narrow_context()?.allocate_low(size as usize)?.address().0)?)
}

pub(crate) fn cuMemAllocPitch(out: Out<u32>, pitch_out: Out<u32>, width: u32, height: u32, element: u32) -> Result<()> {
    let pitch = row_pitch(width as usize, element)?;
    cuMemAlloc(out, narrow(pitch * height as usize)?)?;
    pitch_out.give(narrow(pitch)?)
}

pub(crate) fn cuMemGetAddressRange(start: Option<Out<u32>>, size: Option<Out<u32>>, address: u32) -> Result<()> {
    narrow_context()?;
    let allocation = space::find(address.widen())?;
    set_optional(start, narrow(allocation.address().0)?);
    set_optional(size, narrow(allocation.size())?);
    Ok(())
}

pub(crate) fn cuModuleGetGlobal(
    out: Option<Out<u32>>,
    size: Option<Out<u32>>,
    module: Arc<Module>,
    name: &str,
) -> Result<()> {
    narrow_context()?;
    let (address, bytes) = module.global(name)?;
    if out.is_some() {
        return Err(Error::not_supported(format!("variable {name:?} is at {address}, which 32 bits cannot hold"))
            .with_help("call cuCtxCreate_v2 and cuModuleGetGlobal_v2"));
    }
    set_optional(size, narrow(bytes)?);
    Ok(())
}

pub(crate) fn cuArrayGetDescriptor(out: Out<CUDA_ARRAY_DESCRIPTOR_v1>, array: Arc<Array>) -> Result<()> {
    narrow_context()?;
    let CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Format, NumChannels, .. } = array.descriptor();
    out.give(CUDA_ARRAY_DESCRIPTOR_v1 { Width: narrow(Width)?, Height: narrow(Height)?, Format, NumChannels })
}

pub(crate) fn cuArray3DGetDescriptor(out: Out<CUDA_ARRAY3D_DESCRIPTOR_v1>, array: Arc<Array>) -> Result<()> {
    narrow_context()?;
    let CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Depth, Format, NumChannels, Flags } = array.descriptor();
    let (Width, Height, Depth) = (narrow(Width)?, narrow(Height)?, narrow(Depth)?);
    out.give(CUDA_ARRAY3D_DESCRIPTOR_v1 { Width, Height, Depth, Format, NumChannels, Flags })
}

pub(crate) fn cuTexRefSetAddress(
    offset: Option<Out<u32>>,
    reference: Reference,
    address: u32,
    size: u32,
) -> Result<()> {
    narrow_context()?;
    let skipped = reference.bind_buffer(address.widen(), size.widen(), offset.is_some())?;
    set_optional(offset, narrow(skipped)?);
    Ok(())
}

pub(crate) fn cuTexRefGetAddress(out: Out<u32>, reference: Reference) -> Result<()> {
    narrow_context()?;
    let mut address = 0;
    // SAFETY: the place is a local that outlives the call.
    cuTexRefGetAddress_v2(unsafe { Out::new(&raw mut address, "pdptr") }?, reference)?;
    out.give(narrow(address)?)
}

type Reference = Arc<TextureReference>;

/// A narrow argument as the newer form takes it.
trait Widen<Wide> {
    fn widen(self) -> Wide;
}

impl Widen<usize> for u32 {
    fn widen(self) -> usize {
        self as usize
    }
}

impl Widen<DeviceAddress> for u32 {
    fn widen(self) -> DeviceAddress {
        DeviceAddress(self.into())
    }
}

impl Widen<OnDevice> for u32 {
    fn widen(self) -> OnDevice {
        Linear(self.into())
    }
}

/// Widens a struct whose `sizes` have 32 bits, and whose `same` fields do not differ.
macro_rules! widen_structs {
    ($($narrow:ty => $wide:ty: sizes($($size:ident)*) same($($same:ident)*);)*) => {$(
        impl<'a> Widen<$wide> for &'a $narrow {
            fn widen(self) -> $wide {
                let mut wide = <$wide>::default();
                $(wide.$size = self.$size as _;)*
                $(wide.$same = self.$same;)*
                wide
            }
        }
    )*};
}

widen_structs! {
    CUDA_ARRAY_DESCRIPTOR_v1 => CUDA_ARRAY_DESCRIPTOR: sizes(Width Height) same(Format NumChannels);
    CUDA_ARRAY3D_DESCRIPTOR_v1 => CUDA_ARRAY3D_DESCRIPTOR: sizes(Width Height Depth) same(Format NumChannels Flags);
    CUDA_MEMCPY2D_v1<'a> => CUDA_MEMCPY2D<'a>:
        sizes(srcXInBytes srcY srcDevice srcPitch dstXInBytes dstY dstDevice dstPitch WidthInBytes Height)
        same(srcMemoryType srcHost srcArray dstMemoryType dstHost dstArray);
    CUDA_MEMCPY3D_v1<'a> => CUDA_MEMCPY3D<'a>:
        sizes(
            srcXInBytes srcY srcZ srcLOD srcDevice srcPitch srcHeight
            dstXInBytes dstY dstZ dstLOD dstDevice dstPitch dstHeight WidthInBytes Height Depth
        )
        same(srcMemoryType srcHost srcArray dstMemoryType dstHost dstArray);
}

/// An argument for the newer form: a `u32` or a struct is widened, and one marked `=` is passed as it is.
macro_rules! argument {
    ($name:ident u32) => {
        $name.widen()
    };
    ($name:ident & $($_kind:tt)+) => {
        &$name.widen()
    };
    ($name:ident = $($_kind:tt)+) => {
        $name
    };
}

macro_rules! parameter_type {
    (= $kind:ty) => {
        $kind
    };
    ($kind:ty) => {
        $kind
    };
}

/// Forms that differ from their successors only in the width of their arguments.
macro_rules! forward {
    ($($old:ident => $new:ident($($name:ident [$($kind:tt)+]),*);)*) => {$(
        #[allow(unused_unsafe, reason = "only the copies that take a description are unsafe")]
        pub(crate) unsafe fn $old($($name: parameter_type!($($kind)+)),*) -> Result<()> {
            narrow_context()?;
            // SAFETY: the program's promise, which is the same for both forms.
            unsafe { $new($(argument!($name $($kind)+)),*) }
        }
    )*};
}

forward! {
    cuMemFree => cuMemFree_v2(address [u32]);
    cuMemAllocHost => cuMemAllocHost_v2(out [= Out<*mut c_void>], size [u32]);
    cuArrayCreate => cuArrayCreate_v2(out [= Out<CUarray>], descriptor [&CUDA_ARRAY_DESCRIPTOR_v1]);
    cuArray3DCreate => cuArray3DCreate_v2(out [= Out<CUarray>], descriptor [&CUDA_ARRAY3D_DESCRIPTOR_v1]);
    cuTexRefSetAddress2D => cuTexRefSetAddress2D_v3(
        reference [= Reference], descriptor [&CUDA_ARRAY_DESCRIPTOR_v1], address [u32], pitch [u32]);

    cuMemcpyHtoD => cuMemcpyHtoD_v2(to [u32], from [= Anywhere], size [u32]);
    cuMemcpyDtoH => cuMemcpyDtoH_v2(to [= Anywhere], from [u32], size [u32]);
    cuMemcpyDtoD => cuMemcpyDtoD_v2(to [u32], from [u32], size [u32]);
    cuMemcpyHtoA => cuMemcpyHtoA_v2(to [= CUarray], at [u32], from [= Anywhere], size [u32]);
    cuMemcpyDtoA => cuMemcpyDtoA_v2(to [= CUarray], at [u32], from [u32], size [u32]);
    cuMemcpyAtoH => cuMemcpyAtoH_v2(to [= Anywhere], from [= CUarray], at [u32], size [u32]);
    cuMemcpyAtoD => cuMemcpyAtoD_v2(to [u32], from [= CUarray], at [u32], size [u32]);
    cuMemcpyAtoA => cuMemcpyAtoA_v2(to [= CUarray], to_at [u32], from [= CUarray], from_at [u32], size [u32]);
    cuMemcpy2D => cuMemcpy2D_v2(copy [&CUDA_MEMCPY2D_v1<'_>]);
    cuMemcpy2DUnaligned => cuMemcpy2D_v2(copy [&CUDA_MEMCPY2D_v1<'_>]);
    cuMemcpy3D => cuMemcpy3D_v2(copy [&CUDA_MEMCPY3D_v1<'_>]);

    cuMemcpyHtoDAsync => cuMemcpyHtoDAsync_v2(to [u32], from [= Anywhere], size [u32], stream [= Arc<Stream>]);
    cuMemcpyDtoHAsync => cuMemcpyDtoHAsync_v2(to [= Anywhere], from [u32], size [u32], stream [= Arc<Stream>]);
    cuMemcpyDtoDAsync => cuMemcpyDtoDAsync_v2(to [u32], from [u32], size [u32], stream [= Arc<Stream>]);
    cuMemcpyHtoAAsync => cuMemcpyHtoAAsync_v2(
        to [= CUarray], at [u32], from [= Anywhere], size [u32], stream [= Arc<Stream>]);
    cuMemcpyAtoHAsync => cuMemcpyAtoHAsync_v2(
        to [= Anywhere], from [= CUarray], at [u32], size [u32], stream [= Arc<Stream>]);
    cuMemcpy2DAsync => cuMemcpy2DAsync_v2(copy [&CUDA_MEMCPY2D_v1<'_>], stream [= Arc<Stream>]);
    cuMemcpy3DAsync => cuMemcpy3DAsync_v2(copy [&CUDA_MEMCPY3D_v1<'_>], stream [= Arc<Stream>]);

    cuMemsetD8 => cuMemsetD8_v2(address [u32], value [= u8], count [u32]);
    cuMemsetD16 => cuMemsetD16_v2(address [u32], value [= u16], count [u32]);
    cuMemsetD32 => cuMemsetD32_v2(address [u32], value [= u32], count [u32]);
    cuMemsetD2D8 => cuMemsetD2D8_v2(address [u32], pitch [u32], value [= u8], width [u32], height [u32]);
    cuMemsetD2D16 => cuMemsetD2D16_v2(address [u32], pitch [u32], value [= u16], width [u32], height [u32]);
    cuMemsetD2D32 => cuMemsetD2D32_v2(address [u32], pitch [u32], value [= u32], width [u32], height [u32]);
}

//! Loading code, and finding what is in it.

use std::ffi::CString;
use std::fmt;
use std::ptr::without_provenance_mut;
use std::sync::Arc;

use crate::device::text_before_nul;
use crate::resource::{Kind, Resource};
use crate::sys::*;
use crate::texture::References;
use crate::usage::Access;
use crate::{Buffer, Context, ErrorKind, Pod, Result};

/// Loaded code. It stays loaded while any kernel, variable or reference taken from it lives.
#[derive(Clone, Debug)]
pub struct Module(pub(crate) Arc<Loaded>);

pub(crate) struct Loaded {
    pub(crate) resource: Arc<Resource>,
    pub(crate) raw: CUmodule,
    pub(crate) references: References,
}

impl fmt::Debug for Loaded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.resource.fmt(f)
    }
}

impl Module {
    /// Compiles PTX. If that fails, the error carries the compiler's log.
    pub fn load(context: &Context, ptx: &str) -> Result<Self> {
        // Text that opens like a binary would be read as one, by sizes that nobody has checked.
        if ptx.starts_with("\x7fELF") || ptx.starts_with("!<arch>") {
            return ErrorKind::Invalid("the text is not PTX").fail("load");
        }
        let Ok(text) = CString::new(ptx.trim_end_matches('\0')) else {
            return ErrorKind::Invalid("the PTX has a NUL byte inside it").fail("load");
        };
        // SAFETY: the driver reads text up to its NUL.
        unsafe { Self::load_image(context, text.as_bytes_with_nul()) }
    }

    /// Loads a cubin or a fat binary. cardless needs PTX inside it.
    ///
    /// # Safety
    ///
    /// `image` must be as NVIDIA's tools wrote it. One that is cut short is refused, but the driver trusts what is inside.
    pub unsafe fn load_binary(context: &Context, image: &[u8]) -> Result<Self> {
        if let Some(flaw) = super::image::flaw(image) {
            return ErrorKind::Invalid(flaw).fail("load_binary");
        }
        let mut words = vec![0u64; image.len() / 8 + 1];
        let aligned: &mut [u8] = bytemuck::cast_slice_mut(&mut words);
        aligned[..image.len()].copy_from_slice(image);
        // SAFETY: the image is whole, and the caller vouches for its contents.
        unsafe { Self::load_image(context, aligned) }
    }

    /// # Safety
    ///
    /// `image` must be text that ends in NUL, or a whole binary.
    unsafe fn load_image(context: &Context, image: &[u8]) -> Result<Self> {
        let driver = context.enter()?;
        let mut log = vec![0u8; 16 << 10];
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast(), without_provenance_mut(log.len())];
        let mut raw = CUmodule::NULL;
        // SAFETY: there are two options with their values, and the caller vouches for the image.
        unsafe {
            call_raw!(
                driver,
                cuModuleLoadDataEx(&mut raw, image.as_ptr().cast(), 2, options.as_mut_ptr(), values.as_mut_ptr()),
                "{}",
                text_before_nul(&log).trim_end()
            )
        }?;
        Ok(Self::wrap(context, raw, Kind::Module(raw)))
    }

    /// Uses a module that other code owns and unloads.
    ///
    /// # Safety
    ///
    /// `raw` must be a module of `context` that outlives the result and all that is taken from it.
    pub unsafe fn from_raw(context: &Context, raw: CUmodule) -> Self {
        Self::wrap(context, raw, Kind::Borrowed)
    }

    fn wrap(context: &Context, raw: CUmodule, kind: Kind) -> Self {
        Self(Arc::new(Loaded { resource: Resource::new(context, kind), raw, references: References::default() }))
    }

    /// The driver's handle.
    pub fn as_raw(&self) -> CUmodule {
        self.0.raw
    }

    /// The context that it belongs to.
    pub fn context(&self) -> &Context {
        &self.0.resource.context
    }

    /// The kernel with this name, as the PTX spells it.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let (driver, symbol) = (self.context().enter()?, Self::symbol(name)?);
        let raw = query!(driver, cuModuleGetFunction(_, self.0.raw, symbol.as_ptr()), "kernel `{name}`")?;
        let mut sizes = Vec::new();
        let parameter_sizes = loop {
            let mut size = 0;
            match call!(driver, cuFuncGetParamInfo(raw, sizes.len(), &mut 0, &mut size)) {
                Ok(()) => sizes.push(size),
                Err(error) => match error.status() {
                    Some(CUDA_ERROR_INVALID_VALUE) => break Some(sizes.into()),
                    Some(CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER) => break None,
                    _ => return Err(error),
                },
            }
        };
        Ok(Kernel { module: self.0.clone(), raw, name: name.into(), parameter_sizes })
    }

    /// A `__device__` or `__constant__` variable, as a buffer of `T`.
    pub fn global<T: Pod>(&self, name: &str) -> Result<Buffer<T>> {
        let (driver, symbol, mut bytes) = (self.context().enter()?, Self::symbol(name)?, 0);
        let address =
            query!(driver, cuModuleGetGlobal_v2(_, &mut bytes, self.0.raw, symbol.as_ptr()), "variable `{name}`")?;
        if bytes.checked_rem(size_of::<T>()) != Some(0) {
            let (what, value) = ("the variable's size", bytes as u64);
            return ErrorKind::Misaligned { what, value, multiple: size_of::<T>() }.fail("global");
        }
        // Any kernel of the module may write the variable, so every use of it waits for them all.
        let resource = Resource::over(&self.0.resource, Access::Write, Kind::Borrowed);
        Ok(Buffer::wrap(resource, address, bytes / size_of::<T>()))
    }

    pub(crate) fn symbol(name: &str) -> Result<CString> {
        CString::new(name).or_else(|_| ErrorKind::Invalid("the name has a NUL byte inside it").fail("look up"))
    }
}

/// A function that can be launched.
#[derive(Clone, Debug)]
pub struct Kernel {
    pub(crate) module: Arc<Loaded>,
    raw: CUfunction,
    name: Box<str>,
    parameter_sizes: Option<Box<[usize]>>,
}

impl Kernel {
    /// The driver's handle.
    #[inline]
    pub fn as_raw(&self) -> CUfunction {
        self.raw
    }

    /// Its name in the module.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The context that it belongs to.
    #[inline]
    pub fn context(&self) -> &Context {
        &self.module.resource.context
    }

    /// The size of each parameter in bytes. Drivers before CUDA 12.4 cannot tell, and launches on them go unchecked.
    #[inline]
    pub fn parameter_sizes(&self) -> Option<&[usize]> {
        self.parameter_sizes.as_deref()
    }

    /// The value of any `CU_FUNC_ATTRIBUTE_*`.
    pub fn attribute(&self, attribute: CUfunction_attribute) -> Result<i32> {
        query!(self.context().enter()?, cuFuncGetAttribute(_, attribute, self.raw), "{attribute:?}")
    }

    /// Changes an attribute, such as the most dynamic shared memory that a launch may ask for.
    pub fn set_attribute(&self, attribute: CUfunction_attribute, value: i32) -> Result<()> {
        call!(self.context().enter()?, cuFuncSetAttribute(self.raw, attribute, value), "{attribute:?} of {value}")
    }

    /// How many blocks of this size fit on one multiprocessor at once.
    pub fn occupancy(&self, threads: u16, shared_bytes: usize) -> Result<usize> {
        let blocks = query!(
            self.context().enter()?,
            cuOccupancyMaxActiveBlocksPerMultiprocessor(_, self.raw, threads.into(), shared_bytes),
            "{threads} threads with {shared_bytes} bytes"
        )?;
        Ok(blocks as usize)
    }
}

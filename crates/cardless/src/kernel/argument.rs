//! What can be passed to a kernel.

use std::ptr::null_mut;
use std::sync::Arc;

use crate::memory::Region;
use crate::resource::Resource;
use crate::sys::c_void;
use crate::usage::Access;
use crate::{
    Buffer, Error, GraphBuffer, PinnedBuffer, Pod, Result, SurfaceObject, TensorMap, TextureObject, View, ViewMut,
    Volume,
};

/// One argument of a kernel.
///
/// | Argument | The kernel receives |
/// |---|---|
/// | a number, `bool`, an array of numbers, [`ByValue`] | its bytes |
/// | `&Buffer`, `&Volume`, `&PinnedBuffer`, `&GraphBuffer`, [`View`] | a pointer, to read through |
/// | the same with `&mut`, [`ViewMut`] | a pointer, to write through |
/// | `&TextureObject`, `&SurfaceObject` | its handle |
/// | `&TensorMap`, `&mut TensorMap` | its 128 bytes, to load or also to store through |
///
/// A type of your own can be one by handing on to one of these.
pub trait Argument {
    /// The argument as a launch takes it.
    fn parameter(&self) -> Result<Parameter<'_>>;
}

/// The bytes of an [`Argument`], and the memory that they refer to.
#[derive(Debug)]
pub struct Parameter<'a> {
    value: Value<'a>,
    pub(crate) uses: Option<(&'a Arc<Resource>, Access)>,
}

#[derive(Debug)]
enum Value<'a> {
    Bytes(&'a [u8]),
    Handle(u64),
}

impl<'a> Parameter<'a> {
    /// The bytes of `value`.
    #[inline]
    pub fn of<T: bytemuck::NoUninit>(value: &'a T) -> Self {
        Self { value: Value::Bytes(bytemuck::bytes_of(value)), uses: None }
    }

    #[inline]
    fn handle(handle: u64, resource: &'a Arc<Resource>, access: Access) -> Result<Self> {
        Ok(Self { value: Value::Handle(handle), uses: Some((resource, access)) })
    }

    #[inline]
    fn pointer(region: &Region<'a>, access: Access) -> Result<Self> {
        let (owner, address) = region.for_kernel()?;
        Self::handle(address, owner, access)
    }

    fn tensor_map(map: &'a TensorMap, access: Access) -> Result<Self> {
        Ok(Self { uses: Some((&map.memory, access)), ..Self::of(&map.as_raw().opaque) })
    }

    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        match &self.value {
            Value::Bytes(bytes) => bytes,
            Value::Handle(handle) => bytemuck::bytes_of(handle),
        }
    }
}

/// Passes a `#[repr(C)]` struct to a kernel by value.
#[derive(Clone, Copy, Debug)]
pub struct ByValue<T>(pub T);

macro_rules! arguments {
    ($([$($generics:tt)*] $kind:ty: |$this:ident| $parameter:expr;)*) => {$(
        impl<$($generics)*> Argument for $kind {
            #[inline]
            fn parameter(&self) -> Result<Parameter<'_>> {
                let $this = self;
                $parameter
            }
        }
    )*};
}

macro_rules! plain_arguments {
    ($($kind:ty),*) => { arguments! { $([] $kind: |value| Ok(Parameter::of(value));)* } };
}

macro_rules! memory_arguments {
    ($($memory:ident),*) => {
        arguments! {$(
            [T: Pod] &$memory<T>: |memory| Parameter::pointer(&memory.region(), Access::Read);
            [T: Pod] &mut $memory<T>: |memory| Parameter::pointer(&memory.region(), Access::Write);
        )*}
    };
}

plain_arguments!(bool, u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64);
#[cfg(feature = "half")]
plain_arguments!(half::f16, half::bf16);
memory_arguments!(Buffer, Volume, PinnedBuffer, GraphBuffer);
arguments! {
    [T: Pod, const N: usize] [T; N]: |values| Ok(Parameter::of(values));
    [T: Pod] ByValue<T>: |value| Ok(Parameter::of(&value.0));
    [T] View<'_, T>: |view| Parameter::pointer(view.region.as_ref().map_err(Error::clone)?, Access::Read);
    [T] ViewMut<'_, T>: |view| Parameter::pointer(view.region.as_ref().map_err(Error::clone)?, Access::Write);
    [] &TextureObject: |texture| Parameter::handle(texture.as_raw(), &texture.resource, Access::Read);
    [] &SurfaceObject: |surface| Parameter::handle(surface.as_raw(), &surface.resource, Access::Read);
    [] &TensorMap: |map| Parameter::tensor_map(map, Access::Read);
    [] &mut TensorMap: |map| Parameter::tensor_map(map, Access::Write);
}

/// All the arguments of a launch: a tuple of up to 16 [`Argument`]s, or any number as `&[&dyn Argument]`.
pub trait Arguments: sealed::Sealed {}

mod sealed {
    use super::*;

    pub trait Sealed {
        /// Calls `run` with the parameters, and as many slots for pointers to them.
        fn with<R>(&self, run: impl FnOnce(&[Parameter<'_>], &mut [*mut c_void]) -> Result<R>) -> Result<R>;
    }
}

impl Arguments for &[&dyn Argument] {}

impl sealed::Sealed for &[&dyn Argument] {
    fn with<R>(&self, run: impl FnOnce(&[Parameter<'_>], &mut [*mut c_void]) -> Result<R>) -> Result<R> {
        let parameters: Vec<_> = self.iter().map(|argument| argument.parameter()).collect::<Result<_>>()?;
        run(&parameters, &mut vec![null_mut(); self.len()])
    }
}

macro_rules! tuples {
    ($($name:ident)*) => {
        impl<$($name: Argument),*> Arguments for ($($name,)*) {}

        impl<$($name: Argument),*> sealed::Sealed for ($($name,)*) {
            #[inline]
            #[allow(non_snake_case)]
            fn with<R>(&self, run: impl FnOnce(&[Parameter<'_>], &mut [*mut c_void]) -> Result<R>) -> Result<R> {
                let ($($name,)*) = self;
                let parameters = [$($name.parameter()?),*];
                run(&parameters, &mut parameters.each_ref().map(|_| null_mut()))
            }
        }

        tuples! { @shorter $($name)* }
    };
    (@shorter) => {};
    (@shorter $first:ident $($rest:ident)*) => { tuples! { $($rest)* } };
}

tuples!(A B C D E F G H I J K L M N O P);

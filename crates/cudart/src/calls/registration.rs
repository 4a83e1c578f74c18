//! What the code that nvcc generates calls: at start-up, to register device code, and around each `<<<…>>>`.

use std::cell::{Cell, RefCell};
use std::ffi::CStr;
use std::mem::ManuallyDrop;

pub(crate) use super::launch::cudaLaunchKernel as __cudaLaunchKernel;
use super::prelude::*;
use crate::registry::Kind;

pub(crate) unsafe fn __cudaRegisterFatBinary(_: &Runtime, wrapper: HostAddress) -> Result<usize> {
    Ok(registry::add_image(wrapper))
}

pub(crate) fn __cudaUnregisterFatBinary(runtime: &Runtime, handle: usize) -> Result {
    registry::remove_image(*runtime, handle);
    Ok(())
}

unsafe fn register(handle: usize, kind: Kind, address: HostAddress, name: *const c_char) -> Result {
    registry::add_symbol(&registry::image(handle)?, kind, address, CStr::from_ptr(name).into(), TextureType::default());
    Ok(())
}

// These take further arguments, which repeat what the image says.

pub(crate) unsafe fn __cudaRegisterFunction(
    _: &Runtime,
    handle: usize,
    stub: HostAddress,
    _: *const c_char,
    name: *const c_char,
) -> Result {
    register(handle, Kind::Kernel, stub, name)
}

pub(crate) unsafe fn __cudaRegisterVar(
    _: &Runtime,
    handle: usize,
    variable: HostAddress,
    _: *const c_char,
    name: *const c_char,
) -> Result {
    register(handle, Kind::Variable, variable, name)
}

pub(crate) unsafe fn __cudaRegisterManagedVar(
    _: &Runtime,
    handle: usize,
    pointer: HostAddress,
    _: *const c_char,
    name: *const c_char,
) -> Result {
    registry::image(handle).map(|image| image.add_managed(pointer, CStr::from_ptr(name).into()))
}

// A reference's second name is the one in the source, such as `::scene::mask`.

pub(crate) unsafe fn __cudaRegisterTexture(
    _: &Runtime,
    handle: usize,
    reference: *const TextureReference,
    name: *const c_char,
    _: *const c_char,
    geometry: i32,
    normalised: i32,
) -> Result {
    let (name, texture_type) =
        (CStr::from_ptr(name).into(), TextureType { geometry, reads_normalised_floats: normalised != 0 });
    registry::image(handle)
        .map(|image| registry::add_symbol(&image, Kind::Texture, reference as HostAddress, name, texture_type))
}

pub(crate) unsafe fn __cudaRegisterSurface(
    _: &Runtime,
    handle: usize,
    reference: *const ChannelFormat,
    name: *const c_char,
    _: *const c_char,
) -> Result {
    register(handle, Kind::Surface, reference as HostAddress, name)
}

/// Called before the host first touches a managed variable. Returns whether the variables have their addresses.
pub(crate) fn __cudaInitModule(cu: &Driver, handle: usize) -> Result<bool> {
    registry::image(handle)?.library(cu).map(|_| true)
}

// A runtime that loads lazily, and from PTX, has no use for these notes.

pub(crate) fn __cudaRegisterFatBinaryEnd(_: &Runtime, _: usize) -> Result {
    Ok(())
}

pub(crate) fn __cudaRegisterHostVar(_: &Runtime) -> Result {
    Ok(())
}

pub(crate) use __cudaRegisterHostVar as __cudaRegisterUnifiedTable;

thread_local! {
    // Neither has a destructor, so a launch from a static object's destructor still finds them.
    static INNERMOST: Cell<Option<Shape>> = const { Cell::new(None) };
    /// The launches whose arguments are still being evaluated, and have launched something themselves.
    static ENCLOSING: ManuallyDrop<RefCell<Vec<Shape>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

pub(crate) fn __cudaPushCallConfiguration(
    _: &Runtime,
    grid: Dim3,
    block: Dim3,
    shared_bytes: usize,
    stream: CUstream,
) -> Result {
    let enclosing = INNERMOST.replace(Some(Shape { grid, block, shared_bytes, stream }));
    ENCLOSING.with(|stack| stack.borrow_mut().extend(enclosing));
    Ok(())
}

pub(crate) unsafe fn __cudaPopCallConfiguration(
    _: &Runtime,
    grid: *mut Dim3,
    block: *mut Dim3,
    shared_bytes: *mut usize,
    stream: *mut CUstream,
) -> Result {
    let shape = INNERMOST.replace(ENCLOSING.with(|stack| stack.borrow_mut().pop()));
    let shape = shape.ok_or(Error::MissingConfiguration)?;
    write(grid, shape.grid)?;
    write(block, shape.block)?;
    write(shared_bytes, shape.shared_bytes)?;
    write(stream, shape.stream)
}

/// The handle only ever goes to `__cudaLaunchKernel`, so it is the stub itself, and the launch reports any failure.
pub(crate) unsafe fn __cudaGetKernel(_: &Runtime, kernel: *mut *const c_void, stub: *const c_void) -> Result {
    write(kernel, stub)
}

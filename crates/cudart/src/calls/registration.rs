//! What the code that nvcc generates calls: at start-up, to register device code, and around each `<<<…>>>`.

use std::cell::{Cell, RefCell};
use std::ffi::CStr;
use std::mem::ManuallyDrop;

use super::launch::cudaLaunchKernel;
use super::prelude::*;
use crate::entry::finish;
use crate::registry::Kind;

unsafe extern "C" fn __cudaRegisterFatBinary<const MAJOR: u32>(wrapper: usize) -> usize {
    registry::add_image(wrapper, MAJOR)
}

extern "C" fn __cudaUnregisterFatBinary(handle: usize) {
    registry::remove_image(handle);
}

unsafe fn register(handle: usize, kind: Kind, address: HostAddress, name: *const c_char) {
    if let Some(image) = registry::image(handle) {
        registry::add_symbol(&image, kind, address, CStr::from_ptr(name).into());
    }
}

// These three take further arguments, which repeat what the image says.

unsafe extern "C" fn __cudaRegisterFunction(handle: usize, stub: HostAddress, _: usize, name: *const c_char) {
    register(handle, Kind::Kernel, stub, name);
}

unsafe extern "C" fn __cudaRegisterVar(handle: usize, variable: HostAddress, _: usize, name: *const c_char) {
    register(handle, Kind::Variable, variable, name);
}

unsafe extern "C" fn __cudaRegisterManagedVar(handle: usize, pointer: HostAddress, _: usize, name: *const c_char) {
    if let Some(image) = registry::image(handle) {
        image.add_managed(pointer, CStr::from_ptr(name).into());
    }
}

/// Called before the host first touches a managed variable. Returns whether the variables have their addresses.
extern "C" fn __cudaInitModule(handle: usize) -> bool {
    let load = |cu| registry::image(handle).ok_or(Error::InvalidValue)?.library(cu).map(drop);
    let outcome = InContext::prepare().and_then(load);
    finish(outcome);
    outcome.is_ok()
}

/// For notes that a runtime which loads lazily, and from PTX, has no use for.
extern "C" fn ignore() {}

thread_local! {
    // Neither has a destructor, so a launch from a static object's destructor still finds them.
    static INNERMOST: Cell<Option<Shape>> = const { Cell::new(None) };
    /// The launches whose arguments are still being evaluated, and have launched something themselves.
    static ENCLOSING: ManuallyDrop<RefCell<Vec<Shape>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

extern "C" fn __cudaPushCallConfiguration(grid: Dim3, block: Dim3, shared_bytes: usize, stream: CUstream) -> Status {
    let enclosing = INNERMOST.replace(Some(Shape { grid, block, shared_bytes, stream }));
    ENCLOSING.with(|stack| stack.borrow_mut().extend(enclosing));
    Status::SUCCESS
}

unsafe extern "C" fn __cudaPopCallConfiguration(
    grid: *mut Dim3,
    block: *mut Dim3,
    shared_bytes: *mut usize,
    stream: *mut CUstream,
) -> Status {
    let shape = INNERMOST.replace(ENCLOSING.with(|stack| stack.borrow_mut().pop()));
    finish(shape.ok_or(Error::MissingConfiguration).and_then(|shape| {
        write(grid, shape.grid)?;
        write(block, shape.block)?;
        write(shared_bytes, shape.shared_bytes)?;
        write(stream, shape.stream)
    }))
}

/// The handle only ever goes to `__cudaLaunchKernel`, so it is the stub itself, and the launch reports any failure.
unsafe extern "C" fn __cudaGetKernel(kernel: *mut HostAddress, stub: HostAddress) -> Status {
    finish(write(kernel, stub))
}

exports! {
    __cudaRegisterFatBinary @ 12 <12>,
    __cudaRegisterFatBinary @ 13 <13>,
    __cudaRegisterFatBinaryEnd = ignore,
    __cudaUnregisterFatBinary,
    __cudaRegisterFunction,
    __cudaRegisterVar,
    __cudaRegisterManagedVar,
    __cudaRegisterHostVar = ignore,
    __cudaRegisterUnifiedTable = ignore,
    __cudaInitModule,

    __cudaPushCallConfiguration,
    __cudaPopCallConfiguration,
    __cudaGetKernel,
    __cudaLaunchKernel = cudaLaunchKernel<M>,
}

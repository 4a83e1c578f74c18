//! The launch sequence of CUDA 10.0 and before: a configuration, each argument's bytes, and then the kernel.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use super::launch::launch;
use super::prelude::*;

/// The most bytes of arguments that those releases have.
const MOST_BYTES: usize = 4096;

/// A configuration, and the bytes of the arguments so far.
type Staged = (Shape, Vec<u8>);

thread_local! {
    /// The innermost comes last. It has no destructor, so a launch from a static object's destructor still finds it.
    static STAGED: ManuallyDrop<RefCell<Vec<Staged>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

pub(crate) fn cudaConfigureCall(_: &Runtime, grid: Dim3, block: Dim3, shared_bytes: usize, stream: CUstream) -> Result {
    STAGED.with(|staged| staged.borrow_mut().push((Shape { grid, block, shared_bytes, stream }, Vec::new())));
    Ok(())
}

pub(crate) unsafe fn cudaSetupArgument(_: &Runtime, value: *const c_void, bytes: usize, offset: usize) -> Result {
    let end =
        offset.checked_add(bytes).filter(|&end| end <= MOST_BYTES && !value.is_null()).ok_or(Error::InvalidValue)?;
    STAGED.with(|staged| {
        let mut staged = staged.borrow_mut();
        let (_, arguments) = staged.last_mut().ok_or(Error::MissingConfiguration)?;
        arguments.resize(arguments.len().max(end), 0);
        arguments[offset..end].copy_from_slice(std::slice::from_raw_parts(value.cast(), bytes));
        Ok(())
    })
}

pub(crate) unsafe fn cudaLaunch(cu: &Driver, entry: HostAddress) -> Result {
    let (shape, mut arguments) = STAGED.with(|staged| staged.borrow_mut().pop()).ok_or(Error::MissingConfiguration)?;
    let (Dim3(gx, gy, gz), Dim3(bx, by, bz), mut bytes) = (shape.grid, shape.block, arguments.len());
    let mut extra = [
        CU_LAUNCH_PARAM_BUFFER_POINTER,
        arguments.as_mut_ptr().cast(),
        CU_LAUNCH_PARAM_BUFFER_SIZE,
        (&raw mut bytes).cast(),
        CU_LAUNCH_PARAM_END,
    ];
    let extra = if arguments.is_empty() { null_mut() } else { extra.as_mut_ptr() };
    launch(cu, entry, shape, |function| {
        cu.cuLaunchKernel(function, gx, gy, gz, bx, by, bz, shape.shared_bytes()?, shape.stream, null_mut(), extra)
    })
}

//! Execution contexts, which are the driver's contexts: a device's primary one, or the form of a green one.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::prelude::*;
pub(crate) use crate::driver::in_context::{
    cuCtxGetDevResource as cudaExecutionCtxGetDevResource, cuCtxGetDevice_v2 as cudaExecutionCtxGetDevice,
    cuCtxGetId as cudaExecutionCtxGetId, cuCtxRecordEvent as cudaExecutionCtxRecordEvent,
    cuCtxSynchronize_v2 as cudaExecutionCtxSynchronize, cuCtxWaitEvent as cudaExecutionCtxWaitEvent,
};
pub(crate) use crate::driver::without_context::{
    cuDevResourceGenerateDesc as cudaDevResourceGenerateDesc,
    cuDevSmResourceSplitByCount as cudaDevSmResourceSplitByCount, cuDeviceGetDevResource as cudaDeviceGetDevResource,
};

/// The green contexts that the runtime has made, by the handle that it gave out.
static GREEN: Mutex<BTreeMap<usize, CUgreenCtx>> = Mutex::new(BTreeMap::new());

pub(crate) unsafe fn cudaDeviceGetExecutionCtx(cu: &WithoutContext, out: *mut CUcontext, device: i32) -> Result {
    write(out, context::primary(cu, device)?)
}

pub(crate) unsafe fn cudaGreenCtxCreate(
    cu: &WithoutContext,
    out: *mut CUcontext,
    resources: CUdevResourceDesc,
    device: i32,
    flags: u32,
) -> Result {
    write(out, CUcontext::NULL)?;
    if flags != 0 {
        return Err(Error::InvalidValue);
    }
    let green = output(|green| cu.cuGreenCtxCreate(green, resources, device, CU_GREEN_CTX_DEFAULT_STREAM.0))?;
    cu.cuCtxFromGreenCtx(out, green)?;
    GREEN.lock().insert(read(out)?.0, green);
    Ok(())
}

pub(crate) unsafe fn cudaExecutionCtxDestroy(cu: &WithoutContext, context: CUcontext) -> Result {
    let green = GREEN.lock().remove(&context.0).ok_or(Error::InvalidValue)?;
    cu.cuGreenCtxDestroy(green)
}

/// Such a stream never waits for the legacy one.
pub(crate) unsafe fn cudaExecutionCtxStreamCreate(
    cu: &WithoutContext,
    stream: *mut CUstream,
    context: CUcontext,
    flags: u32,
    priority: i32,
) -> Result {
    let (green, flags) = (GREEN.lock().get(&context.0).copied(), flags | CU_STREAM_NON_BLOCKING.0);
    match green {
        Some(green) => cu.cuGreenCtxStreamCreate(stream, green, flags, priority),
        None => context::within(cu, context, || cu.cuStreamCreateWithPriority(stream, flags, priority)),
    }
}

pub(crate) unsafe fn cudaStreamGetDevResource(
    cu: &Driver,
    stream: CUstream,
    resource: *mut CUdevResource,
    kind: CUdevResourceType,
) -> Result {
    match output(|(context, green)| cu.cuStreamGetCtx_v2(stream, context, green))? {
        (context, CUgreenCtx::NULL) => cu.cuCtxGetDevResource(context, resource, kind),
        (_, green) => cu.cuGreenCtxGetDevResource(green, resource, kind),
    }
}

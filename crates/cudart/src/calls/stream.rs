//! Streams, their capture, and events.

use super::prelude::*;
pub(crate) use crate::driver::in_context::{
    cuEventCreate as cudaEventCreateWithFlags, cuEventDestroy_v2 as cudaEventDestroy,
    cuEventElapsedTime_v2 as cudaEventElapsedTime_v2, cuEventQuery as cudaEventQuery, cuEventRecord as cudaEventRecord,
    cuEventRecordWithFlags as cudaEventRecordWithFlags, cuEventSynchronize as cudaEventSynchronize,
    cuIpcGetEventHandle as cudaIpcGetEventHandle, cuIpcOpenEventHandle as cudaIpcOpenEventHandle,
    cuLaunchHostFunc as cudaLaunchHostFunc, cuStreamAddCallback as cudaStreamAddCallback,
    cuStreamAttachMemAsync as cudaStreamAttachMemAsync, cuStreamBeginCapture as cudaStreamBeginCapture,
    cuStreamBeginCapture_v2 as cudaStreamBeginCapture_v10,
    cuStreamBeginCaptureToGraph as cudaStreamBeginCaptureToGraph, cuStreamCopyAttributes as cudaStreamCopyAttributes,
    cuStreamCreate as cudaStreamCreateWithFlags, cuStreamCreateWithPriority as cudaStreamCreateWithPriority,
    cuStreamDestroy_v2 as cudaStreamDestroy, cuStreamEndCapture as cudaStreamEndCapture,
    cuStreamGetCaptureInfo as cudaStreamGetCaptureInfo, cuStreamGetCaptureInfo_v2 as cudaStreamGetCaptureInfo_v2,
    cuStreamGetCaptureInfo_v3 as cudaStreamGetCaptureInfo_v3, cuStreamGetDevice as cudaStreamGetDevice,
    cuStreamGetFlags as cudaStreamGetFlags, cuStreamGetId as cudaStreamGetId,
    cuStreamGetPriority as cudaStreamGetPriority, cuStreamIsCapturing as cudaStreamIsCapturing,
    cuStreamQuery as cudaStreamQuery, cuStreamSynchronize as cudaStreamSynchronize,
    cuStreamUpdateCaptureDependencies as cudaStreamUpdateCaptureDependencies,
    cuStreamUpdateCaptureDependencies_v2 as cudaStreamUpdateCaptureDependencies_v2,
    cuStreamWaitEvent as cudaStreamWaitEvent, cuThreadExchangeStreamCaptureMode as cudaThreadExchangeStreamCaptureMode,
};

pub(crate) unsafe fn cudaStreamCreate(cu: &Driver, stream: *mut CUstream) -> Result {
    cu.cuStreamCreate(stream, 0)
}

pub(crate) unsafe fn cudaEventCreate(cu: &Driver, event: *mut CUevent) -> Result {
    cu.cuEventCreate(event, 0)
}

/// The last argument only says how the thread that runs the function waits for its turn.
pub(crate) unsafe fn cudaLaunchHostFunc_v2(
    cu: &Driver,
    stream: CUstream,
    function: CUhostFn,
    data: *mut c_void,
    _: u32,
) -> Result {
    cu.cuLaunchHostFunc(stream, function, data)
}

pub(crate) unsafe fn cudaStreamGetAttribute(
    cu: &Driver,
    stream: CUstream,
    attribute: CUlaunchAttributeID,
    value: *mut CUlaunchAttributeValue,
) -> Result {
    cu.runtime.write(value, output(|value| cu.cuStreamGetAttribute(stream, attribute, value))?)
}

pub(crate) unsafe fn cudaStreamSetAttribute(
    cu: &Driver,
    stream: CUstream,
    attribute: CUlaunchAttributeID,
    value: *const CUlaunchAttributeValue,
) -> Result {
    cu.cuStreamSetAttribute(stream, attribute, &cu.runtime.read(value)?)
}

pub(crate) unsafe fn cudaEventElapsedTime(cu: &Driver, time: *mut f32, start: CUevent, end: CUevent) -> Result {
    let measure = if cu.runtime.major() < 13 { Driver::cuEventElapsedTime } else { Driver::cuEventElapsedTime_v2 };
    measure(cu, time, start, end)
}

//! Streams, their capture, and events.

use super::prelude::*;

unsafe extern "C" fn cudaStreamCreate(stream: *mut CUstream) -> Status {
    cuStreamCreate::<InContext>(stream, 0)
}

unsafe extern "C" fn cudaEventCreate(event: *mut CUevent) -> Status {
    cuEventCreate::<InContext>(event, 0)
}

/// The last argument only says how the thread that runs the function waits for its turn.
unsafe extern "C" fn cudaLaunchHostFunc_v2<M: Mode>(
    stream: CUstream,
    function: CUhostFn,
    data: *mut c_void,
    _: u32,
) -> Status {
    cuLaunchHostFunc::<M>(stream, function, data)
}

exports! {
    cudaStreamCreate,
    cudaStreamCreateWithFlags = cuStreamCreate<M>,
    cudaStreamCreateWithPriority = cuStreamCreateWithPriority<M>,
    cudaStreamDestroy = cuStreamDestroy_v2<M>,
    cudaStreamGetDevice = cuStreamGetDevice<M>,
    cudaStreamGetFlags = cuStreamGetFlags<M>,
    cudaStreamGetId = cuStreamGetId<M>,
    cudaStreamGetPriority = cuStreamGetPriority<M>,
    cudaStreamGetAttribute = cuStreamGetAttribute<M>,
    cudaStreamSetAttribute = cuStreamSetAttribute<M>,
    cudaStreamCopyAttributes = cuStreamCopyAttributes<M>,
    cudaStreamQuery = cuStreamQuery<M>,
    cudaStreamSynchronize = cuStreamSynchronize<M>,
    cudaStreamWaitEvent = cuStreamWaitEvent<M>,
    cudaStreamAddCallback = cuStreamAddCallback<M>,
    cudaStreamAttachMemAsync = cuStreamAttachMemAsync<M>,
    cudaLaunchHostFunc = cuLaunchHostFunc<M>,
    cudaLaunchHostFunc_v2<M>,

    cudaStreamBeginCapture = cuStreamBeginCapture_v2<M>,
    cudaStreamBeginCaptureToGraph = cuStreamBeginCaptureToGraph<M>,
    cudaStreamEndCapture = cuStreamEndCapture<M>,
    cudaStreamIsCapturing = cuStreamIsCapturing<M>,
    cudaStreamGetCaptureInfo @ 12 = cuStreamGetCaptureInfo<M>,
    cudaStreamGetCaptureInfo @ 13 = cuStreamGetCaptureInfo_v3<M>,
    cudaStreamGetCaptureInfo_v2 = cuStreamGetCaptureInfo_v2<M>,
    cudaStreamGetCaptureInfo_v3 = cuStreamGetCaptureInfo_v3<M>,
    cudaStreamUpdateCaptureDependencies @ 12 = cuStreamUpdateCaptureDependencies<M>,
    cudaStreamUpdateCaptureDependencies @ 13 = cuStreamUpdateCaptureDependencies_v2<M>,
    cudaStreamUpdateCaptureDependencies_v2 = cuStreamUpdateCaptureDependencies_v2<M>,
    cudaThreadExchangeStreamCaptureMode = cuThreadExchangeStreamCaptureMode<M>,

    cudaEventCreate,
    cudaEventCreateWithFlags = cuEventCreate<M>,
    cudaEventDestroy = cuEventDestroy_v2<M>,
    cudaEventRecord = cuEventRecord<M>,
    cudaEventRecordWithFlags = cuEventRecordWithFlags<M>,
    cudaEventQuery = cuEventQuery<M>,
    cudaEventSynchronize = cuEventSynchronize<M>,
    cudaEventElapsedTime @ 12 = cuEventElapsedTime<M>,
    cudaEventElapsedTime @ 13 = cuEventElapsedTime_v2<M>,
    cudaEventElapsedTime_v2 = cuEventElapsedTime_v2<M>,
    cudaIpcGetEventHandle = cuIpcGetEventHandle<M>,
    cudaIpcOpenEventHandle = cuIpcOpenEventHandle<M>,
}

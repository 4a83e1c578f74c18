// Written by tools/abi/generate.py. Do not edit.

#[doc(hidden)]
#[macro_export]
macro_rules! __stream_functions {
    ($($rows:tt)*) => { $crate::__system_functions! { $($rows)*
        cuEventCreate(phEvent: *mut CUevent, Flags: u32) = cuEventCreate in stream since 2000;
        cuEventDestroy(hEvent: CUevent) = cuEventDestroy in stream since 2000;
        cuEventDestroy_v2(hEvent: CUevent) = cuEventDestroy in stream since 4000;
        cuEventElapsedTime(pMilliseconds: *mut f32, hStart: CUevent, hEnd: CUevent) = cuEventElapsedTime in stream since 2000;
        cuEventElapsedTime_v2(pMilliseconds: *mut f32, hStart: CUevent, hEnd: CUevent) = cuEventElapsedTime in stream since 12080;
        cuEventQuery(hEvent: CUevent) = cuEventQuery in stream since 2000;
        cuEventRecord(hEvent: CUevent, hStream: CUstream) = cuEventRecord in stream since 2000;
        cuEventRecordWithFlags(hEvent: CUevent, hStream: CUstream, flags: u32) = cuEventRecordWithFlags in stream since 11010;
        cuEventRecordWithFlags_ptsz(hEvent: CUevent, hStream: CUstream, flags: u32) = cuEventRecordWithFlags in stream since 11010 per_thread_of cuEventRecordWithFlags;
        cuEventRecord_ptsz(hEvent: CUevent, hStream: CUstream) = cuEventRecord in stream since 7000 per_thread_of cuEventRecord;
        cuEventSynchronize(hEvent: CUevent) = cuEventSynchronize in stream since 2000;
        cuIpcGetEventHandle(pHandle: *mut CUipcEventHandle, event: CUevent) = cuIpcGetEventHandle in stream since 4010;
        cuIpcOpenEventHandle(phEvent: *mut CUevent, handle: CUipcEventHandle) = cuIpcOpenEventHandle in stream since 4010;
        cuStreamAddCallback(hStream: CUstream, callback: CUstreamCallback, userData: *mut c_void, flags: u32) = cuStreamAddCallback in stream since 5000;
        cuStreamAddCallback_ptsz(hStream: CUstream, callback: CUstreamCallback, userData: *mut c_void, flags: u32) = cuStreamAddCallback in stream since 7000 per_thread_of cuStreamAddCallback;
        cuStreamAttachMemAsync(hStream: CUstream, dptr: CUdeviceptr, length: usize, flags: u32) = cuStreamAttachMemAsync in stream since 6000;
        cuStreamAttachMemAsync_ptsz(hStream: CUstream, dptr: CUdeviceptr, length: usize, flags: u32) = cuStreamAttachMemAsync in stream since 7000 per_thread_of cuStreamAttachMemAsync;
        cuStreamBatchMemOp(stream: CUstream, count: u32, paramArray: *mut CUstreamBatchMemOpParams, flags: u32) = cuStreamBatchMemOp in stream since 8000;
        cuStreamBatchMemOp_ptsz(stream: CUstream, count: u32, paramArray: *mut CUstreamBatchMemOpParams, flags: u32) = cuStreamBatchMemOp in stream since 8000 per_thread_of cuStreamBatchMemOp;
        cuStreamBatchMemOp_v2(stream: CUstream, count: u32, paramArray: *mut CUstreamBatchMemOpParams, flags: u32) = cuStreamBatchMemOp in stream since 11070;
        cuStreamBatchMemOp_v2_ptsz(stream: CUstream, count: u32, paramArray: *mut CUstreamBatchMemOpParams, flags: u32) = cuStreamBatchMemOp in stream since 11070 per_thread_of cuStreamBatchMemOp_v2;
        cuStreamCopyAttributes(dstStream: CUstream, srcStream: CUstream) = cuStreamCopyAttributes in stream since 11000;
        cuStreamCopyAttributes_ptsz(dst: CUstream, src: CUstream) = cuStreamCopyAttributes in stream since 11000 per_thread_of cuStreamCopyAttributes;
        cuStreamCreate(phStream: *mut CUstream, Flags: u32) = cuStreamCreate in stream since 2000;
        cuStreamCreateWithPriority(phStream: *mut CUstream, flags: u32, priority: i32) = cuStreamCreateWithPriority in stream since 5050;
        cuStreamDestroy(hStream: CUstream) = cuStreamDestroy in stream since 2000;
        cuStreamDestroy_v2(hStream: CUstream) = cuStreamDestroy in stream since 4000;
        cuStreamGetAttribute(hStream: CUstream, attr: CUstreamAttrID, value: *mut CUstreamAttrValue) = cuStreamGetAttribute in stream since 11000;
        cuStreamGetAttribute_ptsz(hStream: CUstream, attr: CUstreamAttrID, value_out: *mut CUstreamAttrValue) = cuStreamGetAttribute in stream since 11000 per_thread_of cuStreamGetAttribute;
        cuStreamGetCtx(hStream: CUstream, pctx: *mut CUcontext) = cuStreamGetCtx in stream since 9020;
        cuStreamGetCtx_ptsz(hStream: CUstream, pctx: *mut CUcontext) = cuStreamGetCtx in stream since 9020 per_thread_of cuStreamGetCtx;
        cuStreamGetCtx_v2(hStream: CUstream, pCtx: *mut CUcontext, pGreenCtx: *mut CUgreenCtx) = cuStreamGetCtx in stream since 12050;
        cuStreamGetCtx_v2_ptsz(hStream: CUstream, pCtx: *mut CUcontext, pGreenCtx: *mut CUgreenCtx) = cuStreamGetCtx in stream since 12050 per_thread_of cuStreamGetCtx_v2;
        cuStreamGetDevice(hStream: CUstream, device: *mut CUdevice) = cuStreamGetDevice in stream since 12080;
        cuStreamGetDevice_ptsz(hStream: CUstream, device: *mut CUdevice) = cuStreamGetDevice in stream since 12080 per_thread_of cuStreamGetDevice;
        cuStreamGetFlags(hStream: CUstream, flags: *mut u32) = cuStreamGetFlags in stream since 5050;
        cuStreamGetFlags_ptsz(hStream: CUstream, flags: *mut u32) = cuStreamGetFlags in stream since 7000 per_thread_of cuStreamGetFlags;
        cuStreamGetGreenCtx(hStream: CUstream, phCtx: *mut CUgreenCtx) = cuStreamGetGreenCtx in stream since 12040;
        cuStreamGetId(hStream: CUstream, streamId: *mut u64) = cuStreamGetId in stream since 12000;
        cuStreamGetId_ptsz(hStream: CUstream, streamId: *mut u64) = cuStreamGetId in stream since 12000 per_thread_of cuStreamGetId;
        cuStreamGetPriority(hStream: CUstream, priority: *mut i32) = cuStreamGetPriority in stream since 5050;
        cuStreamGetPriority_ptsz(hStream: CUstream, priority: *mut i32) = cuStreamGetPriority in stream since 7000 per_thread_of cuStreamGetPriority;
        cuStreamIsCapturing(hStream: CUstream, captureStatus: *mut CUstreamCaptureStatus) = cuStreamIsCapturing in stream since 10000;
        cuStreamIsCapturing_ptsz(hStream: CUstream, captureStatus: *mut CUstreamCaptureStatus) = cuStreamIsCapturing in stream since 10000 per_thread_of cuStreamIsCapturing;
        cuStreamQuery(hStream: CUstream) = cuStreamQuery in stream since 2000;
        cuStreamQuery_ptsz(hStream: CUstream) = cuStreamQuery in stream since 7000 per_thread_of cuStreamQuery;
        cuStreamSetAttribute(hStream: CUstream, attr: CUstreamAttrID, param: *const CUstreamAttrValue) = cuStreamSetAttribute in stream since 11000;
        cuStreamSetAttribute_ptsz(hStream: CUstream, attr: CUstreamAttrID, value: *const CUstreamAttrValue) = cuStreamSetAttribute in stream since 11000 per_thread_of cuStreamSetAttribute;
        cuStreamSynchronize(hStream: CUstream) = cuStreamSynchronize in stream since 2000;
        cuStreamSynchronize_ptsz(hStream: CUstream) = cuStreamSynchronize in stream since 7000 per_thread_of cuStreamSynchronize;
        cuStreamWaitEvent(hStream: CUstream, hEvent: CUevent, Flags: u32) = cuStreamWaitEvent in stream since 3020;
        cuStreamWaitEvent_ptsz(hStream: CUstream, hEvent: CUevent, Flags: u32) = cuStreamWaitEvent in stream since 7000 per_thread_of cuStreamWaitEvent;
        cuStreamWaitValue32(stream: CUstream, addr: CUdeviceptr, value: u32, flags: u32) = cuStreamWaitValue32 in stream since 8000;
        cuStreamWaitValue32_ptsz(stream: CUstream, addr: CUdeviceptr, value: u32, flags: u32) = cuStreamWaitValue32 in stream since 8000 per_thread_of cuStreamWaitValue32;
        cuStreamWaitValue32_v2(stream: CUstream, addr: CUdeviceptr, value: u32, flags: u32) = cuStreamWaitValue32 in stream since 11070;
        cuStreamWaitValue32_v2_ptsz(stream: CUstream, addr: CUdeviceptr, value: u32, flags: u32) = cuStreamWaitValue32 in stream since 11070 per_thread_of cuStreamWaitValue32_v2;
        cuStreamWaitValue64(stream: CUstream, addr: CUdeviceptr, value: u64, flags: u32) = cuStreamWaitValue64 in stream since 9000;
        cuStreamWaitValue64_ptsz(stream: CUstream, addr: CUdeviceptr, value: u64, flags: u32) = cuStreamWaitValue64 in stream since 9000 per_thread_of cuStreamWaitValue64;
        cuStreamWaitValue64_v2(stream: CUstream, addr: CUdeviceptr, value: u64, flags: u32) = cuStreamWaitValue64 in stream since 11070;
        cuStreamWaitValue64_v2_ptsz(stream: CUstream, addr: CUdeviceptr, value: u64, flags: u32) = cuStreamWaitValue64 in stream since 11070 per_thread_of cuStreamWaitValue64_v2;
        cuStreamWriteValue32(stream: CUstream, addr: CUdeviceptr, value: u32, flags: u32) = cuStreamWriteValue32 in stream since 8000;
        cuStreamWriteValue32_ptsz(stream: CUstream, addr: CUdeviceptr, value: u32, flags: u32) = cuStreamWriteValue32 in stream since 8000 per_thread_of cuStreamWriteValue32;
        cuStreamWriteValue32_v2(stream: CUstream, addr: CUdeviceptr, value: u32, flags: u32) = cuStreamWriteValue32 in stream since 11070;
        cuStreamWriteValue32_v2_ptsz(stream: CUstream, addr: CUdeviceptr, value: u32, flags: u32) = cuStreamWriteValue32 in stream since 11070 per_thread_of cuStreamWriteValue32_v2;
        cuStreamWriteValue64(stream: CUstream, addr: CUdeviceptr, value: u64, flags: u32) = cuStreamWriteValue64 in stream since 9000;
        cuStreamWriteValue64_ptsz(stream: CUstream, addr: CUdeviceptr, value: u64, flags: u32) = cuStreamWriteValue64 in stream since 9000 per_thread_of cuStreamWriteValue64;
        cuStreamWriteValue64_v2(stream: CUstream, addr: CUdeviceptr, value: u64, flags: u32) = cuStreamWriteValue64 in stream since 11070;
        cuStreamWriteValue64_v2_ptsz(stream: CUstream, addr: CUdeviceptr, value: u64, flags: u32) = cuStreamWriteValue64 in stream since 11070 per_thread_of cuStreamWriteValue64_v2;
    } };
}

//! Streams, their attributes, and host functions in them.

use std::mem::transmute;

use cardless_driver::device::limits;
use cardless_driver::graph::capture;
use cardless_driver::lifecycle;
use cardless_driver::operation::HostFunction;
use cardless_driver::stream::{Event, Hints, PRIORITIES, StreamKind};

use super::prelude::*;

pub(crate) fn cuStreamCreate(out: Out<CUstream>, flags: u32) -> Result<()> {
    cuStreamCreateWithPriority(out, flags, 0)
}

pub(crate) fn cuStreamCreateWithPriority(out: Out<CUstream>, flags: u32, priority: i32) -> Result<()> {
    let context = Context::current()?;
    check_flags(flags, CU_STREAM_NON_BLOCKING.0)?;
    let green = context.green_behind(Context::current_handle());
    let stream =
        Stream::create(&context, green, if flags == 0 { StreamKind::Blocking } else { StreamKind::NonBlocking })?;
    stream.set_priority(priority);
    out.give(stream.handle())
}

pub(crate) fn cuStreamDestroy_v2(stream: Handle) -> Result<()> {
    lifecycle::destroy_stream(stream)
}

pub(crate) use cuStreamDestroy_v2 as cuStreamDestroy;

pub(crate) fn cuStreamSynchronize(stream: Arc<Stream>) -> Result<()> {
    submit::wait::for_stream(&stream)
}

pub(crate) fn cuStreamQuery(stream: Arc<Stream>) -> Result<CUresult> {
    submit::wait::is_stream_done(&stream).map(readiness)
}

pub(crate) fn readiness(is_done: bool) -> CUresult {
    if is_done { CUDA_SUCCESS } else { CUDA_ERROR_NOT_READY }
}

pub(crate) fn cuStreamWaitEvent(stream: Arc<Stream>, event: Arc<Event>, flags: u32) -> Result<()> {
    check_flags(flags, CU_EVENT_WAIT_EXTERNAL.0)?;
    if flags == 0 { submit::operation(&stream, Operation::Wait(event)) } else { capture::wait_external(&stream, event) }
}

/// A host function as `cuLaunchHostFunc` and host nodes take it. It is skipped after a fault.
///
/// # Safety
/// `function` can be called with `data`, on any thread, whenever the result runs.
pub(crate) unsafe fn host_function(function: CUhostFn, data: *mut c_void) -> Result<HostFunction> {
    let function = function.ok_or_else(|| Error::invalid_value("the function is null"))?;
    let data = data.expose_provenance();
    let call = move |status| {
        if status == CUDA_SUCCESS {
            // SAFETY: the caller's promise.
            unsafe { function(std::ptr::with_exposed_provenance_mut(data)) }
        }
    };
    Ok(HostFunction::new(call).with_origin(Some(function), data))
}

pub(crate) unsafe fn cuLaunchHostFunc(stream: Arc<Stream>, function: CUhostFn, data: *mut c_void) -> Result<()> {
    // SAFETY: this is what the program asks for.
    submit::operation(&stream, Operation::Host(unsafe { host_function(function, data) }?))
}

pub(crate) unsafe fn cuStreamAddCallback(
    handle: CUstream,
    callback: CUstreamCallback,
    data: *mut c_void,
    flags: u32,
) -> Result<()> {
    check_flags(flags, 0u32)?;
    let callback = callback.ok_or_else(|| Error::invalid_value("the callback is null"))?;
    let data = data.expose_provenance();
    // SAFETY: this is what the program asks for.
    let call = move |status| unsafe { callback(handle, status, std::ptr::with_exposed_provenance_mut(data)) };
    submit::operation(&objects::stream(handle)?, Operation::Host(HostFunction::new(call)))
}

pub(crate) fn cuCtxGetStreamPriorityRange(least: Option<Out<i32>>, greatest: Option<Out<i32>>) -> Result<()> {
    Context::current()?;
    set_optional(least, *PRIORITIES.end());
    set_optional(greatest, *PRIORITIES.start());
    Ok(())
}

pub(crate) fn cuStreamGetPriority(stream: Arc<Stream>, priority: Out<i32>) -> Result<()> {
    priority.give(stream.priority())
}

pub(crate) fn cuStreamGetFlags(stream: Arc<Stream>, flags: Out<u32>) -> Result<()> {
    stream.context().check()?;
    capture::forbid_in_capture(&stream)?;
    flags.give(u32::from(stream.kind() == StreamKind::NonBlocking))
}

pub(crate) fn cuStreamGetId(stream: Arc<Stream>, id: Out<u64>) -> Result<()> {
    id.give(stream.id())
}

pub(crate) fn cuStreamGetDevice(stream: Arc<Stream>, device: Out<CUdevice>) -> Result<()> {
    device.give(stream.context().device())
}

pub(crate) fn cuStreamGetCtx(stream: Arc<Stream>, context: Out<CUcontext>) -> Result<()> {
    context.give(stream.green().map_or(stream.context().handle(), |green| green.as_context()))
}

pub(crate) fn cuStreamGetCtx_v2(
    stream: Arc<Stream>,
    context: Option<Out<CUcontext>>,
    green: Option<Out<CUgreenCtx>>,
) -> Result<()> {
    require!(context.is_some() || green.is_some(), "both results are null");
    set_optional(context, stream.context().handle());
    green.map_or(Ok(()), |green| cuStreamGetGreenCtx(stream, green))
}

pub(crate) fn cuStreamGetGreenCtx(stream: Arc<Stream>, green: Out<CUgreenCtx>) -> Result<()> {
    green.give(stream.green().map_or(Handle::NULL, |green| green.handle()))
}

/// The attributes of a stream that only tune hardware, and are kept to be read back.
const HINTS: [CUstreamAttrID; 4] = [
    CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY,
    CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP,
    CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN,
    CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW,
];

pub(crate) fn cuStreamGetAttribute(stream: Arc<Stream>, id: CUstreamAttrID, out: Out<CUstreamAttrValue>) -> Result<()> {
    match id {
        CU_LAUNCH_ATTRIBUTE_PRIORITY => out.give(CUstreamAttrValue::default().priority(stream.priority())),
        _ if HINTS.contains(&id) => out.give(hint_or_default(stream.hints(), id)),
        _ => Err(not_of_streams(id)),
    }
}

pub(crate) fn cuStreamSetAttribute(stream: Arc<Stream>, id: CUstreamAttrID, value: &CUstreamAttrValue) -> Result<()> {
    match id {
        // SAFETY: any bytes are a priority.
        CU_LAUNCH_ATTRIBUTE_PRIORITY => stream.set_priority(unsafe { value.priority }),
        _ if HINTS.contains(&id) => stream.hints().set(id, check_hint(id, value)?),
        _ => return Err(not_of_streams(id)),
    }
    Ok(())
}

pub(super) fn hint_or_default(hints: &Hints, id: CUlaunchAttributeID) -> CUlaunchAttributeValue {
    let mut default = CUlaunchAttributeValue::default();
    match id {
        CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY => default.syncPolicy = CUsynchronizationPolicy(u32::MAX),
        CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP => default.memSyncDomainMap.remote = 1,
        _ => {}
    }
    // SAFETY: any 64 bytes are a value of the union.
    hints.get(id).map_or(default, |bytes| unsafe { transmute::<_, CUlaunchAttributeValue>(bytes) })
}

/// The bytes of a value, if it is in range.
pub(super) fn check_hint(id: CUlaunchAttributeID, value: &CUlaunchAttributeValue) -> Result<[u8; 64]> {
    // SAFETY: any bytes are a value of each member, and `id` says which the program has set.
    let (is_valid, bytes) = unsafe {
        let is_valid = match id {
            CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY => value.syncPolicy.name().is_some(),
            CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN => value.memSyncDomain.name().is_some(),
            CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP => {
                value.memSyncDomainMap.default_.max(value.memSyncDomainMap.remote) < 4
            }
            CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW => {
                let window = value.accessPolicyWindow;
                window.num_bytes <= limits::ACCESS_POLICY_WINDOW && (0.0..=1.0).contains(&window.hitRatio)
            }
            _ => true,
        };
        (is_valid, value.pad.map(|byte| byte as u8))
    };
    require!(is_valid, "the value is out of range for {id:?}");
    Ok(bytes)
}

pub(crate) fn cuStreamCopyAttributes(target: Arc<Stream>, source: Arc<Stream>) -> Result<()> {
    require!(target.context() == source.context(), "the streams belong to different contexts");
    target.set_priority(source.priority());
    target.hints().copy_from(source.hints());
    Ok(())
}

fn not_of_streams(id: CUstreamAttrID) -> Error {
    Error::invalid_value(format!("{id:?} is no attribute of a stream"))
}

//! Contexts: creating them, the thread's stack, primary contexts, limits and peer access.

use cardless_driver::lifecycle::{self, primary};

use super::prelude::*;

fn check_context_flags(flags: u32) -> Result<()> {
    check_flags(flags, CU_CTX_FLAGS_MASK.0)?;
    require!((flags & CU_CTX_SCHED_MASK.0).count_ones() <= 1, "the flags {flags:#x} name two ways to wait");
    Ok(())
}

pub(crate) fn cuCtxCreate_v2(out: Out<CUcontext>, flags: u32, device: &'static Device) -> Result<()> {
    check_context_flags(flags)?;
    let context = Context::create(device, flags)?;
    Context::push_current(context.handle())?;
    out.give(context.handle())
}

pub(crate) fn cuCtxCreate_v3(
    out: Out<CUcontext>,
    affinities: *mut CUexecAffinityParam,
    count: i32,
    flags: u32,
    device: &'static Device,
) -> Result<()> {
    if count > 0 && !affinities.is_null() {
        return Err(Error::new(
            CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY,
            "a context cannot be limited to part of a device",
        ));
    }
    cuCtxCreate_v2(out, flags, device)
}

pub(crate) fn cuCtxCreate_v4(
    out: Out<CUcontext>,
    parameters: Option<&CUctxCreateParams<'_>>,
    flags: u32,
    device: &'static Device,
) -> Result<()> {
    let parameters = parameters.copied().unwrap_or_default();
    if !parameters.cigParams.is_null() {
        return Err(Error::not_supported("a context cannot share a queue with graphics"));
    }
    cuCtxCreate_v3(out, parameters.execAffinityParams, parameters.numExecAffinityParams, flags, device)
}

pub(crate) fn cuCtxDestroy_v2(context: Handle) -> Result<()> {
    require!(!context.is_null(), "the context is null");
    lifecycle::destroy_context(context)
}

pub(crate) use cuCtxDestroy_v2 as cuCtxDestroy;

pub(crate) fn cuCtxAttach(out: Out<CUcontext>, flags: u32) -> Result<()> {
    check_flags(flags, 0u32)?;
    let context = Context::current()?;
    context.preferences().attachments += 1;
    out.give(context.handle())
}

pub(crate) fn cuCtxDetach(context: Arc<Context>) -> Result<()> {
    if context.handle() != Context::current_handle() {
        return Err(Error::new(CUDA_ERROR_INVALID_CONTEXT, "only the current context can be detached"));
    }
    let mut preferences = context.preferences();
    if let Some(fewer) = preferences.attachments.checked_sub(1) {
        preferences.attachments = fewer;
        return Ok(());
    }
    drop(preferences);
    lifecycle::destroy_context(context.handle())
}

pub(crate) fn cuCtxGetCurrent(out: Out<CUcontext>) -> Result<()> {
    out.give(Context::current_handle())
}

pub(crate) fn cuCtxSetCurrent(context: Handle) -> Result<()> {
    Context::set_current(context)
}

pub(crate) fn cuCtxPushCurrent_v2(context: Handle) -> Result<()> {
    require!(!context.is_null(), "the context is null");
    Context::push_current(context)
}

pub(crate) fn cuCtxPopCurrent_v2(out: Option<Out<CUcontext>>) -> Result<()> {
    set_optional(out, Context::pop_current()?);
    Ok(())
}

pub(crate) use {cuCtxPopCurrent_v2 as cuCtxPopCurrent, cuCtxPushCurrent_v2 as cuCtxPushCurrent};

pub(crate) fn cuCtxSynchronize() -> Result<()> {
    cuCtxSynchronize_v2(CUcontext::NULL)
}

pub(crate) fn cuCtxSynchronize_v2(context: CUcontext) -> Result<()> {
    match objects::context_and_green(context)? {
        (_, Some(green)) => submit::wait::for_green_context(&green),
        (context, None) => submit::wait::for_context(&context),
    }
}

pub(crate) fn cuCtxGetDevice(device: Out<CUdevice>) -> Result<()> {
    cuCtxGetDevice_v2(device, CUcontext::NULL)
}

pub(crate) fn cuCtxGetDevice_v2(device: Out<CUdevice>, context: CUcontext) -> Result<()> {
    device.give(Context::device_of(if context.is_null() { None } else { Some(Handle(context.0 as u64)) })?)
}

pub(crate) fn cuCtxGetId(context: CUcontext, id: Out<u64>) -> Result<()> {
    let (context, green) = objects::context_and_green(context)?;
    id.give(green.map_or(context.id(), |green| green.id()))
}

pub(crate) fn cuCtxGetApiVersion(context: CUcontext, version: Out<u32>) -> Result<()> {
    let context =
        objects::context_or_current(context).map_err(|error| error.with_status(CUDA_ERROR_INVALID_CONTEXT))?;
    version.give(context.preferences().api_version)
}

pub(crate) fn cuCtxGetFlags(flags: Out<u32>) -> Result<()> {
    let context = Context::current_even_if_faulted()?;
    let implied = if context.is_primary() { CU_CTX_MAP_HOST.0 } else { 0 };
    flags.give(context.preferences().flags | implied)
}

pub(crate) fn cuCtxSetFlags(flags: u32) -> Result<()> {
    check_context_flags(flags)?;
    Context::current()?.preferences().flags = flags & !CU_CTX_MAP_HOST.0;
    Ok(())
}

pub(crate) fn cuCtxGetLimit(value: Out<usize>, limit: CUlimit) -> Result<()> {
    value.give(Context::current()?.limit(limit)?)
}

pub(crate) fn cuCtxSetLimit(limit: CUlimit, value: usize) -> Result<()> {
    Context::current()?.set_limit(limit, value)
}

pub(crate) fn check_cache_preference(preference: CUfunc_cache) -> Result<()> {
    require!(preference.name().is_some(), "{} is no cache preference", preference.0);
    Ok(())
}

pub(crate) fn check_bank_size(size: CUsharedconfig) -> Result<()> {
    require!(size.name().is_some(), "{} is no size of shared memory banks", size.0);
    Ok(())
}

pub(crate) fn cuCtxGetCacheConfig(preference: Out<CUfunc_cache>) -> Result<()> {
    preference.give(Context::current()?.preferences().cache)
}

pub(crate) fn cuCtxSetCacheConfig(preference: CUfunc_cache) -> Result<()> {
    check_cache_preference(preference)?;
    Context::current()?.preferences().cache = preference;
    Ok(())
}

pub(crate) fn cuCtxGetSharedMemConfig(size: Out<CUsharedconfig>) -> Result<()> {
    size.give(Context::current()?.preferences().shared_banks)
}

/// The size of an H100's banks is fixed.
pub(crate) fn cuCtxSetSharedMemConfig(size: CUsharedconfig) -> Result<()> {
    Context::current()?;
    check_bank_size(size)
}

/// No line is ever kept in a cache, so none needs to be let go.
pub(crate) fn cuCtxResetPersistingL2Cache() -> Result<()> {
    Context::current().map(drop)
}

pub(crate) fn cuCtxGetExecAffinity(out: Out<CUexecAffinityParam>, kind: CUexecAffinityType) -> Result<()> {
    Context::current()?;
    if kind != CU_EXEC_AFFINITY_TYPE_SM_COUNT {
        return Err(Error::new(CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY, format!("{} is no kind of affinity", kind.0)));
    }
    let mut affinity = CUexecAffinityParam::default().r#type(kind);
    affinity.param.smCount = CUexecAffinitySmCount { val: super::green::multiprocessors(CUcontext::NULL)? };
    out.give(affinity)
}

pub(crate) fn cuCtxEnablePeerAccess(peer: Arc<Context>, flags: u32) -> Result<()> {
    check_flags(flags, 0u32)?;
    Context::current()?.enable_peer_access(&peer)
}

pub(crate) fn cuCtxDisablePeerAccess(peer: Arc<Context>) -> Result<()> {
    Context::current()?.disable_peer_access(&peer)
}

pub(crate) fn cuDevicePrimaryCtxRetain(out: Out<CUcontext>, device: &'static Device) -> Result<()> {
    out.give(primary::retain(device)?.handle())
}

pub(crate) fn cuDevicePrimaryCtxRelease_v2(device: &Device) -> Result<()> {
    primary::release(device)
}

pub(crate) fn cuDevicePrimaryCtxReset_v2(device: &Device) -> Result<()> {
    primary::reset(device)
}

pub(crate) fn cuDevicePrimaryCtxSetFlags_v2(device: &Device, flags: u32) -> Result<()> {
    check_context_flags(flags)?;
    require!(flags & CU_CTX_MAP_HOST.0 == 0, "a primary context always maps host memory");
    primary::set_flags(device, flags);
    Ok(())
}

pub(crate) fn cuDevicePrimaryCtxSetFlags(device: &Device, flags: u32) -> Result<()> {
    if primary::active(device).is_some() {
        return Err(Error::new(CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE, "this form cannot change an active context"));
    }
    cuDevicePrimaryCtxSetFlags_v2(device, flags)
}

pub(crate) use {
    cuDevicePrimaryCtxRelease_v2 as cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxReset_v2 as cuDevicePrimaryCtxReset,
};

pub(crate) fn cuDevicePrimaryCtxGetState(device: &Device, flags: Out<u32>, is_active: Out<i32>) -> Result<()> {
    flags.set(primary::flags(device));
    is_active.give(primary::active(device).is_some())
}

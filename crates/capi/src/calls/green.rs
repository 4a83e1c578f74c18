//! Green contexts, and the resources that they are made from.

use cardless_driver::context::GreenContext;
use cardless_driver::device::{limits, partition};
use cardless_driver::stream::{Event, StreamKind};
use cardless_driver::{HandleKind, HandleTable, lifecycle};

use super::prelude::*;
use super::{cuCtxRecordEvent, cuCtxWaitEvent};

/// How many multiprocessors each has. No call destroys one.
static DESCRIPTIONS: HandleTable<u32> = HandleTable::new(HandleKind::ResourceDescription, CUDA_ERROR_INVALID_VALUE);

objects::handles! { CUdevResourceDesc }

fn resource(sm: CUdevSmResource) -> CUdevResource {
    let mut resource = CUdevResource::default();
    if sm.smCount > 0 {
        (resource.r#type, resource.u.sm) = (CU_DEV_RESOURCE_TYPE_SM, sm);
    }
    resource
}

fn check_type(kind: CUdevResourceType) -> Result<()> {
    if kind != CU_DEV_RESOURCE_TYPE_SM {
        return Err(Error::new(CUDA_ERROR_INVALID_RESOURCE_TYPE, format!("{kind:?} is not a type of resource")));
    }
    Ok(())
}

fn read(resource: &CUdevResource) -> Result<CUdevSmResource> {
    // SAFETY: any bytes are a value of the member.
    check_type(resource.r#type).map(|()| unsafe { resource.u.sm })
}

fn give_share(out: Out<CUdevResource>, kind: CUdevResourceType, count: u32) -> Result<()> {
    check_type(kind)?;
    out.give(resource(partition::describe(count)))
}

pub(super) fn multiprocessors(context: CUcontext) -> Result<u32> {
    Ok(objects::context_and_green(context)?.1.map_or(limits::MULTIPROCESSORS, |green| green.multiprocessors()))
}

pub(crate) fn cuDeviceGetDevResource(_: &Device, out: Out<CUdevResource>, kind: CUdevResourceType) -> Result<()> {
    give_share(out, kind, limits::MULTIPROCESSORS)
}

pub(crate) fn cuCtxGetDevResource(context: CUcontext, out: Out<CUdevResource>, kind: CUdevResourceType) -> Result<()> {
    give_share(out, kind, multiprocessors(context)?)
}

pub(crate) fn cuGreenCtxGetDevResource(
    green: Arc<GreenContext>,
    out: Out<CUdevResource>,
    kind: CUdevResourceType,
) -> Result<()> {
    give_share(out, kind, green.multiprocessors())
}

pub(crate) unsafe fn cuDevSmResourceSplitByCount(
    groups: List<CUdevResource>,
    count: &mut u32,
    whole: &CUdevResource,
    rest: Option<Out<CUdevResource>>,
    flags: u32,
    least: u32,
) -> Result<()> {
    let ignores_clusters = flags & CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING.0 != 0;
    let wants_clusters = flags & CU_DEV_SM_RESOURCE_SPLIT_MAX_POTENTIAL_CLUSTER_SIZE.0 != 0;
    require!(!(ignores_clusters && wants_clusters), "the flags {flags:#x} contradict each other");
    require!(groups.is_null() || *count > 0, "there is room for no group");
    let whole = read(whole)?;
    let (size, most) = partition::split(whole, least, ignores_clusters)?;
    *count = if groups.is_null() { most } else { most.min(*count) };
    let part = |count| resource(CUdevSmResource::default().smCount(count));
    if !groups.is_null() {
        // SAFETY: the list has room for as many groups as the program said.
        unsafe { groups.get_mut(*count as usize) }?.fill(part(size));
    }
    set_optional(rest, part(whole.smCount - *count * size));
    Ok(())
}

pub(crate) unsafe fn cuDevResourceGenerateDesc(
    out: Out<CUdevResourceDesc>,
    resources: List<CUdevResource>,
    count: u32,
) -> Result<()> {
    require!(count > 0, "the list of resources is empty");
    // SAFETY: the list has `count` elements.
    let resources = unsafe { resources.get(count as usize) }?;
    let total = resources.iter().map(|each| Ok(u64::from(read(each)?.smCount))).sum::<Result<u64>>()?;
    if !(1..=limits::MULTIPROCESSORS.into()).contains(&total) {
        return Err(Error::new(
            CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION,
            format!("no device has {total} multiprocessors to give"),
        ));
    }
    out.give(DESCRIPTIONS.insert(Arc::new(total as u32))?)
}

pub(crate) fn cuGreenCtxCreate(
    out: Out<CUgreenCtx>,
    description: Handle,
    device: &'static Device,
    flags: u32,
) -> Result<()> {
    require!(flags == CU_GREEN_CTX_DEFAULT_STREAM.0, "the flags must be CU_GREEN_CTX_DEFAULT_STREAM, not {flags:#x}");
    out.give(lifecycle::create_green_context(device, *DESCRIPTIONS.get(description)?)?.handle())
}

pub(crate) fn cuGreenCtxDestroy(green: Arc<GreenContext>) -> Result<()> {
    lifecycle::destroy_green_context(&green)
}

pub(crate) fn cuCtxFromGreenCtx(out: Out<CUcontext>, green: Arc<GreenContext>) -> Result<()> {
    out.give(green.as_context())
}

pub(crate) fn cuGreenCtxGetId(green: Handle, id: Out<u64>) -> Result<()> {
    let current = || objects::context_and_green(CUcontext::NULL).ok()?.1;
    id.give(green.is_null().then(current).flatten().map_or_else(|| GreenContext::get(green), Ok)?.id())
}

pub(crate) fn cuGreenCtxStreamCreate(
    out: Out<CUstream>,
    green: Arc<GreenContext>,
    flags: u32,
    priority: i32,
) -> Result<()> {
    require!(flags == CU_STREAM_NON_BLOCKING.0, "the flags must be CU_STREAM_NON_BLOCKING, not {flags:#x}");
    let stream = Stream::create(green.primary(), Some(green.clone()), StreamKind::NonBlocking)?;
    stream.set_priority(priority);
    out.give(stream.handle())
}

pub(crate) fn cuGreenCtxRecordEvent(green: Arc<GreenContext>, event: Arc<Event>) -> Result<()> {
    cuCtxRecordEvent(green.as_context().into_c(), event)
}

pub(crate) fn cuGreenCtxWaitEvent(green: Arc<GreenContext>, event: Arc<Event>) -> Result<()> {
    cuCtxWaitEvent(green.as_context().into_c(), event)
}

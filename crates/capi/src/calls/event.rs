//! Events.

use cardless_driver::graph::capture;
use cardless_driver::stream::{Event, EventOptions};

use super::prelude::*;
use super::readiness;

pub(crate) fn cuEventCreate(out: Out<CUevent>, flags: u32) -> Result<()> {
    let context = Context::current()?;
    check_flags(flags, CU_EVENT_BLOCKING_SYNC.0 | CU_EVENT_DISABLE_TIMING.0 | CU_EVENT_INTERPROCESS.0)?;
    let options = EventOptions {
        timed: flags & CU_EVENT_DISABLE_TIMING.0 == 0,
        interprocess: flags & CU_EVENT_INTERPROCESS.0 != 0,
    };
    require!(!(options.timed && options.interprocess), "an event for other processes needs CU_EVENT_DISABLE_TIMING");
    out.give(Event::create(&context, options)?.handle())
}

pub(crate) fn cuEventDestroy_v2(event: Arc<Event>) -> Result<()> {
    Event::destroy(event.handle())?;
    event.context().check()
}

pub(crate) use cuEventDestroy_v2 as cuEventDestroy;

pub(crate) fn cuEventRecord(event: Arc<Event>, stream: Arc<Stream>) -> Result<()> {
    cuEventRecordWithFlags(event, stream, 0)
}

pub(crate) fn cuEventRecordWithFlags(event: Arc<Event>, stream: Arc<Stream>, flags: u32) -> Result<()> {
    check_flags(flags, CU_EVENT_RECORD_EXTERNAL.0)?;
    check_belongs(&event, stream.context())?;
    if flags == 0 {
        submit::operation(&stream, Operation::Record(event))
    } else {
        capture::record_external(&stream, event)
    }
}

pub(crate) fn cuEventQuery(event: Arc<Event>) -> Result<CUresult> {
    submit::wait::is_event_done(&event).map(readiness)
}

pub(crate) fn cuEventSynchronize(event: Arc<Event>) -> Result<()> {
    submit::wait::for_event(&event)
}

pub(crate) fn cuEventElapsedTime_v2(out: Out<f32>, start: Arc<Event>, end: Arc<Event>) -> Result<CUresult> {
    Ok(readiness(submit::wait::milliseconds_between(&start, &end)?.map(|milliseconds| out.set(milliseconds)).is_some()))
}

pub(crate) use cuEventElapsedTime_v2 as cuEventElapsedTime;

pub(crate) fn cuCtxRecordEvent(context: CUcontext, event: Arc<Event>) -> Result<()> {
    let (context, green) = objects::context_and_green(context)?;
    check_belongs(&event, &context)?;
    submit::record_in_context(&context, green.as_deref(), &event)
}

pub(crate) fn cuCtxWaitEvent(context: CUcontext, event: Arc<Event>) -> Result<()> {
    let (context, green) = objects::context_and_green(context)?;
    submit::wait_in_context(&context, green, &event)
}

fn check_belongs(event: &Event, context: &Arc<Context>) -> Result<()> {
    if event.context() != context {
        return Err(Error::new(CUDA_ERROR_INVALID_HANDLE, "an event can be recorded only in its own context"));
    }
    Ok(())
}

//! The start and the end of the driver and of contexts, which concern every layer.

pub mod primary;

use std::ptr::null_mut;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use cardless_abi::*;
use cardless_exec::check::{Finding, Kind};

use crate::context::{Context, GreenContext};
use crate::device::Device;
use crate::graph::{self, capture};
use crate::memory::space;
use crate::stream::{self, Stream};
use crate::{Driver, Error, Handle, Result, check, environment, log, module, pool, texture};

/// Long enough for a deadlock to be recognised.
const PATIENCE_AT_EXIT: Duration = Duration::from_secs(10);

/// Starts the driver if this is the first call. A failure is final.
pub fn init() -> Result<&'static Driver> {
    Driver::start(|settings| {
        if settings.devices.is_empty() {
            return Err(Error::new(CUDA_ERROR_NO_DEVICE, "CUDA_VISIBLE_DEVICES or CARDLESS_DEVICES leaves no device"));
        }
        for name in environment::check()? {
            log::line(log::Level::Warn, format_args!("{name} is not supported, and has no effect"));
        }
        stream::start_dispatcher().map_err(|cause| Error::no_thread(&cause))?;
        Device::create_all(settings, |device| {
            pool::reclaim(device);
            graph::trim_memory(device);
        });
        // SAFETY: the handler lives as long as the process, since the library is never unloaded.
        unsafe { libc::atexit(at_exit) };
        Ok(())
    })
}

/// Returns at once. Work in the stream still runs, and a capture that began in it is dropped.
pub fn destroy_stream(handle: Handle) -> Result<()> {
    let stream = Stream::unregister(handle)?;
    capture::abandon(|origin| origin.id() == stream.id());
    stream.context().check()
}

pub fn destroy_context(handle: Handle) -> Result<()> {
    stream::check_may_wait()?;
    end(&*Context::unregister(handle)?);
    Ok(())
}

/// It retains the device's primary context for as long as it lives.
pub fn create_green_context(device: &'static Device, multiprocessors: u32) -> Result<Arc<GreenContext>> {
    GreenContext::create(primary::retain(device)?, multiprocessors).inspect_err(|_| _ = primary::release(device))
}

pub fn destroy_green_context(green: &GreenContext) -> Result<()> {
    stream::check_may_wait()?;
    green.close()?;
    primary::release(green.primary().device())
}

/// Lets the work so far finish, then frees all that the context owns.
fn end(context: &Context) {
    context.close();
    capture::abandon(|origin| **origin.context() == *context);
    stream::release_all(context);
    module::release_all(context);
    crate::graphics::release_all(context);
    texture::release_all(context);
    space::remove_context(context.handle());
}

extern "C" fn at_exit() {
    let Ok(driver) = Driver::get() else { return };
    finish_pending_work();
    Context::all().iter().for_each(|context| context.console().flush());
    if let Some(table) = driver.executor.stats_table() {
        log::write(&table);
    }
}

#[used]
#[unsafe(link_section = ".fini_array")]
static WHEN_UNLOADED: extern "C" fn() = {
    unsafe extern "C" {
        fn __cxa_atexit(handler: extern "C" fn(*mut c_void), argument: *mut c_void, library: *mut c_void) -> i32;
    }
    extern "C" fn register() {
        // SAFETY: the library is never unmapped. A handler of no library, registered this late, runs last of all.
        unsafe { __cxa_atexit(after_destructors, null_mut(), null_mut()) };
    }
    register
};

/// Memory that a global's destructor frees is no leak. A run whose findings could not be written must not pass.
extern "C" fn after_destructors(_: *mut c_void) {
    if check::is_on() {
        space::report_leaks(&space::allocations(), "the program ended");
    }
    if cardless_report::has_lost_records() {
        // SAFETY: flushing all streams and ending the process have no preconditions.
        unsafe {
            libc::fflush(null_mut());
            libc::_exit(1);
        }
    }
}

/// Lets the work that a program leaves behind when it ends be checked or counted too.
fn finish_pending_work() {
    let busy: Vec<_> = Context::all().into_iter().filter(|context| context.is_busy()).collect();
    let (checker, profiler) = (check::checker(), Driver::running().executor.profiler());
    if busy.is_empty() || checker.is_none() && profiler.is_none() {
        return;
    }
    let (finished, outcome) = mpsc::channel();
    // A thread that waits may be given a kernel to run, and that kernel may never end.
    _ = std::thread::Builder::new().name("cardless-finish".into()).spawn(move || {
        busy.iter().for_each(|context| _ = context.finish_work());
        _ = finished.send(());
    });
    if outcome.recv_timeout(PATIENCE_AT_EXIT).is_err() {
        let finding =
            Finding::new(Kind::KernelFault, "work was still running when the program ended, and is not fully checked");
        checker.inspect(|checker| checker.report(finding.with_hint("synchronise before the end of the program")));
        profiler.inspect(|profiler| profiler.lose("work was still running when the program ended"));
    }
}

//! Which context a thread's calls work in.
//!
//! A context that the program made current through the driver is used as it is. Otherwise it is the primary context of
//! the thread's device, which the runtime retains once for the whole process, and again after each reset.

use std::cell::Cell;

use cardless_abi::*;
use parking_lot::RwLock;

use crate::driver::Driver;
use crate::entry::output;
use crate::error::{Error, Result};

/// The primary contexts that the runtime has retained.
static RETAINED: RwLock<Vec<(CUdevice, CUcontext)>> = RwLock::new(Vec::new());

thread_local! {
    /// The thread's device, and the context that the runtime last made current for it.
    static CHOSEN: Cell<(CUdevice, CUcontext)> = const { Cell::new((0, CUcontext::NULL)) };
}

/// Makes sure that the thread has a current context.
pub(crate) fn ensure(cu: &Driver) -> Result {
    let current = current(cu)?;
    let Some(device) = primary_device(current) else { return Ok(()) };
    if primary(cu, device)? == current { Ok(()) } else { select(cu, device) }
}

/// The device whose primary context `current` stands for, unless it is the program's own context.
pub(crate) fn primary_device(current: CUcontext) -> Option<CUdevice> {
    let (device, context) = CHOSEN.get();
    if current.is_null() || current == context {
        return Some(device);
    }
    RETAINED.read().iter().find(|retained| retained.1 == current).map(|retained| retained.0)
}

pub(crate) fn current(cu: &Driver) -> Result<CUcontext> {
    // SAFETY: the pointer is to a local.
    output(|context| unsafe { cu.cuCtxGetCurrent(context) })
}

/// The thread's device. Asking creates no context.
pub(crate) fn device(cu: &Driver) -> Result<CUdevice> {
    // SAFETY: the pointer is to a local.
    primary_device(current(cu)?).map_or_else(|| output(|device| unsafe { cu.cuCtxGetDevice(device) }), Ok)
}

/// Makes the primary context of `device` current.
pub(crate) fn select(cu: &Driver, device: CUdevice) -> Result {
    let context = primary(cu, device)?;
    // SAFETY: the call takes no pointer.
    unsafe { cu.cuCtxSetCurrent(context) }?;
    CHOSEN.set((device, context));
    Ok(())
}

/// Makes some calls with `context` current.
pub(crate) fn within(cu: &Driver, context: CUcontext, calls: impl FnOnce() -> Result) -> Result {
    // SAFETY: the pointer is to a temporary.
    unsafe {
        cu.cuCtxPushCurrent_v2(context)?;
        calls().and(cu.cuCtxPopCurrent_v2(&mut CUcontext::default()))
    }
}

/// Sets the device that the thread gets if it has no context yet.
pub(crate) fn prefer(cu: &Driver, device: CUdevice) -> Result {
    if current(cu)?.is_null() {
        CHOSEN.set((device, CUcontext::NULL));
    }
    Ok(())
}

/// The live primary context of `device`.
pub(crate) fn primary(cu: &Driver, device: CUdevice) -> Result<CUcontext> {
    let live = |retained: &[(CUdevice, CUcontext)]| -> Result<_> {
        let Some(&(_, context)) = retained.iter().find(|retained| retained.0 == device) else { return Ok(None) };
        // SAFETY: the pointers are to locals.
        let active = output(|active| unsafe { cu.cuDevicePrimaryCtxGetState(device, &mut 0, active) })?;
        Ok((active != 0).then_some(context))
    };
    if let Some(context) = live(&RETAINED.read())? {
        return Ok(context);
    }
    check_device(cu, device)?;
    let mut retained = RETAINED.write();
    if let Some(context) = live(&retained)? {
        return Ok(context);
    }
    // SAFETY: the pointer is to a local.
    let context = output(|context| unsafe { cu.cuDevicePrimaryCtxRetain(context, device) })?;
    retained.retain(|retained| retained.0 != device);
    retained.push((device, context));
    Ok(context)
}

/// An attribute of the thread's device.
pub(crate) fn attribute(cu: &Driver, attribute: CUdevice_attribute) -> Result<usize> {
    // SAFETY: the pointer is to a local.
    Ok(output(|value| unsafe { cu.cuDeviceGetAttribute(value, attribute, device(cu)?) })? as usize)
}

pub(crate) fn device_count(cu: &Driver) -> Result<i32> {
    // SAFETY: the pointer is to a local.
    output(|count| unsafe { cu.cuDeviceGetCount(count) })
}

pub(crate) fn check_device(cu: &Driver, device: CUdevice) -> Result {
    if (0..device_count(cu)?).contains(&device) { Ok(()) } else { Err(Error::InvalidDevice) }
}

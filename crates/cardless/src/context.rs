//! Contexts. Every object keeps its context alive, and makes it current before it calls the driver.

use std::fmt;
use std::sync::Arc;

use crate::sys::*;
use crate::{Device, Driver, ErrorKind, Result};

/// An address space on a device. Clones share it, and it ends with its last clone or object.
///
/// [`Device::primary_context`], [`Device::create_context`] and [`Device::green_contexts`] make one.
#[derive(Clone)]
pub struct Context(Arc<Shared>);

struct Shared {
    device: Device,
    raw: CUcontext,
    origin: Origin,
}

pub(crate) enum Origin {
    Primary,
    Created,
    Green(CUgreenCtx),
    Borrowed,
}

impl Context {
    pub(crate) fn wrap(device: Device, raw: CUcontext, origin: Origin) -> Self {
        Self(Arc::new(Shared { device, raw, origin }))
    }

    /// Uses a context that other code owns.
    ///
    /// # Safety
    ///
    /// `raw` must be a context on `device` that outlives the result and all objects made from it.
    pub unsafe fn from_raw(device: Device, raw: CUcontext) -> Self {
        Self::wrap(device, raw, Origin::Borrowed)
    }

    /// The driver's handle.
    #[inline]
    pub fn as_raw(&self) -> CUcontext {
        self.0.raw
    }

    /// The device that it is on.
    #[inline]
    pub fn device(&self) -> Device {
        self.0.device
    }

    /// The driver that it belongs to.
    #[inline]
    pub fn driver(&self) -> Driver {
        self.0.device.driver()
    }

    /// Makes it current on this thread, for raw calls. The safe ones do so themselves.
    pub fn make_current(&self) -> Result<()> {
        self.enter().map(drop)
    }

    /// Makes it current, and returns the driver to call.
    #[inline]
    pub(crate) fn enter(&self) -> Result<Driver> {
        self.0.enter()
    }

    /// Waits for all its work.
    pub fn synchronize(&self) -> Result<()> {
        call!(self.enter()?, cuCtxSynchronize())
    }

    /// The bytes of device memory that are free.
    pub fn free_memory(&self) -> Result<usize> {
        query!(self.enter()?, cuMemGetInfo_v2(_, &mut 0))
    }

    /// How many multiprocessors its kernels can use.
    pub fn multiprocessors(&self) -> Result<usize> {
        let mut share = CUdevResource::default();
        call!(self.driver(), cuCtxGetDevResource(self.as_raw(), &mut share, CU_DEV_RESOURCE_TYPE_SM))?;
        // SAFETY: the union holds nothing but numbers.
        Ok(unsafe { share.u.sm.smCount } as usize)
    }

    /// The value of any `CU_LIMIT_*`.
    pub fn limit(&self, limit: CUlimit) -> Result<usize> {
        query!(self.enter()?, cuCtxGetLimit(_, limit), "{limit:?}")
    }

    /// Changes a limit, such as the size of the stack or of the device's heap.
    pub fn set_limit(&self, limit: CUlimit, value: usize) -> Result<()> {
        call!(self.enter()?, cuCtxSetLimit(limit, value), "{limit:?} of {value}")
    }

    /// Lets its kernels reach the memory of `peer`, and its copies go there directly. Doing so twice is harmless.
    pub fn enable_peer_access(&self, peer: &Context) -> Result<()> {
        self.same_driver(peer, "enable_peer_access")?;
        match call!(self.enter()?, cuCtxEnablePeerAccess(peer.as_raw(), 0), "from {self:?} to {peer:?}") {
            Err(error) if error.status() == Some(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED) => Ok(()),
            other => other,
        }
    }

    pub(crate) fn same_driver(&self, other: &Context, call: &'static str) -> Result<()> {
        if self.driver() == other.driver() { Ok(()) } else { ErrorKind::WrongDriver.fail(call) }
    }

    /// Checks that `what`, which belongs to `owner`, can be used here.
    #[inline]
    pub(crate) fn must_own(&self, what: &'static str, owner: &Context, call: &'static str) -> Result<()> {
        if self == owner { Ok(()) } else { ErrorKind::WrongContext(what).fail(call) }
    }
}

impl Shared {
    #[inline]
    fn enter(&self) -> Result<Driver> {
        let driver = self.device.driver();
        // Other libraries change the current context too, so the driver is asked each time.
        if query!(driver, cuCtxGetCurrent(_))? != self.raw {
            call!(driver, cuCtxSetCurrent(self.raw))?;
        }
        Ok(driver)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let driver = self.device.driver();
        let _ = match self.origin {
            Origin::Primary => call!(driver, cuDevicePrimaryCtxRelease_v2(self.device.as_raw())),
            Origin::Created => {
                let _ = self.enter().and_then(|_| call!(driver, cuCtxSynchronize()));
                call!(driver, cuCtxDestroy_v2(self.raw))
            }
            Origin::Green(green) => {
                let _ = self.enter().and_then(|_| call!(driver, cuCtxSynchronize()));
                call!(driver, cuCtxSetCurrent(CUcontext::NULL)).and(call!(driver, cuGreenCtxDestroy(green)))
            }
            Origin::Borrowed => Ok(()),
        };
    }
}

impl PartialEq for Context {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || (self.0.raw == other.0.raw && self.driver() == other.driver())
    }
}

impl Eq for Context {}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Context({:#x} on {} device {})", self.0.raw.0, self.driver().vendor(), self.device().as_raw())
    }
}

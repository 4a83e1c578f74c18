//! What queued work can use: memory, arrays, modules, texture objects and graphs.
//!
//! The public types, texture bindings and graphs share a `Resource`. When the last of them lets go, it waits for the
//! streams that used it, and only then is released.

use std::fmt;
use std::sync::{Arc, RwLock, TryLockError, TryLockResult};

use crate::graph::GraphId;
use crate::sys::*;
use crate::usage::{Access, Usage};
use crate::{Context, ErrorKind, Result};

pub(crate) struct Resource {
    pub(crate) context: Context,
    pub(crate) kind: Kind,
    pub(crate) usage: Usage,
    /// What is used whenever this is, such as the array under a texture object.
    pub(crate) source: Option<(Arc<Resource>, Access)>,
}

#[derive(Debug)]
pub(crate) enum Kind {
    Memory(CUdeviceptr),
    /// Memory that is freed in stream order.
    Pooled(CUdeviceptr),
    /// Reserved addresses, with the pages that are mapped there.
    Mapping {
        address: CUdeviceptr,
        bytes: usize,
    },
    /// The host holds `gate` while it has a slice of the memory, and work is queued only while it can be had.
    Pinned {
        address: usize,
        gate: RwLock<()>,
    },
    Array(CUarray),
    MipmappedArray(CUmipmappedArray),
    Module(CUmodule),
    Texture(CUtexObject),
    Surface(CUsurfObject),
    Graph(CUgraphExec),
    /// Memory that exists only while its graph runs.
    InGraph(GraphId),
    /// Something that other code releases.
    Borrowed,
}

/// Keeps the host away from pinned memory while work on it is being queued.
pub(crate) type HostLockout<'a> = Option<Box<dyn Held + 'a>>;

/// Any guard.
pub(crate) trait Held {}
impl<T> Held for T {}

impl Resource {
    pub(crate) fn new(context: &Context, kind: Kind) -> Arc<Self> {
        Arc::new(Self { context: context.clone(), kind, usage: Usage::default(), source: None })
    }

    pub(crate) fn over(source: &Arc<Resource>, access: Access, kind: Kind) -> Arc<Self> {
        let context = source.context.clone();
        Arc::new(Self { context, kind, usage: Usage::default(), source: Some((source.clone(), access)) })
    }

    /// Checks that work in `context` may use it, as a node of `graph` if there is one.
    pub(crate) fn check_reachable(&self, context: &Context, graph: Option<GraphId>, call: &'static str) -> Result<()> {
        match self.kind {
            Kind::InGraph(owner) if Some(owner) != graph => ErrorKind::OutsideItsGraph("graph memory").fail(call),
            _ => self.context.same_driver(context, call),
        }
    }

    pub(crate) fn gate(&self) -> Option<&RwLock<()>> {
        match &self.kind {
            Kind::Pinned { gate, .. } => Some(gate),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn lock_out_host(&self, access: Access, call: &'static str) -> Result<HostLockout<'_>> {
        fn held<'a, G: 'a>(attempt: TryLockResult<G>, call: &'static str) -> Result<HostLockout<'a>> {
            match attempt {
                Ok(guard) => Ok(Some(Box::new(guard))),
                Err(TryLockError::Poisoned(poisoned)) => Ok(Some(Box::new(poisoned.into_inner()))),
                Err(TryLockError::WouldBlock) => ErrorKind::HostIsUsingMemory.fail(call),
            }
        }
        match (self.gate(), access) {
            (None, _) => Ok(None),
            (Some(gate), Access::Read) => held(gate.try_read(), call),
            (Some(gate), Access::Write) => held(gate.try_write(), call),
        }
    }

    fn release(&self) -> Result<()> {
        if let (&Kind::Pooled(address), Some(queue)) = (&self.kind, self.usage.writer()) {
            self.usage.admit(&queue, Access::Write)?;
            return call!(queue.context.enter()?, cuMemFreeAsync(address, queue.raw));
        }
        // After a failed wait, work may still be using it, and a leak is the lesser harm.
        self.usage.wait(Access::Write)?;
        let driver = self.context.enter()?;
        match self.kind {
            Kind::Memory(address) | Kind::Pooled(address) => call!(driver, cuMemFree_v2(address)),
            Kind::Mapping { address, bytes } => {
                call!(driver, cuMemUnmap(address, bytes)).and(call!(driver, cuMemAddressFree(address, bytes)))
            }
            // SAFETY: the memory came from `cuMemHostAlloc`, and nothing refers to it any more.
            Kind::Pinned { address, .. } => unsafe { call_raw!(driver, cuMemFreeHost(address as *mut c_void)) },
            Kind::Array(raw) => call!(driver, cuArrayDestroy(raw)),
            Kind::MipmappedArray(raw) => call!(driver, cuMipmappedArrayDestroy(raw)),
            Kind::Module(raw) => call!(driver, cuModuleUnload(raw)),
            Kind::Texture(raw) => call!(driver, cuTexObjectDestroy(raw)),
            Kind::Surface(raw) => call!(driver, cuSurfObjectDestroy(raw)),
            Kind::Graph(raw) => call!(driver, cuGraphExecDestroy(raw)),
            Kind::InGraph(_) | Kind::Borrowed => Ok(()),
        }
    }
}

impl Drop for Resource {
    fn drop(&mut self) {
        // There is nobody to tell. A context that has faulted says so on its next call.
        let _ = self.release();
    }
}

impl fmt::Debug for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x?} in {:?}", self.kind, self.context)
    }
}

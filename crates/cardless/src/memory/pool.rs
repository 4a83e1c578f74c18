//! Memory that is allocated and freed in stream order, without blocking the host.

use crate::resource::{Kind, Resource};
use crate::sys::*;
use crate::usage::Access;
use crate::{Buffer, Context, Device, ErrorKind, Pod, Result, Stream};

/// A store of device memory from which streams allocate. Buffers taken from it may outlive it.
#[derive(Debug)]
pub struct Pool {
    context: Context,
    raw: CUmemoryPool,
    is_owned: bool,
}

/// The bytes that a [`Pool`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolUsage {
    /// In live buffers.
    pub used: u64,
    /// The most that was ever used.
    pub used_high: u64,
    /// Taken from the device, whether used or not.
    pub reserved: u64,
    /// The most that was ever reserved.
    pub reserved_high: u64,
}

impl Pool {
    /// A new pool on the device of `context`.
    pub fn new(context: &Context) -> Result<Self> {
        let raw = query!(context.enter()?, cuMemPoolCreate(_, &context.device().pool_properties()))?;
        Ok(Self { context: context.clone(), raw, is_owned: true })
    }

    /// The device's default pool.
    pub fn default_of(context: &Context) -> Result<Self> {
        let raw = query!(context.enter()?, cuDeviceGetDefaultMemPool(_, context.device().as_raw()))?;
        Ok(Self { context: context.clone(), raw, is_owned: false })
    }

    /// The driver's handle.
    pub fn as_raw(&self) -> CUmemoryPool {
        self.raw
    }

    /// Like [`Stream::allocate`], from this pool.
    pub fn allocate<T: Pod>(&self, stream: &Stream, len: usize) -> Result<Buffer<T>> {
        self.context.same_driver(stream.context(), "allocate")?;
        stream.allocate_with(&self.context, len, |bytes| {
            let driver = stream.context().enter()?;
            query!(driver, cuMemAllocFromPoolAsync(_, bytes, self.raw, stream.as_raw()), "{bytes} bytes")
        })
    }

    /// Keeps up to `bytes` of unused memory when a stream synchronises. The default is 0.
    pub fn set_release_threshold(&self, mut bytes: u64) -> Result<()> {
        let (driver, attribute) = (self.context.enter()?, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
        // SAFETY: the attribute is 64 bits wide.
        unsafe { call_raw!(driver, cuMemPoolSetAttribute(self.raw, attribute, (&raw mut bytes).cast())) }
    }

    /// See [`Self::set_release_threshold`].
    pub fn release_threshold(&self) -> Result<u64> {
        self.bytes(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
    }

    /// How much memory it holds.
    pub fn usage(&self) -> Result<PoolUsage> {
        Ok(PoolUsage {
            used: self.bytes(CU_MEMPOOL_ATTR_USED_MEM_CURRENT)?,
            used_high: self.bytes(CU_MEMPOOL_ATTR_USED_MEM_HIGH)?,
            reserved: self.bytes(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)?,
            reserved_high: self.bytes(CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH)?,
        })
    }

    /// Gives unused memory back to the device, until it holds no more than `bytes`.
    pub fn trim_to(&self, bytes: usize) -> Result<()> {
        call!(self.context.enter()?, cuMemPoolTrimTo(self.raw, bytes))
    }

    /// Lets kernels on `peer` read and write its memory.
    pub fn share_with(&self, peer: Device) -> Result<()> {
        if peer.driver() != self.context.driver() {
            return ErrorKind::WrongDriver.fail("share_with");
        }
        call!(self.context.enter()?, cuMemPoolSetAccess(self.raw, &peer.full_access(), 1), "device {}", peer.as_raw())
    }

    fn bytes(&self, attribute: CUmemPool_attribute) -> Result<u64> {
        let (driver, mut bytes) = (self.context.enter()?, 0u64);
        // SAFETY: every attribute that counts bytes is 64 bits wide.
        unsafe { call_raw!(driver, cuMemPoolGetAttribute(self.raw, attribute, (&raw mut bytes).cast())) }
            .map(|()| bytes)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // The driver puts this off until the last allocation is freed.
        if self.is_owned {
            let _ = self.context.enter().and_then(|driver| call!(driver, cuMemPoolDestroy(self.raw)));
        }
    }
}

impl Stream {
    /// Allocates `len` elements from the device's current pool, in stream order. Their values are unspecified.
    ///
    /// Dropping the buffer queues its free after its last use, and does not block. In a capture this makes an
    /// allocation node: the buffer can be used only in that capture, and the graph frees it as its last step.
    pub fn allocate<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.allocate_with(self.context(), len, |bytes| {
            query!(self.context().enter()?, cuMemAllocAsync(_, bytes, self.as_raw()), "{bytes} bytes")
        })
    }

    fn allocate_with<T: Pod>(
        &self,
        home: &Context,
        len: usize,
        allocate: impl FnOnce(usize) -> Result<CUdeviceptr>,
    ) -> Result<Buffer<T>> {
        let bytes = Buffer::<T>::allocation_size(len)?;
        let (address, kind) = match &self.recording {
            Some(recording) => (recording.allocate(|| allocate(bytes))?, Some(Kind::InGraph(recording.id))),
            None => (allocate(bytes)?, None),
        };
        let resource = Resource::new(home, kind.unwrap_or(Kind::Pooled(address)));
        self.admit(&resource, Access::Write, "allocate")?;
        Ok(Buffer::wrap(resource, address, len))
    }
}

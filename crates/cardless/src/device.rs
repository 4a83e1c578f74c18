//! A device, and what can be asked of it without a context.

use std::ptr::null_mut;

use crate::context::Origin;
use crate::sys::*;
use crate::{Context, Driver, ErrorKind, Result};

/// A GPU, or one that cardless emulates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Device {
    driver: Driver,
    raw: CUdevice,
}

/// The bytes that a device holds for the allocation nodes of graphs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GraphMemory {
    /// Belonging to graphs now.
    pub used: u64,
    /// The most that was ever used.
    pub used_high: u64,
    /// Taken from the device, whether used or not.
    pub reserved: u64,
    /// The most that was ever reserved.
    pub reserved_high: u64,
}

impl Device {
    /// The device that `driver` calls `raw`.
    pub fn from_raw(driver: Driver, raw: CUdevice) -> Self {
        Self { driver, raw }
    }

    /// The driver's handle.
    pub fn as_raw(self) -> CUdevice {
        self.raw
    }

    /// The driver that it belongs to.
    #[inline]
    pub fn driver(self) -> Driver {
        self.driver
    }

    /// The product's name.
    pub fn name(self) -> Result<String> {
        let mut name = [0u8; 256];
        // SAFETY: the length is the buffer's.
        unsafe { call_raw!(self.driver, cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32, self.raw)) }?;
        Ok(text_before_nul(&name))
    }

    /// The value of any `CU_DEVICE_ATTRIBUTE_*`.
    pub fn attribute(self, attribute: CUdevice_attribute) -> Result<i32> {
        query!(self.driver, cuDeviceGetAttribute(_, attribute, self.raw), "{attribute:?}")
    }

    /// The compute capability, as major and minor.
    pub fn compute_capability(self) -> Result<(u32, u32)> {
        let major = self.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = self.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        Ok((major as u32, minor as u32))
    }

    /// The size of its memory in bytes.
    pub fn total_memory(self) -> Result<usize> {
        query!(self.driver, cuDeviceTotalMem_v2(_, self.raw))
    }

    /// Whether its kernels can be given access to the memory of `peer`. Copies work either way.
    pub fn can_access(self, peer: Device) -> Result<bool> {
        Ok(self.driver == peer.driver && query!(self.driver, cuDeviceCanAccessPeer(_, self.raw, peer.raw))? != 0)
    }

    /// The context that all libraries in the process share, among them the CUDA runtime and `cudarc`.
    pub fn primary_context(self) -> Result<Context> {
        let raw = query!(self.driver, cuDevicePrimaryCtxRetain(_, self.raw), "device {}", self.raw)?;
        Ok(Context::wrap(self, raw, Origin::Primary))
    }

    /// A context of its own.
    pub fn create_context(self) -> Result<Context> {
        let raw = query!(self.driver, cuCtxCreate_v2(_, 0, self.raw), "device {}", self.raw)?;
        let context = Context::wrap(self, raw, Origin::Created);
        query!(self.driver, cuCtxPopCurrent_v2(_))?;
        Ok(context)
    }

    /// `count` contexts that each have at least so many `multiprocessors` to themselves. They share the primary
    /// context's memory.
    pub fn green_contexts(self, count: u16, multiprocessors: u16) -> Result<Vec<Context>> {
        let (driver, mut whole, mut made) = (self.driver, CUdevResource::default(), count.into());
        call!(driver, cuDeviceGetDevResource(self.raw, &mut whole, CU_DEV_RESOURCE_TYPE_SM))?;
        let mut shares = vec![CUdevResource::default(); count.into()];
        // SAFETY: there is room for as many shares as `made` says.
        unsafe {
            call_raw!(
                driver,
                cuDevSmResourceSplitByCount(
                    shares.as_mut_ptr(),
                    &mut made,
                    &whole,
                    null_mut(),
                    0,
                    multiprocessors.into()
                ),
                "{count} shares of {multiprocessors} multiprocessors"
            )
        }?;
        if made < count.into() {
            let (what, value, limit) = ("the number of such shares", count.into(), made as usize);
            return ErrorKind::AboveLimit { what, value, limit }.fail("green_contexts");
        }
        let context = |mut share| {
            let description = query!(driver, cuDevResourceGenerateDesc(_, &mut share, 1))?;
            let green = query!(driver, cuGreenCtxCreate(_, description, self.raw, CU_GREEN_CTX_DEFAULT_STREAM.0))?;
            Ok(Context::wrap(self, query!(driver, cuCtxFromGreenCtx(_, green))?, Origin::Green(green)))
        };
        shares.into_iter().map(context).collect()
    }

    /// How much memory graphs hold on it.
    pub fn graph_memory(self) -> Result<GraphMemory> {
        let bytes = |attribute| {
            let mut bytes = 0u64;
            // SAFETY: each of these attributes is 64 bits wide.
            unsafe {
                call_raw!(self.driver, cuDeviceGetGraphMemAttribute(self.raw, attribute, (&raw mut bytes).cast()))
            }
            .map(|()| bytes)
        };
        Ok(GraphMemory {
            used: bytes(CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT)?,
            used_high: bytes(CU_GRAPH_MEM_ATTR_USED_MEM_HIGH)?,
            reserved: bytes(CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT)?,
            reserved_high: bytes(CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH)?,
        })
    }

    /// Gives back the graph memory that no running graph and no live allocation needs.
    pub fn trim_graph_memory(self) -> Result<()> {
        call!(self.driver, cuDeviceGraphMemTrim(self.raw))
    }

    fn location(self) -> CUmemLocation {
        CUmemLocation::default().r#type(CU_MEM_LOCATION_TYPE_DEVICE).id(self.raw)
    }

    pub(crate) fn pool_properties(self) -> CUmemPoolProps {
        CUmemPoolProps::default().allocType(CU_MEM_ALLOCATION_TYPE_PINNED).location(self.location())
    }

    pub(crate) fn full_access(self) -> CUmemAccessDesc {
        CUmemAccessDesc::default().location(self.location()).flags(CU_MEM_ACCESS_FLAGS_PROT_READWRITE)
    }
}

/// The text that the driver wrote into `buffer`.
pub(crate) fn text_before_nul(buffer: &[u8]) -> String {
    String::from_utf8_lossy(buffer.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

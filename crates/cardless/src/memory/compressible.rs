//! Memory that the device may compress on its way through the caches.

use crate::resource::{Kind, Resource};
use crate::sys::*;
use crate::{Buffer, Context, Pod, Result};

impl<T: Pod> Buffer<T> {
    /// As [`Self::new`], in memory that the device compresses if it can. It takes whole pages, of 2 MiB on an H100.
    pub fn compressible(context: &Context, len: usize) -> Result<Self> {
        let (driver, access) = (context.enter()?, context.device().full_access());
        let flags =
            CUmemAllocationProp_v1_allocFlags::default().compressionType(CU_MEM_ALLOCATION_COMP_GENERIC.0 as u8);
        let properties = CUmemAllocationProp::default()
            .r#type(CU_MEM_ALLOCATION_TYPE_PINNED)
            .location(access.location)
            .allocFlags(flags);
        let page = query!(driver, cuMemGetAllocationGranularity(_, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM))?;
        let bytes = Self::allocation_size(len)?.next_multiple_of(page);
        let address = query!(driver, cuMemAddressReserve(_, bytes, 0, 0, 0), "{bytes} bytes")?;
        let resource = Resource::new(context, Kind::Mapping { address, bytes });
        let pages = query!(driver, cuMemCreate(_, bytes, &properties, 0), "{bytes} bytes")?;
        // The mapping holds the pages from here on.
        call!(driver, cuMemMap(address, bytes, 0, pages, 0)).and(call!(driver, cuMemRelease(pages)))?;
        call!(driver, cuMemSetAccess(address, bytes, &access, 1))?;
        Ok(Self::wrap(resource, address, len))
    }
}

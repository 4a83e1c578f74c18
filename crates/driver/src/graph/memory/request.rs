//! The parameters of an allocation node, checked in the order in which the card checks them.

use cardless_abi::*;

use crate::device::{Device, DeviceFull};
use crate::memory::Access;
use crate::pool::{Home, Pool, Properties, check_peer, device_at, location_of, rights, wants_descriptor};
use crate::{Error, Result, require};

pub struct AllocationRequest {
    pub(super) device: &'static Device,
    pub(super) access: Access,
    pub(super) size: usize,
    grants: Box<[CUmemAccessDesc]>,
    // The card ignores these, but gives them back.
    kind: CUmemAllocationType,
    security_attributes: usize,
    max_size: usize,
    usage: u16,
}

impl AllocationRequest {
    /// The longest list of grants.
    pub fn max_grants() -> usize {
        Device::all().len()
    }

    pub fn new(properties: &CUmemPoolProps, grants: &[CUmemAccessDesc], size: usize) -> Result<Self> {
        Properties::home_of(properties)?;
        require!(grants.len() <= Self::max_grants(), "there are more access descriptors than devices");
        let is_repeated = |(index, grant): (usize, &CUmemAccessDesc)| {
            let CUmemLocation { r#type, id } = grant.location;
            grants[..index].iter().any(|earlier| earlier.location.r#type == r#type && earlier.location.id == id)
        };
        require!(!grants.iter().enumerate().any(is_repeated), "two access descriptors name one location");
        let peers = grants.iter().map(|grant| device_at(grant.location)).collect::<Result<Vec<_>>>()?;
        for grant in grants {
            if rights(grant.flags)? != (true, true) {
                return Err(Error::not_supported("as on the card, access to a graph's memory is to read and write"));
            }
        }
        if wants_descriptor(properties.handleTypes)? {
            return Err(Error::not_supported("as on the card, a graph's memory cannot be exported"));
        }
        let Ok(Some(device)) = device_at(properties.location) else {
            return Err(Error::not_supported("as on the card, a graph's memory has to be on a device"));
        };
        let mut access = Access::NOBODY.with(device, true, true);
        for peer in peers.into_iter().flatten() {
            check_peer(peer, device)?;
            access = access.with(peer, true, true);
        }
        require!(size > 0, "cannot allocate 0 bytes");
        // The card has addresses for twice its memory. Whether the memory is there shows only at the launch.
        if size / 2 > device.total_memory() {
            return Err(DeviceFull { device: device.ordinal(), bytes: size, free: device.free_memory() }.into());
        }
        Ok(Self {
            device,
            access,
            size,
            grants: grants.into(),
            kind: properties.allocType,
            security_attributes: properties.win32SecurityAttributes.addr(),
            max_size: properties.maxSize,
            usage: properties.usage,
        })
    }

    /// What an allocation from `pool` becomes in a capture.
    pub(crate) fn from_pool(pool: &Pool, size: usize) -> Result<Self> {
        let (Home::Device(home), false) = (pool.properties().home, pool.properties().is_exportable) else {
            return Err(Error::not_supported("as on the card, a graph's memory is a device's, and cannot be exported"));
        };
        let access = pool.access();
        let peers = Device::all().iter().filter(|&device| device != home && access.rights_of(device).is_some());
        let grant = |peer| CUmemAccessDesc { location: location_of(peer), flags: CU_MEM_ACCESS_FLAGS_PROT_READWRITE };
        let properties = CUmemPoolProps::default().allocType(CU_MEM_ALLOCATION_TYPE_PINNED).location(location_of(home));
        Self::new(&properties, &peers.map(grant).collect::<Vec<_>>(), size)
    }

    pub fn properties(&self) -> CUmemPoolProps {
        CUmemPoolProps {
            allocType: self.kind,
            location: location_of(self.device),
            win32SecurityAttributes: std::ptr::without_provenance_mut(self.security_attributes),
            maxSize: self.max_size,
            usage: self.usage,
            ..Default::default()
        }
    }

    pub fn grants(&self) -> &[CUmemAccessDesc] {
        &self.grants
    }

    pub fn size(&self) -> usize {
        self.size
    }
}

//! What a program says about a pool, or about the memory of an allocation node, which is described the same way.

use cardless_abi::*;

use crate::device::Device;
use crate::memory::{CHUNK, host_memory};
use crate::{Error, Result, require};

/// Where a pool's memory is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    Device(&'static Device),
    Host,
    /// Managed memory, which may prefer a device.
    Managed(Option<&'static Device>),
}

impl Home {
    pub fn new(location: CUmemLocation, kind: CUmemAllocationType) -> Result<Self> {
        let is_managed = kind == CU_MEM_ALLOCATION_TYPE_MANAGED;
        require!(is_managed || kind == CU_MEM_ALLOCATION_TYPE_PINNED, "{kind:?} is not a type of allocation");
        let device = match location.r#type {
            CU_MEM_LOCATION_TYPE_NONE if is_managed => None,
            _ => device_at(location).map_err(|error| error.with_status(CUDA_ERROR_INVALID_VALUE))?,
        };
        Ok(if is_managed { Self::Managed(device) } else { device.map_or(Self::Host, Self::Device) })
    }

    /// The device that pointer queries name.
    pub(super) fn device(self) -> &'static Device {
        match self {
            Self::Device(device) | Self::Managed(Some(device)) => device,
            Self::Host | Self::Managed(None) => &Device::all()[0],
        }
    }
}

/// The device that a location names, or `None` for the host.
pub(crate) fn device_at(location: CUmemLocation) -> Result<Option<&'static Device>> {
    match location.r#type {
        CU_MEM_LOCATION_TYPE_DEVICE => Device::get(location.id).map(Some),
        CU_MEM_LOCATION_TYPE_HOST => Ok(None),
        CU_MEM_LOCATION_TYPE_HOST_NUMA if location.id == 0 => Ok(None),
        other => Err(Error::invalid_value(format!("{other:?} with id {} is no location for memory", location.id))),
    }
}

pub(crate) fn location_of(device: &Device) -> CUmemLocation {
    CUmemLocation { r#type: CU_MEM_LOCATION_TYPE_DEVICE, id: device.ordinal() as i32 }
}

/// Whether the handle types ask for a file descriptor. Windows's are invalid here, and there is no fabric.
pub(crate) fn wants_descriptor(types: CUmemAllocationHandleType) -> Result<bool> {
    let known = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR.0 | CU_MEM_HANDLE_TYPE_FABRIC.0;
    require!(types.0 & !known == 0, "{types:?} is not a set of handle types that Linux has");
    if types.0 & CU_MEM_HANDLE_TYPE_FABRIC.0 != 0 {
        return Err(Error::not_supported("fabric handles are not implemented"));
    }
    Ok(types.0 != 0)
}

/// Whether the flags allow reading, and writing.
pub(crate) fn rights(flags: CUmemAccess_flags) -> Result<(bool, bool)> {
    match flags {
        CU_MEM_ACCESS_FLAGS_PROT_NONE => Ok((false, false)),
        CU_MEM_ACCESS_FLAGS_PROT_READ => Ok((true, false)),
        CU_MEM_ACCESS_FLAGS_PROT_READWRITE => Ok((true, true)),
        other => Err(Error::invalid_value(format!("{other:?} is not a kind of access"))),
    }
}

/// Fails unless `device` is `home` or can be given access to it.
pub(crate) fn check_peer(device: &Device, home: &Device) -> Result<()> {
    if device == home || device.can_access(home) {
        return Ok(());
    }
    Err(Error::new(CUDA_ERROR_INVALID_DEVICE, format!("{device:?} cannot be given access to {home:?}")))
}

#[derive(Clone, Copy, Debug)]
pub struct Properties {
    pub home: Home,
    pub is_exportable: bool,
    /// 0 for no limit of its own.
    pub max_size: usize,
}

impl Properties {
    pub fn new(properties: &CUmemPoolProps) -> Result<Self> {
        let home = Self::home_of(properties)?;
        Ok(Self { home, is_exportable: wants_descriptor(properties.handleTypes)?, max_size: properties.maxSize })
    }

    pub(crate) fn home_of(properties: &CUmemPoolProps) -> Result<Home> {
        require!(properties.reserved.iter().all(|&byte| byte == 0), "the reserved bytes of the properties are not 0");
        Home::new(properties.location, properties.allocType)
    }

    /// The most that the pool can ever reserve.
    pub(super) fn limit(&self) -> usize {
        let all = if let Home::Device(device) = self.home { device.total_memory() } else { host_memory() };
        if self.max_size == 0 { all } else { all.min(self.max_size).next_multiple_of(CHUNK) }
    }
}

//! What devices there are, and what they are like.

use cardless_driver::device::limits;

use super::prelude::*;
use crate::arguments::write_text;

pub(crate) fn cuDeviceGetCount(count: Out<i32>) -> Result<()> {
    count.give(Device::all().len() as i32)
}

pub(crate) fn cuDeviceGet(out: Out<CUdevice>, device: &Device) -> Result<()> {
    out.give(device)
}

pub(crate) unsafe fn cuDeviceGetName(name: List<c_char>, size: i32, device: &Device) -> Result<()> {
    require!(size > 0, "a buffer of {size} bytes has no room for a name");
    // SAFETY: `size` is the buffer's.
    write_text(unsafe { name.get_mut(size as usize) }?, device.name());
    Ok(())
}

pub(crate) fn cuDeviceGetUuid_v2(uuid: Out<CUuuid>, device: &Device) -> Result<()> {
    uuid.give(CUuuid { bytes: device.uuid().map(|byte| byte as c_char) })
}

pub(crate) use cuDeviceGetUuid_v2 as cuDeviceGetUuid;

pub(crate) fn cuDeviceTotalMem_v2(bytes: Out<usize>, device: &Device) -> Result<()> {
    bytes.give(device.total_memory())
}

pub(crate) fn cuDeviceTotalMem(bytes: Out<u32>, device: &Device) -> Result<()> {
    bytes.give(device.total_memory().try_into().unwrap_or(u32::MAX))
}

pub(crate) fn cuDeviceGetAttribute(value: Out<i32>, attribute: CUdevice_attribute, device: &Device) -> Result<()> {
    value.give(device.attribute(attribute)?)
}

pub(crate) fn cuDeviceComputeCapability(major: Out<i32>, minor: Out<i32>, device: &Device) -> Result<()> {
    major.set(device.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?);
    minor.give(device.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?)
}

pub(crate) fn cuDeviceGetProperties(properties: Out<CUdevprop>, device: &Device) -> Result<()> {
    properties.give(CUdevprop {
        maxThreadsPerBlock: device.attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        maxThreadsDim: limits::BLOCK_SHAPE.map(u32::cast_signed),
        maxGridSize: limits::GRID_SHAPE.map(u32::cast_signed),
        sharedMemPerBlock: device.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?,
        totalConstantMemory: device.attribute(CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY)?,
        SIMDWidth: device.attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
        memPitch: device.attribute(CU_DEVICE_ATTRIBUTE_MAX_PITCH)?,
        regsPerBlock: device.attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK)?,
        clockRate: device.attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?,
        textureAlign: device.attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)?,
    })
}

pub(crate) unsafe fn cuDeviceGetPCIBusId(id: List<c_char>, size: i32, device: &Device) -> Result<()> {
    let text = format!("0000:{:02X}:00.0", device.pci_bus());
    // SAFETY: `size` is the buffer's.
    let written = write_text(unsafe { id.get_mut(size.max(0) as usize) }?, &text);
    require!(written == text.len(), "a buffer of {size} bytes is too small for {text}");
    Ok(())
}

/// Takes `domain:bus:device.function`, in which either the domain or the function may be left out.
pub(crate) fn cuDeviceGetByPCIBusId(out: Out<CUdevice>, id: &str) -> Result<()> {
    let numbers: Option<Vec<_>> = id.split([':', '.']).map(|part| usize::from_str_radix(part, 16).ok()).collect();
    let (domain, bus, slot) = match (numbers.as_deref(), id.contains('.')) {
        (Some(&[domain, bus, slot, _]), true) | (Some(&[domain, bus, slot]), false) => (domain, bus, slot),
        (Some(&[bus, slot, _]), true) => (0, bus, slot),
        _ => return Err(Error::invalid_value(format!("{id:?} is not a PCI address"))),
    };
    let device = Device::all().iter().find(|device| (domain, bus, slot) == (0, device.pci_bus(), 0));
    out.give(device.ok_or_else(|| Error::new(CUDA_ERROR_INVALID_DEVICE, format!("no device is at {id}")))?)
}

pub(crate) fn cuDeviceCanAccessPeer(can_access: Out<i32>, device: &Device, peer: &Device) -> Result<()> {
    can_access.give(device.can_access(peer))
}

pub(crate) fn cuDeviceGetP2PAttribute(
    value: Out<i32>,
    attribute: CUdevice_P2PAttribute,
    source: &Device,
    target: &Device,
) -> Result<()> {
    check_distinct(source, target)?;
    value.give(match attribute {
        CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED
        | CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED
        | CU_DEVICE_P2P_ATTRIBUTE_CUDA_ARRAY_ACCESS_SUPPORTED => source.can_access(target).into(),
        CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK | CU_DEVICE_P2P_ATTRIBUTE_ONLY_PARTIAL_NATIVE_ATOMIC_SUPPORTED => 0,
        _ => return Err(Error::invalid_value(format!("{} is no attribute of a pair of devices", attribute.0))),
    })
}

pub(crate) unsafe fn cuDeviceGetP2PAtomicCapabilities(
    capabilities: List<u32>,
    operations: List<CUatomicOperation>,
    count: u32,
    source: &Device,
    target: &Device,
) -> Result<()> {
    check_distinct(source, target)?;
    let (signs, reduction) =
        (CU_ATOMIC_CAPABILITY_SIGNED.0 | CU_ATOMIC_CAPABILITY_UNSIGNED.0, CU_ATOMIC_CAPABILITY_REDUCTION.0);
    let all = signs | reduction | CU_ATOMIC_CAPABILITY_SCALAR_32.0 | CU_ATOMIC_CAPABILITY_SCALAR_64.0;
    // SAFETY: both lists have `count` elements.
    unsafe { give_capabilities(capabilities, operations, count, if source.can_access(target) { all } else { 0 }) }
}

/// A card behind PCI Express promises no atomics with the host, and programs should not come to rely on more.
pub(crate) unsafe fn cuDeviceGetHostAtomicCapabilities(
    capabilities: List<u32>,
    operations: List<CUatomicOperation>,
    count: u32,
    _: &Device,
) -> Result<()> {
    // SAFETY: both lists have `count` elements.
    unsafe { give_capabilities(capabilities, operations, count, 0) }
}

/// # Safety
/// Both lists have `count` elements.
unsafe fn give_capabilities(out: List<u32>, operations: List<CUatomicOperation>, count: u32, each: u32) -> Result<()> {
    require!(count > 0, "no operation is named");
    // SAFETY: the caller's promise.
    let (out, operations) = unsafe { (out.get_mut(count as usize)?, operations.get(count as usize)?) };
    require!(operations.iter().all(|each| each.0 < CU_ATOMIC_OPERATION_MAX.0), "an operation is unknown");
    out.fill(each);
    Ok(())
}

fn check_distinct(source: &Device, target: &Device) -> Result<()> {
    if source == target { Err(Error::new(CUDA_ERROR_INVALID_DEVICE, "a device is not its own peer")) } else { Ok(()) }
}

pub(crate) fn cuDeviceGetExecAffinitySupport(supported: Out<i32>, kind: CUexecAffinityType, _: &Device) -> Result<()> {
    require!(kind == CU_EXEC_AFFINITY_TYPE_SM_COUNT, "{} is no kind of affinity", kind.0);
    supported.give(false)
}

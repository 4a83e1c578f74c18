//! Advice about managed memory, and moving it. It is always where both sides reach it, so this is only remembered.

use cardless_driver::graph::capture;
use cardless_driver::memory::{Advice, Location, ManagedRange, space};

use super::prelude::*;

fn location(location: CUmemLocation) -> Result<Location> {
    Ok(match location.r#type {
        CU_MEM_LOCATION_TYPE_DEVICE => Location::Device(Device::get(location.id)?.ordinal()),
        CU_MEM_LOCATION_TYPE_HOST => Location::Host,
        CU_MEM_LOCATION_TYPE_HOST_NUMA if location.id >= 0 => Location::HostNode(location.id),
        CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT => Location::HostNode(0),
        other => return Err(Error::invalid_value(format!("{other:?} with id {} is no location", location.id))),
    })
}

/// The location that the older calls mean by a device's number.
fn numbered(device: CUdevice) -> CUmemLocation {
    let kind = if device == CU_DEVICE_CPU { CU_MEM_LOCATION_TYPE_HOST } else { CU_MEM_LOCATION_TYPE_DEVICE };
    CUmemLocation::default().r#type(kind).id(device)
}

pub(crate) fn cuMemAdvise(address: DeviceAddress, size: usize, advice: CUmem_advise, device: CUdevice) -> Result<()> {
    cuMemAdvise_v2(address, size, advice, numbered(device))
}

pub(crate) fn cuMemAdvise_v2(
    address: DeviceAddress,
    size: usize,
    advice: CUmem_advise,
    place: CUmemLocation,
) -> Result<()> {
    let range = ManagedRange::new(address, size)?;
    match advice {
        CU_MEM_ADVISE_SET_READ_MOSTLY => range.advise(|known| known.read_mostly = true),
        CU_MEM_ADVISE_UNSET_READ_MOSTLY => range.advise(|known| known.read_mostly = false),
        CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION => range.advise(|known| known.preferred = None),
        CU_MEM_ADVISE_SET_PREFERRED_LOCATION => {
            let place = location(place)?;
            range.advise(|known| known.preferred = Some(place));
        }
        CU_MEM_ADVISE_SET_ACCESSED_BY | CU_MEM_ADVISE_UNSET_ACCESSED_BY => {
            let is_set = advice == CU_MEM_ADVISE_SET_ACCESSED_BY;
            match location(place)? {
                Location::Device(ordinal) => range.advise(|known| {
                    known.accessed_by_devices =
                        known.accessed_by_devices & !(1 << ordinal) | u16::from(is_set) << ordinal;
                }),
                Location::Host => range.advise(|known| known.accessed_by_host = is_set),
                Location::HostNode(_) => {
                    return Err(Error::invalid_value("memory is accessed by the host, not a node"));
                }
            }
        }
        _ => return Err(Error::invalid_value(format!("{} is no advice", advice.0))),
    }
    Ok(())
}

pub(crate) fn cuMemPrefetchAsync(
    address: DeviceAddress,
    size: usize,
    device: CUdevice,
    stream: Arc<Stream>,
) -> Result<()> {
    cuMemPrefetchAsync_v2(address, size, numbered(device), 0, stream)
}

pub(crate) fn cuMemPrefetchAsync_v2(
    address: DeviceAddress,
    size: usize,
    place: CUmemLocation,
    flags: u32,
    stream: Arc<Stream>,
) -> Result<()> {
    capture::forbid(&stream)?;
    stream.context().check()?;
    check_flags(flags, 0u32)?;
    let (range, place) = (ManagedRange::new(address, size)?, location(place)?);
    range.advise(|known| known.last_prefetch = Some(place));
    submit::take_place(&stream)
}

/// # Safety
/// Both lists have `count` elements.
unsafe fn batch(
    addresses: List<CUdeviceptr>,
    sizes: List<usize>,
    count: usize,
    flags: u64,
) -> Result<Vec<ManagedRange>> {
    check_flags(flags, 0u32)?;
    require!(count > 0, "the batch is empty");
    // SAFETY: the caller's promise.
    let ranges = unsafe { addresses.get(count)?.iter().zip(sizes.get(count)?) };
    ranges.map(|(&address, &size)| ManagedRange::new(DeviceAddress(address), size)).collect()
}

pub(crate) unsafe fn cuMemPrefetchBatchAsync(
    addresses: List<CUdeviceptr>,
    sizes: List<usize>,
    count: usize,
    places: List<CUmemLocation>,
    starts: List<usize>,
    place_count: usize,
    flags: u64,
    stream: Arc<Stream>,
) -> Result<()> {
    super::batch::check_batch_stream(&stream)?;
    capture::forbid(&stream)?;
    // SAFETY: each list has as many elements as its count says.
    let (ranges, places, starts) =
        unsafe { (batch(addresses, sizes, count, flags)?, places.get(place_count)?, starts.get(place_count)?) };
    let places: Vec<_> =
        super::batch::spread(places, starts, count)?.map(|&place| location(place)).collect::<Result<_>>()?;
    ranges.iter().zip(places).for_each(|(range, place)| range.advise(|known| known.last_prefetch = Some(place)));
    submit::take_place(&stream)
}

/// Discarded memory may hold anything, and so may keep what it held.
pub(crate) unsafe fn cuMemDiscardBatchAsync(
    addresses: List<CUdeviceptr>,
    sizes: List<usize>,
    count: usize,
    flags: u64,
    stream: Arc<Stream>,
) -> Result<()> {
    super::batch::check_batch_stream(&stream)?;
    capture::forbid(&stream)?;
    // SAFETY: both lists have `count` elements.
    unsafe { batch(addresses, sizes, count, flags) }.map(drop)
}

pub(crate) use cuMemPrefetchBatchAsync as cuMemDiscardAndPrefetchBatchAsync;

/// The host may use managed memory at any time, so it does not matter which stream has it.
pub(crate) fn cuStreamAttachMemAsync(
    stream: Arc<Stream>,
    address: DeviceAddress,
    size: usize,
    flags: u32,
) -> Result<()> {
    capture::forbid(&stream)?;
    stream.context().check()?;
    let is_legacy = stream.kind() == cardless_driver::stream::StreamKind::Legacy;
    require!(CUmemAttach_flags(flags).name().is_some(), "{flags:#x} is no way to attach memory");
    require!(flags != CU_MEM_ATTACH_SINGLE.0 || !is_legacy, "memory cannot be attached to the legacy stream alone");
    let allocation = space::find_start(address)?;
    require!(allocation.kind().is_managed(), "{address} is {}", allocation.kind());
    require!(size == 0 || size == allocation.size(), "only a whole allocation can be attached");
    // On the card it orders blocking streams from the legacy one, and not the other way round.
    if is_legacy { submit::take_place(&stream) } else { Ok(()) }
}

pub(crate) unsafe fn cuMemRangeGetAttribute(
    out: *mut c_void,
    out_size: usize,
    attribute: CUmem_range_attribute,
    address: DeviceAddress,
    size: usize,
) -> Result<()> {
    let advice = ManagedRange::new(address, size)?.advice();
    let is_list = attribute == CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY;
    require!(
        out_size == 4 || is_list && out_size > 0 && out_size.is_multiple_of(4),
        "{attribute:?} does not have {out_size} bytes"
    );
    let values = range_attribute(&advice, attribute)?.into_iter().chain(std::iter::repeat(CU_DEVICE_INVALID));
    // SAFETY: the result has `out_size` bytes.
    let places = unsafe { List::new(out.cast::<i32>(), "data").get_mut(out_size / 4) }?;
    places.iter_mut().zip(values).for_each(|(place, value)| *place = value);
    Ok(())
}

pub(crate) unsafe fn cuMemRangeGetAttributes(
    outs: List<*mut c_void>,
    out_sizes: List<usize>,
    attributes: List<CUmem_range_attribute>,
    count: usize,
    address: DeviceAddress,
    size: usize,
) -> Result<()> {
    require!(count > 0, "no attribute is named");
    // SAFETY: the lists have `count` elements, and each result is as large as its size says.
    unsafe {
        let mut queries = outs.get(count)?.iter().zip(out_sizes.get(count)?).zip(attributes.get(count)?);
        queries.try_for_each(|((&out, &room), &attribute)| cuMemRangeGetAttribute(out, room, attribute, address, size))
    }
}

fn range_attribute(advice: &Advice, attribute: CUmem_range_attribute) -> Result<Vec<i32>> {
    let number = |location| match location {
        Some(Location::Device(ordinal)) => ordinal as i32,
        Some(_) => CU_DEVICE_CPU,
        None => CU_DEVICE_INVALID,
    };
    let kind = |location| match location {
        Some(Location::Device(_)) => CU_MEM_LOCATION_TYPE_DEVICE.0 as i32,
        Some(Location::Host) => CU_MEM_LOCATION_TYPE_HOST.0 as i32,
        Some(Location::HostNode(_)) => CU_MEM_LOCATION_TYPE_HOST_NUMA.0 as i32,
        None => CU_MEM_LOCATION_TYPE_INVALID.0 as i32,
    };
    let id = |location| if let Some(Location::HostNode(node)) = location { node } else { number(location) };
    Ok(vec![match attribute {
        CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY => advice.read_mostly.into(),
        CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION => number(advice.preferred),
        CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE => kind(advice.preferred),
        CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID => id(advice.preferred),
        CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION => number(advice.last_prefetch),
        CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE => kind(advice.last_prefetch),
        CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID => id(advice.last_prefetch),
        CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY => {
            let devices = (0..u16::BITS as i32).filter(|ordinal| advice.accessed_by_devices >> ordinal & 1 == 1);
            return Ok(devices.chain(advice.accessed_by_host.then_some(CU_DEVICE_CPU)).collect());
        }
        _ => return Err(Error::invalid_value(format!("{} is no attribute of a range", attribute.0))),
    }])
}

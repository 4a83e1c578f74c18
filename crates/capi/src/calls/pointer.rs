//! What can be asked about an address.

use cardless_driver::mapped::{self, PhysicalMemory};
use cardless_driver::memory::{Allocation, MemoryKind, space};
use cardless_driver::pool::Pool;

use super::prelude::*;

/// An attribute's value, in the width that C expects it.
enum Value {
    Narrow(u32),
    Wide(u64),
}

impl Value {
    /// # Safety
    /// `out` has room for the attribute that this is a value of.
    unsafe fn write(self, out: Out<c_void>) {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Narrow(value) => out.cast::<u32>().set(value),
                Self::Wide(value) => out.cast::<u64>().set(value),
            }
        }
    }
}

pub(crate) unsafe fn cuPointerGetAttribute(
    out: Out<c_void>,
    attribute: CUpointer_attribute,
    address: DeviceAddress,
) -> Result<()> {
    if attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER {
        Context::current_even_if_faulted()?;
    }
    let value = attribute_of(&*space::find(address)?, address, attribute)?;
    let value = value.ok_or_else(|| Error::invalid_value(format!("{address} has no {attribute:?}")))?;
    // SAFETY: the program's promise.
    unsafe { value.write(out) };
    Ok(())
}

/// Unlike the single query, this gives a default for whatever an address lacks.
pub(crate) unsafe fn cuPointerGetAttributes(
    count: u32,
    attributes: List<CUpointer_attribute>,
    places: List<*mut c_void>,
    address: DeviceAddress,
) -> Result<()> {
    require!(count > 0, "no attribute is named");
    let allocation = space::find(address).ok();
    // SAFETY: both lists have `count` elements, and each place has room for its attribute.
    unsafe {
        for (&attribute, &place) in attributes.get(count as usize)?.iter().zip(places.get(count as usize)?) {
            let value = match &allocation {
                Some(allocation) => attribute_of(allocation, address, attribute)?,
                None if attribute == CU_POINTER_ATTRIBUTE_HOST_POINTER => Some(Value::Wide(address.0)),
                None if matches!(
                    attribute,
                    CU_POINTER_ATTRIBUTE_RANGE_START_ADDR | CU_POINTER_ATTRIBUTE_RANGE_SIZE
                ) =>
                {
                    continue;
                }
                None => None,
            };
            value.unwrap_or(default_of(attribute)?).write(Out::new(place, "a result")?);
        }
    }
    Ok(())
}

pub(crate) unsafe fn cuPointerSetAttribute(
    value: &c_void,
    attribute: CUpointer_attribute,
    address: DeviceAddress,
) -> Result<()> {
    require!(attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, "{attribute:?} cannot be set");
    // SAFETY: the value is a boolean, whose first byte says all whatever its width.
    let is_set = unsafe { std::ptr::from_ref(value).cast::<u8>().read() } != 0;
    space::find(address)?.set_synchronous_copies(is_set);
    Ok(())
}

fn attribute_of(
    allocation: &Allocation,
    address: DeviceAddress,
    attribute: CUpointer_attribute,
) -> Result<Option<Value>> {
    use Value::{Narrow, Wide};
    let kind = allocation.kind();
    let rights = || space::rights(Context::current_even_if_faulted().ok()?.handle(), allocation);
    let range = || mapped::reservation_of(address).unwrap_or((allocation.address(), allocation.size()));
    Ok(Some(match attribute {
        CU_POINTER_ATTRIBUTE_CONTEXT if kind == MemoryKind::ManagedVariable => Wide(0),
        CU_POINTER_ATTRIBUTE_CONTEXT => Wide(allocation.context().0),
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE => {
            Narrow(if kind.is_host() { CU_MEMORYTYPE_HOST } else { CU_MEMORYTYPE_DEVICE }.0)
        }
        CU_POINTER_ATTRIBUTE_DEVICE_POINTER if rights().is_some() || Context::current_handle().is_null() => {
            Wide(address.0)
        }
        CU_POINTER_ATTRIBUTE_HOST_POINTER if kind.is_host_visible() => Wide(address.0),
        CU_POINTER_ATTRIBUTE_SYNC_MEMOPS => Narrow((kind.is_managed() || allocation.has_synchronous_copies()).into()),
        CU_POINTER_ATTRIBUTE_BUFFER_ID | CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID => Wide(allocation.id()),
        CU_POINTER_ATTRIBUTE_IS_MANAGED => Narrow(kind.is_managed().into()),
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL => Narrow(allocation.device().ordinal() as u32),
        CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE => Narrow((kind == MemoryKind::Device).into()),
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR if matches!(kind, MemoryKind::HostPool(_)) => Wide(address.0),
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR => Wide(range().0.0),
        CU_POINTER_ATTRIBUTE_RANGE_SIZE => Wide(range().1 as u64),
        CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES => Wide(handle_types(allocation).0.into()),
        CU_POINTER_ATTRIBUTE_ACCESS_FLAGS if matches!(kind, MemoryKind::HostPool(_)) => {
            Narrow(CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE.0)
        }
        CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR => Wide(allocation.address().0),
        CU_POINTER_ATTRIBUTE_MAPPING_SIZE => Wide(allocation.size() as u64),
        CU_POINTER_ATTRIBUTE_MAPPED => Narrow(1),
        CU_POINTER_ATTRIBUTE_ACCESS_FLAGS => Narrow(match rights() {
            Some(true) => CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE.0,
            Some(false) => CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ.0,
            None => CU_POINTER_ATTRIBUTE_ACCESS_FLAG_NONE.0,
        }),
        CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE => Wide(kind.pool().unwrap_or(Handle::NULL).0),
        CU_POINTER_ATTRIBUTE_DEVICE_POINTER | CU_POINTER_ATTRIBUTE_HOST_POINTER => return Ok(None),
        _ => default_of(attribute)?,
    }))
}

/// The kinds of handle that the memory can be exported as.
fn handle_types(allocation: &Allocation) -> CUmemAllocationHandleType {
    match (PhysicalMemory::behind(allocation), Pool::of(allocation)) {
        (Ok(memory), _) => memory.properties().requestedHandleTypes,
        (_, Some(pool)) if pool.properties().is_exportable => CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
        _ => CU_MEM_HANDLE_TYPE_NONE,
    }
}

fn default_of(attribute: CUpointer_attribute) -> Result<Value> {
    Ok(match attribute {
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL => Value::Narrow(CU_DEVICE_INVALID.cast_unsigned()),
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE
        | CU_POINTER_ATTRIBUTE_SYNC_MEMOPS
        | CU_POINTER_ATTRIBUTE_IS_MANAGED
        | CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE
        | CU_POINTER_ATTRIBUTE_MAPPED
        | CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE
        | CU_POINTER_ATTRIBUTE_ACCESS_FLAGS
        | CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE => Value::Narrow(0),
        CU_POINTER_ATTRIBUTE_P2P_TOKENS => return Err(Error::not_supported("GPUDirect tokens are not supported")),
        _ if attribute.name().is_some() => Value::Wide(0),
        _ => return Err(Error::invalid_value(format!("{} is no attribute of a pointer", attribute.0))),
    })
}

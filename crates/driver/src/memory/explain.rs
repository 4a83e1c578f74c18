//! Says what a kernel probably meant when it touched an illegal address.

use cardless_exec::BadAccess;
use cardless_ptx::ir::Space;

use super::{Access, DeviceAddress, is_mapped, space};
use crate::Handle;
use crate::device::Device;

/// Addresses below this come from a null pointer and an index.
const NEAR_NULL: u64 = 1 << 24;

pub(crate) fn explain_fault(context: Handle, own: &Device, access: &BadAccess) -> Option<String> {
    if !matches!(access.space, Space::Global | Space::Generic) {
        return None;
    }
    let address = DeviceAddress(access.address);
    let Ok(allocation) = space::find(address) else {
        return Some(match address {
            _ if address.0 < NEAR_NULL => "the pointer was probably null".into(),
            _ if !space::is_device_address(address) && is_mapped(address.0, 1) => {
                "this is the host's own memory, which kernels reach only if it is pinned, registered or managed".into()
            }
            _ => "the address is out of bounds or was freed; `cardless check` says which".into(),
        });
    };
    let (kind, device) = (allocation.kind(), allocation.device());
    Some(match (space::rights(context, &allocation), allocation.access()) {
        (Some(true), _) => format!("the access runs past the end of {allocation:?}"),
        (Some(false), _) => format!("this is {kind} that is read-only here"),
        (None, Access::Owner) => format!("this memory is on {device:?}; cuCtxEnablePeerAccess gives access to it"),
        (None, _) => format!("this is {kind}, to which {own:?} has not been given access"),
    })
}

//! Sharing memory and events with other processes.

use std::os::fd::BorrowedFd;

use cardless_driver::sharing::{self, IpcHandle};
use cardless_driver::stream::Event;

use super::prelude::*;

pub(crate) fn cuIpcGetMemHandle(out: Out<CUipcMemHandle>, address: DeviceAddress) -> Result<()> {
    out.give(CUipcMemHandle { reserved: to_c(sharing::export_memory(address)?) })
}

pub(crate) fn cuIpcOpenMemHandle_v2(out: Out<CUdeviceptr>, handle: CUipcMemHandle, flags: u32) -> Result<()> {
    check_flags(flags, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS.0)?;
    out.give(sharing::open_memory(&Context::current()?, &from_c(handle.reserved), flags != 0)?)
}

pub(crate) use cuIpcOpenMemHandle_v2 as cuIpcOpenMemHandle;

pub(crate) fn cuIpcCloseMemHandle(address: DeviceAddress) -> Result<()> {
    sharing::close_memory(address)
}

pub(crate) fn cuIpcGetEventHandle(out: Out<CUipcEventHandle>, event: Arc<Event>) -> Result<()> {
    out.give(CUipcEventHandle { reserved: to_c(sharing::export_event(&event)?) })
}

pub(crate) fn cuIpcOpenEventHandle(out: Out<CUevent>, handle: CUipcEventHandle) -> Result<()> {
    out.give(sharing::open_event(&Context::current()?, &from_c(handle.reserved))?.handle())
}

fn to_c(handle: IpcHandle) -> [c_char; 64] {
    handle.to_bytes().map(|byte| byte as c_char)
}

fn from_c(bytes: [c_char; 64]) -> IpcHandle {
    IpcHandle::from_bytes(bytes.map(|byte| byte as u8))
}

/// For the calls that export and import, which here know one type of handle and no flags.
pub(super) fn require_descriptor(kind: CUmemAllocationHandleType, flags: u64) -> Result<()> {
    require!(kind == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, "the handle's type is {kind:?}, not a file descriptor");
    check_flags(flags, 0u64)
}

/// The file descriptor that a program passes as a pointer.
///
/// # Safety
/// If it is open, it stays so until the call returns.
pub(super) unsafe fn descriptor<'a>(handle: *mut c_void) -> Result<BorrowedFd<'a>> {
    let number =
        i32::try_from(handle.addr()).map_err(|_| Error::invalid_value(format!("{handle:?} is no descriptor")))?;
    // SAFETY: the caller's promise. The number is not negative, and one that is not open only makes system calls fail.
    Ok(unsafe { BorrowedFd::borrow_raw(number) })
}

//! The driver's log, in which a program can read why its calls failed.

use std::io::Write;
use std::path::Path;

use cardless_driver::journal::{self, Listener};

use super::prelude::*;
use crate::arguments::write_text;

objects::handles! {
    CUlogsCallbackHandle,
}

pub(crate) unsafe fn cuLogsRegisterCallback(
    callback: CUlogsCallback,
    data: *mut c_void,
    out: Option<Out<CUlogsCallbackHandle>>,
) -> Result<()> {
    let callback = callback.ok_or_else(|| Error::invalid_value("the callback is null"))?;
    let data = data.expose_provenance();
    let listener = Listener::register(move |line| {
        let mut text = [line.as_bytes(), b"\0"].concat();
        let data = std::ptr::with_exposed_provenance_mut(data);
        // SAFETY: this is what the program asks for.
        unsafe { callback(data, CU_LOG_LEVEL_ERROR, text.as_mut_ptr().cast(), line.len()) }
    })?;
    set_optional(out, listener);
    Ok(())
}

pub(crate) fn cuLogsUnregisterCallback(listener: Handle) -> Result<()> {
    Listener::unregister(listener)
}

pub(crate) fn cuLogsCurrent(position: Out<CUlogIterator>, flags: u32) -> Result<()> {
    check_flags(flags, 0u32)?;
    position.give(journal::read(None).1)
}

pub(crate) unsafe fn cuLogsDumpToMemory(
    position: Option<&mut CUlogIterator>,
    buffer: List<c_char>,
    size: &mut usize,
    flags: u32,
) -> Result<()> {
    check_flags(flags, 0u32)?;
    // SAFETY: `size` is the buffer's.
    let buffer = unsafe { buffer.get_mut(*size) }?;
    // The oldest lines give way if there is no room for all.
    let mut text = String::new();
    for line in take_lines(position).iter().rev() {
        if text.len() + line.len() >= buffer.len() {
            break;
        }
        text.insert_str(0, line);
    }
    *size = write_text(buffer, &text);
    Ok(())
}

pub(crate) fn cuLogsDumpToFile(position: Option<&mut CUlogIterator>, path: &Path, flags: u32) -> Result<()> {
    check_flags(flags, 0u32)?;
    let file = std::fs::File::options().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(take_lines(position).concat().as_bytes()))
        .map_err(|cause| Error::invalid_value(format!("cannot write {path:?}: {cause}")))
}

/// The lines from `position` on, which is moved past them.
fn take_lines(position: Option<&mut CUlogIterator>) -> Vec<String> {
    let (lines, end) = journal::read(position.as_deref().copied());
    position.into_iter().for_each(|position| *position = end);
    lines
}

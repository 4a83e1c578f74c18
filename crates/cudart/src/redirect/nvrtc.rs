//! Makes NVRTC hand over PTX where a program asks it for machine code.
//!
//! Most programs compile for the device that they find, and pass the cubin straight to the driver. NVRTC makes PTX on
//! the way to a cubin, and every call that loads a cubin takes PTX as well.

use std::os::unix::ffi::OsStrExt;

use super::loaded::Object;
use super::patch::{self, Jump};
use super::symbols;
use crate::complain;

/// Each function, and the one with the same parameters that stands in for it.
const STAND_INS: [[&str; 2]; 2] = [["nvrtcGetCUBIN", "nvrtcGetPTX"], ["nvrtcGetCUBINSize", "nvrtcGetPTXSize"]];

pub(super) fn redirect(library: &Object) {
    if !library.path().file_name().is_some_and(|name| name.as_bytes().starts_with(b"libnvrtc")) {
        return;
    }
    let Some(functions) = symbols::find_functions(library, &["nvrtcGet"], STAND_INS.as_flattened()) else { return };
    let jumps = STAND_INS.map(|[name, stand_in]| {
        let (from, room) = functions[name];
        Jump { from, room, to: functions[stand_in].0 }
    });
    // SAFETY: the functions lie in a library that is loaded, and whose code nothing has run yet.
    if let Err(error) = unsafe { patch::apply(&jumps) } {
        let cause = format_args!("cannot make {} give PTX for a cubin: {error}", library.path().display());
        complain(cause, "ask it for PTX, with nvrtcGetPTX");
    }
}

//! Points every copy of NVIDIA's runtime in the process at this one.
//!
//! NVIDIA's runtime reaches the driver through a private interface, so it cannot run on cardless. But nvcc, which links
//! it statically by default, leaves its public functions in the symbol table. The start of each is overwritten with a
//! jump, before any constructor of the object that holds it can make a call. A shared copy is treated alike.
//!
//! The program itself is handled by this library's constructor. Every shared library, however it is loaded, begins its
//! initialisation by calling `__gmon_start__` if anything defines it, and that is the hook for the rest. Wrapping
//! `dlopen` instead would come too late, and would change whose search path it uses.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
mod architecture;
mod libraries;
mod loaded;
mod nvrtc;
mod patch;
mod python;
mod symbols;

use loaded::Object;

use crate::complain;

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = redirect_program;

extern "C" fn redirect_program() {
    if let Some(program) = Object::program() {
        redirect(&program);
    }
}

extern "C" fn redirect_library(caller: usize) {
    if let Some(library) = Object::library_holding(caller) {
        redirect(&library);
        nvrtc::redirect(&library);
        python::redirect(&library);
        libraries::redirect(&library);
    }
}

fn redirect(object: &Object) {
    // Every release imports this, and little else does, so most objects are passed over without opening their file.
    if !object.may_import(c"pthread_rwlockattr_setpshared") {
        return;
    }
    // A stripped runtime has no names to go by. The driver explains that if it is ever called.
    let Some(runtime) = symbols::find_runtime(object) else { return };
    let path = object.path();
    let Some(releases) = runtime.releases() else {
        let cause = format_args!("{} holds a CUDA runtime older than 9.2, which cannot run here", path.display());
        return complain(cause, "build it with CUDA 9.2 or later");
    };
    // SAFETY: the functions lie in an object that is loaded, and whose code nothing has run yet.
    if let Err(error) = unsafe { patch::apply(&runtime.jumps(releases)) } {
        let cause = format_args!("cannot redirect the CUDA runtime in {}: {error}", path.display());
        complain(cause, "build it with `nvcc -cudart shared`");
    }
}

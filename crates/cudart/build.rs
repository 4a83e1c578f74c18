fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // Redirected code jumps into this library for as long as the process lives.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcardless_runtime.so,-z,nodelete");
    // The driver beside this library comes first, whatever the program does to `LD_LIBRARY_PATH`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,--disable-new-dtags,-rpath,$ORIGIN");
    // This library is preloaded into every child, where the system's libgcc_s would displace a program's own.
    println!("cargo::rustc-link-lib=static:+whole-archive,-bundle=gcc_eh");
}

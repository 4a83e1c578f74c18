//! Names the library as NVIDIA's is named, and keeps it loaded for good.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcuda.so.1");
    // Its threads and exit handlers would crash the program if `dlclose` unmapped their code.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}

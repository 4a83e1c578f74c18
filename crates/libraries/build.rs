//! Keeps the library loaded for good: streams hold its closures.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcardless_libraries.so,-z,nodelete");
}

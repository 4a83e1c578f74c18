//! Kernels' names as people read them.

/// A kernel's name as C++ spells it, without its return type and parameters.
pub fn demangled(kernel: &str) -> String {
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let symbol = cpp_demangle::Symbol::new(kernel).ok().filter(|_| kernel.starts_with("_Z"));
    symbol.and_then(|symbol| symbol.demangle(&options).ok()).unwrap_or_else(|| kernel.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_mangled_names_change() {
        assert_eq!(["_ZN3cub4scanIiEEvPT_", "f", "_Z"].map(demangled), ["cub::scan<int>", "f", "_Z"]);
    }
}

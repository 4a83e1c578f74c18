//! The files that `.file` names.

/// Whether a source file belongs to CUDA, the C++ library or Numba, and not to the user. A line in such a file says
/// less than the line that called it.
pub fn is_library_source(path: &str) -> bool {
    const FOLDERS: [&str; 4] = ["/usr/include/", "/include/c++/", "/include/cccl/", "/numba/"];
    const TOOLKITS: [&str; 3] = ["/cuda", "/nvidia/", "/targets/"];
    const HEADERS: [&str; 5] = ["cuda_", "sm_", "device_", "cooperative_groups", "__nv_"];
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let in_toolkit =
        path.rsplit_once("include/").is_some_and(|(root, _)| TOOLKITS.iter().any(|part| root.contains(part)));
    // NVRTC names the headers built into it without a folder.
    let built_in = folder.is_empty() && !name.ends_with(".cu") && HEADERS.iter().any(|start| name.starts_with(start));
    in_toolkit || built_in || FOLDERS.iter().any(|part| path.contains(part))
}

/// Undoes the escapes with which compilers keep a path in ASCII.
pub(super) fn unescape(text: &str) -> String {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text;
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let octal = escape.get(..3).and_then(|digits| u8::from_str_radix(digits, 8).ok());
        bytes.push(octal.unwrap_or(b'\\'));
        rest = if octal.is_some() { &escape[3..] } else { escape.strip_prefix('\\').unwrap_or(escape) };
    }
    bytes.extend(rest.bytes());
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_libraries_from_user_code() {
        for path in [
            "/usr/local/cuda-13.0/bin/../targets/x86_64-linux/include/sm_32_intrinsics.hpp",
            "/venv/lib/site-packages/nvidia/cu13/bin/..//include/cccl/cub/block/block_scan.cuh",
            "cuda_fp16.hpp",
        ] {
            assert!(is_library_source(path), "{path}");
        }
        for path in ["/home/a/solver/include/stencil.cuh", "/home/a/cuda-course/add.cu", "device_code.cu"] {
            assert!(!is_library_source(path), "{path}");
        }
    }

    #[test]
    fn unescapes_paths() {
        assert_eq!(unescape(r"/caf\303\251/a\\b\c.cu"), r"/café/a\b\c.cu");
    }
}

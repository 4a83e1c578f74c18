//! NVIDIA's libraries that hold machine code and use the driver's private interfaces, and so cannot run here.

const PREFIXES: [&str; 15] = [
    "libcublas",
    "libcudnn",
    "libcudss",
    "libcufft",
    "libcufile",
    "libcupti",
    "libcurand",
    "libcusolver",
    "libcusparse",
    "libcutensor",
    "libnccl",
    "libnpp",
    "libnvinfer",
    "libnvjpeg",
    "libnvshmem",
];

/// Whether a shared library's file name is that of one of NVIDIA's closed libraries.
pub fn is_closed_library(file_name: &str) -> bool {
    PREFIXES.iter().any(|prefix| file_name.starts_with(prefix))
}

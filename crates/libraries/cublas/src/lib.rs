//! cuBLAS and cuBLASLt.

mod context;
mod factor;
mod gemm;
mod level1;
mod level2;
mod level3;
mod lt;
mod product;
mod rotation;

use cardless_library::{Library, Statuses, Version};

const VERSION: Version = Version([13, 11, 0]);

const STATUSES: Statuses = Statuses {
    invalid_value: 7,
    bad_handle: 1,
    not_supported: 15,
    execution_failed: 13,
    internal: 14,
    names: &[
        (0, c"CUBLAS_STATUS_SUCCESS"),
        (1, c"CUBLAS_STATUS_NOT_INITIALIZED"),
        (3, c"CUBLAS_STATUS_ALLOC_FAILED"),
        (7, c"CUBLAS_STATUS_INVALID_VALUE"),
        (8, c"CUBLAS_STATUS_ARCH_MISMATCH"),
        (11, c"CUBLAS_STATUS_MAPPING_ERROR"),
        (13, c"CUBLAS_STATUS_EXECUTION_FAILED"),
        (14, c"CUBLAS_STATUS_INTERNAL_ERROR"),
        (15, c"CUBLAS_STATUS_NOT_SUPPORTED"),
        (16, c"CUBLAS_STATUS_LICENSE_ERROR"),
    ],
};

const ADVICE: &str = "docs/libraries.md lists what is implemented";

pub static CUBLAS: Library = Library {
    name: "cuBLAS",
    prefix: "cublas",
    rows: include_str!("../../tables/cublas.txt"),
    entries: &[
        context::ENTRIES,
        context::ABOUT,
        level1::ENTRIES,
        rotation::ENTRIES,
        level2::ENTRIES,
        gemm::ENTRIES,
        level3::ENTRIES,
        factor::ENTRIES,
    ],
    statuses: STATUSES,
    synonyms: &[
        ("a", "Aarray"),
        ("b", "Barray"),
        ("c", "Carray Ainv"),
        ("ldc", "lda_inv"),
        ("x", "xarray"),
        ("y", "yarray"),
        ("batch", "batchCount batchSize"),
        ("pivots", "P devIpiv"),
        ("setting", "smCountTarget emulationStrategy"),
        ("which", "type"),
    ],
    unused: "algo workspaceSizeInBytes",
    advice: ADVICE,
};

pub static CUBLAS_LT: Library = Library {
    name: "cuBLASLt",
    prefix: "cublasLt",
    rows: include_str!("../../tables/cublasLt.txt"),
    entries: &[lt::descriptor::ENTRIES, lt::algorithm::ENTRIES, lt::matmul::ENTRIES, context::ABOUT],
    statuses: STATUSES,
    synonyms: &[
        ("handle", "lightHandle"),
        ("descriptor", "matmulDesc matLayout pref transformDesc computeDesc operationDesc"),
        ("which", "type"),
    ],
    unused: "workspace workspaceSizeInBytes size",
    advice: ADVICE,
};

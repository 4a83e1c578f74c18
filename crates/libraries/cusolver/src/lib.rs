//! cuSOLVER's dense routines, in their typed and their 64-bit forms, and its sparse solvers.

mod context;
mod eigen;
mod linear;
mod reduction;
mod singular;
mod sparse;

use cardless_library::{Library, Statuses};

pub static CUSOLVER: Library = Library {
    name: "cuSOLVER",
    prefix: "cusolver",
    rows: include_str!("../../tables/cusolver.txt"),
    entries: &[
        context::ENTRIES,
        linear::ENTRIES,
        eigen::ENTRIES,
        reduction::ENTRIES,
        singular::ENTRIES,
        sparse::ENTRIES,
    ],
    statuses: Statuses {
        invalid_value: 3,
        bad_handle: 1,
        not_supported: 9,
        execution_failed: 6,
        internal: 7,
        names: &[
            (1, c"CUSOLVER_STATUS_NOT_INITIALIZED"),
            (3, c"CUSOLVER_STATUS_INVALID_VALUE"),
            (6, c"CUSOLVER_STATUS_EXECUTION_FAILED"),
            (7, c"CUSOLVER_STATUS_INTERNAL_ERROR"),
            (9, c"CUSOLVER_STATUS_NOT_SUPPORTED"),
        ],
    },
    synonyms: &[
        ("a", "d_A dA Aarray"),
        ("b", "d_B dB"),
        ("s", "d_S Srand"),
        ("u", "d_U Urand"),
        ("v", "d_V Vrand VT"),
        ("w", "d_W"),
        ("x", "dX"),
        ("lda", "ldda"),
        ("ldb", "lddb"),
        ("ldx", "lddx"),
        ("ldu", "ldUrand"),
        ("ldv", "ldVrand ldvt"),
        ("aType", "dataTypeA"),
        ("bType", "dataTypeB"),
        ("sType", "dataTypeS dataTypeSrand"),
        ("uType", "dataTypeU dataTypeUrand"),
        ("vType", "dataTypeV dataTypeVT dataTypeVrand"),
        ("wType", "dataTypeW"),
        ("vrType", "dataTypeVR"),
        ("tauType", "dataTypeTau"),
        ("info", "devInfo d_info infoArray"),
        ("ipiv", "devIpiv dipiv"),
        ("jobv", "jobvt"),
        ("meig", "meig64 h_meig"),
        ("batch", "batchSize"),
        ("work", "Workspace d_work pBuffer bufferOnDevice dWorkspace"),
        ("lwork", "workspaceInBytes workspaceInBytesOnDevice lwork_bytes"),
        ("valuesA", "csrVal csrValA"),
        ("offsetsA", "csrRowPtr csrRowPtrA"),
        ("columnsA", "csrColInd csrColIndA"),
        ("nnzA", "nnz"),
        ("which", "type"),
    ],
    unused: "params computeType rwork bufferOnHost workspaceInBytesOnHost reorder vl dataTypeVL ldvl p niters",
    advice: "docs/libraries.md lists what is implemented",
};

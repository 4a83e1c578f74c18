//! cuSPARSE: the generic API, and the older routines that CuPy and PyTorch still call.
//!
//! A task reads any format as a list of entries (`matrix`), so each operation is written once for all of them.

mod context;
mod convert;
mod descriptor;
mod legacy;
mod matrix;
mod multiply;
mod sum;
mod triangular;
mod tridiagonal;

use cardless_library::{Library, Statuses};

pub use legacy::Legacy;
pub use matrix::{Entries, Row, Sparse, add_rows};

pub static CUSPARSE: Library = Library {
    name: "cuSPARSE",
    prefix: "cusparse",
    rows: include_str!("../../tables/cusparse.txt"),
    entries: &[
        context::ENTRIES,
        descriptor::ENTRIES,
        legacy::ENTRIES,
        convert::ENTRIES,
        multiply::ENTRIES,
        sum::ENTRIES,
        triangular::ENTRIES,
        tridiagonal::ENTRIES,
    ],
    statuses: Statuses {
        invalid_value: 3,
        bad_handle: 3,
        not_supported: 10,
        execution_failed: 6,
        internal: 7,
        names: &[
            (0, c"CUSPARSE_STATUS_SUCCESS"),
            (1, c"CUSPARSE_STATUS_NOT_INITIALIZED"),
            (2, c"CUSPARSE_STATUS_ALLOC_FAILED"),
            (3, c"CUSPARSE_STATUS_INVALID_VALUE"),
            (4, c"CUSPARSE_STATUS_ARCH_MISMATCH"),
            (6, c"CUSPARSE_STATUS_EXECUTION_FAILED"),
            (7, c"CUSPARSE_STATUS_INTERNAL_ERROR"),
            (8, c"CUSPARSE_STATUS_MATRIX_TYPE_NOT_SUPPORTED"),
            (9, c"CUSPARSE_STATUS_ZERO_PIVOT"),
            (10, c"CUSPARSE_STATUS_NOT_SUPPORTED"),
            (11, c"CUSPARSE_STATUS_INSUFFICIENT_RESOURCES"),
        ],
    },
    synonyms: &[
        // The descriptors of the generic API.
        ("descriptor", "spMatDescr spVecDescr dnMatDescr dnVecDescr"),
        ("rows", "brows size"),
        ("cols", "bcols"),
        ("nnzA", "nnz bnnz nnzb"),
        ("outer", "csrRowOffsets cscColOffsets cooRows cooRowInd bsrRowOffsets"),
        ("inner", "cooColInd cooColumns ellColInd indices"),
        ("outerType", "csrRowOffsetsType cscColOffsetsType bsrRowOffsetsType"),
        ("innerType", "csrColIndType cscRowIndType bsrColIndType cooIdxType idxType ellIdxType"),
        ("values", "csrValues cscValues cooValues bsrValues ellValue"),
        ("valueType", "type valType"),
        ("state", "info descr spgemmDescr spgeamDescr spsvDescr spsmDescr"),
        ("batchStride", "columnsValuesBatchStride columnsBatchStride"),
        // The arrays of the older routines.
        ("valuesA", "csrVal csrSortedVal csrSortedValA csrSortedValA_valM bsrSortedVal bsrSortedValA"),
        (
            "offsetsA",
            "csrRowPtr csrRowPtrA csrSortedRowPtr csrSortedRowPtrA bsrSortedRowPtr bsrSortedRowPtrA cscColPtrA",
        ),
        (
            "columnsA",
            "csrColInd csrColIndA csrSortedColInd csrSortedColIndA bsrSortedColInd bsrSortedColIndA cscRowIndA bsrColInd",
        ),
        ("valuesB", "csrSortedValB"),
        ("offsetsB", "csrSortedRowPtrB"),
        ("columnsB", "csrSortedColIndB"),
        ("valuesC", "csrSortedValC bsrSortedValC cscVal"),
        ("offsetsC", "csrSortedRowPtrC bsrSortedRowPtrC cscColPtr"),
        ("columnsC", "csrSortedColIndC bsrSortedColIndC cscRowInd"),
        ("blockDim", "blockSize ellBlockSize"),
        ("rowBlockSize", "rowBlockDim"),
        ("colBlockSize", "colBlockDim"),
        ("total", "nnzTotalDevHostPtr nnzC"),
        ("bufferSize", "pBufferSizeInBytes pBufferSize bufferSizeInBytes bufferSize1"),
        ("buffer", "externalBuffer externalBuffer1 externalBuffer2 pBuffer workspace"),
    ],
    unused: "alg algo policy buffer",
    advice: "docs/libraries.md lists what is implemented",
};

/* Has the names of NVIDIA's cuBLAS, and fails as that would without a card. */
static volatile int failure = 1;
#define FAILS(name) int name(void) { int sum = 0; for (int i = 0; i < 9; i++) sum |= failure; return sum; }
FAILS(cublasCreate_v2) FAILS(cublasSetStream_v2) FAILS(cublasSgemm_v2) FAILS(cublasXtCreate)

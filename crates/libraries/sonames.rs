/// Each library's table, the versions in its sonames for CUDA 12 and 13, and whether its symbols have the soname as
/// their version. The command's build script and the runtime's redirector both include this.
const SONAMES: [(&str, &[u32], bool); 10] = [
    ("cublas", &[12, 13], true),
    ("cublasLt", &[12, 13], true),
    ("cudnn", &[9], true),
    ("cufft", &[11, 12], true),
    ("cupti", &[12, 13], true),
    ("curand", &[10], true),
    ("cusolver", &[11, 12], true),
    ("cusparse", &[12], true),
    ("nccl", &[2], false),
    ("nvidia-ml", &[1], false),
];

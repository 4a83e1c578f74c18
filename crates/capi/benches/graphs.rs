//! How the cost of a graph grows with its size, and whether launches that allocate and free leak.
//!
//! `cargo bench -p cardless-capi --bench graphs`

#![allow(clippy::undocumented_unsafe_blocks, reason = "every call is to a C function, with this program's variables")]

use std::ptr::null_mut;
use std::time::Instant;

use cardless_abi::*;
use cardless_capi::*;

const KERNEL: &std::ffi::CStr = c".version 8.0\n.target sm_90\n.address_size 64\n\
    .visible .entry store(.param .u64 target) { .reg .b64 p; ld.param.u64 p, [target]; st.global.u32 [p], 1; ret; }";
const SIZES: [usize; 2] = [1_000, 10_000];
const ROUNDS: usize = 25;
const LAUNCHES: usize = 1_000_000;

/// What a function writes to its first parameter.
macro_rules! get {
    ($function:ident($($argument:expr),*)) => {{
        let mut result = Default::default();
        assert_eq!(unsafe { $function(&mut result, $($argument),*) }, CUDA_SUCCESS);
        result
    }};
}

struct Builder {
    graph: CUgraph,
    kernel: CUfunction,
    buffer: CUdeviceptr,
}

impl Builder {
    fn kernel(&self, after: &[CUgraphNode], mut target: CUdeviceptr) -> CUgraphNode {
        let mut arguments = [(&raw mut target).cast()];
        let shape = CUDA_KERNEL_NODE_PARAMS::default().gridDimX(1).gridDimY(1).gridDimZ(1);
        let parameters = shape.blockDimX(1).blockDimY(1).blockDimZ(1).func(self.kernel).kernelParams(&mut arguments);
        get!(cuGraphAddKernelNode_v2(self.graph, after.as_ptr(), after.len(), &parameters))
    }

    /// Three nodes: an allocation, a kernel that uses it, and its free.
    fn temporary(&self, after: &[CUgraphNode], size: usize) -> CUgraphNode {
        let location = CUmemLocation { r#type: CU_MEM_LOCATION_TYPE_DEVICE, id: 0 };
        let properties = CUmemPoolProps::default().allocType(CU_MEM_ALLOCATION_TYPE_PINNED).location(location);
        let mut memory = CUDA_MEM_ALLOC_NODE_PARAMS::default().poolProps(properties).bytesize(size);
        let node = get!(cuGraphAddMemAllocNode(self.graph, after.as_ptr(), after.len(), &mut memory));
        let user = self.kernel(&[node], memory.dptr);
        get!(cuGraphAddMemFreeNode(self.graph, &user, 1, memory.dptr))
    }

    /// `depth` layers of `width` items. Each item follows a node that joins the layer before.
    fn layers(&self, depth: usize, width: usize, item: impl Fn(&[CUgraphNode]) -> CUgraphNode) {
        (0..depth).fold(Vec::new(), |after, _| {
            let layer: Vec<_> = (0..width).map(|_| item(&after)).collect();
            if width == 1 { layer } else { vec![get!(cuGraphAddEmptyNode(self.graph, layer.as_ptr(), width))] }
        });
    }
}

type Shape = fn(&Builder, usize);

const SHAPES: [(&str, Shape); 6] = [
    ("a chain of kernels", |b, nodes| b.layers(nodes, 1, |after| b.kernel(after, b.buffer))),
    ("kernels side by side", |b, nodes| b.layers(1, nodes - 1, |after| b.kernel(after, b.buffer))),
    ("layers of 9 kernels", |b, nodes| b.layers(nodes / 10, 9, |after| b.kernel(after, b.buffer))),
    ("a chain of temporaries", |b, nodes| b.layers(nodes / 3, 1, |after| b.temporary(after, 512))),
    ("temporaries side by side", |b, nodes| b.layers(1, nodes / 3, |after| b.temporary(after, 512))),
    ("layers of 33 temporaries", |b, nodes| b.layers(nodes / 100, 33, |after| b.temporary(after, 512))),
];

fn launch(executable: CUgraphExec, times: usize) {
    (0..times).for_each(|_| assert_eq!(unsafe { cuGraphLaunch(executable, CUstream::NULL) }, CUDA_SUCCESS));
    assert_eq!(unsafe { cuCtxSynchronize() }, CUDA_SUCCESS);
}

fn resident_mib() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    status.split("VmRSS:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<f64>().unwrap() / 1024.0
}

fn main() {
    assert_eq!(unsafe { cuInit(0) }, CUDA_SUCCESS);
    let _: CUcontext = get!(cuCtxCreate_v2(0, 0));
    let module = get!(cuModuleLoadData(KERNEL.as_ptr().cast()));
    let kernel = get!(cuModuleGetFunction(module, c"store".as_ptr()));
    let buffer = get!(cuMemAlloc_v2(4));
    let builder = || Builder { graph: get!(cuGraphCreate(0)), kernel, buffer };

    println!("Milliseconds to build, instantiate and launch, the median of {ROUNDS}");
    println!("{:26} {:>8} {:>8} {:>6}", "nodes", SIZES[0], SIZES[1], "ratio");
    for (name, shape) in SHAPES {
        let time = |nodes| {
            let (start, builder) = (Instant::now(), builder());
            shape(&builder, nodes);
            let executable = get!(cuGraphInstantiate_v2(builder.graph, null_mut(), null_mut(), 0));
            launch(executable, 1);
            let milliseconds = start.elapsed().as_secs_f64() * 1e3;
            assert_eq!(unsafe { [cuGraphExecDestroy(executable), cuGraphDestroy(builder.graph)] }, [CUDA_SUCCESS; 2]);
            milliseconds
        };
        let mut rounds: Vec<_> = (0..ROUNDS).map(|_| SIZES.map(time)).collect();
        let [small, large] =
            [0, 1].map(|size| rounds.select_nth_unstable_by(ROUNDS / 2, |a, b| a[size].total_cmp(&b[size])).1[size]);
        println!("{name:26} {small:8.2} {large:8.2} {:6.1}", large / small);
    }

    let builder = builder();
    builder.temporary(&[], 1 << 20);
    let executable = get!(cuGraphInstantiateWithFlags(builder.graph, 0));
    launch(executable, LAUNCHES / 10);
    let (before, start) = (resident_mib(), Instant::now());
    launch(executable, LAUNCHES);
    let each = start.elapsed().as_secs_f64() * 1e6 / LAUNCHES as f64;
    println!(
        "{LAUNCHES} launches that allocate and free, {each:.1} µs each: {before:.1} MiB resident before, {:.1} after",
        resident_mib()
    );
}

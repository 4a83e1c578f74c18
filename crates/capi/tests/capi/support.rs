//! What the tests share: a turn at the driver, contexts, buffers and small kernels.

use std::ffi::CString;
use std::process::{Command, Output};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

pub use cardless_abi::*;
pub use cardless_capi::*;

pub const DEVICES: usize = 4;
pub const MEMORY: usize = 256 << 20;
/// What new device memory holds.
pub const POISON: u32 = 0x7ffa_7ffa;
pub const HEADER: &str = ".version 8.1\n.target sm_90\n.address_size 64\n";

/// Asserts that a call succeeds.
macro_rules! ok {
    ($call:expr) => {
        gives!(CUDA_SUCCESS, $call)
    };
}

/// Asserts that a call gives a status.
macro_rules! gives {
    ($status:expr, $call:expr) => {{
        #[allow(unused_unsafe, reason = "one call may be an argument of another")]
        let status = unsafe { $call };
        assert_eq!(status, $status, "{}", stringify!($call))
    }};
}

/// What a function writes to its first parameter.
macro_rules! get {
    ($function:ident($($argument:expr),*)) => {{
        let mut result = Default::default();
        ok!($function(&mut result, $($argument),*));
        result
    }};
}

/// The driver to one test at a time, with a new context on each device. That of device 0 is current.
pub struct Machine {
    pub contexts: [CUcontext; DEVICES],
    _turn: MutexGuard<'static, ()>,
}

impl Machine {
    pub fn new() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        static SETTINGS: Once = Once::new();
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        SETTINGS.call_once(|| unsafe {
            std::env::remove_var("CUDA_VISIBLE_DEVICES");
            std::env::set_var("CARDLESS_DEVICES", DEVICES.to_string());
            std::env::set_var("CARDLESS_LOG", "error");
            std::env::set_var("CARDLESS_MEMORY", MEMORY.to_string());
        });
        ok!(cuInit(0));
        let contexts = std::array::from_fn(|device| {
            let context = get!(cuCtxCreate_v2(0, device as CUdevice));
            ok!(cuCtxPopCurrent_v2(null_mut()));
            context
        });
        ok!(cuCtxSetCurrent(contexts[0]));
        Self { contexts, _turn: turn }
    }

    pub fn select(&self, device: usize) {
        ok!(cuCtxSetCurrent(self.contexts[device]));
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        for context in self.contexts {
            let _ = unsafe { cuCtxDestroy_v2(context) };
        }
        (0..DEVICES).for_each(|device| _ = unsafe { cuDeviceGraphMemTrim(device as CUdevice) });
    }
}

pub fn allocate(size: usize) -> CUdeviceptr {
    get!(cuMemAlloc_v2(size))
}

pub fn upload(bytes: &[u8]) -> CUdeviceptr {
    let address = allocate(bytes.len());
    ok!(cuMemcpyHtoD_v2(address, bytes.as_ptr().cast(), bytes.len()));
    address
}

pub fn download(address: CUdeviceptr, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    ok!(cuMemcpyDtoH_v2(bytes.as_mut_ptr().cast(), address, size));
    bytes
}

pub fn word(address: CUdeviceptr) -> u32 {
    u32::from_le_bytes(download(address, 4).try_into().unwrap())
}

pub fn free_memory() -> usize {
    get!(cuMemGetInfo_v2(null_mut()))
}

pub fn on_device(device: usize) -> CUmemLocation {
    CUmemLocation { r#type: CU_MEM_LOCATION_TYPE_DEVICE, id: device as i32 }
}

pub fn pool_properties(device: usize) -> CUmemPoolProps {
    CUmemPoolProps::default().allocType(CU_MEM_ALLOCATION_TYPE_PINNED).location(on_device(device))
}

pub fn read_write(device: usize) -> CUmemAccessDesc {
    CUmemAccessDesc { location: on_device(device), flags: CU_MEM_ACCESS_FLAGS_PROT_READWRITE }
}

/// A graph and its executable graph, which are destroyed on drop because their memory outlives contexts.
pub struct Graph(pub CUgraph, pub CUgraphExec);

impl Graph {
    pub fn new() -> Self {
        Self(get!(cuGraphCreate(0)), CUgraphExec::NULL)
    }

    pub fn allocate(&self, after: &[CUgraphNode], size: usize) -> (CUgraphNode, CUdeviceptr) {
        self.allocate_on(0, &[], after, size)
    }

    pub fn allocate_on(
        &self,
        device: usize,
        grants: &[CUmemAccessDesc],
        after: &[CUgraphNode],
        size: usize,
    ) -> (CUgraphNode, CUdeviceptr) {
        let properties = pool_properties(device);
        let mut parameters =
            CUDA_MEM_ALLOC_NODE_PARAMS::default().poolProps(properties).accessDescs(grants).bytesize(size);
        (get!(cuGraphAddMemAllocNode(self.0, after.as_ptr(), after.len(), &mut parameters)), parameters.dptr)
    }

    pub fn free(&self, after: &[CUgraphNode], address: CUdeviceptr) -> CUgraphNode {
        get!(cuGraphAddMemFreeNode(self.0, after.as_ptr(), after.len(), address))
    }

    pub fn fill(&self, after: &[CUgraphNode], address: CUdeviceptr, value: u32) -> CUgraphNode {
        let fill = CUDA_MEMSET_NODE_PARAMS { dst: address, pitch: 0, value, elementSize: 4, width: 1, height: 1 };
        get!(cuGraphAddMemsetNode(self.0, after.as_ptr(), after.len(), &fill, CUcontext::NULL))
    }

    pub fn copy(&self, after: &[CUgraphNode], target: CUdeviceptr, source: CUdeviceptr) -> CUgraphNode {
        let word = CUDA_MEMCPY3D::default().WidthInBytes(4).Height(1).Depth(1);
        let copy = word.srcMemoryType(CU_MEMORYTYPE_DEVICE).srcDevice(source);
        let copy = copy.dstMemoryType(CU_MEMORYTYPE_DEVICE).dstDevice(target);
        get!(cuGraphAddMemcpyNode(self.0, after.as_ptr(), after.len(), &copy, CUcontext::NULL))
    }

    /// Instantiates the first time.
    pub fn launch(&mut self, stream: CUstream) -> CUresult {
        if self.1.is_null() {
            self.1 = get!(cuGraphInstantiateWithFlags(self.0, 0));
        }
        unsafe { cuGraphLaunch(self.1, stream) }
    }

    /// Launches, and gives the status of the wait.
    pub fn run(&mut self) -> CUresult {
        assert_eq!(self.launch(CUstream::NULL), CUDA_SUCCESS);
        unsafe { cuCtxSynchronize() }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let _ = unsafe { (cuGraphExecDestroy(self.1), cuGraphDestroy(self.0)) };
    }
}

pub fn ptx(body: &str) -> CString {
    CString::new(format!("{HEADER}{body}")).unwrap()
}

/// A kernel of one thread with two 64-bit arguments.
#[derive(Clone, Copy)]
pub struct Kernel(pub CUfunction);

impl Kernel {
    /// `body` finds the arguments in `a` and `b`, and has `v` and `p` to work with.
    pub fn text(body: &str) -> String {
        format!(
            ".visible .entry kernel(.param .u64 first, .param .u64 second) {{
                .reg .b64 a, b; .reg .b32 v; .reg .pred p; ld.param.u64 a, [first]; ld.param.u64 b, [second];
                {body} ret; }}"
        )
    }

    pub fn new(body: &str) -> Self {
        Self::of(get!(cuModuleLoadData(ptx(&Self::text(body)).as_ptr().cast())))
    }

    pub fn of(module: CUmodule) -> Self {
        Self(get!(cuModuleGetFunction(module, c"kernel".as_ptr())))
    }

    /// Stores `b` at `a`.
    pub fn store() -> Self {
        Self::new("cvt.u32.u64 v, b; st.volatile.u32 [a], v;")
    }

    /// Ends once the word at `a` is not 0.
    pub fn spin() -> Self {
        Self::new("again: ld.volatile.u32 v, [a]; setp.eq.u32 p, v, 0; @p bra again;")
    }

    pub fn try_launch(self, stream: CUstream, mut a: u64, mut b: u64) -> CUresult {
        let mut arguments = [(&raw mut a).cast(), (&raw mut b).cast()];
        unsafe { cuLaunchKernel(self.0, 1, 1, 1, 1, 1, 1, 0, stream, arguments.as_mut_ptr(), null_mut()) }
    }

    pub fn launch(self, stream: CUstream, a: u64, b: u64) {
        assert_eq!(self.try_launch(stream, a, b), CUDA_SUCCESS);
    }

    pub fn add_to(self, graph: CUgraph, after: &[CUgraphNode], mut a: u64, mut b: u64) -> CUgraphNode {
        let mut arguments = [(&raw mut a).cast(), (&raw mut b).cast()];
        let shape = CUDA_KERNEL_NODE_PARAMS::default().gridDimX(1).gridDimY(1).gridDimZ(1);
        let parameters = shape.blockDimX(1).blockDimY(1).blockDimZ(1).func(self.0).kernelParams(&mut arguments);
        get!(cuGraphAddKernelNode_v2(graph, after.as_ptr(), after.len(), &parameters))
    }

    /// Launches, and gives the status of the wait.
    pub fn run(self, a: u64, b: u64) -> CUresult {
        self.launch(CUstream::NULL, a, b);
        unsafe { cuCtxSynchronize() }
    }
}

/// A pinned word that starts as 0. It is raised on drop, so that a failing test leaves no kernel spinning.
pub struct Flag(*mut c_void);

impl Flag {
    pub fn new() -> Self {
        Self(get!(cuMemAllocHost_v2(4)))
    }

    pub fn address(&self) -> CUdeviceptr {
        self.0 as CUdeviceptr
    }

    pub fn value(&self) -> u32 {
        unsafe { AtomicU32::from_ptr(self.0.cast()) }.load(Ordering::SeqCst)
    }

    pub fn raise(&self) {
        unsafe { AtomicU32::from_ptr(self.0.cast()) }.store(1, Ordering::SeqCst);
    }
}

impl Drop for Flag {
    fn drop(&mut self) {
        self.raise();
    }
}

/// Runs `test` in a process of its own with these variables, and gives its standard error. The calling test is what
/// that process runs, so it must call this only once, and gets `None` there.
pub fn in_own_process(variables: &[(&str, &str)], test: impl FnOnce()) -> Option<String> {
    const MARK: &str = "IS_OWN_PROCESS";
    if std::env::var_os(MARK).is_some() {
        test();
        return None;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([std::thread::current().name().unwrap(), "--exact", "--nocapture"]).env(MARK, "1");
    for name in ["CARDLESS_DEVICES", "CARDLESS_MEMORY", "CARDLESS_LOG", "CUDA_VISIBLE_DEVICES"] {
        command.env_remove(name);
    }
    let Output { status, stdout, stderr } = command.envs(variables.iter().copied()).output().unwrap();
    let stderr = String::from_utf8(stderr).unwrap();
    assert!(status.success() && String::from_utf8_lossy(&stdout).contains("1 passed"), "{stderr}");
    Some(stderr)
}

/// Like [`in_own_process`], under the checker. Gives the kinds of what it reported, sorted.
pub fn findings_of(test: impl FnOnce()) -> Option<Vec<String>> {
    let folder = tempfile::tempdir().unwrap();
    in_own_process(&[("CARDLESS_CHECK", folder.path().to_str().unwrap())], test)?;
    let files = std::fs::read_dir(&folder).unwrap().map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap());
    let text: String = files.collect();
    let mut kinds: Vec<_> =
        text.split(r#""kind":""#).skip(1).map(|rest| rest.split('"').next().unwrap().into()).collect();
    kinds.sort();
    Some(kinds)
}

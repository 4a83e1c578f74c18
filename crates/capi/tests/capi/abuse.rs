//! Sixteen threads make random calls, valid and not, on objects that the others are destroying.
//!
//! `ABUSE_SECONDS=600 cargo test -p cardless-capi abuse -- --nocapture` keeps at it, and prints the memory in use.

use std::ptr::{null, null_mut};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crate::support::*;

const THREADS: u64 = 16;
const CALLS_PER_ROUND: usize = 400;
const PAGE: usize = 2 << 20;
/// Growth beyond this, from the first quarter of a long run to its end, is a leak.
const GROWTH_KIB: usize = 32 << 10;

#[derive(Clone, Copy)]
enum Kind {
    Context,
    Stream,
    Event,
    Memory,
    Pinned,
    Module,
    Function,
    Array,
    Texture,
    Graph,
    Node,
    Executable,
    UserObject,
    Pool,
    Physical,
    Reservation,
}

/// Every object that a round has made, by kind. Threads pick among the latest, destroyed or not.
#[derive(Default)]
struct Objects([Mutex<Vec<u64>>; Kind::Reservation as usize + 1]);

struct Abuser<'a> {
    random: fastrand::Rng,
    objects: &'a Objects,
}

unsafe extern "C" fn do_nothing(_: *mut c_void) {}

impl Abuser<'_> {
    /// Mostly a recent object of this kind, sometimes one of another kind, null or rubbish.
    fn pick(&mut self, kind: Kind) -> u64 {
        let list = match self.random.u8(..40) {
            0 => return 0,
            // The small numbers name default streams, and no such address is ever the host's.
            1 => return self.random.u64(..) >> self.random.u8(..12) | 1 << 60,
            2 => self.random.usize(..self.objects.0.len()),
            _ => kind as usize,
        };
        let list = self.objects.0[list].lock().unwrap();
        list.iter().rev().nth(self.random.usize(..4)).copied().unwrap_or(0)
    }

    fn size(&mut self) -> usize {
        [0, 4, 4, 4, 64, 64, 4096, 300_000, usize::MAX / 3][self.random.usize(..9)]
    }

    #[allow(clippy::too_many_lines, reason = "one line for each call")]
    unsafe fn call(&mut self) -> CUresult {
        macro_rules! any {
            ($handle:ident: $kind:ident) => {
                $handle(self.pick(Kind::$kind) as usize)
            };
        }
        /// Calls a function whose first parameter, or that after `=>`, receives an object, and lists the object.
        macro_rules! make {
            ($kind:ident, $function:ident($($before:expr),* => $($argument:expr),*)) => {{
                let mut made = 0u64;
                let status = $function($($before,)* (&raw mut made).cast(), $($argument),*);
                self.objects.0[Kind::$kind as usize].lock().unwrap().extend((status == CUDA_SUCCESS).then_some(made));
                status
            }};
            ($kind:ident, $function:ident($($argument:expr),*)) => { make!($kind, $function(=> $($argument),*)) };
        }
        let (device, flag, size) = (self.random.usize(..=DEVICES), self.random.u32(..2), self.size());
        let (address, other, stream) = (self.pick(Kind::Memory), self.pick(Kind::Memory), any!(CUstream: Stream));
        let (graph, node, executable) = (any!(CUgraph: Graph), any!(CUgraphNode: Node), any!(CUgraphExec: Executable));
        let (event, pool, page) = (any!(CUevent: Event), any!(CUmemoryPool: Pool), self.pick(Kind::Reservation));
        let (after, mut host, mut slots) = (usize::from(self.random.u8(..4) == 0), [0u8; 64], [address, 1]);
        let mut arguments = slots.each_mut().map(|slot| std::ptr::from_mut(slot).cast());
        let kernel = CUDA_KERNEL_NODE_PARAMS::default()
            .gridDimX(2)
            .gridDimY(1)
            .gridDimZ(1)
            .blockDimX(40)
            .blockDimY(1)
            .blockDimZ(1);
        let kernel = kernel.func(any!(CUfunction: Function)).kernelParams(&mut arguments);
        let fill = CUDA_MEMSET_NODE_PARAMS { dst: address, pitch: 0, value: 1, elementSize: 1, width: size, height: 1 };
        unsafe {
            match self.random.u8(..92) {
                0 => make!(Context, cuCtxCreate_v2(0, device as CUdevice)),
                1 if flag == 0 => cuCtxDestroy_v2(any!(CUcontext: Context)),
                1..=4 => cuCtxSetCurrent(any!(CUcontext: Context)),
                5 => cuCtxSynchronize(),
                6 => cuCtxEnablePeerAccess(any!(CUcontext: Context), 0),
                7 => make!(Context, cuDevicePrimaryCtxRetain(device as CUdevice)),
                8 => cuDevicePrimaryCtxReset_v2(device as CUdevice),
                9..=11 => make!(Stream, cuStreamCreate(flag)),
                12 => cuStreamDestroy_v2(stream),
                13 => cuStreamSynchronize(stream),
                14 => cuStreamQuery(stream),
                15 => cuStreamWaitEvent(stream, event, 0),
                16 => cuLaunchHostFunc(stream, Some(do_nothing), null_mut()),
                17 => make!(Event, cuEventCreate(6 * flag)),
                18 => cuEventDestroy_v2(event),
                19 => cuEventRecord(event, stream),
                20 => cuEventSynchronize(event),
                21 => cuEventElapsedTime_v2(&mut 0.0, event, any!(CUevent: Event)),
                22..=23 => make!(Memory, cuMemAlloc_v2(size)),
                24 => make!(Memory, cuMemAllocManaged(size, 1)),
                25 => cuMemFree_v2(address),
                26 => make!(Pinned, cuMemAllocHost_v2(size)),
                27 => cuMemFreeHost(self.pick(Kind::Pinned) as *mut c_void),
                28 => cuMemcpyDtoH_v2(host.as_mut_ptr().cast(), address, size.min(host.len())),
                29 => cuMemcpyHtoD_v2(address, host.as_ptr().cast(), size.min(host.len())),
                30 => cuMemcpyDtoDAsync_v2(address, other, size, stream),
                31 => cuMemcpyPeer(address, any!(CUcontext: Context), self.pick(Kind::Pinned), CUcontext::NULL, size),
                32 => cuMemsetD8Async(address, 1, size, stream),
                33 => {
                    cuPointerGetAttribute(host.as_mut_ptr().cast(), CUpointer_attribute(self.random.u32(..22)), address)
                }
                34 => cuStreamWriteValue32_v2(stream, address, 1, 0),
                35 => cuIpcGetMemHandle(&mut Default::default(), address),
                36 => make!(Module, cuModuleLoadData(ptx(&Kernel::text("st.u32 [a], 1;")).as_ptr().cast())),
                37 => cuModuleUnload(any!(CUmodule: Module)),
                38..=39 => make!(Function, cuModuleGetFunction(any!(CUmodule: Module), c"kernel".as_ptr())),
                40..=42 => cuLaunchKernel(kernel.func, 2, 1, 1, 40, 1, 1, 0, stream, kernel.kernelParams, null_mut()),
                43 => {
                    let shape =
                        CUDA_ARRAY_DESCRIPTOR { Width: size, Height: 0, Format: CU_AD_FORMAT_FLOAT, NumChannels: 1 };
                    make!(Array, cuArrayCreate_v2(&shape))
                }
                44 => cuArrayDestroy(any!(CUarray: Array)),
                45 => cuMemcpyDtoA_v2(any!(CUarray: Array), 0, address, size),
                46 => {
                    let mut resource = CUDA_RESOURCE_DESC::default();
                    resource.res.array.hArray = any!(CUarray: Array);
                    make!(Texture, cuTexObjectCreate(&resource, &CUDA_TEXTURE_DESC::default(), null()))
                }
                47 => cuTexObjectDestroy(self.pick(Kind::Texture)),
                48 => make!(Graph, cuGraphCreate(0)),
                49 => cuGraphDestroy(graph),
                50 => make!(Graph, cuGraphClone(graph)),
                51 => make!(Node, cuGraphAddKernelNode_v2(graph, &node, after, &kernel)),
                52 => make!(Node, cuGraphAddMemsetNode(graph, &node, after, &fill, CUcontext::NULL)),
                53 => make!(Node, cuGraphAddEventRecordNode(graph, &node, after, event)),
                54 => make!(Node, cuGraphAddEventWaitNode(graph, &node, after, event)),
                55 => {
                    let mut child = CUgraphNodeParams::default().r#type(CU_GRAPH_NODE_TYPE_GRAPH);
                    (child.u.graph.graph, child.u.graph.ownership.0) = (any!(CUgraph: Graph), flag);
                    make!(Node, cuGraphAddNode(graph, &node, after, &mut child))
                }
                56..=57 => {
                    let mut memory =
                        CUDA_MEM_ALLOC_NODE_PARAMS::default().poolProps(pool_properties(device)).bytesize(size);
                    let status = make!(Node, cuGraphAddMemAllocNode(graph, &node, after, &mut memory));
                    self.objects.0[Kind::Memory as usize].lock().unwrap().push(memory.dptr);
                    status
                }
                58 => make!(Node, cuGraphAddMemFreeNode(graph, &node, after, address)),
                59 => cuGraphAddDependencies(graph, &node, &any!(CUgraphNode: Node), 1),
                60 => cuGraphDestroyNode(node),
                61 => cuGraphKernelNodeGetParams_v2(node, &mut Default::default()),
                62..=63 => make!(Executable, cuGraphInstantiateWithFlags(graph, flag.into())),
                64 => cuGraphExecDestroy(executable),
                65..=67 => cuGraphLaunch(executable, stream),
                68 => cuGraphExecUpdate_v2(executable, graph, &mut Default::default()),
                69 => cuGraphExecMemsetNodeSetParams(executable, node, &fill, CUcontext::NULL),
                70 => cuGraphNodeSetEnabled(executable, node, flag),
                71 => cuDeviceGraphMemTrim(device as CUdevice),
                72 => make!(UserObject, cuUserObjectCreate(null_mut(), Some(do_nothing), 1, 1)),
                73 => cuGraphRetainUserObject(graph, any!(CUuserObject: UserObject), 1, flag),
                74 => cuUserObjectRelease(any!(CUuserObject: UserObject), 1),
                75 if flag == 0 => cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED),
                75..=77 => make!(Graph, cuStreamEndCapture(stream =>)),
                78 => make!(Pool, cuMemPoolCreate(&pool_properties(device))),
                79 => cuMemPoolDestroy(pool),
                80 => make!(Memory, cuMemAllocFromPoolAsync(size, pool, stream)),
                81 => make!(Memory, cuMemAllocAsync(size, stream)),
                82..=83 => cuMemFreeAsync(address, stream),
                84 => cuMemPoolSetAccess(pool, &read_write(device), 1),
                85 => {
                    let pinned = CUmemAllocationProp::default().r#type(CU_MEM_ALLOCATION_TYPE_PINNED);
                    make!(Physical, cuMemCreate(PAGE, &pinned.location(on_device(device)), 0))
                }
                86 => cuMemRelease(self.pick(Kind::Physical)),
                87 => make!(Reservation, cuMemAddressReserve(PAGE, 0, 0, 0)),
                88 => cuMemMap(page, PAGE, 0, self.pick(Kind::Physical), 0),
                89 => cuMemSetAccess(page, PAGE, &read_write(device), 1),
                90 if flag == 0 => cuMemAddressFree(page, PAGE),
                90 => cuMemUnmap(page, PAGE),
                _ => cuMemsetD8Async(page, 1, size, stream),
            }
        }
    }
}

impl Objects {
    /// Destroys whatever is left.
    unsafe fn clear(&self) {
        let each = |kind: Kind, destroy: &dyn Fn(u64) -> CUresult| {
            self.0[kind as usize].lock().unwrap().drain(..).for_each(|object| _ = destroy(object));
        };
        unsafe {
            let _ = cuCtxSetCurrent(CUcontext::NULL);
            each(Kind::Context, &|context| cuCtxDestroy_v2(CUcontext(context as usize)));
            (0..DEVICES).for_each(|device| ok!(cuDevicePrimaryCtxReset_v2(device as CUdevice)));
            each(Kind::Memory, &|address| cuMemFree_v2(address));
            each(Kind::Executable, &|executable| cuGraphExecDestroy(CUgraphExec(executable as usize)));
            each(Kind::Graph, &|graph| cuGraphDestroy(CUgraph(graph as usize)));
            each(Kind::UserObject, &|object| cuUserObjectRelease(CUuserObject(object as usize), 1));
            each(Kind::Pool, &|pool| cuMemPoolDestroy(CUmemoryPool(pool as usize)));
            each(Kind::Physical, &|memory| cuMemRelease(memory));
            each(Kind::Reservation, &|page| (cuMemUnmap(page, PAGE), cuMemAddressFree(page, PAGE)).1);
        }
    }
}

fn round(number: u64, successes: &AtomicU64) {
    let objects = &Objects::default();
    std::thread::scope(|scope| {
        for thread in 0..THREADS {
            scope.spawn(move || {
                let mut abuser = Abuser { random: fastrand::Rng::with_seed(number * THREADS + thread), objects };
                for _ in 0..CALLS_PER_ROUND {
                    let status = unsafe { abuser.call() };
                    assert_ne!(status, CUDA_ERROR_UNKNOWN, "round {number}");
                    successes.fetch_add((status == CUDA_SUCCESS).into(), Ordering::Relaxed);
                }
            });
        }
    });
    unsafe { objects.clear() };
    // A thread of the driver may still be letting go of the last piece of work.
    for device in 0..DEVICES {
        let context = get!(cuCtxCreate_v2(0, device as CUdevice));
        let is_all_free = (0..1000).any(|wait| {
            std::thread::sleep(Duration::from_millis(wait.min(10)));
            unsafe { cuMemAlloc_v2(&mut 0, MEMORY) == CUDA_SUCCESS }
        });
        assert!(is_all_free, "round {number} left {} bytes in use on device {device}", MEMORY - free_memory());
        ok!(cuCtxDestroy_v2(context));
    }
}

fn resident_kib() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    status.split("VmRSS:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
}

#[test]
fn random_calls_from_many_threads_neither_crash_nor_hang_nor_leak() {
    let duration = Duration::from_secs(std::env::var("ABUSE_SECONDS").map_or(0, |seconds| seconds.parse().unwrap()));
    let output = in_own_process(&[], || {
        drop(Machine::new());
        let (start, successes, mut early, mut rounds) = (Instant::now(), AtomicU64::new(0), 0, 0);
        while rounds < 4 || start.elapsed() < duration {
            // A deadlock ends the process.
            unsafe { libc::alarm(300) };
            round(rounds, &successes);
            rounds += 1;
            if rounds <= 4 || start.elapsed() < duration / 4 {
                early = early.max(resident_kib());
            }
        }
        let (calls, successes, late) =
            (rounds * THREADS * CALLS_PER_ROUND as u64, successes.into_inner(), resident_kib());
        eprintln!("{calls} calls, of which {successes} succeeded; resident {early} KiB early, {late} KiB at the end");
        assert!(successes > calls / 10 && late < early + GROWTH_KIB);
    });
    println!("{}", output.unwrap_or_default().lines().last().unwrap_or_default());
}

//! The device runtime: what a kernel's threads get from `cudaLaunchDevice`, `cudaMemcpyAsync` and their kin.

use std::sync::Arc;

use cardless_abi::*;
use cardless_exec::{DeviceRuntime, FaultKind, RuntimeRequest};
use cardless_ptx::{DeviceCall, STATUS_BITS};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::children::{Children, DeviceStream, Item, Thread};
use super::{Arguments, KernelLaunch, Shape};
use crate::context::Context;
use crate::device::Device;
use crate::log::{self, Level};
use crate::memory::{DeviceAddress, MemoryKind};
use crate::module::Function;
use crate::stream::{Rest, Work};
use crate::transfer::{Extent, Fill, Pattern, Place, Side, Transfer};
use crate::{Error, Handle, Result, check, require};

// The runtime's statuses are the driver's, and these.
const INVALID_CONFIGURATION: CUresult = CUresult(9);
const TOO_MANY_PENDING: CUresult = CUresult(69);
const INVALID_FUNCTION: CUresult = CUresult(98);
/// The name and the description of each status that a call here can give.
const STATUSES: [(CUresult, [&str; 2]); 9] = [
    (CUDA_SUCCESS, ["cudaSuccess", "no error"]),
    (CUDA_ERROR_INVALID_VALUE, ["cudaErrorInvalidValue", "invalid argument"]),
    (CUDA_ERROR_OUT_OF_MEMORY, ["cudaErrorMemoryAllocation", "out of memory"]),
    (INVALID_CONFIGURATION, ["cudaErrorInvalidConfiguration", "invalid configuration argument"]),
    (TOO_MANY_PENDING, ["cudaErrorLaunchPendingCountExceeded", "too many launches are pending"]),
    (INVALID_FUNCTION, ["cudaErrorInvalidDeviceFunction", "invalid device function"]),
    (CUDA_ERROR_INVALID_DEVICE, ["cudaErrorInvalidDevice", "invalid device ordinal"]),
    (CUDA_ERROR_INVALID_HANDLE, ["cudaErrorInvalidResourceHandle", "invalid resource handle"]),
    (CUDA_ERROR_NOT_SUPPORTED, ["cudaErrorNotSupported", "operation not supported"]),
];

const GRAPH_TAIL: u64 = 1 << 56;
const GRAPH_FIRE_AND_FORGET: [u64; 2] = [2 << 56, 3 << 56];
/// Above the numbers of the streams that have names.
const FIRST_HANDLE: u64 = 0x100;

/// The launch of a graph that a kernel is a node of.
pub(crate) trait GraphLaunch: Send + Sync {
    /// Null unless kernels can launch the graph.
    fn current(&self) -> Handle;

    /// Takes a launch for the tail of this one.
    fn append(&self, graph: Handle) -> Result<()>;

    /// The work of a launch that need not wait.
    fn fire(&self, graph: Handle) -> Result<Work>;
}

/// Serves the threads of one launch.
pub(super) struct Runtime<'a> {
    parent: &'a KernelLaunch,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    children: Children,
    last_errors: FxHashMap<Thread, CUresult>,
    /// The launches whose arguments each thread is writing. Working those out may take launches of its own.
    configured: FxHashMap<Thread, Vec<(Arc<Function>, Shape)>>,
    /// Live streams and events.
    handles: FxHashSet<u64>,
    handles_made: u64,
}

/// One call in progress.
struct Call<'a, 'b, 'c> {
    parent: &'a KernelLaunch,
    state: &'a mut State,
    request: RuntimeRequest<'b, 'c>,
    /// Of a read from the thread's memory.
    fault: Option<FaultKind>,
}

impl<'a> Runtime<'a> {
    pub(super) fn new(parent: &'a KernelLaunch) -> Self {
        Self { parent, state: Mutex::default() }
    }

    pub(super) fn start_children(self) -> Rest {
        self.state.into_inner().children.start(self.parent.function.context())
    }
}

impl DeviceRuntime for Runtime<'_> {
    fn answer(&self, request: RuntimeRequest<'_, '_>) -> Result<u64, FaultKind> {
        let (state, thread) = (&mut *self.state.lock(), request.thread);
        let status = |status: Option<CUresult>| Ok(status.map_or(0, |status| status.0.into()));
        match request.call {
            DeviceCall::CurrentGraph => return Ok(self.parent.graph.as_ref().map_or(0, |graph| graph.current().0)),
            DeviceCall::GetLastError => return status(state.last_errors.remove(&thread)),
            DeviceCall::PeekAtLastError => return status(state.last_errors.get(&thread).copied()),
            _ => {}
        }
        let mut call = Call { parent: self.parent, state, request, fault: None };
        match (call.perform(), call.fault) {
            (_, Some(fault)) => Err(fault),
            (Ok(value), None) => Ok(value << STATUS_BITS),
            (Err(error), None) => {
                let error = Error::new(error.status(), format!("kernel `{}`: {error}", self.parent.function.name()));
                check::failed("the device runtime", &error);
                log::failure(Level::Warn, "the device runtime", &error);
                state.last_errors.insert(thread, error.status());
                status(Some(error.status()))
            }
        }
    }
}

impl Call<'_, '_, '_> {
    fn perform(&mut self) -> Result<u64> {
        use DeviceCall::*;
        let (context, words) = (self.parent.function.context(), self.request.arguments);
        let [first, second, third, fourth, fifth, sixth, ..] = words.map(|word| word as usize);
        let in_rows = |address: usize, pitch| Side { pitch, ..Side::at(Place::Device(DeviceAddress(address as u64))) };
        let (start, done) = (DeviceAddress(words[0]), |()| 0);
        match self.request.call {
            GetParameterBuffer | Malloc => Ok(words[1].min(u64::MAX >> STATUS_BITS)),
            GetParameterBufferV2 => {
                let function = self.function(words[0])?;
                let size = function.info().parameter_bytes.into();
                self.state.configured.entry(self.request.thread).or_default().push((function, shape(&words[1..])));
                Ok(size)
            }
            LaunchDevice => self.launch(self.function(words[0])?, shape(&words[2..]), words[1], words[7]).map(done),
            LaunchDeviceV2 => {
                let configured = self.state.configured.get_mut(&self.request.thread).and_then(Vec::pop);
                let (function, shape) = configured.ok_or_else(|| Error::invalid_value("no launch is configured"))?;
                self.launch(function, shape, words[0], words[1]).map(done)
            }
            GraphLaunch => self.launch_graph(Handle(words[0]), words[1]).map(done),
            StreamCreateWithFlags => Ok(self.new_handle()),
            EventCreateWithFlags => {
                require!(second as u32 == CU_EVENT_DISABLE_TIMING.0, "a kernel's events need cudaEventDisableTiming");
                Ok(self.new_handle())
            }
            StreamDestroy | EventDestroy => {
                self.live(words[0]).map(|handle| _ = self.state.handles.remove(&handle)).map(done)
            }
            EventRecord | EventRecordWithFlags => self.order(words[1], Item::Record(self.live(words[0])?)).map(done),
            StreamWaitEvent => self.order(words[0], Item::Wait(self.live(words[1])?)).map(done),
            MemcpyAsync => {
                self.copy([in_rows(second, 0), in_rows(first, 0)], Extent::linear(third), words[4]).map(done)
            }
            Memcpy2DAsync => self
                .copy([in_rows(third, fourth), in_rows(first, second)], Extent::new(fifth, sixth, 1), words[7])
                .map(done),
            Memcpy3DAsync => {
                // A `cudaMemcpy3DParms`: for each side an array, a position and a pitched pointer, then the extent.
                let fields: [usize; 19] = bytemuck::pod_read_unaligned(&self.read(words[0], 19 * 8)?);
                let extent = |at: usize| Extent::new(fields[at], fields[at + 1], fields[at + 2]);
                let side = |at: usize| Side {
                    origin: extent(at + 1),
                    height: fields[at + 7],
                    ..in_rows(fields[at + 4], fields[at + 5])
                };
                self.copy([0, 8].map(side), extent(16), words[1]).map(done)
            }
            MemsetAsync => self.run(words[3], Fill::new(start, pattern(second), third, 1, 0)?.into_work()).map(done),
            Memset2DAsync => {
                self.run(words[5], Fill::new(start, pattern(third), fourth, fifth, second)?.into_work()).map(done)
            }
            Memset3DAsync => (0..words[7] as usize).try_fold(0, |_, slice| {
                let start =
                    DeviceAddress(start.0.saturating_add(slice.saturating_mul(second).saturating_mul(fourth) as u64));
                let fill = Fill::new(start, pattern(fifth), sixth, words[6] as usize, second)?;
                self.run(words[8], fill.into_work()).map(done)
            }),
            GetErrorName | GetErrorString => {
                let texts = STATUSES.iter().find(|status| status.0.0 as usize == first).map(|status| status.1);
                let is_description = self.request.call == GetErrorString;
                on_device(context, texts.map_or("unrecognized error code", |texts| texts[usize::from(is_description)]))
            }
            GetDevice => Ok(context.device().ordinal() as u64),
            GetDeviceCount => Ok(Device::all().len() as u64),
            DeviceGetAttribute => {
                Ok((Device::get(third as i32)?.attribute(CUdevice_attribute(second as _))? as u32).into())
            }
            DeviceGetCacheConfig => Ok(context.preferences().cache.0.into()),
            DeviceGetSharedMemConfig => Ok(context.preferences().shared_banks.0.into()),
            DeviceGetLimit => Ok(context.limit(CUlimit(second as _))? as u64),
            OccupancyMaxActiveBlocksPerMultiprocessor | OccupancyMaxActiveBlocksPerMultiprocessorWithFlags => {
                Ok(self.function(words[1])?.resources().resident_blocks(third as u32, fourth).into())
            }
            OutOfMemory => Err(Error::new(CUDA_ERROR_OUT_OF_MEMORY, "the heap is full")),
            Free | CurrentGraph | GetLastError | PeekAtLastError => Ok(0),
        }
    }

    fn launch(&mut self, function: Arc<Function>, shape: Shape, buffer: u64, stream: u64) -> Result<()> {
        let (stream, context) = (self.stream(stream)?, self.parent.function.context());
        let arguments = Arguments::from_vec(self.read(buffer, function.info().parameter_bytes as usize)?);
        let launch = KernelLaunch::new(function, shape, arguments).map_err(|error| match error.status() {
            CUDA_ERROR_INVALID_VALUE => error.with_status(INVALID_CONFIGURATION),
            _ => error,
        })?;
        let limit = context.limit(CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT)?;
        if !self.state.children.admit(stream, self.request.thread, limit.saturating_sub(self.parent.depth)) {
            return Err(Error::new(TOO_MANY_PENDING, format!("{limit} launches are pending, and one more is dropped"))
                .with_help("cudaDeviceSetLimit raises cudaLimitDevRuntimePendingLaunchCount"));
        }
        let depth = self.parent.depth + usize::from(stream != DeviceStream::Tail);
        let launch = KernelLaunch { depth, textures: self.parent.textures.clone(), ..launch };
        self.state.children.add(stream, Item::Run(launch.into_work()));
        Ok(())
    }

    fn launch_graph(&mut self, graph: Handle, stream: u64) -> Result<()> {
        let around = self.parent.graph.as_ref().ok_or_else(|| Error::not_supported("it is no node of a graph"))?;
        if stream == GRAPH_TAIL {
            return around.append(graph);
        }
        require!(
            GRAPH_FIRE_AND_FORGET.contains(&stream),
            "a kernel launches a graph in the tail, or to fire and forget"
        );
        self.state.children.add(DeviceStream::FireAndForget, Item::Run(around.fire(graph)?));
        Ok(())
    }

    fn copy(&mut self, [source, target]: [Side; 2], extent: Extent, stream: u64) -> Result<()> {
        // SAFETY: neither side can be pageable memory.
        self.run(stream, unsafe { Transfer::new(&source, &target, extent) }?.into_work())
    }

    fn run(&mut self, stream: u64, work: Work) -> Result<()> {
        self.stream(stream).map(|stream| self.state.children.add(stream, Item::Run(work)))
    }

    fn order(&mut self, stream: u64, item: Item) -> Result<()> {
        let stream = self.stream(stream)?;
        require!(!matches!(stream, DeviceStream::Tail | DeviceStream::FireAndForget), "this stream takes no events");
        self.state.children.add(stream, item);
        Ok(())
    }

    fn stream(&self, handle: u64) -> Result<DeviceStream> {
        Ok(match handle {
            0 if self.request.is_per_thread => DeviceStream::OfThread(self.request.thread),
            0 | 1 => DeviceStream::OfBlock(self.request.thread.0),
            2 => DeviceStream::OfThread(self.request.thread),
            3 => DeviceStream::Tail,
            4 => DeviceStream::FireAndForget,
            _ => DeviceStream::Created(self.live(handle)?),
        })
    }

    fn function(&self, address: u64) -> Result<Arc<Function>> {
        let module = self.parent.function.module();
        let unknown = || Error::new(INVALID_FUNCTION, format!("{address:#x} is no kernel of its module"));
        module.function_at(module.program().kernel_at(address).ok_or_else(unknown)?)
    }

    fn new_handle(&mut self) -> u64 {
        let handle = FIRST_HANDLE + self.state.handles_made;
        self.state.handles_made += 1;
        self.state.handles.insert(handle);
        handle
    }

    fn live(&self, handle: u64) -> Result<u64> {
        let unknown = || Error::new(CUDA_ERROR_INVALID_HANDLE, format!("its grid has no stream or event {handle:#x}"));
        self.state.handles.get(&handle).copied().ok_or_else(unknown)
    }

    fn read(&mut self, address: u64, size: usize) -> Result<Vec<u8>> {
        self.request.read(address, size).map_err(|fault| {
            self.fault = Some(fault);
            Error::invalid_value("the arguments cannot be read")
        })
    }
}

/// With CUDA 13.0's device runtime, the card writes zeros whatever the value is.
fn pattern(value: usize) -> Pattern {
    if value as u8 != 0 {
        let surprise = format!("as on the card, a memset from a kernel writes zeros, and not {}", value as u8);
        log::failure(Level::Warn, "the device runtime", &Error::new(CUDA_SUCCESS, surprise));
    }
    Pattern::U8(0)
}

/// From two `dim3` and the size of shared memory.
fn shape(words: &[u64]) -> Shape {
    let size = |at: usize| [words[at] as u32, (words[at] >> 32) as u32, words[at + 1] as u32];
    Shape::new(size(0), size(2), words[4] as u32)
}

/// The address of a C string that kernels can read for as long as their context lasts.
fn on_device(context: &Context, text: &'static str) -> Result<u64> {
    let mut texts = context.texts();
    if let Some(&address) = texts.get(text) {
        return Ok(address);
    }
    let memory = context.allocate_on_device(text.len() + 1, MemoryKind::Internal)?;
    let storage = memory.storage();
    storage.backing.write(storage.offset, text.as_bytes());
    Ok(*texts.entry(text).or_insert(memory.address().0))
}

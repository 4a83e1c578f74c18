//! The device runtime's functions that only the driver can answer, such as launches from kernels.
//!
//! Each becomes a small function with the prototype that the program declared. It lays its arguments out in 64-bit
//! words, asks for [`Service::Runtime`](crate::ir::Service::Runtime), and does with the answer what its [`Ending`] says.

use std::fmt::Write;

use crate::module::Prototype;

/// An answer holds a `cudaError_t` in this many low bits, and a value above them.
pub const STATUS_BITS: u32 = 12;

/// What the function does with the answer, besides returning its status.
#[derive(Clone, Copy)]
enum Ending {
    Nothing,
    /// Stores a value of this many bits where its first argument points.
    Store(u32),
    ReturnValue,
    /// Returns a piece of the heap, whose size is the value.
    ReturnBuffer,
    /// Frees the argument with this index.
    Free(usize),
    Malloc,
}

macro_rules! device_calls {
    ($($call:ident: $ending:expr,)*) => {
        /// A function of the device runtime, named without `cuda`, or a question that stands for none.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum DeviceCall {
            /// `%current_graph_exec`, whose answer has no status.
            CurrentGraph,
            /// The heap had no room for the last call.
            OutOfMemory,
            $($call),*
        }

        impl DeviceCall {
            /// By their numbers.
            pub const ALL: &[Self] = &[Self::CurrentGraph, Self::OutOfMemory, $(Self::$call),*];
        }

        const FUNCTIONS: &[(&str, DeviceCall, Ending)] = &[$((stringify!($call), DeviceCall::$call, $ending)),*];
    };
}

device_calls! {
    GetParameterBuffer: Ending::ReturnBuffer,
    GetParameterBufferV2: Ending::ReturnBuffer,
    LaunchDevice: Ending::Free(1),
    LaunchDeviceV2: Ending::Free(0),
    GraphLaunch: Ending::Nothing,
    StreamCreateWithFlags: Ending::Store(64),
    StreamDestroy: Ending::Nothing,
    StreamWaitEvent: Ending::Nothing,
    EventCreateWithFlags: Ending::Store(64),
    EventRecord: Ending::Nothing,
    EventRecordWithFlags: Ending::Nothing,
    EventDestroy: Ending::Nothing,
    Malloc: Ending::Malloc,
    Free: Ending::Free(0),
    MemcpyAsync: Ending::Nothing,
    Memcpy2DAsync: Ending::Nothing,
    Memcpy3DAsync: Ending::Nothing,
    MemsetAsync: Ending::Nothing,
    Memset2DAsync: Ending::Nothing,
    Memset3DAsync: Ending::Nothing,
    GetLastError: Ending::Nothing,
    PeekAtLastError: Ending::Nothing,
    GetErrorName: Ending::ReturnValue,
    GetErrorString: Ending::ReturnValue,
    GetDevice: Ending::Store(32),
    GetDeviceCount: Ending::Store(32),
    DeviceGetAttribute: Ending::Store(32),
    DeviceGetCacheConfig: Ending::Store(32),
    DeviceGetSharedMemConfig: Ending::Store(32),
    DeviceGetLimit: Ending::Store(64),
    OccupancyMaxActiveBlocksPerMultiprocessor: Ending::Store(32),
    OccupancyMaxActiveBlocksPerMultiprocessorWithFlags: Ending::Store(32),
}

/// What the functions need.
pub(super) const DECLARATIONS: &str = "
.extern .func (.param .b64 answer) __cardless_runtime(.param .b64 number, .param .b64 at, .param .b64 words, .param .b64 own);
.extern .func (.param .b64 piece) malloc(.param .b64 bytes);
.extern .func free(.param .b64 piece);
";

/// The PTX of the function that a program has declared so, if it is one of these.
pub(super) fn definition(name: &str, prototype: &Prototype) -> Option<String> {
    let bare = name.strip_prefix("__cudaCDP2").or(name.strip_prefix("cuda"))?;
    let (bare, is_per_thread) = bare.strip_suffix("_ptsz").map_or((bare, 0), |bare| (bare, 1));
    let &(_, call, ending) = FUNCTIONS.iter().find(|function| function.0 == bare)?;
    let [result] = &*prototype.results else { return None };
    let (mut parameters, mut copies, mut words) = (Vec::new(), String::new(), 0);
    for (index, shape) in prototype.parameters.iter().enumerate() {
        parameters.push(match shape.is_array {
            true => format!(".param .align {} .b8 p{index}[{}]", shape.alignment, shape.bytes),
            false => format!(".param .b{} p{index}", 8 * shape.bytes),
        });
        for offset in (0..shape.bytes.min(64).next_multiple_of(8)).step_by(4) {
            let load = if offset < shape.bytes {
                format!("ld.param.b32 word, [p{index}+{offset}]")
            } else {
                "mov.b32 word, 0".into()
            };
            _ = writeln!(copies, "{load}; st.local.b32 [frame+{}], word;", 8 * words + offset);
        }
        words += shape.bytes.min(64).div_ceil(8);
    }
    let allocate = format!(
        "call (value), malloc, (value); setp.eq.u64 failed, value, 0;
        @failed call (answer), __cardless_runtime, ({}, 0, 0, 0);",
        DeviceCall::OutOfMemory as u32
    );
    let ending = match ending {
        Ending::Nothing => String::new(),
        Ending::Store(bits) => format!("ld.local.b64 at, [frame]; @!failed st.b{bits} [at], value;"),
        Ending::ReturnValue => "mov.b64 answer, value;".into(),
        Ending::ReturnBuffer => format!("@failed bra end; {allocate} end: mov.b64 answer, value;"),
        Ending::Free(index) => format!("ld.local.b64 at, [frame+{}]; call free, (at);", 8 * index),
        Ending::Malloc => format!("{allocate} ld.local.b64 at, [frame]; st.b64 [at], value;"),
    };
    Some(format!(
        ".weak .func (.param .b{bits} result) {name}({parameters}) {{
            .local .align 8 .b8 frame[{frame}]; .reg .b32 word; .reg .b64 at, answer, value; .reg .pred failed;
            {copies}
            mov.u64 at, frame; cvta.local.u64 at, at;
            call (answer), __cardless_runtime, ({number}, at, {words}, {is_per_thread});
            shr.u64 value, answer, {STATUS_BITS}; and.b64 answer, answer, {mask}; setp.ne.u64 failed, answer, 0;
            {ending}
            st.param.b{bits} [result], answer; ret;
        }}\n",
        bits = 8 * result.bytes,
        parameters = parameters.join(", "),
        frame = 8 * words.max(2),
        number = call as u32,
        mask = (1 << STATUS_BITS) - 1,
    ))
}

//! Handles and their settings, versions, and the copies between host and device.

use std::collections::BTreeMap;

use cardless_library::*;

use crate::{STATUSES, VERSION};

const MAPPING_ERROR: Class = Class::Status(11);

#[derive(Clone, Default)]
pub(crate) struct Context {
    stream: Stream,
    pointer_mode: PointerMode,
    math_mode: i64,
    /// Settings that change nothing here, by the end of their functions' names.
    hints: BTreeMap<&'static str, i64>,
}

impl Object for Context {
    const NAME: &str = "a cuBLAS handle";
}

/// What a handle says about a call that is being made.
#[derive(Clone, Copy)]
pub(crate) struct Blas {
    pub queue: Queue,
    pub mode: PointerMode,
    /// Whether the math mode lets products of `float` round their inputs.
    pub allows_tf32: bool,
}

impl Argument for Blas {
    fn read_parts(call: &Call, name: &[&str]) -> Result<Self> {
        let handle = Handle::<Context>::read_parts(call, name)?;
        let Context { stream, pointer_mode: mode, math_mode, .. } = *handle.lock();
        Ok(Self {
            queue: Queue { function: call.function, stream },
            mode,
            allows_tf32: matches!(math_mode & 15, 1 | 3),
        })
    }
}

impl Blas {
    /// Whether the function is one of those that have `part` in their name.
    pub fn is(self, part: &str) -> bool {
        self.queue.function.name["cublas".len()..].contains(part)
    }

    pub fn answer(self, result: Pointer, body: impl Fn(&Task) -> Result<C64> + Send + Sync + 'static) -> Result {
        self.mode.answer(self.queue, result, body)
    }
}

/// Copies `height` runs of `width` bytes. Each side is an address and a pitch.
fn copy(to: (Word, usize), from: (Word, usize), [width, height]: [usize; 2], stream: Option<Stream>) -> Result {
    const ANY_DIRECTION: u32 = 4;
    let ((to, to_pitch), (from, from_pitch)) = ((to.0.value, to.1.max(width)), (from.0.value, from.1.max(width)));
    // SAFETY: the C caller vouches for the host's side, and the driver checks the device's.
    let copied = unsafe {
        match stream {
            None => driver::cudaMemcpy2D(to, to_pitch, from, from_pitch, width, height, ANY_DIRECTION),
            Some(Stream(on)) => {
                driver::cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, ANY_DIRECTION, on)
            }
        }
    };
    copied.map_err(|error| error.with_class(MAPPING_ERROR))
}

entries!(
    #[serves("Create_v2")]
    fn create(handle: Host) -> Result {
        driver::ensure_context().map_err(|error| error.with_class(Class::BadHandle))?;
        Handle::create(handle, Context::default())
    }

    #[serves("Destroy_v2")]
    fn destroy(handle: Handle<Context>) -> Result {
        handle.destroy()
    }

    #[serves("GetVersion_v2")]
    fn get_version(_handle: Word, version: Host) -> Result {
        version.set_integer(VERSION.number(10_000) as i64)
    }

    #[serves("SetStream_v2")]
    fn set_stream(handle: Handle<Context>, stream_id: Stream) -> Result {
        handle.change(|context| context.stream = stream_id)
    }

    #[serves("GetStream_v2")]
    fn get_stream(handle: Handle<Context>, stream_id: Host) -> Result {
        stream_id.set(handle.lock().stream.0.0)
    }

    #[serves("SetPointerMode_v2")]
    fn set_pointer_mode(handle: Handle<Context>, mode: PointerMode) -> Result {
        handle.change(|context| context.pointer_mode = mode)
    }

    #[serves("GetPointerMode_v2")]
    fn get_pointer_mode(handle: Handle<Context>, mode: Host) -> Result {
        mode.set(handle.lock().pointer_mode as i32)
    }

    #[serves("SetMathMode")]
    fn set_math_mode(handle: Handle<Context>, mode: i64) -> Result {
        ensure!((0..32).contains(&mode), "mode is {mode}, which is no math mode");
        handle.change(|context| context.math_mode = mode)
    }

    #[serves("GetMathMode")]
    fn get_math_mode(handle: Handle<Context>, mode: Host) -> Result {
        mode.set_integer(handle.lock().math_mode)
    }

    #[serves("Set{AtomicsMode,SmCountTarget,EmulationStrategy}")]
    fn set_hint(
        function: &'static Function,
        handle: Handle<Context>,
        mode: Option<Integer>,
        setting: Option<usize>,
    ) -> Result {
        let value = mode.map(|mode| mode.at_most(1)).transpose()?.or(setting).unwrap_or(0);
        handle.change(|context| _ = context.hints.insert(&function.name["cublasSet".len()..], value as i64))
    }

    #[serves("Get{AtomicsMode,SmCountTarget,EmulationStrategy}")]
    fn get_hint(
        function: &'static Function,
        handle: Handle<Context>,
        mode: Option<Host>,
        setting: Option<Host>,
    ) -> Result {
        let value = handle.lock().hints.get(&function.name["cublasGet".len()..]).copied().unwrap_or(0);
        mode.or(setting).map_or(Ok(()), |out| out.set_integer(value))
    }

    #[serves("SetWorkspace_v2")]
    fn set_workspace(_handle: Blas, workspace: Word) -> Result {
        ensure!(workspace.value.is_multiple_of(16), "workspace is not aligned to 16 bytes");
        Ok(())
    }

    #[serves("{Set,Get}Matrix{,Async}")]
    fn copy_matrix(
        rows: usize,
        cols: usize,
        elem_size: Integer,
        a: Word,
        lda: Integer,
        b: Word,
        ldb: Integer,
        stream: Option<Stream>,
    ) -> Result {
        let (size, least) = (elem_size.at_least(1)?, if cols > 1 { rows.max(1) } else { 1 });
        copy((b, ldb.at_least(least)? * size), (a, lda.at_least(least)? * size), [rows * size, cols], stream)
    }

    #[serves("{Set,Get}Vector{,Async}")]
    fn copy_vector(
        function: &'static Function,
        n: usize,
        elem_size: Integer,
        x: Option<Word>,
        y: Option<Word>,
        host_ptr: Option<Word>,
        device_ptr: Option<Word>,
        incx: Integer,
        incy: Integer,
        stream: Option<Stream>,
    ) -> Result {
        let order =
            if function.name.starts_with("cublasSet") { [host_ptr, device_ptr] } else { [device_ptr, host_ptr] };
        let (from, to) = x.or(order[0]).zip(y.or(order[1])).ok_or_else(|| Error::internal("a side is missing"))?;
        let size = elem_size.at_least(1)?;
        copy((to, incy.at_least(1)? * size), (from, incx.at_least(1)? * size), [size, n], stream)
    }
);

/// What cuBLAS and cuBLASLt both say about themselves.
pub(crate) const ABOUT: &[Entry] = about::ENTRIES;

mod about {
    use super::*;

    entries!(
        #[serves("GetProperty")]
        fn get_property(which: Integer, value: Host) -> Result {
            VERSION.property(which, value)
        }

        #[serves("GetCudartVersion")]
        fn get_runtime_version() -> Result<usize> {
            Ok(Version::RUNTIME)
        }

        #[serves("GetStatus{Name,String}")]
        fn get_status_name(status: i64) -> Result<&'static std::ffi::CStr> {
            Ok(STATUSES.name(status).unwrap_or(c"<unknown>"))
        }
    );
}

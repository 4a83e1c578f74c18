//! Handles, the objects that carry state from one call to the next, and the sizes of buffers.

use std::any::Any;
use std::sync::Arc;

use cardless_library::*;

const NOT_INITIALIZED: Class = Class::Status(1);

const VERSION: Version = Version([12, 9, 8]);

/// The buffer that every routine asks for. None uses it, but programs tell a query from work by a null one.
pub(crate) const BUFFER_BYTES: i64 = 16;

#[derive(Clone, Copy, Default)]
struct Context {
    stream: Stream,
    mode: PointerMode,
}

impl Object for Context {
    const NAME: &str = "a cuSPARSE handle";
}

/// What a handle says about a call that is being made.
#[derive(Clone, Copy)]
pub(crate) struct Session {
    pub queue: Queue,
    pub mode: PointerMode,
}

impl Argument for Session {
    fn read_parts(call: &Call, name: &[&str]) -> Result<Self> {
        let Context { stream, mode } = Handle::read_parts(call, name)?.get();
        Ok(Self { queue: Queue { function: call.function, stream }, mode })
    }
}

impl Session {
    pub fn is(self, part: &str) -> bool {
        self.queue.function.name["cusparse".len()..].contains(part)
    }

    /// `alpha` and `beta`, whose type the generic API gives as the one to compute in.
    pub fn scalars(self, pointers: [Pointer; 2], compute_type: Option<Element>) -> Result<(Element, [Scalar; 2])> {
        let element = compute_type.map_or_else(|| pointers[0].target(), Ok)?;
        Ok((element, [self.mode.scalar(pointers[0].or_of(element))?, self.mode.scalar(pointers[1].or_of(element))?]))
    }

    /// Gives the caller a count or another scalar, wherever its pointer points.
    pub fn answer(self, result: Pointer, body: impl Fn(&Task) -> Result<C64> + Send + Sync + 'static) -> Result {
        let mode = if Host::by_mode(result).is_ok() { self.mode } else { PointerMode::Device };
        mode.answer(self.queue, result, body)
    }
}

/// An "info" or the descriptor of an operation: whatever one step leaves for the next.
#[derive(Default)]
pub(crate) struct State(Option<Arc<dyn Any + Send + Sync>>);

impl Object for State {
    const NAME: &str = "an operation's descriptor";
    const UNKNOWN: Class = Class::InvalidValue;
}

impl State {
    pub fn keep(&mut self, value: impl Any + Send + Sync) {
        self.0 = Some(Arc::new(value));
    }

    /// What the step `earlier` has kept.
    pub fn kept<T: Any + Send + Sync>(&self, earlier: &str) -> Result<Arc<T>> {
        let kept = self.0.clone().and_then(|kept| kept.downcast().ok());
        kept.ok_or_else(|| Error::invalid(format_args!("{earlier} has not been called with this descriptor")))
    }
}

entries!(
    #[serves("Create")]
    fn create(handle: Host) -> Result {
        driver::ensure_context().map_err(|error| error.with_class(NOT_INITIALIZED))?;
        Handle::create(handle, Context::default())
    }

    #[serves("Destroy")]
    fn destroy(handle: Handle<Context>) -> Result {
        handle.destroy()
    }

    #[serves("SetStream")]
    fn set_stream(handle: Handle<Context>, stream_id: Stream) -> Result {
        handle.change(|context| context.stream = stream_id)
    }

    #[serves("GetStream")]
    fn get_stream(handle: Session, stream_id: Host) -> Result {
        stream_id.set(handle.queue.stream.0.0)
    }

    #[serves("SetPointerMode")]
    fn set_pointer_mode(handle: Handle<Context>, mode: PointerMode) -> Result {
        handle.change(|context| context.mode = mode)
    }

    #[serves("GetPointerMode")]
    fn get_pointer_mode(handle: Session, mode: Host) -> Result {
        mode.set(handle.mode as i32)
    }

    #[serves("Create{Bsrsv2,Bsrsm2,Csrilu02,Csric02}Info Sp{GEMM,GEAM,SV,SM}_createDescr")]
    fn create_state(state: Host) -> Result {
        Handle::create(state, State::default())
    }

    #[serves("Destroy{Bsrsv2,Bsrsm2,Csrilu02,Csric02}Info Sp{GEMM,GEAM,SV,SM}_destroyDescr")]
    fn destroy_state(state: Word) -> Result {
        Handle::<State>::destroy_if_any(state)
    }

    #[serves(
        "{SpMV,SpMM,SpVV,SpSV,SpSM,SDDMM,SpGEAM,SparseToDense,DenseToSparse,Csr2cscEx2}_bufferSize SpGEMM_workEstimation
         ?{bsrsv2,bsrsm2,csrilu02,csric02}_bufferSize{,Ext} X{coo,csr,csc}sort_bufferSizeExt
         ?{csrgeam2,gtsv2,gtsv2_nopivot,gtsv2StridedBatch,gtsvInterleavedBatch,gpsvInterleavedBatch}_bufferSizeExt"
    )]
    fn buffer_size(_handle: Session, buffer_size: Host, _rest: Ignored) -> Result {
        buffer_size.set_integer(BUFFER_BYTES)
    }

    #[serves("SpGEMM_estimateMemory")]
    fn estimate_memory(_handle: Session, buffer_size3: Host, buffer_size2: Host, _rest: Ignored) -> Result {
        [buffer_size3, buffer_size2]
            .into_iter()
            .filter_map(Host::given)
            .try_for_each(|size| size.set_integer(BUFFER_BYTES))
    }

    /// Nothing is gained here by looking at a matrix beforehand.
    #[serves("{SpMV,SpMM,SDDMM}_preprocess")]
    fn preprocess(_handle: Session, _rest: Ignored) -> Result {
        Ok(())
    }

    #[serves("GetError{Name,String}")]
    fn get_error_name(status: i64) -> Result<&'static std::ffi::CStr> {
        Ok(crate::CUSPARSE.statuses.name(status).unwrap_or(c"unrecognized error code"))
    }

    #[serves("GetVersion")]
    fn get_version(_handle: Word, version: Host) -> Result {
        version.set_integer(VERSION.number(1000) as i64)
    }

    #[serves("GetProperty")]
    fn get_property(value_type: Integer, value: Host) -> Result {
        VERSION.property(value_type, value)
    }
);

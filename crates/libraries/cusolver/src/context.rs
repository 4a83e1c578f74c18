//! Handles, parameter objects and workspaces.

use cardless_library::*;

const VERSION: Version = Version([12, 4, 2]);

/// The workspace that every routine asks for, in the unit that it counts in. None uses it.
const WORKSPACE: usize = 4;

#[derive(Clone, Copy, Default)]
struct Context {
    stream: Stream,
    /// The deterministic mode and the math mode, each less its default of 1. Results are deterministic in any case.
    modes: [i64; 2],
}

impl Object for Context {
    const NAME: &str = "a cuSOLVER handle";
}

/// Options of algorithms that are not used here.
struct Parameters;

impl Object for Parameters {
    const NAME: &str = "an object of parameters";
    const UNKNOWN: Class = Class::InvalidValue;
}

/// A call's stream, and the arguments that most routines have.
#[derive(Clone, Copy)]
pub(crate) struct Solver {
    pub queue: Queue,
    info: Option<Pointer>,
    work: Option<Pointer>,
    batch: usize,
}

impl Argument for Solver {
    fn read_parts(call: &Call, name: &[&str]) -> Result<Self> {
        let (handle, lwork) = (Handle::<Context>::read_parts(call, name), Option::<Integer>::read(call, "lwork"));
        let (info, work, batch) = (Option::read(call, "info"), Option::read(call, "work"), Option::read(call, "batch"));
        let queue = Queue { function: call.function, stream: handle?.lock().stream };
        lwork?.map(|lwork| lwork.at_least(0)).transpose()?;
        Ok(Self { queue, info: info?, work: work?, batch: batch?.unwrap_or(1) })
    }
}

impl Solver {
    /// Runs `member` for each member of the batch, and stores the `info` that it gives.
    pub fn each(self, member: impl Fn(&Task, usize) -> Result<usize> + Send + Sync + 'static) -> Result {
        self.queue
            .launch(move |task| (0..self.batch).try_for_each(|index| self.report(task, index, member(task, index)?)))
    }

    pub fn launch(self, body: impl Fn(&Task) -> Result<usize> + Send + Sync + 'static) -> Result {
        self.queue.launch(move |task| self.report(task, 0, body(task)?))
    }

    pub fn report(self, task: &Task, index: usize, info: usize) -> Result {
        // The card writes to the workspace, so one that has been freed, or that two streams share, is a bug.
        if let Some(work) = self.work.filter(|work| !work.is_null() && index == 0) {
            task.map(work.or_of(Element::U8).array(1)?, Access::Write)?;
        }
        let slot = self.info.filter(|info| !info.is_null());
        slot.map_or(Ok(()), |slot| task.store_integers(slot.array(1)?.moved(index as i64), [info as i64]))
    }

    /// For the routines that also store the place of a bad argument in `info`, negated, as LAPACK does.
    pub fn argument<T>(self, place: i64, value: Result<T>) -> Result<T> {
        if let (Err(_), Some(info)) = (&value, self.info.filter(|info| !info.is_null())) {
            self.queue.launch(move |task| task.store_integers(info.array(1)?, [-place]))?;
        }
        value
    }

    pub fn batch(self) -> usize {
        self.batch
    }
}

/// The operand, whose members follow each other `elements` apart unless the call gives a stride.
pub(crate) fn packed(operand: Operand, elements: usize) -> Operand {
    if operand.stride == 0 { Operand { stride: elements as i64, ..operand } } else { operand }
}

/// A matrix and the batch that it begins.
pub(crate) fn matrices(operand: Operand, shape: [usize; 2]) -> Result<(Operand, View)> {
    let first = operand.matrix(shape)?;
    ensure!(
        matches!(first.element, Element::F32 | Element::F64 | Element::C32 | Element::C64),
        "{} cannot be {}",
        first.name,
        first.element
    );
    Ok((packed(operand, operand.step.value as usize * shape[1]), first))
}

entries!(
    #[serves("{Dn,Sp}Create")]
    fn create(handle: Host) -> Result {
        driver::ensure_context().map_err(|error| error.with_class(Class::BadHandle))?;
        Handle::create(handle, Context::default())
    }

    #[serves("{Dn,Sp}Destroy")]
    fn destroy(handle: Handle<Context>) -> Result {
        handle.destroy()
    }

    #[serves("{Dn,Sp}SetStream")]
    fn set_stream(handle: Handle<Context>, stream_id: Stream) -> Result {
        handle.change(|context| context.stream = stream_id)
    }

    #[serves("{Dn,Sp}GetStream")]
    fn get_stream(handle: Handle<Context>, stream_id: Host) -> Result {
        stream_id.set(handle.lock().stream.0.0)
    }

    #[serves("DnSet{Deterministic,Math}Mode")]
    fn set_mode(function: &'static Function, handle: Handle<Context>, mode: Integer) -> Result {
        let mode = mode.at_least(1)? as i64 - 1;
        handle.change(|context| context.modes[usize::from(function.name.contains("Math"))] = mode)
    }

    #[serves("DnGet{Deterministic,Math}Mode")]
    fn get_mode(function: &'static Function, handle: Handle<Context>, mode: Host) -> Result {
        mode.set_integer(handle.lock().modes[usize::from(function.name.contains("Math"))] + 1)
    }

    #[serves("DnCreate{Params,SyevjInfo,GesvdjInfo}")]
    fn create_parameters(params: Option<Host>, info: Option<Host>) -> Result {
        params.or(info).map_or(Ok(()), |out| Handle::create(out, Parameters))
    }

    #[serves("DnDestroy{Params,SyevjInfo,GesvdjInfo}")]
    fn destroy_parameters(params: Option<Handle<Parameters>>, info: Option<Handle<Parameters>>) -> Result {
        params.or(info).map_or(Ok(()), Handle::destroy)
    }

    /// Every decomposition is sorted, and as accurate as its type allows.
    #[serves("DnX{syevj,gesvdj}Set{Tolerance,MaxSweeps,SortEig} DnSetAdvOptions")]
    fn set_parameter(
        _params: Option<Handle<Parameters>>,
        _info: Option<Handle<Parameters>>,
        _value: Ignored,
    ) -> Result {
        Ok(())
    }

    /// No sweep of Jacobi's is made, and nothing is left off the diagonal.
    #[serves("DnX{syevj,gesvdj}Get{Residual,Sweeps}")]
    fn get_statistic(
        _handle: Handle<Context>,
        _info: Handle<Parameters>,
        residual: Option<Host>,
        executed_sweeps: Option<Host>,
    ) -> Result {
        residual.or(executed_sweeps).map_or(Ok(()), |out| out.set_value(C64::ZERO))
    }

    #[serves(
        "Dn?{getrf,potrf,potri,lauum,geqrf,orgqr,ungqr,ormqr,unmqr,sytrf,sytrs,sytrd,hetrd,orgtr,ungtr,trtri,geev}_bufferSize
         Dn?{sy,he}{evd,evdx,evj,evjBatched,evBatched,gvd,gvdx,gvj}_bufferSize Dn??ge{sv,ls}_bufferSize
         Dn?gesvd{,j,jBatched,aStridedBatched,p,r}_bufferSize Dn{Getrf,Potrf,Geqrf,Gesvd,Syevd,Syevdx}_bufferSize"
    )]
    fn buffer_size(
        _handle: Handle<Context>,
        _m: Option<usize>,
        _n: usize,
        lwork: Host,
        workspace_in_bytes_on_host: Option<Host>,
        _rest: Ignored,
    ) -> Result {
        workspace_in_bytes_on_host.map_or(Ok(()), |bytes| bytes.set_integer(0))?;
        lwork.set_integer(WORKSPACE as i64)
    }

    #[serves("GetVersion")]
    fn get_version(version: Host) -> Result {
        version.set_integer(VERSION.number(1000) as i64)
    }

    #[serves("GetProperty")]
    fn get_property(which: Integer, value: Host) -> Result {
        VERSION.property(which, value)
    }
);

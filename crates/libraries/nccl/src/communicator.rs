//! Communicators: making, splitting and ending them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use cardless_abi::{CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, CUevent};
use cardless_library::*;
use parking_lot::Mutex;

use crate::mesh::{Channel, Mesh};
use crate::rendezvous::{Id, Member, connect};
use crate::{INVALID_USAGE, NCCL, group};

const VERSION: Version = Version([2, 32, 7]);

pub(crate) struct Communicator {
    id: Id,
    pub mesh: Mesh,
    pub device: i32,
    /// How many communicators have been made from this one.
    children: AtomicUsize,
    pub is_aborted: AtomicBool,
    /// The first failure of work on a stream.
    pub failure: Mutex<Option<Error>>,
    /// The stream of the latest work outside a capture, and an event after it.
    pub latest: Mutex<Option<(Stream, CUevent)>>,
    /// Held by the work that is running, since messages are matched by their order.
    pub turn: Mutex<()>,
}

/// What a handle stands for.
#[derive(Clone)]
pub(crate) struct Comm(pub Arc<Communicator>);

impl Object for Comm {
    const NAME: &str = "a communicator";
}

impl Argument for Comm {
    fn read_parts(call: &Call, name: &[&str]) -> Result<Self> {
        Handle::read_parts(call, name).map(|handle| handle.get())
    }
}

impl std::ops::Deref for Comm {
    type Target = Communicator;

    fn deref(&self) -> &Communicator {
        &self.0
    }
}

/// Waits for the other ranks, and gives the caller its handle.
fn join(out: Host, id: Id, [rank, ranks]: [usize; 2], device: i32) -> Result {
    let mut bus = 0;
    // SAFETY: the pointer is to a local.
    unsafe { driver::cuDeviceGetAttribute(&mut bus, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, device) }?;
    let mesh = Mesh::new(rank, connect(id, Member { rank, ranks, bus: bus as usize })?)?;
    let (children, is_aborted, failure, latest, turn) = Default::default();
    Handle::create(out, Comm(Arc::new(Communicator { id, mesh, device, children, is_aborted, failure, latest, turn })))
}

fn end(comm: Word, is_abort: bool) -> Result {
    if comm.value == 0 {
        return Ok(());
    }
    let handle = Handle::<Comm>::find(comm.value, comm.name)?;
    let comm = handle.get();
    comm.is_aborted.store(is_abort, Ordering::Relaxed);
    if let Some((_, event)) = comm.latest.lock().take() {
        // SAFETY: the calls take no pointer. A fault of the context is reported by the program's own next call.
        unsafe {
            let _ = (!is_abort).then(|| driver::cudaEventSynchronize(event));
            let _ = driver::cudaEventDestroy(event);
        }
    }
    comm.mesh.leave(if is_abort { "has aborted its communicator" } else { "has destroyed its communicator" });
    handle.destroy()
}

entries!(
    #[serves("GetUniqueId")]
    fn unique_id(unique_id: Host) -> Result {
        unique_id.set(Id::new().words())
    }

    #[serves("CommInitRank{,Config,Scalable}")]
    fn init_rank(
        comm: Option<Host>,
        newcomm: Option<Host>,
        nranks: Integer,
        rank: Integer,
        comm_id: Option<[u64; 16]>,
        _n_id: Option<usize>,
        comm_ids: Option<Host>,
    ) -> Result {
        let missing = || Error::internal("an argument is missing");
        let id = Id::parse(comm_id.map_or_else(|| comm_ids.ok_or_else(missing)?.get(), Ok)?)?;
        let (out, ranks) = (comm.or(newcomm).ok_or_else(missing)?, nranks.at_least(1)?);
        let (rank, device) = (rank.at_most(ranks - 1)?, driver::current_device()?);
        out.set(0u64)?;
        group::meet(move || join(out, id, [rank, ranks], device))
    }

    #[serves("CommInitAll")]
    fn init_all(comm: Host, ndev: usize, devlist: Host) -> Result {
        let (id, mut count) = (Id::new(), 0);
        // SAFETY: the pointer is to a local.
        driver::current_device().and_then(|_| unsafe { driver::cuDeviceGetCount(&mut count) })?;
        let devices = devlist.given().map_or_else(|| Ok(Vec::from_iter(0..ndev as i64)), |list| list.integers(ndev))?;
        if let Some(device) = devices.iter().find(|device| !(0..count.into()).contains(*device)) {
            return Err(Error::invalid(format_args!("there is no device {device}, only {count}"))
                .help("CARDLESS_DEVICES sets how many"));
        }
        let init = |(rank, device): (usize, i64)| {
            group::meet(move || join(comm.at(8 * rank), id, [rank, ndev], device as i32))
        };
        group::grouped(|| devices.into_iter().enumerate().try_for_each(init))
    }

    #[serves("CommSplit")]
    fn split(comm: Comm, color: i64, key: i64, newcomm: Host) -> Result {
        const NO_COLOR: i64 = -1;
        let (mesh, child) = (&comm.mesh, comm.children.fetch_add(1, Ordering::Relaxed));
        newcomm.set(0u64)?;
        (0..mesh.ranks()).for_each(|to| mesh.send(to, Channel::Control, "", bytemuck::bytes_of(&[color, key])));
        group::meet(move || {
            let mut alike = Vec::new();
            for from in 0..comm.mesh.ranks() {
                let message = comm
                    .mesh
                    .receive(from, Channel::Control, "ncclCommSplit", &|| comm.is_aborted.load(Ordering::Relaxed))?;
                let message = message.ok_or_else(|| Error::new(INVALID_USAGE, "the communicator has been aborted"))?;
                let [their_color, their_key]: [i64; 2] = bytemuck::pod_read_unaligned(&message.data);
                alike.extend((their_color == color).then_some((their_key, from)));
            }
            let place = [alike.iter().filter(|&&other| other < (key, comm.mesh.rank)).count(), alike.len()];
            if color == NO_COLOR { Ok(()) } else { join(newcomm, comm.id.derived((child, color)), place, comm.device) }
        })
    }

    #[serves("CommShrink")]
    fn shrink(comm: Comm, exclude_ranks_list: Host, exclude_ranks_count: usize, newcomm: Host) -> Result {
        let excluded = exclude_ranks_list.integers(exclude_ranks_count)?;
        let kept: Vec<_> = (0..comm.mesh.ranks()).filter(|&rank| !excluded.contains(&(rank as i64))).collect();
        let rank = kept
            .iter()
            .position(|&rank| rank == comm.mesh.rank)
            .ok_or_else(|| Error::invalid("the caller is excluded"))?;
        group::meet(move || join(newcomm, comm.id.derived(&kept), [rank, kept.len()], comm.device))
    }

    #[serves("CommDestroy")]
    fn destroy(comm: Word) -> Result {
        end(comm, false)
    }

    #[serves("CommAbort")]
    fn abort(comm: Word) -> Result {
        end(comm, true)
    }

    #[serves("CommFinalize")]
    fn finalize(comm: Comm) -> Result {
        let latest = *comm.latest.lock();
        // SAFETY: the call takes no pointer.
        latest.map_or(Ok(()), |(_, event)| unsafe { driver::cudaEventSynchronize(event) })
    }

    #[serves("Comm{Count,UserRank,CuDevice,GetAsyncError}")]
    fn describe(
        comm: Comm,
        count: Option<Host>,
        rank: Option<Host>,
        device: Option<Host>,
        async_error: Option<Host>,
    ) -> Result {
        let failure = comm.failure.lock().clone();
        if let Some((failure, _)) = failure.as_ref().zip(async_error) {
            log::remember(failure);
        }
        let status = failure.map_or(0, |failure| failure.status(&NCCL));
        let answers = [
            (count, comm.mesh.ranks() as i32),
            (rank, comm.mesh.rank as i32),
            (device, comm.device),
            (async_error, status),
        ];
        answers.into_iter().try_for_each(|(out, value)| out.map_or(Ok(()), |out| out.set(value)))
    }

    /// Every buffer is as good as a registered one, so it serves as its own handle.
    #[serves("Comm{,Window}Register")]
    fn register(_comm: Comm, buff: Word, _size: usize, handle: Option<Host>, win: Option<Host>) -> Result {
        handle.or(win).map_or(Ok(()), |out| out.set(buff.value))
    }

    #[serves("Comm{,Window}Deregister")]
    fn deregister(_comm: Comm, _handle: Option<Word>, _win: Option<Word>) -> Result {
        Ok(())
    }

    #[serves("MemAlloc")]
    fn allocate(ptr: Host, size: usize) -> Result {
        let mut address = 0;
        // SAFETY: the pointer is to a local.
        unsafe { driver::cudaMalloc(&mut address, size) }.and_then(|()| ptr.set(address))
    }

    #[serves("MemFree")]
    fn free(ptr: Word) -> Result {
        // SAFETY: the driver checks the address.
        unsafe { driver::cudaFree(ptr.value) }
    }

    #[serves("GetVersion")]
    fn get_version(version: Host) -> Result {
        version.set_integer(VERSION.number(10_000) as i64)
    }

    #[serves("GetErrorString")]
    fn get_error_string(result: i64) -> Result<&'static std::ffi::CStr> {
        Ok(NCCL.statuses.name(result).unwrap_or(c"unknown result code"))
    }

    #[serves("GetLastError")]
    fn get_last_error(_comm: Word) -> Result<*const std::ffi::c_char> {
        Ok(log::with_last_failure(|message| message.as_ptr()))
    }
);

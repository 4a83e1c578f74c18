//! Groups. A call outside one is a group of its own.
//!
//! At its end, ranks that are to meet do so all at once. Each communicator's operations then become one task, which
//! sends everything before it waits for anything, so their order within the group cannot deadlock.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use cardless_abi::CUevent;
use cardless_library::*;

use crate::INVALID_USAGE;
use crate::communicator::Comm;
use crate::operation::Operation;

type Meeting = Box<dyn FnOnce() -> Result + Send>;

#[derive(Default)]
struct Group {
    depth: usize,
    meetings: Vec<Meeting>,
    work: Vec<(Comm, Vec<(Queue, Operation)>)>,
}

thread_local! {
    static GROUP: RefCell<Group> = RefCell::default();
}

/// Makes the calls of `body` as a group.
pub(crate) fn grouped(body: impl FnOnce() -> Result) -> Result {
    start()?;
    body().and(end())
}

/// Does something that waits for other ranks, perhaps of this thread.
pub(crate) fn meet(meeting: impl FnOnce() -> Result + Send + 'static) -> Result {
    grouped(|| {
        GROUP.with_borrow_mut(|group| group.meetings.push(Box::new(meeting)));
        Ok(())
    })
}

pub(crate) fn enqueue(comm: Comm, queue: Queue, operation: Operation) -> Result {
    comm.failure.lock().clone().map_or(Ok(()), Err)?;
    grouped(|| {
        GROUP.with_borrow_mut(|Group { work, .. }| {
            match work.iter_mut().find(|work| Arc::ptr_eq(&work.0.0, &comm.0)) {
                Some((_, operations)) => operations.push((queue, operation)),
                None => work.push((comm, vec![(queue, operation)])),
            }
        });
        Ok(())
    })
}

fn new_event() -> Result<CUevent> {
    const WITHOUT_TIMING: u32 = 2;
    let mut event = CUevent::NULL;
    // SAFETY: the pointer is to a local.
    unsafe { driver::cudaEventCreateWithFlags(&mut event, WITHOUT_TIMING) }.map(|()| event)
}

/// Makes later work of `second` wait for what `first` has now.
fn order(first: Stream, second: Stream) -> Result {
    let event = new_event()?;
    // SAFETY: the calls take no pointer.
    unsafe {
        let ordered =
            driver::cudaEventRecord(event, first.0).and_then(|()| driver::cudaStreamWaitEvent(second.0, event, 0));
        ordered.and(driver::cudaEventDestroy(event))
    }
}

/// Puts a communicator's operations on the first one's stream, after its earlier work and in step with the other streams.
fn launch(comm: Comm, work: Vec<(Queue, Operation)>) -> Result {
    let (queues, operations): (Vec<_>, Vec<_>) = work.into_iter().unzip();
    let (stream, mut is_capturing) = (queues[0].stream, 0);
    let others = || queues.iter().map(|queue| queue.stream).filter(|&other| other != stream);
    others().try_for_each(|other| order(other, stream))?;
    let mut latest = comm.latest.lock();
    // SAFETY: the one pointer is to a local.
    unsafe {
        driver::cuStreamIsCapturing(stream.0, &mut is_capturing)?;
        if let Some((_, event)) = latest.filter(|latest| latest.0 != stream && is_capturing == 0) {
            driver::cudaStreamWaitEvent(stream.0, event, 0)?;
        }
        let runner = comm.clone();
        queues[0].launch(move |task| run(task, &runner, &operations))?;
        if is_capturing == 0 {
            let event = latest.map_or_else(new_event, |latest| Ok(latest.1))?;
            *latest = Some((stream, event));
            driver::cudaEventRecord(event, stream.0)?;
        }
    }
    others().try_for_each(|other| order(stream, other))
}

/// A failure faults the context, so that no program takes an untouched buffer for a result.
fn run(task: &Task, comm: &Comm, operations: &[Operation]) -> Result {
    let (_turn, should_stop) = (comm.turn.lock(), || comm.is_aborted.load(Ordering::Relaxed) || task.is_cancelled());
    let sent = operations.iter().try_for_each(|operation| operation.send(task, &comm.mesh));
    match sent
        .and_then(|()| operations.iter().try_for_each(|operation| operation.receive(task, &comm.mesh, &should_stop)))
    {
        Err(failure) if !comm.is_aborted.load(Ordering::Relaxed) => {
            comm.mesh.leave(&format!("has failed: {}", failure.message()));
            Err(comm.failure.lock().get_or_insert(failure).clone())
        }
        _ => Ok(()),
    }
}

entries!(
    #[serves("GroupStart")]
    fn start() -> Result {
        GROUP.with_borrow_mut(|group| group.depth += 1);
        Ok(())
    }

    #[serves("GroupEnd")]
    fn end() -> Result {
        let depth = GROUP.with_borrow_mut(|group| {
            let inner = group.depth.saturating_sub(1);
            std::mem::replace(&mut group.depth, inner)
        });
        ensure!(depth > 0, else INVALID_USAGE, "no group has been started");
        let Group { meetings, work, .. } = if depth == 1 { GROUP.take() } else { return Ok(()) };
        std::thread::scope(|scope| {
            let threads: Vec<_> = meetings.into_iter().map(|meeting| scope.spawn(meeting)).collect();
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().unwrap_or_else(|_| Err(Error::internal("a rank has panicked"))))
        })?;
        for (comm, operations) in work {
            let (current, device) = (driver::current_device()?, comm.device);
            let switch = |to| if current == device { driver::ensure_context() } else { driver::set_device(to) };
            switch(device).and_then(|()| launch(comm, operations)).and(switch(current))?;
        }
        Ok(())
    }
);

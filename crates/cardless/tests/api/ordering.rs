//! Work is held back on one stream, to show that what depends on it waits.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use crate::*;

/// Delays the later work of `stream`. The flag is set when the delay is over.
fn delay(stream: &Stream) -> Result<Arc<AtomicBool>> {
    let is_over = Arc::new(AtomicBool::new(false));
    let flag = is_over.clone();
    stream.call(move || {
        std::thread::sleep(Duration::from_millis(30));
        flag.store(true, Ordering::SeqCst);
    })?;
    Ok(is_over)
}

#[test]
fn a_read_waits_for_a_write_in_another_context() -> Result<()> {
    let (rig, peer) = (Rig::new()?, Rig::peer()?);
    let mut buffer = Buffer::<u32>::zeroed(&rig.stream, 1)?;
    delay(&rig.stream)?;
    rig.stream.fill(&mut buffer, 7)?;
    assert_eq!(peer.stream.read(&buffer)?, [7]);
    Ok(())
}

#[test]
fn a_write_waits_for_every_reader() -> Result<()> {
    let rig = Rig::new()?;
    let mut buffer = Buffer::from_slice(&rig.stream, &[1u32])?;
    let mut copies = [PinnedBuffer::zeroed(&rig.context, 1)?, PinnedBuffer::zeroed(&rig.context, 1)?];
    for copy in &mut copies {
        let reader = Stream::new(&rig.context)?;
        delay(&reader)?;
        reader.copy(&buffer, copy)?;
    }
    rig.stream.fill(&mut buffer, 2)?;
    assert_eq!((copies[0].read()?[0], copies[1].read()?[0]), (1, 1));
    Ok(())
}

#[test]
fn the_host_waits_before_it_changes_pinned_memory() -> Result<()> {
    let rig = Rig::new()?;
    let (mut pinned, mut buffer) = (PinnedBuffer::from_slice(&rig.context, &[1u32])?, Buffer::new(&rig.context, 1)?);
    delay(&rig.stream)?;
    rig.stream.copy(&pinned, &mut buffer)?;
    pinned.write()?[0] = 2;
    assert_eq!(rig.stream.read(&buffer)?, [1]);
    Ok(())
}

#[test]
fn nothing_is_freed_under_queued_work() -> Result<()> {
    let rig = Rig::new()?;
    let (input, mut output) = (Buffer::from_slice(&rig.stream, &[3.0f32])?, Buffer::<f32>::new(&rig.context, 1)?);
    let is_over = delay(&rig.stream)?;
    rig.launch("scale", 1, (&input, &mut output, 2.0f32, 1u32))?;
    drop(input);
    assert!(is_over.load(Ordering::SeqCst));
    drop(rig);
    assert_eq!(Stream::new(output.context())?.read(&output)?, [6.0]);
    Ok(())
}

#[test]
fn pooled_memory_is_not_reused_under_a_reader_on_another_stream() -> Result<()> {
    let rig = Rig::new()?;
    let (reader, mut output) = (Stream::new(&rig.context)?, Buffer::new(&rig.context, 1)?);
    let mut first = rig.stream.allocate::<u32>(1)?;
    rig.stream.fill(&mut first, 1)?;
    delay(&reader)?;
    reader.copy(&first, &mut output)?;
    drop(first);
    rig.stream.fill(&mut rig.stream.allocate::<u32>(1)?, 2)?;
    assert_eq!(reader.read(&output)?, [1]);
    Ok(())
}

#[test]
fn events_forks_and_joins_order_streams() -> Result<()> {
    let rig = Rig::new()?;
    let (start, end, waiter) = (Event::new(&rig.context)?, Event::new(&rig.context)?, Stream::new(&rig.context)?);
    rig.stream.record(&start)?;
    let is_over = delay(&rig.stream)?;
    let branch = rig.stream.fork()?;
    branch.record(&end)?;
    waiter.wait(&end)?;
    let joiner = Stream::new(&rig.context)?;
    joiner.join(&waiter)?;
    let (sender, receiver) = mpsc::channel();
    joiner.call(move || sender.send(is_over.load(Ordering::SeqCst)).unwrap())?;
    assert_eq!(receiver.recv(), Ok(true));
    joiner.synchronize()?;
    assert!(joiner.is_done()? && end.is_done()? && end.elapsed_since(&start)? > Duration::ZERO);
    Ok(())
}

#[test]
fn threads_share_a_module_and_a_buffer() -> Result<()> {
    let rig = Rig::new()?;
    let (input, scale) = (Buffer::from_slice(&rig.stream, &[1.0f32; 64])?, rig.module.kernel("scale")?);
    let work = |factor: f32| -> Result<Vec<f32>> {
        let stream = Stream::new(&rig.context)?;
        let mut output = stream.allocate::<f32>(64)?;
        // SAFETY: both buffers hold 64 floats.
        unsafe { stream.launch(&scale, LaunchConfig::covering(64, 32), (&input, &mut output, factor, 64u32)) }?;
        stream.read(&output)
    };
    let factors = [1.0, 2.0, 3.0, 4.0];
    let results = std::thread::scope(|scope| factors.map(|f| scope.spawn(move || work(f))).map(|t| t.join().unwrap()));
    assert_eq!(results, factors.map(|factor| Ok(vec![factor; 64])));
    Ok(())
}

#[test]
fn a_host_function_cannot_reach_the_driver_nor_free_what_later_work_uses() -> Result<()> {
    let rig = Rig::new()?;
    let (source, mut target) = (Buffer::from_slice(&rig.stream, &[7u32])?, Buffer::<u32>::new(&rig.context, 1)?);
    let ((hand_over, handed), (report, reported)) = (std::sync::mpsc::channel(), std::sync::mpsc::channel());
    let context = rig.context.clone();
    rig.stream.call(move || {
        drop::<Buffer<u32>>(handed.recv().unwrap());
        report.send(context.free_memory()).unwrap();
    })?;
    rig.stream.copy(&source, &mut target)?;
    hand_over.send(source).unwrap();
    assert_eq!(rig.stream.read(&target)?, [7]);
    assert_eq!(reported.recv().unwrap().unwrap_err().status(), Some(sys::CUDA_ERROR_NOT_PERMITTED));
    Ok(())
}

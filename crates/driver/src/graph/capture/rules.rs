//! The calls that a capture does not allow. Most of them also invalidate it, so that it yields no graph.

use std::cell::Cell;
use std::thread;

use cardless_abi::*;

use super::{CAPTURES, Capture, active, implicit_dependency};
use crate::context::Context;
use crate::stream::{Event, Stream};
use crate::{Error, Result};

thread_local! {
    static THREAD_MODE: Cell<CUstreamCaptureMode> = const { Cell::new(CU_STREAM_CAPTURE_MODE_GLOBAL) };
}

pub fn exchange_thread_mode(mode: CUstreamCaptureMode) -> CUstreamCaptureMode {
    THREAD_MODE.replace(mode)
}

/// For calls that take effect at once, such as `cuMemAlloc`, and that a launch of the graph would not repeat.
pub fn check_unsafe_call() -> Result<()> {
    let Some(mut captures) = active() else { return Ok(()) };
    let (own_mode, own_thread) = (THREAD_MODE.get(), thread::current().id());
    let conflicts = |capture: &Capture| match (own_mode, capture.mode) {
        (CU_STREAM_CAPTURE_MODE_RELAXED, _) | (_, CU_STREAM_CAPTURE_MODE_RELAXED) => false,
        (CU_STREAM_CAPTURE_MODE_GLOBAL, CU_STREAM_CAPTURE_MODE_GLOBAL) => true,
        _ => capture.thread == own_thread,
    };
    captures.invalidate_where(conflicts, || {
        unsupported("this call is not allowed while a stream is capturing")
            .with_help("make it before the capture begins, or capture with CU_STREAM_CAPTURE_MODE_RELAXED")
    })
}

/// For calls on a stream that no node can stand for.
pub fn forbid(stream: &Stream) -> Result<()> {
    if let Some(mut captures) = active() {
        captures.invalidate_where(|capture| capture.blocks(stream), implicit_dependency)?;
    }
    forbid_in_capture(stream)
}

/// Like [`forbid`], for calls that put no work in the stream, and so are harmless in a legacy stream.
pub fn forbid_in_capture(stream: &Stream) -> Result<()> {
    let Some(mut captures) = active() else { return Ok(()) };
    let Some((index, _)) = captures.find(stream) else { return Ok(()) };
    Err(captures.0[index].invalidate(unsupported("this call is not allowed on a stream that is capturing")))
}

/// Invalidates the capture that `stream` is in, if any, because work that was meant for it has been refused.
pub fn invalidate(stream: &Stream, error: &Error) {
    if let Some(mut captures) = active()
        && let Some((index, _)) = captures.find(stream)
    {
        captures.0[index].invalidate(error.clone());
    }
}

/// For `cuStreamSynchronize` and `cuStreamQuery`.
pub fn check_stream_wait(stream: &Stream) -> Result<()> {
    forbid(stream)?;
    check_unsafe_call()
}

pub fn check_context_wait(context: &Context) -> Result<()> {
    let Some(mut captures) = active() else { return Ok(()) };
    let conflicts = |capture: &Capture| capture.members.iter().any(|member| **member.stream.context() == *context);
    captures.invalidate_where(conflicts, || unsupported("a stream of the context is capturing"))
}

/// For `cuEventSynchronize` and `cuEventQuery`.
pub fn check_event_query(event: &Event) -> Result<()> {
    let Some(captured) = event.captured() else { return check_unsafe_call() };
    let mut captures = CAPTURES.lock();
    let index = captures.index_of(&captured)?;
    Err(captures.0[index].invalidate(captured_event()))
}

pub fn check_event_timing(event: &Event) -> Result<()> {
    event.captured().map_or(Ok(()), |captured| CAPTURES.lock().index_of(&captured).and(Err(captured_event())))
}

fn unsupported(message: &str) -> Error {
    Error::new(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, message)
}

fn captured_event() -> Error {
    Error::new(CUDA_ERROR_CAPTURED_EVENT, "the event was last recorded in a capture")
}

//! Copies between any two views. The shapes and owners of the views choose the driver's function.

use std::fmt;
use std::ptr::with_exposed_provenance_mut;

use super::region::{Linear, Region, Storage};
use crate::sys::*;
use crate::usage::Access;
use crate::{Context, ErrorKind, Pod, Result, Stream, View, ViewMut};

/// Two regions of one extent.
pub(crate) struct Transfer<'a> {
    pub(crate) from: Region<'a>,
    pub(crate) to: Region<'a>,
}

/// `CUDA_MEMCPY3D` and `CUDA_MEMCPY3D_PEER` name these fields alike.
macro_rules! describe {
    ($descriptor:ident, $transfer:expr) => {{
        let Transfer { from, to } = $transfer;
        let (source, target) = (Side::of(from), Side::of(to));
        $descriptor {
            srcMemoryType: source.kind,
            srcHost: source.host,
            srcDevice: source.device,
            srcArray: source.array,
            srcPitch: source.pitch,
            srcHeight: source.rows,
            srcXInBytes: from.origin[0] * from.element_size,
            srcY: from.origin[1],
            srcZ: from.origin[2],
            dstMemoryType: target.kind,
            dstHost: target.host,
            dstDevice: target.device,
            dstArray: target.array,
            dstPitch: target.pitch,
            dstHeight: target.rows,
            dstXInBytes: to.origin[0] * to.element_size,
            dstY: to.origin[1],
            dstZ: to.origin[2],
            WidthInBytes: from.row_bytes(),
            Height: from.extent.height,
            Depth: from.extent.depth,
            ..Default::default()
        }
    }};
}

/// One side of a 3D copy, as the driver takes it.
struct Side {
    kind: CUmemorytype,
    host: *mut c_void,
    device: CUdeviceptr,
    array: CUarray,
    pitch: usize,
    rows: usize,
}

impl Side {
    #[inline]
    fn of(region: &Region<'_>) -> Self {
        let host = std::ptr::null_mut();
        let none = Self { kind: CU_MEMORYTYPE_ARRAY, host, device: 0, array: CUarray::NULL, pitch: 0, rows: 0 };
        match region.storage {
            Storage::Array(array) => Self { array, ..none },
            Storage::Linear(Linear { base, pitch, rows, is_host: true }) => {
                Self { kind: CU_MEMORYTYPE_HOST, host: host_pointer(base), pitch, rows, ..none }
            }
            Storage::Linear(Linear { base, pitch, rows, is_host: false }) => {
                Self { kind: CU_MEMORYTYPE_DEVICE, device: base, pitch, rows, ..none }
            }
        }
    }
}

#[inline]
fn host_pointer(address: u64) -> *mut c_void {
    with_exposed_provenance_mut(address as usize)
}

/// The context whose device holds `region`, if a device does.
#[inline]
fn home<'a>(region: &Region<'a>) -> Option<&'a Context> {
    let is_host = matches!(region.storage, Storage::Linear(Linear { is_host: true, .. }));
    region.owner.filter(|_| !is_host).map(|owner| &owner.context)
}

impl<'a> Transfer<'a> {
    #[inline]
    pub(crate) fn new(from: Region<'a>, to: Region<'a>) -> Result<Self> {
        if from.extent == to.extent {
            Ok(Self { from, to })
        } else if let Some(from) = from.reshape(to.extent) {
            Ok(Self { from, to })
        } else if let Some(to) = to.reshape(from.extent) {
            Ok(Self { from, to })
        } else {
            ErrorKind::ExtentMismatch { from: from.extent, to: to.extent }.fail("copy")
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.from.extent.count() == 0 || self.from.element_size == 0
    }

    /// Whether a side is an ordinary slice, whose borrow ends when the call returns.
    #[inline]
    pub(crate) fn borrows_host(&self) -> bool {
        self.from.owner.is_none() || self.to.owner.is_none()
    }

    #[inline]
    pub(crate) fn descriptor(&self) -> CUDA_MEMCPY3D<'a> {
        describe!(CUDA_MEMCPY3D, self)
    }

    /// # Safety
    ///
    /// Both regions must stay valid, and the host must leave them alone, until the copy has run.
    unsafe fn enqueue(&self, stream: &Stream) -> Result<()> {
        let (here, queue) = (stream.context(), stream.as_raw());
        let (source, target) = (home(&self.from).unwrap_or(here), home(&self.to).unwrap_or(here));
        let is_local = source == here && target == here;
        let (source, target) = (source.as_raw(), target.as_raw());
        let one_row = || self.from.linear().zip(self.to.linear()).filter(|_| self.from.extent.is_one_row());
        let (driver, bytes) = (here.enter()?, self.from.row_bytes());
        // SAFETY: a region lies inside its memory, and the caller keeps that valid.
        unsafe {
            match one_row() {
                Some((from, to)) if from.is_host && !to.is_host => {
                    call_raw!(driver, cuMemcpyHtoDAsync_v2(to.base, host_pointer(from.base), bytes, queue), "{self}")
                }
                Some((from, to)) if to.is_host && !from.is_host => {
                    call_raw!(driver, cuMemcpyDtoHAsync_v2(host_pointer(to.base), from.base, bytes, queue), "{self}")
                }
                Some((from, to)) if is_local => {
                    call_raw!(driver, cuMemcpyAsync(to.base, from.base, bytes, queue), "{self}")
                }
                Some((from, to)) => {
                    call_raw!(driver, cuMemcpyPeerAsync(to.base, target, from.base, source, bytes, queue), "{self}")
                }
                None if is_local => call_raw!(driver, cuMemcpy3DAsync_v2(&self.descriptor(), queue), "{self}"),
                None => {
                    let descriptor = describe!(CUDA_MEMCPY3D_PEER, self).srcContext(source).dstContext(target);
                    call_raw!(driver, cuMemcpy3DPeerAsync(&descriptor, queue), "{self}")
                }
            }
        }
    }
}

impl fmt::Display for Transfer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { from, to } = self;
        write!(f, "{} elements of {} bytes ", from.extent, from.element_size)?;
        write!(f, "from {:?} in {} to {:?} in {}", from.origin, from.storage, to.origin, to.storage)
    }
}

impl Stream {
    /// Copies between two views of one extent: in one, two or three dimensions, and between any host memory, device
    /// memory, arrays and contexts.
    ///
    /// A single row, such as a slice or a buffer, takes the shape of the other side if it has as many elements. A copy
    /// that involves an ordinary host slice waits for the stream. All others are only queued.
    ///
    /// ```
    /// # use cardless::*;
    /// # let stream = Stream::new(&Driver::from_env()?.device(0)?.primary_context()?)?;
    /// let left = Volume::from_slice(&stream, (2, 1, 3), &[1, 2, 3, 4, 5, 6])?;
    /// let mut right = Volume::<i32>::zeroed(&stream, (2, 1, 2))?;
    /// stream.copy(left.view(.., .., 2..), right.view_mut(.., .., ..1))?;
    /// assert_eq!(stream.read(&right)?, [5, 6, 0, 0]);
    /// # Ok::<(), Error>(())
    /// ```
    #[inline]
    pub fn copy<'a, T: Pod>(&self, from: impl Into<View<'a, T>>, to: impl Into<ViewMut<'a, T>>) -> Result<()> {
        self.transfer(&Transfer::new(from.into().region?, to.into().region?)?)
    }

    /// Waits for the stream, and returns the elements of a view, packed with x varying fastest.
    pub fn read<'a, T: Pod>(&self, from: impl Into<View<'a, T>>) -> Result<Vec<T>> {
        let from = from.into();
        let mut values = vec![T::zeroed(); from.extent()?.count()];
        self.copy(from, &mut values)?;
        Ok(values)
    }

    fn transfer(&self, transfer: &Transfer<'_>) -> Result<()> {
        if transfer.is_empty() {
            return Ok(());
        }
        if transfer.borrows_host() && self.recording.is_some() {
            return ErrorKind::Invalid("a graph cannot borrow a slice: use a `PinnedBuffer`").fail("copy");
        }
        let mut lockouts = [None, None];
        for (lockout, (region, access)) in
            lockouts.iter_mut().zip([(&transfer.from, Access::Read), (&transfer.to, Access::Write)])
        {
            if let Some(owner) = region.owner {
                *lockout = owner.lock_out_host(access, "copy")?;
                self.admit(owner, access, "copy")?;
            }
        }
        // SAFETY: owners wait for this stream before they free or lend their memory, and slices are waited for below.
        unsafe { transfer.enqueue(self) }?;
        if transfer.borrows_host() { self.queue.synchronize() } else { Ok(()) }
    }
}

//! Copies and memsets against a plain model.

use std::ptr::null_mut;

use fastrand::Rng;

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Pageable,
    Pinned,
    Device,
    Managed,
    Array,
}

/// Bytes in rows and slices, in one kind of memory on one device, beside a model of them.
struct Volume {
    kind: Kind,
    context: CUcontext,
    shape: [usize; 3],
    handle: u64,
    model: Vec<u8>,
    pageable: Vec<u8>,
}

impl Volume {
    fn random(random: &mut Rng, machine: &Machine) -> Self {
        let kind = random.choice([Kind::Pageable, Kind::Pinned, Kind::Device, Kind::Managed, Kind::Array]).unwrap();
        let (device, shape) =
            (random.usize(..DEVICES), [4 * random.usize(1..9), random.usize(1..6), random.usize(1..5)]);
        let model: Vec<u8> = (0..shape.iter().product()).map(|_| random.u8(..)).collect();
        machine.select(device);
        let pageable = vec![0; model.len()];
        let handle = match kind {
            Kind::Pageable => pageable.as_ptr() as u64,
            Kind::Pinned => <*mut c_void>::addr(get!(cuMemAllocHost_v2(model.len()))) as u64,
            Kind::Device => allocate(model.len()),
            Kind::Managed => get!(cuMemAllocManaged(model.len(), CU_MEM_ATTACH_GLOBAL.0)),
            Kind::Array => {
                let descriptor = CUDA_ARRAY3D_DESCRIPTOR::default().Format(CU_AD_FORMAT_UNSIGNED_INT16).NumChannels(2);
                let array: CUarray =
                    get!(cuArray3DCreate_v2(&descriptor.Width(shape[0] / 4).Height(shape[1]).Depth(shape[2])));
                array.0 as u64
            }
        };
        let volume = Self { kind, context: machine.contexts[device], shape, handle, model, pageable };
        let from_model = volume.whole().srcMemoryType(CU_MEMORYTYPE_HOST).srcHost(&volume.model);
        ok!(cuMemcpy3DPeer(&volume.as_target(from_model, [0; 3], false)));
        volume
    }

    fn whole<'a>(&self) -> CUDA_MEMCPY3D_PEER<'a> {
        CUDA_MEMCPY3D_PEER::default().WidthInBytes(self.shape[0]).Height(self.shape[1]).Depth(self.shape[2])
    }

    fn memory_type(&self, unified: bool) -> CUmemorytype {
        match self.kind {
            Kind::Array => CU_MEMORYTYPE_ARRAY,
            _ if unified => CU_MEMORYTYPE_UNIFIED,
            Kind::Pageable | Kind::Pinned => CU_MEMORYTYPE_HOST,
            Kind::Device | Kind::Managed => CU_MEMORYTYPE_DEVICE,
        }
    }

    fn as_source<'a>(&self, mut copy: CUDA_MEMCPY3D_PEER<'a>, at: [usize; 3], unified: bool) -> CUDA_MEMCPY3D_PEER<'a> {
        copy.srcHost = self.handle as _;
        let copy = copy.srcMemoryType(self.memory_type(unified)).srcContext(self.context);
        let copy = copy.srcDevice(self.handle).srcArray(CUarray(self.handle as usize));
        copy.srcXInBytes(at[0]).srcY(at[1]).srcZ(at[2]).srcPitch(self.shape[0]).srcHeight(self.shape[1])
    }

    fn as_target<'a>(&self, mut copy: CUDA_MEMCPY3D_PEER<'a>, at: [usize; 3], unified: bool) -> CUDA_MEMCPY3D_PEER<'a> {
        copy.dstHost = self.handle as _;
        let copy = copy.dstMemoryType(self.memory_type(unified)).dstContext(self.context);
        let copy = copy.dstDevice(self.handle).dstArray(CUarray(self.handle as usize));
        copy.dstXInBytes(at[0]).dstY(at[1]).dstZ(at[2]).dstPitch(self.shape[0]).dstHeight(self.shape[1])
    }

    fn read(&self) -> Vec<u8> {
        let mut bytes = vec![0u8; self.pageable.len()];
        ok!(cuMemcpy3DPeer(&self.as_source(
            self.whole().dstMemoryType(CU_MEMORYTYPE_HOST).dstHost(&mut bytes),
            [0; 3],
            false
        )));
        bytes
    }

    fn index(&self, origin: [usize; 3], [x, y, z]: [usize; 3]) -> usize {
        ((origin[2] + z) * self.shape[1] + origin[1] + y) * self.shape[0] + origin[0] + x
    }

    /// Where a box of `extent` may begin. Now and then it is one step too far along an axis that has a known end.
    fn place(&self, random: &mut Rng, extent: [usize; 3]) -> ([usize; 3], bool) {
        let mut origin: [usize; 3] = std::array::from_fn(|axis| random.usize(..=self.shape[axis] - extent[axis]));
        let fits = random.u8(..10) > 0;
        if !fits {
            let axis = random.usize(..if self.kind == Kind::Pageable { 2 } else { 3 });
            origin[axis] = self.shape[axis] - extent[axis] + 1;
        }
        (origin, fits)
    }
}

#[test]
fn random_boxes_between_all_kinds_of_memory_match_a_model() {
    let (machine, mut random) = (Machine::new(), Rng::with_seed(3));
    let mut volumes: Vec<_> = (0..30).map(|_| Volume::random(&mut random, &machine)).collect();
    let streams: [CUstream; DEVICES] = std::array::from_fn(|device| {
        machine.select(device);
        get!(cuStreamCreate(CU_STREAM_NON_BLOCKING.0))
    });
    for round in 0..3000 {
        let Ok([source, target]) = volumes.get_disjoint_mut([random.usize(..30), random.usize(..30)]) else { continue };
        let extent = std::array::from_fn(|axis| random.usize(1..=source.shape[axis].min(target.shape[axis])));
        let ((from, source_fits), (to, target_fits)) =
            (source.place(&mut random, extent), target.place(&mut random, extent));
        let copy = CUDA_MEMCPY3D_PEER::default().WidthInBytes(extent[0]).Height(extent[1]).Depth(extent[2]);
        let copy = target.as_target(source.as_source(copy, from, random.bool()), to, random.bool());
        let device = random.usize(..DEVICES);
        machine.select(device);
        let status =
            unsafe { if random.bool() { cuMemcpy3DPeer(&copy) } else { cuMemcpy3DPeerAsync(&copy, streams[device]) } };
        ok!(cuCtxSynchronize());
        let fits = source_fits && target_fits;
        assert_eq!(status, if fits { CUDA_SUCCESS } else { CUDA_ERROR_INVALID_VALUE }, "round {round}");
        for byte in (0..extent.iter().product()).filter(|_| fits) {
            let position = [byte % extent[0], byte / extent[0] % extent[1], byte / extent[0] / extent[1]];
            let index = target.index(to, position);
            target.model[index] = source.model[source.index(from, position)];
        }
        assert_eq!(target.read(), target.model, "round {round}: {:?} to {:?}", source.kind, target.kind);
    }
}

#[test]
fn sizes_and_offsets_that_overflow_write_nothing() {
    let _machine = Machine::new();
    let (source, target) = (upload(&[1; 64]), upload(&[0; 64]));
    let valid = CUDA_MEMCPY3D::default().WidthInBytes(4).Height(2).Depth(2);
    let valid = valid
        .srcMemoryType(CU_MEMORYTYPE_DEVICE)
        .srcDevice(source)
        .dstMemoryType(CU_MEMORYTYPE_UNIFIED)
        .dstDevice(target);
    for huge in [1 << 32, 1 << 62, 1 << 63, usize::MAX - 1, usize::MAX] {
        let changed = [
            valid.WidthInBytes(huge),
            valid.Height(huge),
            valid.Depth(huge),
            valid.Height(huge).Depth(huge),
            valid.srcXInBytes(huge),
            valid.dstY(huge),
            valid.dstZ(huge),
            valid.srcPitch(huge),
            valid.dstHeight(huge),
            valid.dstDevice(huge as u64),
        ];
        changed.iter().for_each(|copy| gives!(CUDA_ERROR_INVALID_VALUE, cuMemcpy3D_v2(copy)));
        gives!(CUDA_ERROR_INVALID_VALUE, cuMemsetD32_v2(target, 1, huge));
        gives!(CUDA_ERROR_INVALID_VALUE, cuMemsetD2D8_v2(target, 8, 1, 8, huge));
    }
    assert_eq!(download(target, 64), [0; 64]);
}

#[test]
fn the_cards_crashes_are_errors() {
    let _machine = Machine::new();
    gives!(CUDA_ERROR_INVALID_VALUE, cuMemcpy3DPeer(std::ptr::null()));
    gives!(CUDA_ERROR_INVALID_VALUE, cuMemcpyDtoH_v2(std::ptr::without_provenance_mut(64), allocate(16), 16));
    gives!(CUDA_ERROR_INVALID_VALUE, cuDeviceGetName(null_mut(), 0, 0));
}

#[test]
fn copies_and_fills_that_are_shared_among_threads_keep_their_rows() {
    let _machine = Machine::new();
    let (pitch, width, height) = (1100, 1027, 33_000);
    let mut rows = vec![0; pitch * height];
    rows.chunks_mut(pitch).enumerate().for_each(|(y, row)| row[3..][..width].fill(y as u8 | 1));
    let (source, target) = (upload(&rows), upload(&vec![0; rows.len()]));
    let copy = CUDA_MEMCPY2D::default().WidthInBytes(width).Height(height).srcPitch(pitch).dstPitch(pitch);
    let copy = copy.srcMemoryType(CU_MEMORYTYPE_DEVICE).srcDevice(source).srcXInBytes(3);
    ok!(cuMemcpy2D_v2(&copy.dstMemoryType(CU_MEMORYTYPE_DEVICE).dstDevice(target).dstXInBytes(3)));
    assert!(download(target, rows.len()) == rows);

    ok!(cuMemsetD2D16_v2(target + 2, pitch, 0x0201, 500, 3000));
    rows.chunks_mut(pitch).take(3000).for_each(|row| row[2..1002].copy_from_slice(&[1, 2].repeat(500)));
    assert!(download(target, rows.len()) == rows);
}

#[test]
fn a_pageable_source_is_free_again_when_an_asynchronous_call_returns() {
    let _machine = Machine::new();
    let (flag, stream) = (Flag::new(), get!(cuStreamCreate(0)));
    let targets = [16, 1 << 20].map(|size| (allocate(size), size));
    Kernel::spin().launch(stream, flag.address(), 0);
    for (target, size) in targets {
        let mut bytes = vec![7u8; size];
        ok!(cuMemcpyHtoDAsync_v2(target, bytes.as_ptr().cast(), size, stream));
        bytes.fill(9);
    }
    flag.raise();
    targets.into_iter().for_each(|(target, size)| assert!(download(target, size) == vec![7; size]));
}

#[test]
fn a_batch_with_one_bad_copy_writes_nothing() {
    let _machine = Machine::new();
    let (source, target, stream) = (upload(&[1, 2, 3, 4]), upload(&[0; 4]), get!(cuStreamCreate(0)));
    let mut attributes = CUmemcpyAttributes::default().srcAccessOrder(CU_MEMCPY_SRC_ACCESS_ORDER_STREAM);
    let mut batch = |mut sizes: [usize; 2]| {
        let (mut to, mut from, mut failed) = ([target, target + 2], [source + 3, source], 0);
        let (to, from, sizes) = (to.as_mut_ptr(), from.as_mut_ptr(), sizes.as_mut_ptr());
        let status = unsafe { cuMemcpyBatchAsync(to, from, sizes, 2, &mut attributes, &mut 0, 1, &mut failed, stream) };
        (status, failed, download(target, 4))
    };
    assert_eq!(batch([1, 3]), (CUDA_ERROR_INVALID_VALUE, 1, vec![0; 4]));
    assert_eq!(batch([1, 2]), (CUDA_SUCCESS, usize::MAX, vec![4, 0, 1, 2]));
}

#[test]
fn the_forms_with_32_bits_work_in_a_context_of_their_time() {
    let _machine = Machine::new();
    gives!(CUDA_ERROR_INVALID_CONTEXT, cuMemAlloc(&mut 0, 16));
    let context = get!(cuCtxCreate(0, 1));
    let (address, mut back) = (get!(cuMemAlloc(8)), [0u32; 2]);
    ok!(cuMemsetD32(address, 5, 2));
    assert_eq!(Kernel::store().run(u64::from(address) + 4, 6), CUDA_SUCCESS);
    ok!(cuMemcpyDtoH(back.as_mut_ptr().cast(), address, 8));
    assert_eq!(back, [5, 6]);
    ok!(cuMemFree(address));
    ok!(cuCtxDestroy(context));
}

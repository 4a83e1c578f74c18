//! Textures whose memory goes away, bindings that make no sense, and arrays that cannot exist.

use std::ptr::{null, null_mut};

use crate::support::*;

const STORE: &str = "st.global.u32 [a], v;";

/// A kernel that fetches texel `b` of the reference `image`, whose format is one 32-bit integer.
fn reference() -> (CUtexref, Kernel) {
    let body =
        format!("cvt.u32.u64 v, b; {{ .reg .b32 x<3>; tex.1d.v4.u32.s32 {{v, x0, x1, x2}}, [image, {{v}}]; }} {STORE}");
    let module =
        get!(cuModuleLoadData(ptx(&format!(".global .texref image; {}", Kernel::text(&body))).as_ptr().cast()));
    let image = get!(cuModuleGetTexRef(module, c"image".as_ptr()));
    ok!(cuTexRefSetFormat(image, CU_AD_FORMAT_UNSIGNED_INT32, 1));
    (image, Kernel::of(module))
}

/// A kernel that fetches texel 1 of the object `b`.
fn object_reader() -> Kernel {
    Kernel::new(&format!(
        "{{ .reg .b32 x<3>; mov.u32 v, 1; tex.1d.v4.u32.s32 {{v, x0, x1, x2}}, [b, {{v}}]; }} {STORE}"
    ))
}

fn read(kernel: Kernel, argument: u64) -> u32 {
    let out = upload(&[0xff; 4]);
    assert_eq!(kernel.run(out, argument), CUDA_SUCCESS);
    let found = word(out);
    ok!(cuMemFree_v2(out));
    found
}

fn words(size: [usize; 3], flags: u32) -> CUDA_ARRAY3D_DESCRIPTOR {
    let [width, height, depth] = size;
    let format = CU_AD_FORMAT_UNSIGNED_INT32;
    CUDA_ARRAY3D_DESCRIPTOR { Width: width, Height: height, Depth: depth, Format: format, NumChannels: 1, Flags: flags }
}

/// Its first texels are 5 and 6.
fn array(descriptor: CUDA_ARRAY3D_DESCRIPTOR) -> CUarray {
    let array = get!(cuArray3DCreate_v2(&descriptor));
    ok!(cuMemcpyHtoA_v2(array, 0, [5u32, 6].as_ptr().cast(), 8));
    array
}

fn resource(array: CUarray) -> CUDA_RESOURCE_DESC {
    let mut resource = CUDA_RESOURCE_DESC { resType: CU_RESOURCE_TYPE_ARRAY, ..Default::default() };
    resource.res.array.hArray = array;
    resource
}

fn object(array: CUarray) -> CUtexObject {
    get!(cuTexObjectCreate(&resource(array), &CUDA_TEXTURE_DESC::default(), null()))
}

fn free_memory() -> usize {
    get!(cuMemGetInfo_v2(&mut 0))
}

#[test]
fn a_reference_reads_zero_while_unbound_and_once_its_memory_is_freed() {
    let _machine = Machine::new();
    let ((image, kernel), memory) = (reference(), upload(&[7; 1 << 20]));
    assert_eq!(read(kernel, 0), 0);
    ok!(cuTexRefSetAddress_v2(null_mut(), image, memory, 1 << 20));
    assert_eq!(read(kernel, 9000), 0x0707_0707);
    ok!(cuMemFree_v2(memory));
    assert_eq!(read(kernel, 9000), 0);
}

#[test]
fn bindings_that_make_no_sense_are_accepted_and_stay_in_device_memory() {
    let _machine = Machine::new();
    let ((image, kernel), memory) = (reference(), upload(&[7; 512]));
    ok!(cuTexRefSetAddress_v2(null_mut(), image, memory, usize::MAX));
    assert_eq!([127, 1 << 19, i32::MAX as u64].map(|index| read(kernel, index)), [0x0707_0707, 0, 0]);
    for (format, channels) in [(CUarray_format(7), 1), (CU_AD_FORMAT_FLOAT, 0)] {
        ok!(cuTexRefSetFormat(image, format, channels));
        assert_eq!(read(kernel, 0), 0);
    }
    let no_width = CUDA_ARRAY_DESCRIPTOR { Width: 0, Height: 4, Format: CU_AD_FORMAT_FLOAT, NumChannels: 1 };
    ok!(cuTexRefSetAddress2D_v3(image, &no_width, memory, 64));
    assert_eq!(read(kernel, 0), 0);
    let huge = CUDA_ARRAY_DESCRIPTOR { Width: 131_072, NumChannels: u32::MAX, ..no_width };
    gives!(CUDA_ERROR_INVALID_VALUE, cuTexRefSetAddress2D_v3(image, &huge, memory, 64));
}

#[test]
fn destroying_an_array_frees_it_though_textures_remain() {
    let _machine = Machine::new();
    let ((image, by_reference), by_object) = (reference(), object_reader());
    let before = free_memory();
    let array = array(words([1 << 16, 0, 0], 0));
    let object = object(array);
    ok!(cuTexRefSetArray(image, array, CU_TRSA_OVERRIDE_FORMAT));
    assert_eq!([read(by_reference, 1), read(by_object, object)], [6, 6]);
    ok!(cuArrayDestroy(array));
    assert_eq!([read(by_reference, 1), read(by_object, object)], [0, 0]);
    assert_eq!(free_memory(), before);
    gives!(CUDA_ERROR_INVALID_HANDLE, cuArrayDestroy(array));
}

#[test]
fn a_waiting_launch_keeps_the_binding_and_the_object_that_it_was_given() {
    let _machine = Machine::new();
    let ((image, by_reference), by_object, out) = (reference(), object_reader(), allocate(8));
    let (array, gate, spin) = (array(words([2, 0, 0], 0)), Flag::new(), Kernel::spin());
    let object = object(array);
    ok!(cuTexRefSetArray(image, array, CU_TRSA_OVERRIDE_FORMAT));
    spin.launch(CUstream::NULL, gate.address(), 0);
    by_reference.launch(CUstream::NULL, out, 0);
    by_object.launch(CUstream::NULL, out + 4, object);
    ok!(cuTexRefSetAddress_v2(null_mut(), image, 0, 0));
    ok!(cuTexObjectDestroy(object));
    gate.raise();
    assert_eq!([word(out), word(out + 4)], [5, 6]);
}

#[test]
fn a_context_takes_its_arrays_and_objects_with_it() {
    let machine = Machine::new();
    let before = free_memory();
    let context = get!(cuCtxCreate_v2(0, 0));
    let (array, levels) = (array(words([1 << 16, 0, 0], 0)), get!(cuMipmappedArrayCreate(&words([512, 512, 0], 0), 9)));
    let (object, (image, _)) = (object(array), reference());
    ok!(cuCtxDestroy_v2(context));
    machine.select(0);
    assert_eq!(free_memory(), before);
    gives!(CUDA_ERROR_INVALID_HANDLE, cuMipmappedArrayDestroy(levels));
    gives!(CUDA_ERROR_INVALID_HANDLE, cuTexRefSetFlags(image, 0));
    gives!(CUDA_ERROR_INVALID_VALUE, cuTexObjectDestroy(object));
}

#[test]
fn arrays_that_cannot_exist_are_refused() {
    let _machine = Machine::new();
    let create = |descriptor| unsafe { cuArray3DCreate_v2(&mut CUarray::default(), &descriptor) };
    for flags in [0, CUDA_ARRAY3D_LAYERED, CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP] {
        assert_eq!(create(words([usize::MAX / 6 * 6; 3], flags)), CUDA_ERROR_INVALID_VALUE);
    }
    assert_eq!(create(CUDA_ARRAY3D_DESCRIPTOR { NumChannels: 4, ..words([16384; 3], 0) }), CUDA_ERROR_OUT_OF_MEMORY);
}

#[test]
fn video_formats_are_refused_by_name() {
    let stderr = in_own_process(&[], || {
        let _machine = Machine::new();
        for format in [CU_AD_FORMAT_YUY2, CU_AD_FORMAT_NV12] {
            let descriptor = CUDA_ARRAY3D_DESCRIPTOR { Format: format, ..words([8, 8, 0], 0) };
            gives!(CUDA_ERROR_NOT_SUPPORTED, cuArray3DCreate_v2(&mut CUarray::default(), &descriptor));
        }
    });
    assert!(stderr.is_none_or(|text| text.contains("CU_AD_FORMAT_YUY2") && text.contains("CU_AD_FORMAT_NV12")));
}

#[test]
fn a_surface_writes_its_array_and_traps_outside_it() {
    let _machine = Machine::new();
    let array = array(words([2, 0, 0], CUDA_ARRAY3D_SURFACE_LDST));
    let surface = get!(cuSurfObjectCreate(&resource(array)));
    let add_offset = Kernel::new("cvt.u32.u64 v, b; sured.b.add.1d.u32.trap [a, {v}], v;");
    assert_eq!(add_offset.run(surface, 4), CUDA_SUCCESS);
    assert_eq!(read(object_reader(), object(array)), 10);
    assert_eq!(add_offset.run(surface, 8), CUDA_ERROR_ILLEGAL_ADDRESS);
}

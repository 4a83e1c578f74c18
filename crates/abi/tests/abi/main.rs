//! The declarations against what NVIDIA's headers say.

use std::mem::offset_of;

use cardless_abi::*;

fn size_of_target<T, F>(_: fn(*const T) -> *const F) -> usize {
    size_of::<F>()
}

macro_rules! layout {
    ($($name:ident $(size $size:literal align $align:literal)?: $($($field:ident).+ @ $offset:literal + $bytes:literal),*;)*) => {
        #[test]
        fn every_size_alignment_and_offset_is_as_in_c() {
            $(
                $(assert_eq!((size_of::<$name>(), align_of::<$name>()), ($size, $align), stringify!($name));)?
                $(
                    // SAFETY: the closure only names a type, and is never called.
                    let bytes = size_of_target(|record: *const $name| unsafe { &raw const (*record).$($field).+ });
                    assert_eq!((offset_of!($name, $($field).+), bytes), ($offset, $bytes), stringify!($name.$($field).+));
                )*
            )*
        }
    };
}

include!("layout.txt");

#[test]
fn a_base_name_resolves_by_version_and_stream_mode() {
    let symbol = |base, version, per_thread| resolve(base, version, per_thread).map(|form| form.symbol);
    assert_eq!(symbol("cuMemcpyHtoD", 3000, false), Ok("cuMemcpyHtoD"));
    assert_eq!(symbol("cuMemcpyHtoD", 13000, false), Ok("cuMemcpyHtoD_v2"));
    assert_eq!(symbol("cuMemcpyHtoD", 13000, true), Ok("cuMemcpyHtoD_v2_ptds"));
    assert_eq!(symbol("cuMemAlloc", 13000, true), Ok("cuMemAlloc_v2"));
    assert_eq!(symbol("cuCtxCreate", 12000, false), Ok("cuCtxCreate_v3"));
    assert_eq!(symbol("cuGraphAddMemAllocNode", 11000, false), Err(Unresolved::VersionTooOld));
    assert_eq!(symbol("cuMemAlloc_v2", 13000, false), Err(Unresolved::UnknownName));
}

#[test]
fn every_form_can_be_resolved() {
    for form in FUNCTIONS {
        assert_eq!(resolve(form.base, form.since, form.per_thread), Ok(form));
    }
}

#[test]
fn every_named_status_has_a_description() {
    for status in (0..1000).map(CUresult) {
        assert_eq!(status.name().is_some(), status.description().is_some(), "{status:?}");
    }
    assert_eq!(format!("{:?} {:?}", CUresult(700), CUresult(12345)), "CUDA_ERROR_ILLEGAL_ADDRESS CUresult(12345)");
}

#[test]
fn setters_fill_only_their_fields() {
    let (source, mut target) = ([1u16; 4], [0u16; 4]);
    let address = target.as_ptr().addr();
    let copy = CUDA_MEMCPY3D_PEER::default().srcHost(&source).dstHost(&mut target).dstContext(CUcontext(7)).Depth(2);
    assert_eq!((copy.srcHost, copy.dstHost.addr()), (source.as_ptr().cast(), address));
    assert_eq!((copy.srcContext, copy.dstContext, copy.Height, copy.Depth), (CUcontext::NULL, CUcontext(7), 0, 2));
}

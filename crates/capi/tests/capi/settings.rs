//! Each setting's effect, in a process of its own.

use std::ptr::null_mut;

use crate::support::*;

fn start() {
    ok!(cuInit(0));
    ok!(cuCtxSetCurrent(get!(cuDevicePrimaryCtxRetain(0))));
}

#[test]
fn by_default_two_devices_have_4_gib_and_a_correct_program_prints_nothing() {
    let stderr = in_own_process(&[], || {
        start();
        assert_eq!((get!(cuDeviceGetCount()), get!(cuDeviceTotalMem_v2(1))), (2, 4 << 30));
        gives!(
            CUDA_ERROR_INVALID_VALUE,
            cuPointerGetAttribute([0u64].as_mut_ptr().cast(), CU_POINTER_ATTRIBUTE_CONTEXT, 8)
        );
        assert_eq!(Kernel::store().run(allocate(4 << 30), 1), CUDA_SUCCESS);
    });
    assert_eq!(stderr.unwrap_or_default(), "");
}

#[test]
fn a_bad_value_fails_the_start_and_is_named() {
    let stderr = in_own_process(&[("CARDLESS_DEVICES", "17")], || {
        gives!(CUDA_ERROR_INVALID_VALUE, cuInit(0));
        assert_ne!(unsafe { cuDeviceGetCount(&mut 0) }, CUDA_SUCCESS);
    });
    assert!(stderr.is_none_or(|text| text.contains(r#"CARDLESS_DEVICES is "17""#)));
}

#[test]
fn visible_devices_are_renumbered_and_keep_their_identity() {
    in_own_process(&[("CARDLESS_DEVICES", "16"), ("CUDA_VISIBLE_DEVICES", "15,2")], || {
        start();
        let buses = [0, 1].map(|device| get!(cuDeviceGetAttribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, device)));
        assert_eq!((get!(cuDeviceGetCount()), buses), (2, [16, 3]));
    });
}

#[test]
fn hiding_every_device_leaves_none() {
    in_own_process(&[("CUDA_VISIBLE_DEVICES", "")], || gives!(CUDA_ERROR_NO_DEVICE, cuInit(0)));
}

#[test]
fn without_peer_access_only_copies_cross_devices() {
    in_own_process(&[("CARDLESS_PEER_ACCESS", "0")], || {
        let Machine { contexts, .. } = &Machine::new();
        let (source, can_access) = (upload(&[5, 0, 0, 0]), get!(cuDeviceCanAccessPeer(0, 1)));
        ok!(cuCtxSetCurrent(contexts[1]));
        gives!(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, cuCtxEnablePeerAccess(contexts[0], 0));
        let target = allocate(4);
        ok!(cuMemcpyPeer(target, contexts[1], source, contexts[0], 4));
        assert_eq!((can_access, word(target)), (0, 5));
    });
}

#[test]
fn an_older_version_is_reported_and_loses_nothing() {
    in_own_process(&[("CARDLESS_DRIVER_VERSION", "11.8")], || {
        start();
        assert_eq!(get!(cuDriverGetVersion()), 11080);
        let mut function = null_mut();
        ok!(cuGetProcAddress_v2(c"cuLibraryLoadData".as_ptr(), &mut function, 13000, 0, null_mut()));
        assert_eq!(Some(function.cast_const()), lookup("cuLibraryLoadData"));
        assert_eq!(Kernel::store().run(allocate(4), 1), CUDA_SUCCESS);
    });
}

#[test]
fn a_timeout_ends_a_kernel_and_names_it() {
    let stderr = in_own_process(&[("CARDLESS_TIMEOUT", "0.05")], || {
        start();
        assert_eq!(Kernel::spin().run(upload(&[0; 4]), 0), CUDA_ERROR_LAUNCH_TIMEOUT);
    });
    assert!(stderr.is_none_or(|text| text.contains("kernel `kernel`") && text.contains("timeout")));
}

#[test]
fn the_debug_level_shows_every_call() {
    let stderr = in_own_process(&[("CARDLESS_LOG", "debug")], || {
        start();
        allocate(100);
    });
    assert!(
        stderr.is_none_or(|text| text.contains("cuInit(Flags: 0) = CUDA_SUCCESS") && text.contains("bytesize: 100)"))
    );
}

#[test]
fn a_missing_function_refuses_by_name() {
    let stderr = in_own_process(&[], || {
        start();
        gives!(CUDA_ERROR_NOT_SUPPORTED, cuGraphicsVDPAURegisterVideoSurface(null_mut(), 0, 0));
    });
    assert!(stderr.is_none_or(|text| text.contains("cuGraphicsVDPAURegisterVideoSurface")));
}

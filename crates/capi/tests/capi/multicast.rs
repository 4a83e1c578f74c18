//! Multicast memory over the devices of one process. It outlives contexts, so each test has a process of its own.

use crate::support::*;

const PAGE: usize = 2 << 20;

/// Two devices' pages that start with these words, and their multicast address.
fn team(words: [u32; 2]) -> (CUmemGenericAllocationHandle, [CUdeviceptr; 2], CUdeviceptr) {
    let object = get!(cuMulticastCreate(&CUmulticastObjectProp::default().numDevices(2).size(PAGE)));
    let map = |handle| {
        let address = get!(cuMemAddressReserve(PAGE, 0, 0, 0));
        ok!(cuMemMap(address, PAGE, 0, handle, 0));
        ok!(cuMemSetAccess(address, PAGE, &read_write(0), 1));
        address
    };
    (0..2).for_each(|device| ok!(cuMulticastAddDevice(object, device)));
    let mut all = 0;
    let pages = [0, 1].map(|device| {
        let pinned = CUmemAllocationProp::default().r#type(CU_MEM_ALLOCATION_TYPE_PINNED);
        let memory = get!(cuMemCreate(PAGE, &pinned.location(on_device(device)), 0));
        let page = map(memory);
        ok!(cuMemsetD32_v2(page, words[device], 4));
        // One is bound before the object is mapped, and one after.
        if device == 0 {
            ok!(cuMulticastBindMem(object, 0, memory, 0, PAGE, 0));
            all = map(object);
        } else {
            ok!(cuMulticastBindAddr(object, 0, page, PAGE, 0));
        }
        page
    });
    (object, pages, all)
}

fn word(address: CUdeviceptr) -> u32 {
    u32::from_le_bytes(download(address, 4).try_into().unwrap())
}

#[test]
fn multimem_reaches_every_device_of_the_team() {
    in_own_process(&[], || {
        let _machine = Machine::new();
        // As pairs of halves these are (1, 2) and (3, 0.5).
        let (_, pages, all) = team([0x4000_3c00, 0x3800_4200]);
        let out = allocate(4);
        for (operation, wanted) in [
            ("add.u32 v", 0x7800_7e00),
            ("min.u32 v", 0x3800_4200),
            ("xor.b32 v", 0x7800_7e00),
            ("add.f16x2 v", 0x4100_4400),
            ("add.acc::f32.v2.f16x2 {w, v}", 0x4100_4400),
            ("max.v4.f16x2 {v, w, w, w}", 0x4000_4200),
        ] {
            let body = format!(".reg .b32 w; multimem.ld_reduce.relaxed.sys.global.{operation}, [a]; st.u32 [b], v;");
            assert_eq!((Kernel::new(&body).run(all, out), word(out)), (CUDA_SUCCESS, wanted), "{operation}");
        }
        assert_eq!(
            Kernel::new("multimem.red.release.sys.add.u32 [a], 1; multimem.st.b32 [a+4], 9;").run(all, 0),
            CUDA_SUCCESS
        );
        assert_eq!(pages.map(|page| [word(page), word(page + 4)]), [[0x4000_3c01, 9], [0x3800_4201, 9]]);
    });
}

#[test]
fn a_multicast_object_keeps_its_rules() {
    in_own_process(&[], || {
        let _machine = Machine::new();
        let (object, pages, all) = team([1, 2]);
        gives!(
            CUDA_ERROR_INVALID_VALUE,
            cuMulticastCreate(&mut 0, &CUmulticastObjectProp::default().numDevices(2).size(4096))
        );
        gives!(CUDA_ERROR_INVALID_VALUE, cuMulticastAddDevice(object, 2));
        gives!(CUDA_ERROR_INVALID_VALUE, cuMulticastBindAddr(object, 0, pages[1], PAGE, 0));
        gives!(CUDA_ERROR_INVALID_VALUE, cuMemAddressFree(all, PAGE));
        ok!(cuMulticastUnbind(object, 1, 0, PAGE));
        ok!(cuMemRelease(object));
        let store = Kernel::new("multimem.st.b32 [a], 7;");
        assert_eq!((store.run(all, 0), pages.map(word)), (CUDA_SUCCESS, [7, 2]));
        ok!(cuMemUnmap(all, PAGE));
        ok!(cuMemAddressFree(all, PAGE));
        assert_eq!(store.run(all, 0), CUDA_ERROR_ILLEGAL_ADDRESS);
    });
}

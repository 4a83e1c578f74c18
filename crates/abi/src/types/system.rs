// Written by tools/abi/generate.py. Do not edit.

use crate::*;

c_handle! { CUlogsCallbackHandle }
c_alias! { CUlogsCallback = Option<unsafe extern "C" fn(data: *mut c_void, logLevel: CUlogLevel, message: *mut c_char, length: usize)> }
c_alias! { CUlogIterator = u32 }
c_define! { CUDA_VERSION: u32 = 13000 }

c_enum! { CUdriverProcAddress_flags(u32):
    CU_GET_PROC_ADDRESS_DEFAULT = 0,
    CU_GET_PROC_ADDRESS_LEGACY_STREAM = 1,
    CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM = 2,
}

c_enum! { CUdriverProcAddressQueryResult(u32):
    CU_GET_PROC_ADDRESS_SUCCESS = 0,
    CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND = 1,
    CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT = 2,
}

c_enum! { CUprocessState(u32):
    CU_PROCESS_STATE_RUNNING = 0,
    CU_PROCESS_STATE_LOCKED = 1,
    CU_PROCESS_STATE_CHECKPOINTED = 2,
    CU_PROCESS_STATE_FAILED = 3,
}

c_enum! { CUcoredumpSettings(u32):
    CU_COREDUMP_ENABLE_ON_EXCEPTION = 1,
    CU_COREDUMP_TRIGGER_HOST = 2,
    CU_COREDUMP_LIGHTWEIGHT = 3,
    CU_COREDUMP_ENABLE_USER_TRIGGER = 4,
    CU_COREDUMP_FILE = 5,
    CU_COREDUMP_PIPE = 6,
    CU_COREDUMP_GENERATION_FLAGS = 7,
    CU_COREDUMP_MAX = 8,
}

c_enum! { CUCoredumpGenerationFlags(u32):
    CU_COREDUMP_DEFAULT_FLAGS = 0,
    CU_COREDUMP_SKIP_NONRELOCATED_ELF_IMAGES = 1,
    CU_COREDUMP_SKIP_GLOBAL_MEMORY = 2,
    CU_COREDUMP_SKIP_SHARED_MEMORY = 4,
    CU_COREDUMP_SKIP_LOCAL_MEMORY = 8,
    CU_COREDUMP_SKIP_ABORT = 16,
    CU_COREDUMP_SKIP_CONSTBANK_MEMORY = 32,
    CU_COREDUMP_LIGHTWEIGHT_FLAGS = 47,
}

c_enum! { CUlogLevel(u32):
    CU_LOG_LEVEL_ERROR = 0,
    CU_LOG_LEVEL_WARNING = 1,
}

c_enum! { CUoutput_mode(u32):
    CU_OUT_KEY_VALUE_PAIR = 0,
    CU_OUT_CSV = 1,
}

c_record! { struct CUcheckpointLockArgs:
    timeoutMs: u32 = set,
    reserved0: u32,
    reserved1: [u64; 7],
}

c_record! { struct CUcheckpointCheckpointArgs:
    reserved: [u64; 8],
}

c_record! { struct CUcheckpointGpuPair:
    oldUuid: CUuuid = set,
    newUuid: CUuuid = set,
}

c_record! { struct CUcheckpointRestoreArgs<'a>:
    gpuPairs: *mut CUcheckpointGpuPair,
    gpuPairsCount: u32,
    reserved: [c_char; 44],
    reserved1: u64,
    _borrow: PhantomData<&'a ()>,
}
borrowing_setter! { CUcheckpointRestoreArgs, gpuPairs: &'a mut [CUcheckpointGpuPair] => from_mut, gpuPairsCount }

c_record! { struct CUcheckpointUnlockArgs:
    reserved: [u64; 8],
}

//! `cudaError_t`. A status that the driver also has carries the same number there.

use std::ffi::CStr;
use std::ops::RangeInclusive;

use cardless_abi::{CUDA_SUCCESS, CUresult};

use crate::version::Runtime;

pub(crate) type Result<T = ()> = std::result::Result<T, Error>;

/// Any status but success.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Error(u32);

/// What a call returns to C.
#[repr(transparent)]
#[derive(Clone, Copy, Default)]
pub(crate) struct Status(u32);

impl Error {
    pub fn check(result: CUresult) -> Result {
        if result == CUDA_SUCCESS { Ok(()) } else { Err(Self(result.0)) }
    }

    /// For the places where the runtime has a more exact status than the driver.
    pub fn replacing(self, driver: Self, runtime: Self) -> Self {
        if self == driver { runtime } else { self }
    }
}

const UNRECOGNISED: &CStr = c"unrecognized error code";

/// Today's number for each status of CUDA 10.0 and before. Those of a capture, from 900, were the same.
const RENUMBERED: [u32; 85] = [
    0, 52, 2, 3, 719, 53, 702, 701, 98, 9, 101, 1, 12, 13, 205, 206, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27,
    28, 4, 999, 31, 32, 400, 600, 35, 708, 37, 100, 214, 302, 303, 215, 43, 44, 45, 46, 200, 209, 49, 704, 705, 999,
    999, 216, 5, 6, 7, 8, 710, 711, 712, 713, 304, 217, 65, 66, 67, 68, 69, 800, 801, 714, 715, 716, 717, 718, 700,
    218, 219, 220, 221, 720, 802, 401,
];
const CAPTURE: RangeInclusive<u32> = 900..=907;

impl Status {
    pub fn of(outcome: Result, runtime: Runtime) -> Self {
        let code = outcome.err().map_or(0, |error| error.0);
        if runtime.releases.newest > 10000 || CAPTURE.contains(&code) {
            return Self(code);
        }
        let early = RENUMBERED.iter().position(|&today| today == code);
        early.map_or_else(|| Self::of(Err(Error::Unknown), runtime), |early| Self(early as u32))
    }

    /// The number that the status has today.
    fn code(self, runtime: Runtime) -> u32 {
        RENUMBERED.get(self.0 as usize).copied().filter(|_| runtime.releases.newest <= 10000).unwrap_or(self.0)
    }

    pub fn name(self, runtime: Runtime) -> &'static CStr {
        let name = name(self.code(runtime)).and_then(|name| CStr::from_bytes_with_nul(name.as_bytes()).ok());
        name.unwrap_or(UNRECOGNISED)
    }

    pub fn description(self, runtime: Runtime) -> &'static CStr {
        match Error(self.code(runtime)) {
            Error::InvalidNormSetting if runtime.major() < 13 => {
                c"read as normalized float not supported for 32-bit non float type"
            }
            Error(code) => description(code).or(CUresult(code).c_description()).unwrap_or(self.name(runtime)),
        }
    }
}

macro_rules! errors {
    ($($name:ident = $code:literal $(: $description:literal)?,)*) => {
        #[allow(dead_code, non_upper_case_globals)]
        impl Error {
            $(pub const $name: Self = Self($code);)*
        }

        fn name(code: u32) -> Option<&'static str> {
            match code {
                0 => Some("cudaSuccess\0"),
                $($code => Some(concat!("cudaError", stringify!($name), "\0")),)*
                _ => None,
            }
        }

        fn description(code: u32) -> Option<&'static CStr> {
            match code {
                0 => Some(c"no error"),
                $($($code => Some($description),)?)*
                _ => None,
            }
        }
    };
}

// Programs print and match what `cudaGetErrorString` returns, so a status that can arise here reads as on a card.
errors! {
    InvalidValue = 1: c"invalid argument",
    MemoryAllocation = 2: c"out of memory",
    InitializationError = 3: c"initialization error",
    CudartUnloading = 4: c"driver shutting down",
    ProfilerDisabled = 5,
    ProfilerNotInitialized = 6,
    ProfilerAlreadyStarted = 7,
    ProfilerAlreadyStopped = 8,
    InvalidConfiguration = 9: c"invalid configuration argument",
    VersionTranslation = 10,
    InvalidPitchValue = 12: c"invalid pitch argument",
    InvalidSymbol = 13: c"invalid device symbol",
    InvalidHostPointer = 16: c"invalid host pointer",
    InvalidDevicePointer = 17: c"invalid device pointer",
    InvalidTexture = 18: c"invalid texture reference",
    InvalidTextureBinding = 19: c"texture is not bound to a pointer",
    InvalidChannelDescriptor = 20: c"invalid channel descriptor",
    InvalidMemcpyDirection = 21: c"invalid copy direction for memcpy",
    AddressOfConstant = 22,
    TextureFetchFailed = 23,
    TextureNotBound = 24,
    SynchronizationError = 25,
    InvalidFilterSetting = 26: c"linear filtering not supported for non-float type",
    InvalidNormSetting = 27: c"read as normalized float not supported for data type",
    MixedDeviceExecution = 28,
    NotYetImplemented = 31,
    MemoryValueTooLarge = 32,
    StubLibrary = 34: c"CUDA driver is a stub library",
    InsufficientDriver = 35: c"CUDA driver version is insufficient for CUDA runtime version",
    CallRequiresNewerDriver = 36: c"API call is not supported in the installed CUDA driver",
    InvalidSurface = 37: c"invalid surface reference",
    DuplicateVariableName = 43,
    DuplicateTextureName = 44,
    DuplicateSurfaceName = 45,
    DevicesUnavailable = 46: c"CUDA-capable device(s) is/are busy or unavailable",
    IncompatibleDriverContext = 49,
    MissingConfiguration = 52: c"__global__ function call is not configured",
    PriorLaunchFailure = 53,
    LaunchMaxDepthExceeded = 65,
    LaunchFileScopedTex = 66,
    LaunchFileScopedSurf = 67,
    SyncDepthExceeded = 68,
    LaunchPendingCountExceeded = 69,
    InvalidDeviceFunction = 98: c"invalid device function",
    NoDevice = 100: c"no CUDA-capable device is detected",
    InvalidDevice = 101: c"invalid device ordinal",
    DeviceNotLicensed = 102,
    SoftwareValidityNotEstablished = 103,
    StartupFailure = 127,
    InvalidKernelImage = 200: c"device kernel image is invalid",
    DeviceUninitialized = 201: c"invalid device context",
    MapBufferObjectFailed = 205: c"mapping of buffer object failed",
    UnmapBufferObjectFailed = 206: c"unmapping of buffer object failed",
    ArrayIsMapped = 207,
    AlreadyMapped = 208: c"resource already mapped",
    NoKernelImageForDevice = 209: c"no kernel image is available for execution on the device",
    AlreadyAcquired = 210,
    NotMapped = 211: c"resource not mapped",
    NotMappedAsArray = 212: c"resource not mapped as array",
    NotMappedAsPointer = 213: c"resource not mapped as pointer",
    ECCUncorrectable = 214,
    UnsupportedLimit = 215: c"limit is not supported on this architecture",
    DeviceAlreadyInUse = 216,
    PeerAccessUnsupported = 217: c"peer access is not supported between these two devices",
    InvalidPtx = 218: c"a PTX JIT compilation failed",
    InvalidGraphicsContext = 219: c"invalid OpenGL or DirectX context",
    NvlinkUncorrectable = 220,
    JitCompilerNotFound = 221: c"PTX JIT compiler library not found",
    UnsupportedPtxVersion = 222: c"the provided PTX was compiled with an unsupported toolchain.",
    JitCompilationDisabled = 223,
    UnsupportedExecAffinity = 224,
    UnsupportedDevSideSync = 225,
    Contained = 226,
    InsufficientLoaderVersion = 227,
    InvalidSource = 300: c"device kernel image is invalid",
    FileNotFound = 301: c"file not found",
    SharedObjectSymbolNotFound = 302,
    SharedObjectInitFailed = 303,
    OperatingSystem = 304: c"OS call failed or operation not supported on this OS",
    InvalidResourceHandle = 400: c"invalid resource handle",
    IllegalState = 401: c"the operation cannot be performed in the present state",
    LossyQuery = 402: c"attempted introspection would be semantically lossy",
    SymbolNotFound = 500: c"named symbol not found",
    NotReady = 600: c"device not ready",
    IllegalAddress = 700: c"an illegal memory access was encountered",
    LaunchOutOfResources = 701: c"too many resources requested for launch",
    LaunchTimeout = 702: c"the launch timed out and was terminated",
    LaunchIncompatibleTexturing = 703: c"launch uses incompatible texturing mode",
    PeerAccessAlreadyEnabled = 704: c"peer access is already enabled",
    PeerAccessNotEnabled = 705: c"peer access has not been enabled",
    SetOnActiveProcess = 708: c"cannot set while device is active in this process",
    ContextIsDestroyed = 709: c"context is destroyed",
    Assert = 710: c"device-side assert triggered",
    TooManyPeers = 711: c"peer mapping resources exhausted",
    HostMemoryAlreadyRegistered = 712: c"part or all of the requested memory range is already mapped",
    HostMemoryNotRegistered = 713: c"pointer does not correspond to a registered memory region",
    HardwareStackError = 714: c"hardware stack error",
    IllegalInstruction = 715: c"an illegal instruction was encountered",
    MisalignedAddress = 716: c"misaligned address",
    InvalidAddressSpace = 717: c"operation not supported on global/shared address space",
    InvalidPc = 718: c"invalid program counter",
    LaunchFailure = 719: c"unspecified launch failure",
    CooperativeLaunchTooLarge = 720: c"too many blocks in cooperative launch",
    TensorMemoryLeak = 721,
    NotPermitted = 800: c"operation not permitted",
    NotSupported = 801: c"operation not supported",
    SystemNotReady = 802,
    SystemDriverMismatch = 803,
    CompatNotSupportedOnDevice = 804,
    MpsConnectionFailed = 805,
    MpsRpcFailure = 806,
    MpsServerNotReady = 807,
    MpsMaxClientsReached = 808,
    MpsMaxConnectionsReached = 809,
    MpsClientTerminated = 810,
    CdpNotSupported = 811,
    CdpVersionMismatch = 812,
    StreamCaptureUnsupported = 900: c"operation not permitted when stream is capturing",
    StreamCaptureInvalidated = 901: c"operation failed due to a previous error during capture",
    StreamCaptureMerge = 902: c"operation would result in a merge of separate capture sequences",
    StreamCaptureUnmatched = 903: c"capture was not ended in the same stream as it began",
    StreamCaptureUnjoined = 904: c"capturing stream has unjoined work",
    StreamCaptureIsolation = 905: c"dependency created on uncaptured work in another stream",
    StreamCaptureImplicit = 906: c"operation would make the legacy stream depend on a capturing blocking stream",
    CapturedEvent = 907: c"operation not permitted on an event last recorded in a capturing stream",
    StreamCaptureWrongThread = 908: c"attempt to terminate a thread-local capture sequence from another thread",
    Timeout = 909: c"wait operation timed out",
    GraphExecUpdateFailure = 910: c"the graph update was not performed because it included changes which violated constraints specific to instantiated graph update",
    ExternalDevice = 911,
    InvalidClusterSize = 912: c"a kernel launch error has occurred due to cluster misconfiguration",
    FunctionNotLoaded = 913,
    InvalidResourceType = 914,
    InvalidResourceConfiguration = 915,
    StreamDetached = 917,
    GraphRecaptureFailure = 918,
    FabricNotReady = 919,
    Unknown = 999: c"unknown error",
    ApiFailureBase = 10000,
}

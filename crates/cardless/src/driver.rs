//! Choosing and loading a driver. A library is never unloaded, so a `Driver` is a plain copyable reference.

use std::ffi::{CStr, OsStr};
use std::fmt;
use std::str::FromStr;
use std::sync::OnceLock;

use crate::sys::{self, Functions};
use crate::{Device, Error, ErrorKind, Result};

/// Whose implementation a [`Driver`] really is, whatever its file is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Vendor {
    /// NVIDIA's, which runs kernels on a GPU.
    Nvidia,
    /// cardless, which runs kernels on the CPU.
    Cardless,
}

impl fmt::Display for Vendor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Nvidia => "NVIDIA",
            Self::Cardless => "cardless",
        })
    }
}

/// Which driver to open. It parses from `auto`, `cardless` or `nvidia`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DriverChoice {
    /// See [`Driver::best`].
    #[default]
    Auto,
    /// See [`Driver::cardless`].
    Cardless,
    /// See [`Driver::nvidia`].
    Nvidia,
}

impl FromStr for DriverChoice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "auto" => Ok(Self::Auto),
            "cardless" => Ok(Self::Cardless),
            "nvidia" => Ok(Self::Nvidia),
            _ => ErrorKind::UnknownDriver(text.to_owned()).fail("driver"),
        }
    }
}

/// An initialised implementation of the driver API. Several can live in one process.
#[derive(Clone, Copy, Debug)]
pub struct Driver(&'static Loaded);

#[derive(Debug)]
struct Loaded {
    functions: Functions,
    vendor: Vendor,
}

impl PartialEq for Driver {
    fn eq(&self, other: &Self) -> bool {
        self.functions() == other.functions()
    }
}

impl Eq for Driver {}

impl Driver {
    /// Opens the chosen driver.
    pub fn open(choice: DriverChoice) -> Result<Self> {
        match choice {
            DriverChoice::Auto => Self::best(),
            DriverChoice::Cardless => Self::cardless(),
            DriverChoice::Nvidia => Self::nvidia(),
        }
    }

    /// Opens the driver that `CARDLESS_DRIVER` names (`auto`, `cardless` or `nvidia`), or else the best.
    pub fn from_env() -> Result<Self> {
        const VARIABLE: &str = "CARDLESS_DRIVER";
        match std::env::var_os(VARIABLE).filter(|value| !value.is_empty()) {
            Some(value) => {
                Self::open(value.to_string_lossy().parse().or_else(|e: Error| e.kind().clone().fail(VARIABLE))?)
            }
            None => Self::best(),
        }
    }

    /// The system's `libcuda.so.1` if it starts, which it does beside a GPU and under `cardless run`. Failing that,
    /// the emulator.
    pub fn best() -> Result<Self> {
        Self::system().or_else(|error| Self::emulator().unwrap_or_else(|| Self::without_emulator(error)))
    }

    /// NVIDIA's driver. It is an error if `libcuda.so.1` turns out to be cardless.
    pub fn nvidia() -> Result<Self> {
        Self::system()?.made_by(Vendor::Nvidia)
    }

    /// cardless: the emulator if that feature is on, or else `libcuda.so.1` if that is cardless.
    pub fn cardless() -> Result<Self> {
        Self::emulator().unwrap_or_else(|| {
            Self::system().and_then(|driver| driver.made_by(Vendor::Cardless)).or_else(Self::without_emulator)
        })
    }

    /// Loads a driver from a shared library.
    ///
    /// # Safety
    ///
    /// The library must implement the driver API. Loading it runs its code.
    pub unsafe fn from_library(path: impl AsRef<OsStr>) -> Result<Self> {
        // SAFETY: the caller vouches for the library.
        let functions = unsafe { Functions::open(path) };
        Self::start(functions.or_else(|error| ErrorKind::Unavailable(error.to_string()).fail("dlopen"))?)
    }

    fn system() -> Result<Self> {
        static SYSTEM: OnceLock<Result<Driver>> = OnceLock::new();
        // SAFETY: this name is the driver's.
        SYSTEM.get_or_init(|| unsafe { Self::from_library("libcuda.so.1") }).clone()
    }

    #[cfg(feature = "emulator")]
    fn emulator() -> Option<Result<Self>> {
        static EMULATOR: OnceLock<Result<Driver>> = OnceLock::new();
        // SAFETY: the addresses are those of functions linked into this program.
        Some(EMULATOR.get_or_init(|| Self::start(unsafe { Functions::load(cardless_capi::lookup) })).clone())
    }

    #[cfg(not(feature = "emulator"))]
    fn emulator() -> Option<Result<Self>> {
        None
    }

    fn without_emulator(cause: Error) -> Result<Self> {
        let advice = "to use the CPU, turn on the `emulator` feature or start the program with `cardless run`";
        ErrorKind::Unavailable(format!("{}; {advice}", cause.kind())).fail(cause.call())
    }

    fn made_by(self, wanted: Vendor) -> Result<Self> {
        if self.vendor() == wanted {
            return Ok(self);
        }
        ErrorKind::Unavailable(format!("libcuda.so.1 is {}'s, not {wanted}'s", self.vendor())).fail("driver")
    }

    fn start(functions: Functions) -> Result<Self> {
        if !functions.has("cuInit") {
            return ErrorKind::Unavailable("the library does not export cuInit".into()).fail("driver");
        }
        let vendor = vendor_of(&functions);
        let driver = Self(Box::leak(Box::new(Loaded { functions, vendor })));
        call!(driver, cuInit(0)).map(|()| driver)
    }

    /// Whose driver this is.
    pub fn vendor(self) -> Vendor {
        self.0.vendor
    }

    /// The newest CUDA version that the driver supports, as major and minor.
    pub fn version(self) -> Result<(u32, u32)> {
        let version = query!(self, cuDriverGetVersion(_))? as u32;
        Ok((version / 1000, version % 1000 / 10))
    }

    /// The device with this number, from 0.
    pub fn device(self, ordinal: usize) -> Result<Device> {
        let raw = query!(self, cuDeviceGet(_, ordinal.try_into().unwrap_or(i32::MAX)), "device {ordinal}")?;
        Ok(Device::from_raw(self, raw))
    }

    /// Every device.
    pub fn devices(self) -> Result<Vec<Device>> {
        (0..query!(self, cuDeviceGetCount(_))? as usize).map(|ordinal| self.device(ordinal)).collect()
    }

    /// The raw functions.
    #[inline]
    pub fn functions(self) -> &'static Functions {
        &self.0.functions
    }
}

/// Both libraries export the same names, but only cardless describes a status in this crate's words.
fn vendor_of(functions: &Functions) -> Vendor {
    let status = sys::CUDA_ERROR_KEY_ROTATION;
    let mut text = std::ptr::null();
    // SAFETY: on success the driver has pointed `text` at a static C string.
    let description =
        unsafe { (functions.cuGetErrorString(status, &mut text) == sys::CUDA_SUCCESS).then(|| CStr::from_ptr(text)) };
    if description == status.c_description() { Vendor::Cardless } else { Vendor::Nvidia }
}

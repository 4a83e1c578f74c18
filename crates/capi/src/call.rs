//! What happens round every call: the check for `cuInit`, catching panics, and logging.

use std::cell::Cell;
use std::fmt::Write;
use std::panic::{self, AssertUnwindSafe};

use cardless_abi::*;
use cardless_driver::log::{self, Level};
use cardless_driver::{Driver, Error, Result, check};

use crate::unchecked;

/// How the functions begin that work before `cuInit`.
const BEFORE_INIT: [&str; 6] =
    ["cuInit", "cuDriverGetVersion", "cuGetError", "cuGetProcAddress", "cuGetExportTable", "cuLogs"];

thread_local! {
    static CURRENT: Cell<Option<&'static Signature>> = const { Cell::new(None) };
}

pub(crate) struct Signature {
    symbol: &'static str,
    is_per_thread: bool,
    needs_init: bool,
    parameters: &'static [Parameter],
}

pub(crate) struct Parameter {
    pub name: &'static str,
    pub kind: &'static str,
    pub size: usize,
}

/// Whether the null stream means the thread's own in the call that this thread is in.
pub(crate) fn is_per_thread() -> bool {
    CURRENT.get().is_some_and(|signature| signature.is_per_thread)
}

impl Signature {
    pub(crate) const fn new(symbol: &'static str, is_per_thread: bool, parameters: &'static [Parameter]) -> Self {
        let (mut needs_init, mut index) = (true, 0);
        while index < BEFORE_INIT.len() {
            needs_init &= !starts_with(symbol.as_bytes(), BEFORE_INIT[index].as_bytes());
            index += 1;
        }
        Self { symbol, is_per_thread, needs_init, parameters }
    }

    /// # Safety
    /// `arguments` point to the values of this signature's parameters.
    pub(crate) unsafe fn call(&'static self, arguments: &[*const u8], body: &dyn Fn() -> Result<CUresult>) -> CUresult {
        let outer = CURRENT.replace(Some(self));
        check::enter(self.symbol);
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
            if self.needs_init {
                Driver::get()?;
            }
            body()
        }));
        CURRENT.set(outer);
        let outcome = outcome.unwrap_or_else(|_| Err(Error::new(CUDA_ERROR_UNKNOWN, "cardless has a bug")));
        let status = outcome.as_ref().map_or_else(Error::status, |&status| status);
        if log::is_enabled(Level::Debug) {
            // SAFETY: the caller's promise.
            log::line(Level::Debug, format_args!("{} = {status:?}", unsafe { self.describe(arguments) }));
        }
        if let Err(error) = outcome {
            let severity = self.severity(&error);
            if !error.is_reported() && unchecked::follows(self.symbol, &error) {
                unchecked::report(self.symbol, &error);
            } else if severity < Level::Info {
                check::failed(self.symbol, &error);
            }
            log::failure(severity, self.symbol, &error);
        }
        status
    }

    fn severity(&self, error: &Error) -> Level {
        match error.status() {
            _ if error.is_reported() => Level::Info,
            // Programs make these calls to find something out, and expect them to fail.
            CUDA_ERROR_INVALID_VALUE if self.is_question() => Level::Info,
            CUDA_ERROR_NOT_INITIALIZED if !Driver::is_forked() && self.is_question() => Level::Info,
            CUDA_ERROR_INVALID_CONTEXT if self.is_question() => Level::Info,
            CUDA_ERROR_NOT_FOUND if error.help().is_none() => Level::Info,
            CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED => Level::Info,
            CUDA_ERROR_NOT_SUPPORTED if self.symbol == "cuGetExportTable" => Level::Info,
            CUDA_ERROR_NOT_SUPPORTED
            | CUDA_ERROR_INVALID_PTX
            | CUDA_ERROR_INVALID_IMAGE
            | CUDA_ERROR_INVALID_SOURCE
            | CUDA_ERROR_UNSUPPORTED_PTX_VERSION
            | CUDA_ERROR_NO_BINARY_FOR_GPU
            | CUDA_ERROR_UNKNOWN => Level::Error,
            _ if matches!(self.symbol, "cuInit" | "cuDriverGetVersion") => Level::Error,
            _ => Level::Warn,
        }
    }

    fn is_question(&self) -> bool {
        const QUESTIONS: [&str; 8] = [
            "cuPointerGet",
            "cuCtxGet",
            "cuDeviceGet",
            "cuMemHostGet",
            "cuMemGetAddressRange",
            "cuGetProcAddress",
            "cuFuncGetParamInfo",
            "cuKernelGetParamInfo",
        ];
        QUESTIONS.iter().any(|start| self.symbol.starts_with(start))
    }

    /// # Safety
    /// As for [`Self::call`].
    unsafe fn describe(&self, arguments: &[*const u8]) -> String {
        let mut text = format!("{}(", self.symbol);
        for (index, (parameter, &value)) in self.parameters.iter().zip(arguments).enumerate() {
            let mut bytes = [0; 8];
            // SAFETY: the value has `size` bytes, and no parameter's type has padding in its first eight.
            unsafe { value.copy_to_nonoverlapping(bytes.as_mut_ptr(), parameter.size.min(8)) };
            let bits = u64::from_le_bytes(bytes);
            let separator = if index == 0 { "" } else { ", " };
            let _ = write!(text, "{separator}{}: ", parameter.name.trim_start_matches("r#"));
            let _ = match parameter.kind {
                _ if parameter.size > 8 => write!(text, ".."),
                "f32" => write!(text, "{}", f32::from_bits(bits as u32)),
                "i32" | "CUdevice" => write!(text, "{}", bits as i32),
                _ if parameter.size < 8 || parameter.kind == "usize" => write!(text, "{bits}"),
                _ => write!(text, "{bits:#x}"),
            };
        }
        text + ")"
    }
}

const fn starts_with(text: &[u8], start: &[u8]) -> bool {
    match (text, start) {
        (_, []) => true,
        ([first, text @ ..], [wanted, start @ ..]) => *first == *wanted && starts_with(text, start),
        _ => false,
    }
}

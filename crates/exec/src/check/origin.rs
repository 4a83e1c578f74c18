//! Where the program allocated or freed something.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;

use backtrace::{Backtrace, BacktraceSymbol};

/// Frames of these belong to cardless, to Rust or to a language's way of calling C, and not to the program.
const FOREIGN_PREFIXES: [&str; 17] = [
    "backtrace::",
    "cardless",
    "std::",
    "core::",
    "alloc::",
    "__rust",
    "rust_",
    "__cuda",
    "ffi_",
    "_ctypes",
    "_call_function",
    "PyCFunc",
    "_ZNSt",
    "_ZN3cub",
    "_ZN4cuda",
    "_ZN6thrust",
    "_ZZN6thrust",
];

thread_local! {
    static STATED_CALLER: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// An API function or a kernel's `malloc`, and the place in the host program that called it.
#[derive(Clone, Debug)]
pub struct Origin {
    function: String,
    stack: Option<Arc<Backtrace>>,
}

impl Origin {
    /// A call of `function` that the program is making on this thread now.
    pub fn here(function: impl Into<String>) -> Self {
        let function = function.into();
        match STATED_CALLER.try_with(|place| place.borrow().clone()).ok().flatten() {
            Some(place) => Self::named(format!("{function} at {place}")),
            None => Self { function, stack: Some(Arc::new(Backtrace::new_unresolved())) },
        }
    }

    /// Something that has no place in the host program.
    pub fn named(function: impl Into<String>) -> Self {
        Self { function: function.into(), stack: None }
    }

    /// Until it is set to `None`, this thread's calls come from `place`: a line that no native frame shows, as in Python.
    pub fn set_caller(place: Option<String>) {
        _ = STATED_CALLER.try_with(|stated| stated.replace(place));
    }
}

impl fmt::Display for Origin {
    /// Reads the program's debug information, which can take a moment.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(mut stack) = self.stack.as_deref().cloned() else { return f.write_str(&self.function) };
        stack.resolve();
        let frames: Vec<_> = stack.frames().iter().flat_map(|frame| frame.symbols()).filter_map(Frame::of).collect();
        // A program that uses the runtime knows the call by the runtime's name for it.
        let runtime_call = frames.iter().map(|frame| &frame.symbol).find(|symbol| has_api_prefix(symbol, "cuda"));
        f.write_str(runtime_call.unwrap_or(&self.function))?;
        match program_frame(&frames) {
            Some(Frame { place: Some(place), .. }) => write!(f, " at {place}"),
            Some(Frame { symbol, .. }) => write!(f, " in `{symbol}`"),
            None => Ok(()),
        }
    }
}

struct Frame {
    symbol: String,
    place: Option<String>,
}

impl Frame {
    fn of(symbol: &BacktraceSymbol) -> Option<Self> {
        let place = symbol.filename().zip(symbol.lineno()).map(|(file, line)| {
            let file = std::env::current_dir().ok().and_then(|here| file.strip_prefix(here).ok()).unwrap_or(file);
            let column = symbol.colno().map_or(String::new(), |column| format!(":{column}"));
            format!("{}:{line}{column}", file.display())
        });
        Some(Self { symbol: format!("{:#}", symbol.name()?), place })
    }
}

/// The innermost frame of the program itself.
fn program_frame(frames: &[Frame]) -> Option<&Frame> {
    // nvcc launches a kernel through a stub, and that through a host function with the kernel's own name.
    let mut stub = "";
    frames.iter().find(|frame| {
        let name = frame.symbol.split('<').next().unwrap_or_default();
        if name.contains("__device_stub_") && stub.is_empty() {
            stub = name;
        }
        let is_header =
            frame.place.iter().any(|place| place.contains("/include/cccl/") || place.contains("/include/c++/"));
        let is_launcher = name.contains("__device_stub_") || (!name.is_empty() && stub.contains(name));
        !(is_launcher || is_header || is_foreign(&frame.symbol))
    })
}

fn has_api_prefix(name: &str, prefix: &str) -> bool {
    name.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(char::is_uppercase))
}

fn is_foreign(symbol: &str) -> bool {
    // The runtime's header has static templates, such as `_ZL10cudaMallocIfE...`.
    let name = symbol.trim_start_matches(['<', '&']).trim_start_matches("_ZL").trim_start_matches(char::is_numeric);
    let is_api = has_api_prefix(name, "cuda") || has_api_prefix(name, "cu") || name.starts_with("cuda::");
    is_api || symbol.contains(" as core::") || FOREIGN_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_of_program(symbols: &[&str]) -> Option<String> {
        let frames: Vec<_> = symbols.iter().map(|&symbol| Frame { symbol: symbol.into(), place: None }).collect();
        program_frame(&frames).map(|frame| frame.symbol.clone())
    }

    #[test]
    fn skips_the_frames_of_the_libraries_and_the_launch_stubs_of_nvcc() {
        let allocation = ["cardless_exec::check::origin::Origin::here", "cuMemAlloc_v2", "cudaMalloc<float>", "volume"];
        assert_eq!(first_of_program(&allocation).unwrap(), "volume");
        let launch = ["cuLaunchKernel", "_Z24__device_stub__Z4fillPiiPii", "_Z4fillPii", "main"];
        assert_eq!(first_of_program(&launch).unwrap(), "main");
        assert_eq!(first_of_program(&launch[..3]), None);
    }

    #[test]
    fn a_stated_caller_stands_for_the_stack() {
        Origin::set_caller(Some("train.py:12".into()));
        assert_eq!(Origin::here("cuMemAlloc").to_string(), "cuMemAlloc at train.py:12");
    }
}

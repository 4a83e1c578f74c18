//! Where the program allocated or freed something.

use std::backtrace::Backtrace;
use std::fmt;
use std::sync::Arc;

/// Frames of these belong to cardless, to Rust or to a language's way of calling C, and not to the program.
const FOREIGN_PREFIXES: [&str; 16] = [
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

/// An API function or a kernel's `malloc`, and the place in the host program that called it.
#[derive(Clone, Debug)]
pub struct Origin {
    function: String,
    stack: Option<Arc<Backtrace>>,
}

impl Origin {
    /// A call of `function` that the program is making on this thread now.
    pub fn here(function: impl Into<String>) -> Self {
        Self { function: function.into(), stack: Some(Arc::new(Backtrace::force_capture())) }
    }

    /// Something that has no place in the host program.
    pub fn named(function: impl Into<String>) -> Self {
        Self { function: function.into(), stack: None }
    }
}

impl fmt::Display for Origin {
    /// Reads the program's debug information, which can take a moment.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stack = self.stack.as_deref().map(Backtrace::to_string).unwrap_or_default();
        // A program that uses the runtime knows the call by the runtime's name for it.
        let runtime_call = frames(&stack).map(|frame| frame.symbol).find(|symbol| has_api_prefix(symbol, "cuda"));
        f.write_str(runtime_call.unwrap_or(&self.function))?;
        match program_frame(&stack) {
            Some(Frame { place: Some(place), .. }) => write!(f, " at {place}"),
            Some(Frame { symbol, .. }) => write!(f, " in `{symbol}`"),
            None => Ok(()),
        }
    }
}

#[derive(Debug, PartialEq)]
struct Frame<'a> {
    symbol: &'a str,
    place: Option<&'a str>,
}

/// Stable Rust gives a backtrace only as text: for each frame, a line with its number and symbol, and perhaps one with
/// "at" and its place.
fn frames(backtrace: &str) -> impl Iterator<Item = Frame<'_>> {
    let mut lines = backtrace.lines().map(str::trim).peekable();
    std::iter::from_fn(move || {
        let line = lines.next()?;
        let symbol =
            line.split_once(": ").filter(|(number, _)| number.parse::<u32>().is_ok()).map_or(line, |(_, rest)| rest);
        let place = lines.next_if(|line| line.starts_with("at ")).map(|line| line[3..].trim_start_matches("./"));
        Some(Frame { symbol, place })
    })
}

/// The innermost frame of the program itself.
fn program_frame(backtrace: &str) -> Option<Frame<'_>> {
    // nvcc launches a kernel through a stub, and that through a host function with the kernel's own name.
    let mut stub = "";
    frames(backtrace).find(|frame| {
        let name = frame.symbol.split('<').next().unwrap_or_default();
        if name.contains("__device_stub_") && stub.is_empty() {
            stub = name;
        }
        let is_header =
            frame.place.is_some_and(|place| place.contains("/include/cccl/") || place.contains("/include/c++/"));
        let is_launcher = name.contains("__device_stub_") || (!name.is_empty() && stub.contains(name));
        !(is_launcher || is_header || is_foreign(frame.symbol))
    })
}

fn has_api_prefix(name: &str, prefix: &str) -> bool {
    name.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(char::is_uppercase))
}

fn is_foreign(symbol: &str) -> bool {
    // The runtime's header has static templates, such as `_ZL10cudaMallocIfE...`.
    let name = symbol.trim_start_matches(['<', '&']).trim_start_matches("_ZL").trim_start_matches(char::is_numeric);
    let is_api = has_api_prefix(name, "cuda") || has_api_prefix(name, "cu") || name.starts_with("cuda::");
    is_api
        || symbol == "<unknown>"
        || symbol.contains(" as core::")
        || FOREIGN_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skips_the_frames_of_the_libraries() {
        let backtrace = "   0: cardless_exec::check::origin::Origin::here\n   1: <unknown>\n   2: cuMemAlloc_v2
   3: cudaMalloc<float>\n             at /cuda/include/cuda_runtime.h:760:22
   4: cube_volume\n             at ./volume.cu:31:13\n   5: main\n";
        assert_eq!(program_frame(backtrace), Some(Frame { symbol: "cube_volume", place: Some("volume.cu:31:13") }));
        assert_eq!(program_frame("   0: <unknown>\n"), None);
    }

    #[test]
    fn skips_the_launch_stubs_of_nvcc() {
        let backtrace = "0: cuLaunchKernel\n1: _Z24__device_stub__Z4fillPiiPii\n2: _Z4fillPii\n3: main\n";
        assert_eq!(program_frame(backtrace), Some(Frame { symbol: "main", place: None }));
    }
}

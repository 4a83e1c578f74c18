//! Where the program allocated or freed something.

use std::backtrace::Backtrace;
use std::fmt;
use std::sync::Arc;

/// Frames of these belong to cardless, to Rust or to a language's way of calling C, and not to the program.
const FOREIGN_PREFIXES: [&str; 11] = [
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
        f.write_str(&self.function)?;
        match self.stack.as_ref().and_then(|stack| program_frame(&stack.to_string())) {
            Some(frame) => write!(f, " in {frame}"),
            None => Ok(()),
        }
    }
}

/// The innermost frame of the program itself. Stable Rust gives a backtrace only as text: for each frame, a line with
/// its number and symbol, and perhaps one with "at" and its place.
fn program_frame(backtrace: &str) -> Option<String> {
    let mut lines = backtrace.lines().map(str::trim).peekable();
    while let Some(line) = lines.next() {
        let symbol =
            line.split_once(": ").filter(|(number, _)| number.parse::<u32>().is_ok()).map_or(line, |(_, rest)| rest);
        let place = lines.next_if(|line| line.starts_with("at ")).map(|line| line[3..].trim_start_matches("./"));
        if !is_foreign(symbol) {
            return Some(place.map_or(symbol.to_owned(), |place| format!("{symbol} at {place}")));
        }
    }
    None
}

fn is_foreign(symbol: &str) -> bool {
    let name = symbol.trim_start_matches(['<', '&']).trim_start_matches("cudaError ");
    let is_api = ["cuda", "cu"].iter().any(|prefix| {
        name.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(char::is_uppercase) || rest.starts_with("::"))
    });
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
        assert_eq!(program_frame(backtrace).as_deref(), Some("cube_volume at volume.cu:31:13"));
        assert_eq!(program_frame("   0: <unknown>\n"), None);
    }
}

//! What is written to standard error.

use std::fmt::Display;
use std::io::Write;

use cardless_abi::CUresult;
use parking_lot::Mutex;

use crate::settings::Settings;
use crate::{Driver, Error};

/// At the default level, how often one function's failures with one status are printed.
const REPEATS: u32 = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Off,
    /// Kernel faults, invalid PTX, bad settings, and what is not supported.
    Error,
    /// Also misused calls, though not without end.
    #[default]
    Warn,
    /// Every call that fails, even those that programs use as questions.
    Info,
    /// Every call, with its arguments.
    Debug,
}

pub fn is_enabled(level: Level) -> bool {
    level <= Settings::log_level()
}

/// Prints `error` as a failure of `source`, which is a function of the API or a kernel.
pub fn failure(level: Level, source: &str, error: &Error) {
    if !is_enabled(level) {
        return;
    }
    // A forked child must not wait for a lock that one of its parent's threads held.
    let is_counted = !is_enabled(Level::Info) && !Driver::is_forked();
    let count = if is_counted { count(source, error.status()) } else { 0 };
    if count > REPEATS && level != Level::Error || count > 10 * REPEATS {
        return;
    }
    let mut text = format!("cardless: {source}: {error} ({:?})\n", error.status());
    if let Some(help) = error.help() {
        text += &format!("  help: {help}\n");
    }
    if count == if level == Level::Error { 10 * REPEATS } else { REPEATS } {
        text += "  note: more failures like this are not shown; CARDLESS_LOG=info shows all\n";
    }
    write(&text);
}

pub fn line(level: Level, message: impl Display) {
    if is_enabled(level) {
        write(&format!("cardless: {message}\n"));
    }
}

/// One write, so that lines of different threads and processes do not mix. A closed standard error is no failure.
pub(crate) fn write(text: &str) {
    let _ = RawStderr.write_all(text.as_bytes());
}

/// Standard error without the lock that `std` puts round it.
struct RawStderr;

impl Write for RawStderr {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        Ok(rustix::io::write(std::io::stderr(), bytes)?)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

fn count(source: &str, status: CUresult) -> u32 {
    static SEEN: Mutex<Vec<(String, CUresult, u32)>> = Mutex::new(Vec::new());
    let mut seen = SEEN.lock();
    match seen.iter_mut().find(|entry| entry.0 == source && entry.1 == status) {
        Some((.., count)) => {
            *count = count.saturating_add(1);
            *count
        }
        None => {
            seen.push((source.to_owned(), status, 1));
            1
        }
    }
}

//! What is written to standard error.

use std::ffi::OsStr;
use std::fmt::Display;
use std::fs::File;
use std::io::Write;

use cardless_abi::CUresult;
pub use cardless_settings::Level;
use cardless_settings::Settings;
use parking_lot::Mutex;

use crate::{Driver, Error, environment, journal};

/// Below [`Level::Info`], how often one function's failures with one status are printed.
const REPEATED_WARNINGS: u32 = 3;
const REPEATED_ERRORS: u32 = 30;

pub fn is_enabled(level: Level) -> bool {
    level <= Settings::log_level()
}

/// Prints `error` as a failure of `source`, which is a function of the API or a kernel.
pub fn failure(level: Level, source: &'static str, error: &Error) {
    // A forked child must not wait for a lock that one of its parent's threads held.
    let may_lock = !Driver::is_forked();
    if may_lock {
        journal::record(source, error);
        if let Some(file) = Driver::if_running().and_then(|_| environment::get().log_file.as_ref()) {
            append_to(file, &journal::line(source, error));
        }
    }
    if !is_enabled(level) {
        return;
    }
    let count = if may_lock && !is_enabled(Level::Info) { count(source, error.status()) } else { 0 };
    let most = if level == Level::Error { REPEATED_ERRORS } else { REPEATED_WARNINGS };
    if count > most {
        return;
    }
    let mut text = journal::line(source, error);
    if let Some(help) = error.help() {
        text += &format!("  help: {help}\n");
    }
    if count == most {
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

/// For `CUDA_LOG_FILE`. As on the card, a file that cannot be written is no failure.
fn append_to(file: &OsStr, text: &str) {
    match file.to_str() {
        Some("stderr") => write(text),
        Some("stdout") => _ = rustix::io::write(std::io::stdout(), text.as_bytes()),
        _ => _ = File::options().append(true).create(true).open(file).map(|mut file| file.write_all(text.as_bytes())),
    }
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

fn count(source: &'static str, status: CUresult) -> u32 {
    static SEEN: Mutex<Vec<(&str, CUresult, u32)>> = Mutex::new(Vec::new());
    let mut seen = SEEN.lock();
    match seen.iter_mut().find(|entry| entry.0 == source && entry.1 == status) {
        Some((.., count)) => {
            *count = count.saturating_add(1);
            *count
        }
        None => {
            seen.push((source, status, 1));
            1
        }
    }
}

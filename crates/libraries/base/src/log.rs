//! What is written to standard error, in the driver's form and under its `CARDLESS_LOG`.

use std::cell::RefCell;
use std::ffi::{CStr, CString};
use std::io::Write;

use cardless_settings::{Level, Settings};
use parking_lot::Mutex;

use crate::{Call, Class, Error, Function};

/// Below [`Level::Info`], how often one function's failures with one status are printed.
const REPEATS: u32 = 3;

thread_local! {
    static LAST_FAILURE: RefCell<CString> = RefCell::default();
}

/// Looks at the message of this thread's last failure, which stays where it is until the next.
pub fn with_last_failure<R>(look: impl FnOnce(&CStr) -> R) -> R {
    LAST_FAILURE.with_borrow(|message| look(message))
}

pub(crate) fn call(call: &Call) {
    if Settings::log_level() == Level::Debug {
        write(&format!("cardless: {}\n", call.describe()));
    }
}

/// Makes `error` this thread's last failure.
pub fn remember(error: &Error) {
    // A destructor may make a call after the thread's variables have gone.
    let _ = LAST_FAILURE.try_with(|last| last.replace(CString::new(error.message()).unwrap_or_default()));
}

pub(crate) fn failure(function: &Function, error: &Error) {
    remember(error);
    let level = match error.class() {
        Class::Missing | Class::Internal => Level::Error,
        Class::Answer(_) => Level::Info,
        _ => Level::Warn,
    };
    let status = error.status(function.library);
    let count = if Settings::log_level() < Level::Info { count(function.name, status) } else { 0 };
    if level > Settings::log_level() || count > REPEATS {
        return;
    }
    let status = function.library.statuses.name(status.into()).unwrap_or_default().to_string_lossy();
    let mut text = format!("cardless: {}: {} ({status})\n", function.name, error.message());
    if let Some(help) = error.advice() {
        text += &format!("  help: {help}\n");
    }
    if count == REPEATS {
        text += "  note: more failures like this are not shown; CARDLESS_LOG=info shows all\n";
    }
    write(&text);
}

fn count(function: &'static str, status: i32) -> u32 {
    static SEEN: Mutex<std::collections::BTreeMap<(&str, i32), u32>> = Mutex::new(std::collections::BTreeMap::new());
    let mut seen = SEEN.lock();
    let count = seen.entry((function, status)).or_default();
    *count = count.saturating_add(1);
    *count
}

fn write(text: &str) {
    // A closed standard error is not the program's problem.
    let _ = std::io::stderr().write_all(text.as_bytes());
}

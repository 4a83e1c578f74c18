//! Keeps LLVM's destructors, which run when the process exits, from running under a thread that compiles.
//!
//! Exit handlers run newest first, and LLVM registers some even while it compiles. Only the destructors of the exiting
//! thread's own variables come before them all, so the main thread has one. For an exit from another thread, there
//! is a handler.
//!
//! A `fork` waits too: a child that is made while LLVM registers a handler inherits the C library's lock on them, and
//! hangs in its own exit.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use parking_lot::{RwLock, RwLockReadGuard};

static IN_USE: RwLock<()> = RwLock::new(());
static FORKING: RwLock<()> = RwLock::new(());
/// The process that last held them. A forked child has none of its threads.
static USER: AtomicU32 = AtomicU32::new(0);

/// Delays the exit, and any fork, for as long as it lives. There is none once the exit has begun.
pub(crate) fn hold() -> Option<[RwLockReadGuard<'static, ()>; 2]> {
    static WATCH_FORKS: Once = Once::new();
    USER.store(std::process::id(), SeqCst);
    // SAFETY: the handlers live as long as the process, since the library is never unloaded.
    WATCH_FORKS.call_once(|| _ = unsafe { libc::pthread_atfork(Some(before_fork), Some(after_fork), None) });
    Some([FORKING.read_recursive(), IN_USE.try_read()?])
}

fn is_user() -> bool {
    USER.load(SeqCst) == std::process::id()
}

extern "C" fn before_fork() {
    if is_user() {
        std::mem::forget(FORKING.write());
    }
}

extern "C" fn after_fork() {
    if is_user() {
        // SAFETY: this thread took the lock in `before_fork`.
        unsafe { FORKING.force_unlock_write() };
    }
}

extern "C" fn close() {
    static IS_CLOSED: AtomicBool = AtomicBool::new(false);
    if !IS_CLOSED.swap(true, SeqCst) {
        std::mem::forget(IN_USE.try_write().or_else(|| is_user().then(|| IN_USE.write())));
    }
}

/// Gets ahead of the handlers that LLVM has registered so far.
pub(super) fn register_handler() {
    // SAFETY: the handler lives as long as the process, since the library is never unloaded.
    unsafe { libc::atexit(close) };
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = watch_main_thread;

extern "C" fn watch_main_thread() {
    struct Watch;
    impl Drop for Watch {
        fn drop(&mut self) {
            close();
        }
    }
    thread_local!(static WATCH: Watch = const { Watch });
    if rustix::thread::gettid() == rustix::process::getpid() {
        _ = WATCH.try_with(|_| ());
    }
}

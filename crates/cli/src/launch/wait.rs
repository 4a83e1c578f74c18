//! Running a program as a child, for subcommands that have more to do once it ends.

use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};

use libc::c_int;

use super::cannot_start;
use crate::error::Result;

const FORWARDED: [c_int; 7] =
    [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2, libc::SIGALRM];

/// Runs `command` to its end, and passes on the signals sent to this process. Call it before starting any thread.
pub fn wait_for(command: &mut Command) -> Result<ExitStatus> {
    let awaited = signal_set(FORWARDED.into_iter().chain([libc::SIGCHLD]));
    let previous = set_mask(libc::SIG_BLOCK, &awaited);
    // SAFETY: the closure makes only async-signal-safe calls, and `SIG_DFL` is a valid disposition.
    unsafe {
        // An ignored SIGCHLD, which a parent can hand down, would never arrive.
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        command.pre_exec(move || {
            set_mask(libc::SIG_SETMASK, &previous);
            // SIGKILL cannot be passed on, and a time limit that sends it must not leave the program spinning.
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        });
    }
    let status = forward_until_exit(command, &awaited);
    set_mask(libc::SIG_SETMASK, &previous);
    status
}

fn forward_until_exit(command: &mut Command, awaited: &libc::sigset_t) -> Result<ExitStatus> {
    let mut child = command.spawn().map_err(|error| cannot_start(command, &error))?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
        // SAFETY: `info` is zeroed and writable, and the child has not been reaped, so its id is still its own.
        unsafe {
            let signal = libc::sigwaitinfo(awaited, info.as_mut_ptr());
            // The terminal signals the whole process group, so the child already has that one.
            if FORWARDED.contains(&signal) && info.assume_init().si_code != libc::SI_KERNEL {
                libc::kill(child.id() as libc::pid_t, signal);
            }
        }
    }
}

/// Ends as the child did: returns its exit status, or dies of its signal.
pub fn exit_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or(1) as u8);
    };
    // SAFETY: these calls take no pointers but to the limit, which outlives its call.
    unsafe {
        // A core dump of this process would only overwrite the child's.
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    ExitCode::from(128 + signal as u8)
}

fn signal_set(signals: impl Iterator<Item = c_int>) -> libc::sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        signals.for_each(|signal| _ = libc::sigaddset(set.as_mut_ptr(), signal));
        set.assume_init()
    }
}

/// Changes the blocked signals, and returns those that were blocked before.
fn set_mask(how: c_int, set: &libc::sigset_t) -> libc::sigset_t {
    let mut previous = *set;
    // SAFETY: both sets are valid.
    unsafe { libc::pthread_sigmask(how, set, &mut previous) };
    previous
}

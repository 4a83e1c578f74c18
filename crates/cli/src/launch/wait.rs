//! Running a program as a child, for subcommands that have more to do once it ends.

use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};

use std::time::{Duration, Instant};

use libc::c_int;
use rustix::process::{self, Pid, Signal, WaitOptions};

use super::cannot_start;
use crate::error::Result;

const FORWARDED: [c_int; 7] =
    [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2, libc::SIGALRM];

/// After one of these, nothing that the program started is left running.
const ENDING: [c_int; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];
/// How long those get to end by themselves.
const GRACE: Duration = Duration::from_secs(2);

/// Runs `command` to its end, and passes on the signals sent to this process. Call it before starting any thread.
pub(super) fn wait_for(command: &mut Command) -> Result<ExitStatus> {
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
    // Orphans then become children of this process, which can find and end them.
    _ = process::set_child_subreaper(Some(process::getpid()));
    let child = command.spawn().map_err(|error| cannot_start(command, &error))?.id() as libc::pid_t;
    let mut is_ending = false;
    loop {
        while let Some((pid, status)) = process::wait(WaitOptions::NOHANG).map_err(std::io::Error::from)? {
            if pid.as_raw_pid() == child {
                if is_ending {
                    end_orphans();
                }
                return Ok(ExitStatus::from_raw(status.as_raw()));
            }
        }
        let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
        // SAFETY: `info` is zeroed and writable, and the child has not been reaped, so its id is still its own.
        unsafe {
            let signal = libc::sigwaitinfo(awaited, info.as_mut_ptr());
            is_ending |= ENDING.contains(&signal);
            // The terminal signals the whole process group, so the child already has that one.
            if FORWARDED.contains(&signal) && info.assume_init().si_code != libc::SI_KERNEL {
                libc::kill(child, signal);
            }
        }
    }
}

/// Each that ends hands its own children to this process, so it goes on until there are none.
fn end_orphans() {
    let (start, mut asked) = (Instant::now(), std::collections::HashSet::new());
    while process::wait(WaitOptions::NOHANG).is_ok() && start.elapsed() < 2 * GRACE {
        let is_late = start.elapsed() > GRACE;
        for orphan in children().into_iter().filter(|&orphan| asked.insert(orphan) || is_late) {
            _ = process::kill_process(orphan, if is_late { Signal::KILL } else { Signal::TERM });
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn children() -> Vec<Pid> {
    let list = std::fs::read_to_string("/proc/thread-self/children").unwrap_or_default();
    list.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)).collect()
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

//! A program that forks, exits, unloads the driver or is interrupted ends as it would without us.

use std::io::{BufRead, BufReader};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use crate::{cardless, compile, succeed};

static PROGRAM: LazyLock<PathBuf> =
    LazyLock::new(|| compile(Path::new(env!("CARGO_TARGET_TMPDIR")), "survive", &["survive.c", "-pthread"]));

fn survive(verb: &str, arguments: &[&str]) -> Command {
    let mut command = cardless();
    command.args([verb, "--"]).arg(&*PROGRAM).args(arguments);
    command
}

#[test]
fn a_forked_child_gets_an_error_and_its_parent_goes_on() {
    succeed(&mut survive("run", &["fork"]));
}

#[test]
fn exit_does_not_wait_for_kernels_or_trip_over_them() {
    for microseconds in ["0", "300", "3000", "30000", "100000"] {
        succeed(&mut survive("run", &["exit", microseconds]));
    }
}

#[test]
fn kernels_outlive_dlclose() {
    succeed(&mut survive("run", &["dlclose"]));
}

#[test]
fn ctrl_c_ends_a_wait_for_a_kernel() {
    for verb in ["run", "check"] {
        let mut command = survive(verb, &["wait"]);
        // SAFETY: `signal` may be called after a fork. A shell starts its background jobs with this one ignored.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                Ok(())
            })
        };
        let mut child = command.process_group(0).stdout(Stdio::piped()).spawn().unwrap();
        assert_eq!(BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "waiting");
        // SAFETY: the group is the child's own, as a terminal's foreground job has.
        unsafe { libc::killpg(child.id() as i32, libc::SIGINT) };
        assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGINT), "{verb}");
    }
}

//! A machine with few processors to spare, or no LLVM that will do.

use std::os::unix::process::CommandExt;
use std::path::Path;

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::{cardless, compile, stderr, succeed, work};

/// The worker threads of a program that may use so many processors.
fn workers(processors: usize, threads: &str) -> usize {
    let (allowed, mut chosen) = (sched_getaffinity(None).unwrap(), CpuSet::new());
    (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).take(processors).for_each(|cpu| chosen.set(cpu));
    let mut command = cardless();
    command.args(["run", "--engine", "interpreter", "--threads", threads]).arg(&*work::PROGRAM);
    // SAFETY: one system call.
    unsafe { command.pre_exec(move || Ok(sched_setaffinity(None, &chosen)?)) };
    succeed(&mut command).matches("cardless-worker").count()
}

#[test]
fn threads_follow_the_affinity_unless_they_are_set() {
    // The thread that runs a stream is the first of them.
    assert_eq!(workers(1, ""), 0);
    assert_eq!(workers(2, ""), std::thread::available_parallelism().unwrap().get().min(2) - 1);
    assert_eq!(workers(1, "3"), 2);
}

#[test]
fn without_a_usable_llvm_one_line_says_why_and_kernels_are_interpreted() {
    let folder = tempfile::tempdir().unwrap();
    let old = compile(folder.path(), "libLLVM-15.so.1", &["old_llvm.c", "-shared", "-fPIC"]);
    let cases = [
        (Path::new("/no/such/libLLVM.so"), "No such file"),
        (Path::new(env!("CARGO_MANIFEST_PATH")), "invalid ELF header"),
        (&old, "it is older"),
    ];
    for (library, cause) in cases {
        let output =
            cardless().env("CARDLESS_LLVM", library).arg("run").arg(&*work::PROGRAM).arg("50").output().unwrap();
        let said = stderr(&output);
        assert!(output.status.success() && said.lines().count() == 1, "{said}");
        assert!(["using the interpreter", cause, "apt install"].iter().all(|part| said.contains(part)), "{said}");
    }
}

//! `check` passes only if everything that the program wanted to run was checked, and all that was found was read.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;
use std::sync::LazyLock;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::check::check;
use crate::{cardless, compile, stderr, succeed};

const OVERRUN: &str = "st.global.u32 [p + 4], 1;";

static PROGRAM: LazyLock<String> = LazyLock::new(|| {
    compile(Path::new(env!("CARGO_TARGET_TMPDIR")), "careless", &["careless.c"]).display().to_string()
});

#[test]
fn a_sound_run_counts_its_launches_and_memory_freed_at_exit_is_no_leak() {
    let (output, report, _) = check(&[], &[&PROGRAM, "ret;", ""]);
    assert_eq!((output.status.code(), &report["launches"], &report["warnings"]), (Some(0), &json!(1), &json!([])));
    assert_eq!(stderr(&output), "cardless check: no findings, 1 launch checked\n");
    let (output, report, _) = check(&[], &["true"]);
    assert_eq!((output.status.code(), &report["launches"]), (Some(0), &json!(0)));
}

#[test]
fn a_kernel_that_does_not_run_or_finish_fails_unless_it_is_suppressed() {
    for (body, habit, kind) in [
        ("nonsense;", "", "unchecked"),
        ("ret;", "empty-grid", "unchecked"),
        ("ret;", "own-runtime", "unchecked"),
        ("trap;", "", "kernel-fault"),
        ("again: bra again;", "", "kernel-fault"),
    ] {
        let timeout = if body.contains("again") { "0.2" } else { "100" };
        let (output, report, sarif) = check(&["--timeout", timeout], &[&PROGRAM, body, habit]);
        assert_eq!((output.status.code(), &report["findings"][0]["kind"]), (Some(1), &json!(kind)), "{body} {habit}");
        for result in sarif["runs"][0]["results"].as_array().unwrap() {
            assert!(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].is_string(), "{result}");
        }
        assert!(check(&["--timeout", timeout, "--suppress", kind], &[&PROGRAM, body, habit]).0.status.success());
    }
}

#[test]
fn a_finding_survives_the_programs_habits_or_its_loss_fails_the_run() {
    for (habit, kind) in [("descriptors", "out-of-bounds"), ("clearenv", "out-of-bounds"), ("full-disk", "unchecked")] {
        let (output, report, _) = check(&[], &["sh", "-c", "$0 \"$1\" $2; true", &PROGRAM, OVERRUN, habit]);
        assert_eq!((output.status.code(), &report["findings"][0]["kind"]), (Some(1), &json!(kind)), "{habit}");
    }
}

#[test]
fn a_relative_folder_outlasts_chdir_and_a_damaged_line_is_named() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("found")).unwrap();
    let mut run = cardless();
    run.current_dir(&folder).env("CARDLESS_CHECK", "found").env("PWD", folder.path());
    succeed(run.args(["run", &PROGRAM, OVERRUN, "chdir"]));
    let report =
        |suppressed| cardless().args(["report", "--suppress", suppressed]).arg(folder.path()).output().unwrap();
    assert!(stderr(&report("leak")).contains("error[out-of-bounds]") && report("*").status.success());
    fs::write(folder.path().join("1.jsonl"), "\n{\"key\":1,\"cou").unwrap();
    assert!(!report("*").status.success() && stderr(&report("*")).contains("line 2 of"));
}

#[test]
fn a_signal_to_end_leaves_no_descendant_running() {
    let script = "sh -c 'sleep 100 & echo $!; wait' & wait";
    let mut command = cardless().args(["check", "sh", "-c", script]).stdout(Stdio::piped()).spawn().unwrap();
    let sleeper = BufReader::new(command.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    kill_process(Pid::from_child(&command), Signal::TERM).unwrap();
    assert!(!command.wait().unwrap().success() && !Path::new("/proc").join(sleeper).exists());
}

//! `cardless check` from end to end. `suites/bugs` has the many kinds of bug.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Output;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::{cardless, compile, stderr, stdout};

static PROGRAM: LazyLock<String> =
    LazyLock::new(|| compile(Path::new(env!("CARGO_TARGET_TMPDIR")), "buggy", &["buggy.c"]).display().to_string());

/// The output, the JSON and the SARIF.
pub fn check(options: &[&str], command: &[&str]) -> (Output, Value, Value) {
    let folder = tempfile::tempdir().unwrap();
    let mut check = cardless();
    check.current_dir(&folder).args(["check", "--json", "json", "--sarif", "sarif"]).args(options);
    let output = check.arg("--").args(command).output().unwrap();
    let read = |name| serde_json::from_slice(&std::fs::read(folder.path().join(name)).unwrap()).unwrap();
    (output, read("json"), read("sarif"))
}

#[test]
fn only_findings_that_are_not_suppressed_fail_the_run() {
    let (output, report, _) = check(&[], &[&PROGRAM, "idle", "wait"]);
    assert_eq!((output.status.code(), &report["findings"]), (Some(0), &json!([])));
    assert_eq!(report["warnings"][0]["kind"], "leak");
    assert_eq!(check(&[], &[&PROGRAM, "overrun", "wait"]).0.status.code(), Some(1));
    let (output, report, _) = check(&["--suppress", "out-of-bounds:over*"], &[&PROGRAM, "overrun", "wait"]);
    assert_eq!((output.status.code(), &report["suppressed"]), (Some(0), &json!(1)));
}

#[test]
fn a_crash_or_an_early_exit_loses_no_finding() {
    for (ending, signal) in [("crash", Some(libc::SIGABRT)), ("leave", None)] {
        let (output, report, _) = check(&[], &[&PROGRAM, "overrun", ending]);
        assert_eq!((output.status.signal(), &report["findings"][0]["kind"]), (signal, &json!("out-of-bounds")));
    }
}

#[test]
fn child_processes_add_up_and_the_status_is_the_program_s() {
    let (output, report, _) = check(&[], &["sh", "-c", "$0 overrun wait & $0 overrun wait; wait; exit 5", &PROGRAM]);
    assert_eq!((output.status.code(), &report["processes"]), (Some(5), &json!(2)));
    assert_eq!((report["findings"].as_array().unwrap().len(), &report["findings"][0]["count"]), (1, &json!(2)));
}

#[test]
fn a_hostile_file_name_stays_text() {
    let (output, report, sarif) = check(&[], &[&PROGRAM, "overrun", "wait"]);
    assert!(stderr(&output).contains(r"--> \u{1b}[2J[x](y){0}.cu:7"), "{}", stderr(&output));
    assert_eq!(report["findings"][0]["file"], "\x1b[2J[x](y){0}.cu");
    let location = &sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(location["artifactLocation"]["uri"], "%1B%5B2J%5Bx%5D%28y%29%7B0%7D.cu");
}

#[test]
fn without_the_checker_stuck_and_endless_kernels_fail_by_name() {
    for (options, kernel, status) in [(&[][..], "stuck", "719\n"), (&["--timeout", "0.05"], "endless", "702\n")] {
        let output = cardless().arg("run").args(options).args(["--", &PROGRAM, kernel, "wait"]).output().unwrap();
        assert_eq!(stdout(&output), status);
        assert!(stderr(&output).contains(&format!("`{kernel}`")), "{}", stderr(&output));
    }
}

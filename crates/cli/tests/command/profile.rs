//! `cardless profile` from end to end. `suites/profile` compares its counts with the card's.

use std::path::Path;
use std::process::Output;
use std::sync::LazyLock;

use serde_json::Value;

use crate::{cardless, compile, stderr};

static PROGRAM: LazyLock<String> =
    LazyLock::new(|| compile(Path::new(env!("CARGO_TARGET_TMPDIR")), "strided", &["strided.c"]).display().to_string());

fn profile(folder: &Path, options: &[&str], command: &[&str]) -> Output {
    cardless().current_dir(folder).arg("profile").args(options).arg("--").args(command).output().unwrap()
}

#[test]
fn counts_add_up_over_processes_and_names_stay_text() {
    let folder = tempfile::tempdir().unwrap();
    let output =
        profile(folder.path(), &["--json", "json", "--html", "html"], &["sh", "-c", "$0 32; $0 32 leave", &PROGRAM]);
    let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    let report: Value = serde_json::from_str(&read("json")).unwrap();
    let counts =
        ["launches", "global_load_sectors", "global_store_requests", "global_store_sectors", "shared_store_wavefronts"];
    assert_eq!(counts.map(|count| report["kernels"][0][count].clone()), [2, 4, 4, 128, 128]);
    assert_eq!(["bytes_to_device", "launches"].map(|count| report["program"][count].clone()), [8, 2]);
    let (text, page) = (stderr(&output), read("html"));
    assert!(text.contains("waste[bank-conflict]: shared stores take 128 wavefronts where 4 would do"), "{text}");
    assert!(output.status.success() && !text.contains('\u{1b}'), "{text}");
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script"), "{page}");
}

#[test]
fn a_baseline_fails_only_a_kernel_that_got_worse() {
    let folder = tempfile::tempdir().unwrap();
    profile(folder.path(), &["--json", "earlier"], &[&PROGRAM, "2"]);
    let against = |options: &[&str], stride| {
        profile(folder.path(), &[&["--baseline", "earlier"], options].concat(), &[&PROGRAM, stride])
    };
    assert_eq!(["1", "2", "4"].map(|stride| against(&[], stride).status.code()), [Some(0), Some(0), Some(1)]);
    assert!(stderr(&against(&["--kernel", "other*"], "2")).contains("no kernel that ran is in the baseline"));
    std::fs::write(folder.path().join("earlier"), "{}").unwrap();
    assert!(stderr(&against(&[], "2")).contains("cannot use earlier as a baseline: missing field"));
}

//! The CUDA libraries in a program: how they are found, and what they do beyond the values that `suites/conformance` has.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::check::check;
use crate::{cardless, compile, library_folder, stderr, stdout, succeed};

fn link(folder: &Path, first: &[&str]) -> PathBuf {
    let ours = format!("-L{}", library_folder(&mut cardless()).display());
    let libraries = [&ours, "-lcudart", "-lcublas", "-lnccl", "-lnvidia-ml"];
    compile(folder, "libraries", &[&["-g", "libraries.c"], first, &libraries].concat())
}

static PROGRAM: LazyLock<String> =
    LazyLock::new(|| link(Path::new(env!("CARGO_TARGET_TMPDIR")), &[]).display().to_string());

/// What a run that must succeed prints, and what it complains of.
fn run(arguments: &[&str]) -> (String, String) {
    let output = cardless().arg("run").args(arguments).output().unwrap();
    assert!(output.status.success(), "{arguments:?}: {}", stderr(&output));
    (stdout(&output), stderr(&output))
}

#[test]
fn a_captured_product_runs_with_each_launch_and_is_no_finding() {
    let (output, report, _) = check(&[], &[&PROGRAM, "products"]);
    assert!(output.status.success(), "{report}");
}

#[test]
fn the_checker_sees_what_a_call_reads_and_writes() {
    for (bug, kind) in [("overrun", "out-of-bounds"), ("unwritten", "uninitialised"), ("race", "stream-race")] {
        let finding = &check(&[], &[&PROGRAM, bug]).1["findings"][0];
        assert!(finding["kind"].as_str().unwrap().starts_with(kind), "{finding}");
        assert!(finding.to_string().contains("cublasSgemm"), "{finding}");
    }
}

#[test]
fn mistakes_name_the_argument_and_what_is_missing_names_itself() {
    let (_, complaints) = run(&[&PROGRAM, "mistakes"]);
    for line in
        ["ldb is 1, but must be at least 2", "alpha points to device memory", "cublasXtCreate: this function is not"]
    {
        assert!(complaints.contains(line), "{complaints}");
    }
}

#[test]
fn a_copy_that_is_found_by_an_rpath_or_opened_by_path_is_redirected() {
    let folder = tempfile::tempdir().unwrap();
    let flags = ["-shared", "-fPIC", "-Wl,-soname,libcublas.so.12", "their_cublas.c"];
    let theirs = compile(folder.path(), "libcublas.so.12", &flags).display().to_string();
    let rpath = format!("-Wl,--disable-new-dtags,-rpath,{}", folder.path().display());
    run(&[link(folder.path(), &[&theirs, &rpath]).to_str().unwrap(), "products"]);
    run(&[&PROGRAM, "open", &theirs]);
}

#[test]
fn nvml_describes_the_devices_without_starting_the_driver() {
    run(&[&PROGRAM, "management"]);
    let query = "run --devices 3 --memory 1G -- nvidia-smi --query-gpu=index,memory.total --format=csv,noheader";
    assert_eq!(succeed(cardless().args(query.split(' '))), "0, 1024 MiB\n1, 1024 MiB\n2, 1024 MiB\n");
}

#[test]
fn ranks_meet_in_one_thread_or_in_four_processes() {
    run(&[&PROGRAM, "threads"]);
    assert_eq!(run(&["--devices", "4", &PROGRAM, "sound", "in processes"]), ("0 failed\n".into(), String::new()));
}

#[test]
fn ranks_that_cannot_finish_all_fail_and_say_why() {
    for (bug, cause) in [
        ("died", "rank 2, which has exited or died"),
        ("mismatch", "but rank 3 called ncclAllReduce(2 of CUDA_R_32F, Sum)"),
        ("deadlock", "the ranks wait for each other"),
        ("shared", "ranks 0 and 1 are on one device"),
    ] {
        let (count, complaints) = run(&["--devices", "4", &PROGRAM, bug, "in processes"]);
        assert!(count == "4 failed\n" && complaints.contains(cause), "{bug}: {count}{complaints}");
    }
}

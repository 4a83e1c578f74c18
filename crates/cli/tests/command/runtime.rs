//! Programs that use the runtime API, linked in each way. `suites/clients` does the same with nvcc's own output.

use std::path::Path;
use std::process::Command;

use crate::{cardless, compile, library_folder, stderr, stdout, succeed};

const STATIC: [&str; 2] = ["app.c", "static_runtime.c"];

fn expected(release: u32) -> String {
    let not_supported = if release <= 10000 { 71 } else { 801 };
    format!("runtime {release}, sum 600, answer 42, {not_supported} cudaErrorNotSupported\n")
}

fn compile_static(folder: &Path, name: &str, flags: &[&str]) -> std::path::PathBuf {
    compile(folder, name, &[&STATIC, flags].concat())
}

#[test]
fn each_shared_runtime_works_without_the_command_and_names_what_it_refuses() {
    let (folder, libraries) = (tempfile::tempdir().unwrap(), library_folder(&mut cardless()));
    for (soname, release) in
        [("9.2", 9020), ("10.0", 10000), ("10.2", 10020), ("11.0", 11080), ("12", 12090), ("13", 13050)]
    {
        let runtime = libraries.join(format!("libcudart.so.{soname}"));
        let program = compile(folder.path(), "app", &["app.c", runtime.to_str().unwrap()]);
        let output = Command::new(program).env("LD_LIBRARY_PATH", &libraries).output().unwrap();
        assert_eq!(stdout(&output), expected(release));
        assert!(stderr(&output).starts_with("cardless: cudaVDPAUGetDevice is not supported"), "{}", stderr(&output));
    }
}

#[test]
fn a_launch_reads_the_fields_of_a_bound_texture_reference() {
    let (folder, runtime) = (tempfile::tempdir().unwrap(), library_folder(&mut cardless()).join("libcudart.so.11.0"));
    let program = compile(folder.path(), "app", &["texture_reference.c", runtime.to_str().unwrap()]);
    assert_eq!(succeed(cardless().arg("run").arg(program)), "20\n17.5\n");
}

#[test]
fn the_runtime_has_functions_that_are_newer_than_the_driver() {
    let (folder, runtime) = (tempfile::tempdir().unwrap(), library_folder(&mut cardless()).join("libcudart.so.13"));
    let program = compile(folder.path(), "app", &["newer_runtime.c", runtime.to_str().unwrap()]);
    let expected = "node 1 of type 3 with data, agreed\n16 of 132 multiprocessors\n";
    assert_eq!(succeed(cardless().arg("run").arg(program)), expected);
}

#[test]
fn a_static_runtime_in_the_program_is_redirected() {
    let folder = tempfile::tempdir().unwrap();
    for (flag, release) in [("-O1", 13000), ("-no-pie", 13000), ("-DCUDA_12", 12040), ("-Wl,--hash-style=sysv", 13000)]
    {
        let program = compile_static(folder.path(), "app", &[flag]);
        assert_eq!(succeed(cardless().arg("run").arg(program)), expected(release), "{flag}");
    }
}

#[test]
fn a_static_runtime_in_a_library_is_redirected_before_its_constructors() {
    let folder = tempfile::tempdir().unwrap();
    let new = compile_static(folder.path(), "libnew.so", &["-shared", "-fPIC"]);
    let old = compile_static(folder.path(), "libold.so", &["-shared", "-fPIC", "-DCUDA_12"]);
    let linked = compile(folder.path(), "linked", &[new.to_str().unwrap()]);
    assert_eq!(succeed(cardless().arg("run").arg(linked)), expected(13000));

    let loader = compile(folder.path(), "loader", &["loader.c"]);
    let opened = succeed(cardless().arg("run").args([&loader, &new, &old, &new]));
    assert_eq!(opened, [13000, 12040, 13000].map(expected).concat());
}

#[test]
fn nvrtc_gives_ptx_for_a_cubin() {
    let folder = tempfile::tempdir().unwrap();
    let [nvrtc, other] =
        ["libnvrtc.so.13", "libother.so"].map(|name| compile(folder.path(), name, &["nvrtc.c", "-shared", "-fPIC"]));
    let loader = compile(folder.path(), "loader", &["loader.c"]);
    assert_eq!(succeed(cardless().arg("run").args([loader, nvrtc, other])), "4 bytes of PTX\n6 bytes of cubin\n");
}

#[test]
fn a_runtime_that_is_not_redirected_says_why() {
    let folder = tempfile::tempdir().unwrap();
    let complaint = |command: &mut Command| stderr(&command.output().unwrap());
    let stripped = compile_static(folder.path(), "stripped", &["-s"]);
    let text = complaint(cardless().arg("run").arg(&stripped));
    assert!(text.contains("stripped holds NVIDIA's own CUDA runtime") && text.contains("-cudart shared"), "{text}");

    let text = complaint(Command::new(stripped).env("LD_LIBRARY_PATH", library_folder(&mut cardless())));
    assert!(text.contains("start the program with `cardless run`"), "{text}");

    let closed = compile_static(folder.path(), "libcutensor.so.2", &["-shared", "-fPIC", "-s"]);
    let text = complaint(cardless().arg("run").arg(compile(folder.path(), "loader", &["loader.c"])).arg(closed));
    assert!(text.contains("libcutensor.so.2 is one of NVIDIA's closed libraries"), "{text}");
}

//! `run` and `env`.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use crate::{cardless, library_folder, stderr, succeed};

#[test]
fn the_exit_status_and_signals_are_passed_on() {
    let run = |script| cardless().args(["run", "--", "sh", "-c", script]).status().unwrap();
    assert_eq!(run("exit 42").code(), Some(42));
    assert_eq!(run("kill -TERM $$").signal(), Some(libc::SIGTERM));
    assert_eq!(run("kill -PIPE $$").signal(), Some(libc::SIGPIPE));
}

#[test]
fn a_program_that_cannot_start_has_a_shells_status() {
    let output = cardless().args(["run", "no-such-program"]).output().unwrap();
    assert_eq!(output.status.code(), Some(127));
    assert!(stderr(&output).contains("no-such-program"));
    assert_eq!(cardless().args(["run", "/"]).output().unwrap().status.code(), Some(126));
}

#[test]
fn options_after_the_program_are_its_own() {
    assert_eq!(succeed(cardless().args(["run", "--devices", "3", "echo", "--devices", "x"])), "--devices x\n");
}

#[test]
fn options_win_over_variables_and_the_users_client_settings_are_kept() {
    let mut command = cardless();
    command.env("CARDLESS_DEVICES", "5").env("CARDLESS_THREADS", "7").env("CUPY_COMPILE_WITH_PTX", "0");
    command.args(["run", "--devices", "3", "--no-peer-access", "sh", "-c"]);
    command.arg("echo $CARDLESS_DEVICES $CARDLESS_THREADS $CARDLESS_PEER_ACCESS $CUPY_COMPILE_WITH_PTX");
    assert_eq!(succeed(&mut command), "3 7 0 0\n");
}

#[test]
fn a_bad_setting_is_named_before_the_program_starts() {
    let output = cardless().args(["run", "--memory", "lots", "echo", "started"]).output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(2), &b""[..]));
    assert!(stderr(&output).contains("CARDLESS_MEMORY is \"lots\""), "{}", stderr(&output));
}

#[test]
fn search_paths_are_extended_once() {
    let show = ["sh", "-c", "echo $LD_LIBRARY_PATH; echo $LD_PRELOAD"];
    let once = succeed(cardless().env("LD_LIBRARY_PATH", "/opt/lib").arg("run").args(show));
    let nested = ["run", env!("CARGO_BIN_EXE_cardless"), "run"];
    assert_eq!(succeed(cardless().env("LD_LIBRARY_PATH", "/opt/lib").args(nested).args(show)), once);
    assert!(once.starts_with(&format!("{}:/opt/lib\n", library_folder(&mut cardless()).display())));
}

#[test]
fn env_gives_a_shell_what_run_gives_a_program() {
    let home = tempfile::Builder::new().prefix("it's café ").tempdir().unwrap();
    let show = "echo $CARDLESS_DEVICES $LD_LIBRARY_PATH $LD_PRELOAD; env true 2>&1";
    let with_cache = |arguments: &[&str]| succeed(cardless().env("CARDLESS_CACHE", home.path()).args(arguments));
    let script = with_cache(&["env", "--devices", "4"]) + show;
    let shown = succeed(Command::new("sh").env_remove("LD_LIBRARY_PATH").args(["-c", &script]));
    assert_eq!(shown, with_cache(&["run", "--devices", "4", "sh", "-c", show]));
    assert!(shown.contains("it's café") && shown.lines().count() == 1, "{shown}");
}

#[test]
fn a_program_that_never_uses_cuda_does_not_load_the_driver() {
    let maps = succeed(cardless().args(["run", "cat", "/proc/self/maps"]));
    assert!(maps.contains("libcardless_runtime.so") && !maps.contains("libcuda.so") && !maps.contains("libgcc_s"));
}

#[test]
fn completions_know_the_options() {
    assert!(succeed(cardless().args(["completions", "bash"])).contains("--compute-capability"));
}

#[test]
fn pythons_adapters_come_first_even_if_a_script_sets_the_path() {
    let adapters = library_folder(&mut cardless()).join("python");
    assert!(adapters.join("sitecustomize.py").is_file());
    let shown = succeed(cardless().args(["run", "env", "PYTHONPATH=src", "env", "printenv", "PYTHONPATH"]));
    assert_eq!(shown, format!("{}:src\n", adapters.display()));
}

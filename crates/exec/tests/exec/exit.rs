//! A process that ends while a kernel compiles.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::{env, fs, thread};

use cardless_exec::EngineChoice;

use crate::rig::Rig;

const IN_CHILD: &str = "EXIT_WHILE_COMPILING";

#[test]
fn an_exit_waits_for_llvm() {
    if env::var_os(IN_CHILD).is_some() {
        let body = "ld.global.u32 x, [own]; div.u32 x, x, t; st.global.u32 [own], x;".repeat(20);
        let launch = thread::spawn(move || Rig::with(|settings| settings.engine = EngineChoice::Jit).run(1, 64, &body));
        while !fs::read_to_string("/proc/self/maps").unwrap().contains("libLLVM") && !launch.is_finished() {
            thread::yield_now();
        }
        return;
    }
    let cache = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o700)).tempdir().unwrap();
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", "exit::an_exit_waits_for_llvm"]).env(IN_CHILD, "1").env("CARDLESS_CACHE", cache.path());
    assert!(child.output().unwrap().status.success());
    assert_eq!(fs::read_dir(cache.path().join("kernels")).unwrap().count(), 1, "the compiler did not finish");
}

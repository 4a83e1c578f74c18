//! A program that runs into a cap on its memory or its addresses with its buffers gets an error code, and can go on.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::{cardless, compile, stderr, stdout, succeed};

const RESOURCES: [&str; 2] = ["addresses", "memory"];
const SUCCESS: &str = "0\n";
const OUT_OF_MEMORY: &str = "2\n";
const NOT_LOADED: &str = "304\n";

static PROGRAM: LazyLock<PathBuf> =
    LazyLock::new(|| compile(Path::new(env!("CARGO_TARGET_TMPDIR")), "capped", &["capped.c"]));

/// Threads take addresses, so their number is fixed.
fn capped(way: &str, mebibytes: u32, resource: &str) -> Command {
    let mut command = cardless();
    command.args(["run", "--threads", "2", "--"]).arg(&*PROGRAM).args([way, &mebibytes.to_string(), resource]);
    command
}

#[test]
fn buffers_run_out_under_any_cap() {
    for resource in RESOURCES {
        for mebibytes in [10, 25, 40] {
            let status = succeed(&mut capped("buffers", mebibytes, resource));
            assert!(status == OUT_OF_MEMORY || status == NOT_LOADED, "{status} with {mebibytes} MiB of {resource}");
        }
        for mebibytes in [100, 300, 1500] {
            assert_eq!(succeed(&mut capped("buffers", mebibytes, resource)), OUT_OF_MEMORY, "{resource}");
        }
    }
}

#[test]
fn so_does_local_memory() {
    for resource in RESOURCES {
        assert_eq!(succeed(&mut capped("frames", 90, resource)), OUT_OF_MEMORY, "{resource}");
    }
}

#[test]
fn kernels_still_run_when_no_buffer_fits() {
    for (mebibytes, resource) in [(100, "memory"), (400, "memory"), (400, "addresses"), (1500, "addresses")] {
        assert_eq!(succeed(&mut capped("streams", mebibytes, resource)), SUCCESS, "{mebibytes}, {resource}");
    }
}

#[test]
fn the_compiler_starts_only_with_room() {
    let (cache, mut command) = (tempfile::tempdir().unwrap(), capped("compiles", 100, "memory"));
    let refused = command.env("CARDLESS_ENGINE", "jit").env("CARDLESS_CACHE", cache.path()).output().unwrap();
    assert_eq!(stdout(&refused), OUT_OF_MEMORY);
    assert!(stderr(&refused).contains("no memory left for the compiler"), "{}", stderr(&refused));
}

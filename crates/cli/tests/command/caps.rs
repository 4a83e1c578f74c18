//! A program that runs into a cap on its memory or its addresses gets an error code, whatever uses them up.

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
fn capped(verb: &str, way: &str, mebibytes: u32, resource: &str) -> Command {
    let mut command = cardless();
    command.args([verb, "--threads", "2", "--"]).arg(&*PROGRAM).args([way, &mebibytes.to_string(), resource]);
    command
}

#[test]
fn buffers_run_out_under_any_cap() {
    for resource in RESOURCES {
        for mebibytes in [10, 25, 40] {
            let status = succeed(&mut capped("run", "buffers", mebibytes, resource));
            assert!(status == OUT_OF_MEMORY || status == NOT_LOADED, "{status} with {mebibytes} MiB of {resource}");
        }
        for mebibytes in [100, 300, 1500] {
            assert_eq!(succeed(&mut capped("run", "buffers", mebibytes, resource)), OUT_OF_MEMORY, "{resource}");
        }
    }
}

#[test]
fn so_does_everything_else() {
    for resource in RESOURCES {
        for way in ["host", "events", "graphs", "backlog", "modules", "frames"] {
            assert_eq!(succeed(&mut capped("run", way, 90, resource)), OUT_OF_MEMORY, "{way}, {resource}");
        }
    }
}

#[test]
fn kernels_still_run_when_no_buffer_fits() {
    for (mebibytes, resource) in [(100, "memory"), (400, "memory"), (400, "addresses"), (1500, "addresses")] {
        assert_eq!(succeed(&mut capped("run", "streams", mebibytes, resource)), SUCCESS, "{mebibytes}, {resource}");
    }
}

#[test]
fn the_compiler_starts_only_with_room_and_then_keeps_it() {
    let compile_under = |mebibytes, resource| {
        let (cache, mut command) = (tempfile::tempdir().unwrap(), capped("run", "compiles", mebibytes, resource));
        command.env("CARDLESS_ENGINE", "jit").env("CARDLESS_CACHE", cache.path()).output().unwrap()
    };
    let refused = compile_under(100, "memory");
    assert_eq!(stdout(&refused), OUT_OF_MEMORY);
    assert!(stderr(&refused).contains("no memory left for the compiler"), "{}", stderr(&refused));
    for resource in RESOURCES {
        // Either the compiler or the program asks first.
        let raced = compile_under(1500, resource);
        assert!([SUCCESS, OUT_OF_MEMORY].contains(&&*stdout(&raced)), "{}", stderr(&raced));
    }
}

#[test]
fn the_checker_runs_out_too() {
    for way in ["host", "writes"] {
        assert_eq!(succeed(&mut capped("check", way, 60, "memory")), OUT_OF_MEMORY, "{way}");
    }
}

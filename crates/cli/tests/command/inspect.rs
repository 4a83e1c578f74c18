//! `inspect`.

use std::fs;

use cardless_ptx::fatbin;

use crate::{cardless, compile, stderr, stdout};

const HEADER: &str = ".version 8.0\n.target sm_90\n.address_size 64\n";
const SOUND: &str = ".entry _Z5scalePfi() { ret; }\n";
const UNSUPPORTED: &str = ".extern .func cudaDeviceSynchronize();\n.entry parent() { call cudaDeviceSynchronize; }\n";

/// The report on a file with these contents, and whether it was favourable.
fn inspect(contents: impl AsRef<[u8]>, options: &[&str]) -> (String, bool) {
    let file = tempfile::NamedTempFile::with_prefix("café (copy 2) ").unwrap();
    fs::write(&file, contents).unwrap();
    let output = cardless().arg("inspect").args(options).arg(file.path()).output().unwrap();
    assert!(matches!(output.status.code(), Some(0 | 1)), "{}", stderr(&output));
    (stdout(&output), output.status.success())
}

#[test]
fn ptx_and_fat_binaries_list_their_kernels() {
    let text = [HEADER, SOUND].concat();
    let report = ("runs  sm_90  scale(float*, int)\nkernels that can run: 1 of 1\n".to_owned(), true);
    assert_eq!(inspect(&text, &[]), report);
    assert_eq!(inspect(fatbin::pack(&[&text], None), &[]), report);
}

#[test]
fn ptx_is_read_as_people_save_it_or_the_cause_is_named() {
    let text = ["// saved by an editor\n", HEADER, SOUND].concat();
    for saved in [text.replace('\n', "\r\n"), text.replace(' ', "\t"), text.trim_end().into()] {
        assert!(inspect(&saved, &[]).1, "{saved:?}");
    }
    let refused = [
        (format!("\u{feff}{text}").into_bytes(), "byte order mark"),
        (format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(), "byte order mark"),
        (text.replace("an editor", "Zoë").into_bytes(), "ASCII, also in comments"),
        (text.replace('\n', "\r").into_bytes(), "carriage return"),
    ];
    for (saved, cause) in refused {
        let (report, sound) = inspect(saved, &[]);
        assert!(!sound && report.contains(cause), "{report}");
    }
}

#[test]
fn a_kernel_that_cannot_run_says_why() {
    let (report, sound) = inspect([HEADER, SOUND, UNSUPPORTED].concat(), &["--json"]);
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    assert!(!sound && report["kernels"][0]["problem"].is_null());
    assert!(report["kernels"][1]["problem"].as_str().unwrap().contains("cudaDeviceSynchronize"), "{report}");
}

#[test]
fn a_large_library_is_summarised_unless_all_is_asked_for() {
    let archive = [b"!<arch>\n".to_vec(), fatbin::pack(&[&[HEADER, SOUND].concat()], None).repeat(100)].concat();
    let (summary, sound) = inspect(&archive, &[]);
    assert!(sound && summary.starts_with("fat binaries: 100;") && summary.lines().count() == 3, "{summary}");
    assert!(inspect(&archive, &["--all"]).0.ends_with("kernels that can run: 100 of 100\n"));
}

#[test]
fn damaged_files_are_problems() {
    let image = fatbin::pack(&[&[HEADER, SOUND].concat()], None);
    for contents in [&b""[..], b"hello", b"\x7fELF", &image[..40], [HEADER, ".entry k() { add; }"].concat().as_bytes()]
    {
        let (report, sound) = inspect(contents, &[]);
        assert!(!sound && report.starts_with("problem: "), "{report}");
    }
}

#[test]
fn a_programs_runtime_and_closed_libraries_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let closed = compile(folder.path(), "closed.so", &["loader.c", "-shared", "-fPIC", "-Wl,-soname,libcutensor.so.2"]);
    let arguments = ["app.c", "static_runtime.c", "-Wl,--no-as-needed", closed.to_str().unwrap()];
    let (report, sound) = inspect(fs::read(compile(folder.path(), "app", &arguments)).unwrap(), &[]);
    assert!(
        !sound && report.starts_with("runtime: static, redirected") && report.contains("libcutensor.so.2"),
        "{report}"
    );
}

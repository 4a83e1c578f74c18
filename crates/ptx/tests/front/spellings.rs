//! What is valid PTX and what is not.

use cardless_ptx::{ErrorKind, Program};

use crate::harness::{self, HEADER, refusal};

pub struct Case {
    pub row: &'static str,
    pub text: String,
    /// Part of the error, if there is to be one.
    pub cause: Option<&'static str>,
}

pub fn cases() -> impl Iterator<Item = Case> {
    harness::rows(include_str!("spellings.txt")).map(|row| {
        let (fragment, cause) = row.split_once(" => ").map_or((row, None), |(fragment, cause)| (fragment, Some(cause)));
        let (top, body) = fragment.split_once("@@").unwrap_or(("", fragment));
        Case { row, text: harness::module(top, body), cause }
    })
}

#[test]
fn every_form_of_instruction_lowers_with_and_without_a_guard() {
    for spelling in harness::instructions() {
        let bare = spelling.trim_start_matches("@p ");
        let text = harness::module("", &format!("@p {bare}\n@!p {bare}\n{bare}"));
        let program = harness::load(text.as_bytes()).unwrap_or_else(|error| panic!("{spelling}: {error}"));
        assert_eq!(program.footprint(0).unsupported.is_some(), spelling.starts_with("istypep"), "{spelling}");
    }
}

/// `ptxas` 13.5 accepts these, and those of the baseline do not know them.
#[test]
fn forms_since_ptx_9_need_its_version() {
    for spelling in [
        "clmad.lo.u64 l, l, l, 1;",
        "atom.add.noftz.f32 r, [l], r;",
        "ld.mmio.acquire.sys.global.u32 r, [l];",
        "st.mmio.release.sys.global.u32 [l], r;",
        "fence.proxy.alias.acquire.sys;",
        "fence.proxy.async::generic.release.sync_restrict::shared::cluster::read.cluster;",
        "fence.alias.sync_restrict::read.release.sys;",
        "cp.async.bulk.wait_group.sync_restrict::proxy::async 0;",
        "mbarrier.init.layout::v0.shared.b64 [r], r;",
        "prefetch.global.L1::32B.valid_addr [l];",
    ] {
        let text = harness::module("", spelling);
        assert!(refusal(&text).cause.contains("it needs `.version 9."), "{spelling}");
        harness::load(text.replace(".version 8.8", ".version 9.5").as_bytes()).unwrap();
    }
}

#[test]
fn verdicts_are_those_recorded_from_ptxas() {
    let wrong = cases().filter_map(|case| match (harness::load(case.text.as_bytes()), case.cause) {
        (Ok(_), None) => None,
        (Err(error), Some(cause)) if error.cause.contains(cause) => None,
        (outcome, _) => Some(format!("{}\n    got {:?}", case.row, outcome.err().map(|error| error.cause))),
    });
    assert_eq!(wrong.collect::<Vec<_>>().join("\n"), "");
}

#[test]
fn an_error_has_its_line_and_column() {
    let error = refusal(&harness::module("", "/* two\r\nlines */\r\n\tadd.u32 r, r, missing;"));
    assert_eq!(error.to_string(), "line 4, column 16: `add.u32`: `missing` is not declared");
}

#[test]
fn headers_are_judged_as_the_driver_judges_them() {
    for (text, kind) in [
        ("", ErrorKind::NotPtx),
        ("hello", ErrorKind::NotPtx),
        ("\u{feff}.version 8.0 .target sm_90", ErrorKind::NotPtx),
        ("d\u{e9}j\u{e0} vu", ErrorKind::NotPtx),
        (".version 8.0 .target sm_90 // d\u{e9}j\u{e0} vu", ErrorKind::Invalid),
        (".version 9.6 .target sm_90", ErrorKind::UnsupportedVersion),
        (".version 8.7 .target sm_120f", ErrorKind::Invalid),
        (".version 3.2 .target sm_90", ErrorKind::Invalid),
        (".version 8.0 .target sm_90 .address_size 32", ErrorKind::Invalid),
        (".version 8.0", ErrorKind::Invalid),
    ] {
        assert_eq!(refusal(text).kind, kind, "{text}");
    }
    for text in [
        ".version 9.5 .target sm_90a, debug",
        ".version 8.8 .target sm_120",
        ".version 8.7 .target sm_120a",
        "// a\n.version 3.0 .target compute_20\0\u{ff}",
        HEADER,
    ] {
        Program::parse(text.as_bytes()).unwrap();
    }
}

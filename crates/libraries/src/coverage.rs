//! Checks every entry against the signatures in its table, and the list in `docs/libraries.md` against the tables.

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::{env, fs};

use crate::LIBRARIES;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/libraries.md");
const HEADING: &str = "## Coverage\n";

#[test]
fn entries_agree_with_the_signatures() {
    let mismatches: Vec<_> = LIBRARIES.iter().flat_map(|(_, library)| library.mismatches()).collect();
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

fn coverage() -> String {
    let mut text =
        String::from("\n`UPDATE_COVERAGE=1 cargo test -p cardless-libraries` writes this section from the tables. ");
    text += "`?` is a type's letter, `{a,b}` is either, and `_64` forms are included.\n\n";
    text += "| Library | Functions | Implemented | Which |\n|---|---|---|---|\n";
    for (_, library) in LIBRARIES {
        let (all, implemented) = library.functions().fold((0, 0), |(all, implemented), function| {
            (all + 1, implemented + usize::from(function.is_implemented()))
        });
        let entries = library.entries.iter().copied().flatten().filter(|entry| entry.is_implementation());
        let patterns = entries.flat_map(|entry| entry.names.split_whitespace());
        let patterns = Vec::from_iter(BTreeSet::from_iter(patterns)).join("` `");
        writeln!(text, "| {} | {all} | {implemented} | `{patterns}` |", library.name).unwrap();
    }
    text
}

#[test]
fn the_page_lists_what_is_implemented() {
    let page = fs::read_to_string(PAGE).unwrap();
    let (prose, listed) = page.split_once(HEADING).unwrap();
    if env::var_os("UPDATE_COVERAGE").is_some() {
        return fs::write(PAGE, [prose, HEADING, &coverage()].concat()).unwrap();
    }
    assert_eq!(listed, coverage(), "run with UPDATE_COVERAGE=1");
}

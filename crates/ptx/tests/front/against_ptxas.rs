//! Compares verdicts with `ptxas` on every small change to each spelling in `instructions.txt`.
//!
//! `PTXAS=/path/to/ptxas cargo test -p cardless-ptx --test front -- --ignored --nocapture against_ptxas`

use std::collections::BTreeSet;
use std::process::Command;

use crate::harness::{self, HEADER};
use crate::spellings;

const BATCH: usize = 500;
const TYPES: &str =
    "pred b8 b16 b32 b64 b128 u8 u16 u32 u64 s8 s16 s32 s64 u16x2 s16x2 f16 f16x2 bf16 bf16x2 tf32 f32 f64";
const OPERANDS: &str = "p !p c h r l o u s f d v2 _ 1 64 1.5 0f3f800000 -r r|p {r} {r,r} [l] [r] %laneid global \
                        [global] [shared] [constant] label";
const MORE_MODIFIERS: &str = "eq ne le gt ge hs num equ hi rm rp rni full weak cg cs lu cv wb sys v8 shared::cluster \
                              param::entry dec xor uni idx down bfly any base acube 2dms L1::no_allocate";

/// What `ptxas` prints, if it fails.
fn complaints(text: &str) -> Option<String> {
    let source = tempfile::Builder::new().suffix(".ptx").tempfile().unwrap();
    std::fs::write(&source, text).unwrap();
    let mut command = Command::new(std::env::var_os("PTXAS").expect("PTXAS should name the program"));
    let output = command.args(["-arch=sm_90", "-O0", "-o", "/dev/null"]).arg(source.path()).output().unwrap();
    (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into_owned())
}

/// Whether each passes the checks that `ptxas` makes before it generates code. It reports on many lines at once,
/// and stops only at a syntax error.
fn pass_checks(header: &str, mut spellings: &[String]) -> Vec<bool> {
    let mut verdicts = Vec::new();
    while !spellings.is_empty() {
        let batch = &spellings[..spellings.len().min(BATCH)];
        let body = batch.join("\n") + "\nadd.u32 r, r;";
        let report = complaints(&harness::module_with(header, "", &body)).unwrap();
        let index = |line: &str| line.split_once(", line ")?.1.split_once(';')?.0.parse::<usize>().ok()?.checked_sub(2);
        let refused: BTreeSet<_> =
            report.lines().filter(|line| !line.contains("; warning")).filter_map(index).collect();
        let judged = refused.last().map_or(1, |&last| batch.len().min(last + 1));
        verdicts.extend((0..judged).map(|index| !refused.is_empty() && !refused.contains(&index)));
        spellings = &spellings[judged..];
    }
    verdicts
}

fn register_for(ty: &str) -> &'static str {
    match ty.trim_start_matches(char::is_alphabetic) {
        "" => "p",
        "8" | "16" => "h",
        "64" => "l",
        "128" => "o",
        _ => "r",
    }
}

fn split_operands(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let at_comma = |character| {
        depth += i32::from("[{(".contains(character)) - i32::from("]})".contains(character));
        character == ',' && depth == 0
    };
    text.split(at_comma).map(str::trim).filter(|operand| !operand.is_empty()).collect()
}

/// `items` with one removed, replaced by a word, or added at the end.
fn edits<'a>(items: &[&'a str], words: &[&'a str]) -> Vec<Vec<&'a str>> {
    let at = |index: usize, word: &[&'a str]| [&items[..index], word, items.get(index + 1..).unwrap_or(&[])].concat();
    let replacements = || words.iter().map(std::slice::from_ref).chain([&[][..]]);
    (0..=items.len()).flat_map(|index| replacements().map(move |word| at(index, word))).collect()
}

fn parts(spelling: &str) -> (Vec<&str>, Vec<&str>) {
    let spelling = spelling.trim_start_matches("@p ").trim_end_matches(';');
    let (name, operands) = spelling.split_once(' ').unwrap_or((spelling, ""));
    (name.split('.').collect(), split_operands(operands))
}

fn variants() -> Vec<String> {
    let (types, operand_words): (Vec<_>, Vec<_>) = (TYPES.split(' ').collect(), OPERANDS.split_whitespace().collect());
    let mut modifiers: BTreeSet<_> = harness::instructions().flat_map(|it| parts(it).0.split_off(1)).collect();
    modifiers.extend(MORE_MODIFIERS.split_whitespace());
    // `ptxas` overlooks these two on almost any instruction.
    modifiers.retain(|modifier| !types.contains(modifier) && !["finite", "texref"].contains(modifier));
    let modifiers: Vec<_> = modifiers.into_iter().collect();
    let mut variants = BTreeSet::new();
    for (name, operands) in harness::instructions().map(parts) {
        let mut add =
            |name: &[&str], operands: &[&str]| variants.insert(format!("{} {};", name.join("."), operands.join(", ")));
        let first_type = name.iter().position(|part| types.contains(part)).unwrap_or(name.len());
        for edited in edits(&name[1..first_type], &modifiers) {
            add(&[&name[..1], &edited, &name[first_type..]].concat(), &operands);
        }
        for edited in edits(&operands, &operand_words) {
            add(&name, &edited);
        }
        for (index, old) in name.iter().enumerate().filter(|(_, part)| types.contains(part)) {
            for new in &types {
                let retyped = [&name[..index], &[*new], &name[index + 1..]].concat();
                for kept in 0..1 << operands.len() {
                    let resize = |(position, &operand)| {
                        if kept >> position & 1 == 0 && operand == register_for(old) {
                            register_for(new)
                        } else {
                            operand
                        }
                    };
                    add(&retyped, &operands.iter().enumerate().map(resize).collect::<Vec<_>>());
                }
            }
        }
    }
    variants.into_iter().collect()
}

/// Returns how many spellings only `ptxas` accepts, and how many only cardless does.
fn compare(header: &str, spellings: &[String]) -> (usize, usize) {
    let (mut too_strict, mut too_lenient) = (0, 0);
    for (spelling, passes) in spellings.iter().zip(pass_checks(header, spellings)) {
        let text = harness::module_with(header, "", spelling);
        match harness::load(text.as_bytes()) {
            Err(error) if passes && complaints(&text).is_none() => {
                too_strict += 1;
                println!("only ptxas accepts: {spelling}    {}", error.cause);
            }
            Ok(program) if !passes && program.footprint(0).unsupported.is_none() => {
                too_lenient += 1;
                println!("only cardless accepts: {spelling}");
            }
            _ => {}
        }
    }
    println!("{header}: of {}, only ptxas accepts {too_strict}, only cardless {too_lenient}", spellings.len());
    (too_strict, too_lenient)
}

#[test]
#[ignore = "needs ptxas"]
fn verdicts_on_variants_agree() {
    // What only `ptxas` accepts is outside the manual, such as a 32-bit global address or a surplus operand.
    let variants = variants();
    let (too_strict, too_lenient) = compare(HEADER, &variants);
    assert!(too_strict.max(too_lenient) * 500 < variants.len());
}

#[test]
#[ignore = "needs ptxas"]
fn older_targets_and_versions_have_the_same_instructions() {
    let spellings: Vec<_> = harness::instructions().map(String::from).collect();
    let headers =
        [("3.2", 20), ("4.3", 35), ("6.0", 52), ("6.4", 70), ("7.0", 80), ("7.8", 90), ("8.8", 50), ("8.8", 75)];
    let refused = headers
        .map(|(version, sm)| compare(&format!(".version {version} .target sm_{sm} .address_size 64"), &spellings));
    assert_eq!(refused.iter().map(|counts| counts.0).sum::<usize>(), 0);
}

#[test]
#[ignore = "needs ptxas"]
fn the_recorded_verdicts_are_those_of_ptxas() {
    let wrong: Vec<_> =
        spellings::cases().filter(|case| complaints(&case.text).is_none() != case.cause.is_none()).collect();
    assert!(wrong.is_empty(), "{:#?}", wrong.iter().map(|case| case.row).collect::<Vec<_>>());
}

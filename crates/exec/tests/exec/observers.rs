//! The checker and the profiler must say the same of random kernels, buggy ones too, whichever engine runs them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::Ordering;

use cardless_exec::EngineChoice;
use cardless_exec::check::{Allocation, Contents, Kind, Origin, Record};
use fastrand::Rng;

use crate::rig::{DATA, DATA_WORDS, Rig};

/// Few statements are wrong, so that many kernels are clean.
fn random_body(random: &mut Rng) -> String {
    let mut body = ".reg .b32 g, s; .reg .b64 side; .local .b32 own_words[2]; ld.param.u64 side, [other];
        mad.lo.u32 g, b, 64, t; mov.u32 x, g; mov.u32 n, tile; mad.lo.u32 n, t, 4, n; st.shared.u32 [n], t; bar.sync 0;"
        .to_owned();
    let reduces = random.bool();
    for _ in 0..random.usize(3..9) {
        let is_risky = random.u8(..7) == 0;
        let (flip, shift) = (random.u32(1..64), if is_risky { random.u32(1..600) } else { 0 });
        let odd = random.u8(1..3);
        let barrier = if is_risky { "" } else { "bar.sync 0;" };
        let global = format!("add.u32 s, g, {shift}; mad.wide.u32 a, s, 4, data;");
        let shared = format!("xor.b32 s, t, {flip}; mov.u32 n, tile; mad.lo.u32 n, s, 4, n;");
        let statement = match random.u8(..14) {
            0 => format!("{global} ld.global.u32 y, [a]; add.u32 x, x, y;"),
            1 => format!("{global} st.global.u32 [a], x;"),
            2 => format!("{global} st.global.u8 [a+2049], x; ld.global.u16 y, [a+2048]; add.u32 x, x, y;"),
            3 => format!("{global} ld.global.u32 y, [a+1024]; add.u32 y, y, 1; st.global.u32 [a+1024], y;"),
            4 => format!("{shared} {barrier} ld.shared.u32 y, [n]; add.u32 x, x, y;"),
            5 => format!("{shared} {barrier} st.shared.u32 [n], x; bar.sync 0;"),
            6 => format!("{shared} {barrier} red.shared.add.u32 [n], 1; bar.sync 0;"),
            7 if reduces => format!(
                "and.b32 s, x, 12; cvt.u64.u32 a, s; add.u64 a, a, side; red.global.add.u32 [a+{}], x;",
                4 * shift
            ),
            7 => format!(
                "mul.lo.u32 s, g, {}; mad.wide.u32 a, s, 4, side; ld.global.u32 y, [a]; add.u32 x, x, y;",
                flip % 4
            ),
            8 => format!(
                "setp.lt.u32 p, t, {flip}; @p shfl.sync.bfly.b32 y, x, 1, 31, -1; @!p shfl.sync.bfly.b32 y, x, 1, 31, -1;"
            ),
            9 => format!("st.local.u32 [own_words], x; ld.local.u32 x, [own_words+{}];", 4 * u8::from(is_risky)),
            // In these, one block departs from what the others do.
            10 => format!(
                "setp.eq.u32 p, b, {odd}; selp.b32 s, {flip}, 0, p; xor.b32 s, s, t; mov.u32 n, tile; mad.lo.u32 s, s, 4, n;
                mad.lo.u32 n, t, 4, n; bar.sync 0; st.shared.u32 [n], x; {barrier} ld.shared.u32 x, [s]; bar.sync 0;"
            ),
            11 => format!(
                "{shared} setp.eq.u32 p, b, {odd}; {barrier} @p red.shared.add.u32 [n], 1; @p red.shared.add.u32 [tile], 1;
                {barrier} ld.shared.u32 y, [n]; add.u32 x, x, y; bar.sync 0;"
            ),
            12 => format!(
                "{shared} cvt.u64.u32 a, n; cvta.shared.u64 a, a; setp.ne.u32 p, b, {odd}; @p mad.wide.u32 a, g, 4, data;
                ld.shared.u32 y, [tile]; {barrier} st.u32 [a], x; bar.sync 0;"
            ),
            _ => format!(
                "setp.lt.u32 p, g, {}; @p st.global.u32 [data+4092], {};",
                1 + shift,
                if random.bool() { "7" } else { "x" }
            ),
        };
        body += &format!("\n{statement}");
    }
    body + "\nmad.wide.u32 a, g, 4, data; st.global.u32 [a], x;"
}

fn files(folder: &Path) -> impl Iterator<Item = String> {
    std::fs::read_dir(folder).unwrap().map(|entry| std::fs::read_to_string(entry.unwrap().path()).unwrap())
}

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("RANDOM_KERNELS_COUNT").map_or(36, |count| count.parse().unwrap())
}

#[test]
fn the_checker_finds_the_same_in_compiled_code() {
    let (mut clean, mut compiled) = (0, 0);
    for seed in seeds() {
        let body = random_body(&mut Rng::with_seed(seed));
        let [interpreter, jit] = [EngineChoice::Interpreter, EngineChoice::Jit].map(|engine| {
            let folder = tempfile::tempdir().unwrap();
            let rig = Rig::with(|settings| {
                (settings.engine, settings.threads, settings.stats) = (engine, 1.try_into().ok(), true);
                settings.check = Some(folder.path().into());
            });
            let (checker, size) = (rig.executor.checker().unwrap(), 4 * DATA_WORDS as u64);
            checker.allocated(Allocation {
                start: DATA,
                size,
                origin: Origin::named("a test"),
                contents: Contents::Unwritten,
            });
            checker.written(DATA, 3072);
            (0..DATA_WORDS).for_each(|at| rig.word(at).store(at as u32 * 7, Ordering::SeqCst));
            let (outcome, footprint) = rig.observe(3, 64, &body);
            let mut findings = BTreeMap::<u64, (Option<(Kind, String)>, u64)>::new();
            for record in files(folder.path()).flat_map(|text| {
                text.lines().map(|line| serde_json::from_str::<Record>(line).unwrap()).collect::<Vec<_>>()
            }) {
                let (finding, count) = findings.entry(record.key).or_default();
                (*finding, *count) =
                    (finding.take().or(record.finding.map(|it| (it.kind, it.message))), *count + record.count);
            }
            findings.retain(|_, (finding, _)| finding.is_some());
            let results = findings.is_empty().then(|| (rig.words(DATA_WORDS), footprint.writes, footprint.atomics));
            compiled += usize::from(rig.executor.stats_table().unwrap().ends_with("jit\n"));
            (outcome.is_ok(), findings, results)
        });
        assert!(interpreter == jit, "seed {seed}: {:?} and {:?}\n{body}", interpreter.1, jit.1);
        clean += usize::from(interpreter.1.is_empty());
    }
    println!("{clean} of {} kernels are clean, and {compiled} never left compiled code", seeds().end);
    assert!(compiled > 0 && clean < seeds().count(), "{clean} are clean, and {compiled} never left compiled code");
}

#[test]
fn compiled_code_does_not_hide_the_one_write_that_it_races_with() {
    let folder = tempfile::tempdir().unwrap();
    let rig = Rig::with(|settings| {
        (settings.engine, settings.threads) = (EngineChoice::Jit, 1.try_into().ok());
        settings.check = Some(folder.path().into());
    });
    rig.observe(2, 1, "add.u32 x, b, 1; st.global.u32 [data], x;").0.unwrap();
    assert!(files(folder.path()).any(|text| text.contains("global-race")));
}

#[test]
fn the_profiler_counts_the_same_in_compiled_code() {
    for seed in seeds().step_by(3) {
        // Lanes that have met from two paths need not go on together, and do so only in the interpreter.
        let body = random_body(&mut Rng::with_seed(seed)).replace("@p shfl", "shfl").replace("@!p shfl", "shfl");
        let [interpreter, jit] = [EngineChoice::Interpreter, EngineChoice::Jit].map(|engine| {
            let folder = tempfile::tempdir().unwrap();
            let rig = Rig::with(|settings| {
                (settings.engine, settings.threads, settings.profile) =
                    (engine, 1.try_into().ok(), Some(folder.path().into()));
            });
            rig.run(3, 64, &body).ok().map(|()| files(folder.path()).collect::<String>())
        });
        assert!(interpreter == jit, "seed {seed}:\n{body}");
    }
}

//! Each kind of finding, beside the correct kernel nearest to it. `suites/bugs` has the same in CUDA C++.

use cardless_exec::check::{Allocation, Checker, Contents, Finding, Kind, Origin, Record};
use cardless_exec::{Fault, FaultKind};

use crate::rig::{DATA, DATA_WORDS, Rig};

struct Checked {
    rig: Rig,
    folder: tempfile::TempDir,
}

impl Checked {
    fn new(contents: Contents) -> Self {
        Self::on_threads(2, contents)
    }

    fn on_threads(threads: usize, contents: Contents) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut rig = Rig::with(|settings| {
            (settings.check, settings.threads) = (Some(folder.path().into()), threads.try_into().ok())
        });
        rig.top = crate::services::SERVICES;
        let checked = Self { rig, folder };
        checked.checker().allocated(Allocation {
            start: DATA,
            size: 4 * DATA_WORDS as u64,
            origin: Origin::named("a test"),
            contents,
        });
        checked
    }

    fn checker(&self) -> &Checker {
        self.rig.executor.checker().unwrap()
    }

    fn run(&self, grid: u32, block: u32, body: &str) -> (Result<(), Fault>, Vec<Finding>) {
        let outcome = self.rig.run(grid, block, body);
        let journal =
            std::fs::read_to_string(self.folder.path().join(format!("{}.jsonl", std::process::id()))).unwrap();
        let records: Vec<Record> = journal.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let total = |key| records.iter().filter(|record| record.key == key).map(|record| record.count).sum();
        let counted = |record: &Record| {
            let mut finding = record.finding.clone()?;
            finding.count = total(record.key);
            Some(finding)
        };
        (outcome, records.iter().filter_map(counted).collect())
    }

    fn kinds(&self, grid: u32, block: u32, body: &str) -> Vec<Kind> {
        let mut kinds: Vec<_> = self.run(grid, block, body).1.iter().map(|finding| finding.kind).collect();
        kinds.sort();
        kinds.dedup();
        kinds
    }
}

/// `body` is correct with `right` in place of its `?`, and has a bug of that kind with `wrong`.
#[track_caller]
fn tells_apart(kind: Kind, [grid, block]: [u32; 2], body: &str, right: &str, wrong: &str) {
    let kinds = |text| Checked::new(Contents::Written).kinds(grid, block, &body.replace('?', text));
    assert_eq!((kinds(right), kinds(wrong)), (vec![], vec![kind]), "with {right:?} and {wrong:?}");
}

/// Leaves the address of the thread's own word of `tile` in `n`, and sets that word.
const FILL: &str = "mov.u32 n, tile; mad.lo.u32 n, t, 4, n; st.shared.u32 [n], t; bar.sync 0;";

#[test]
fn many_threads_with_one_bug_give_one_finding() {
    let (outcome, findings) = Checked::new(Contents::Written).run(5, 64, "st.global.u32 [own+4096], t;");
    let [finding] = &findings[..] else { panic!("{findings:?}") };
    assert_eq!((outcome, finding.kind, finding.count), (Ok(()), Kind::OutOfBounds, 320));
    assert_eq!(
        finding.place.as_ref().map(|place| (place.line, &*place.ptx_text)),
        Some((5, "st.global.u32 [own+4096], t;"))
    );
    assert_eq!(
        finding.notes[0].message,
        "the address is just past the end of the 4096 bytes at 0x10000000 from a test"
    );
}

#[test]
fn a_launch_goes_on_after_a_fault_and_then_fails() {
    let (outcome, findings) =
        Checked::new(Contents::Written).run(1, 4, "ld.global.u32 x, [own+-8];\nst.global.u32 [own+2], x;");
    assert!(matches!(outcome.unwrap_err().kind(), FaultKind::IllegalAddress(_)));
    let found: Vec<_> = findings.iter().map(|finding| (finding.kind, finding.count)).collect();
    assert_eq!(found, [(Kind::OutOfBounds, 2), (Kind::Misaligned, 4)]);
}

#[test]
fn bounds_are_exact() {
    tells_apart(Kind::OutOfBounds, [1, 1], "st.global.u8 [data+?], t;", "4095", "4096");
    tells_apart(Kind::OutOfBounds, [1, 1], "st.shared.u8 [tile+?], t;", "255", "256");
    tells_apart(
        Kind::OutOfBounds,
        [1, 1],
        ".local .b32 w[4]; mov.u32 x, w; add.u32 x, x, t; st.local.u32 [x+?], t;",
        "12",
        "16",
    );
    tells_apart(Kind::OutOfBounds, [1, 2], "call (a), malloc, (16); st.u8 [a+?], t;", "15", "16");
}

#[test]
fn freed_memory_is_remembered() {
    tells_apart(Kind::UseAfterFree, [1, 2], "call (a), malloc, (16); ? st.u32 [a], t;", "", "call free, (a);");
    let checked = Checked::new(Contents::Written);
    checked.checker().freed(DATA, Origin::named("the test"));
    assert_eq!(checked.run(1, 1, "st.global.u32 [own], t;").1[0].notes[1].message, "it was freed by the test");
}

#[test]
fn unwritten_bytes_are_followed_through_copies() {
    for (written, expected) in [(8, vec![]), (7, vec![Kind::Uninitialised])] {
        let checked = Checked::new(Contents::Unwritten);
        checked.checker().written(DATA + 1000, written);
        checked.checker().copied(DATA, DATA + 1000, 16);
        assert_eq!(
            checked.kinds(1, 2, "ld.global.u32 x, [own]; add.u32 x, x, 1; st.global.u32 [own+64], x;"),
            expected
        );
    }
}

#[test]
fn padding_is_followed_through_registers_and_kernels_that_move_it() {
    let body = "st.shared.u16 [tile], 5; ld.shared.v2.u32 {x, y}, [tile]; st.global.v2.u32 [data], {x, y};
        ld.global.u32 x, [data]; ?; add.u32 x, x, 1; st.global.u32 [data+8], x;";
    tells_apart(Kind::Uninitialised, [1, 1], body, "and.b32 x, x, 0xffff", "and.b32 x, x, 0x1ffff");
    tells_apart(Kind::Uninitialised, [1, 1], body, "shl.b32 x, x, 16", "shr.u32 x, x, 16");
}

#[test]
fn an_unwritten_value_counts_only_if_it_matters() {
    let body = "ld.shared.u32 x, [tile]; add.u32 x, x, 1; st.shared.u32 [tile+4], x; ld.shared.u32 x, [tile+4];
        setp.eq.u32 p, t, ?; selp.u32 x, x, 3, p; st.global.u32 [own], x;";
    tells_apart(Kind::Uninitialised, [1, 1], body, "1", "0");
    tells_apart(Kind::Uninitialised, [1, 1], "? red.shared.add.u32 [tile], 1;", "st.shared.u32 [tile], 0;", "");
}

#[test]
fn shared_accesses_need_a_barrier_that_covers_both_threads() {
    let exchange = |other| format!("{FILL} st.shared.u32 [n], 1; ? xor.b32 n, n, {}; ld.shared.u32 x, [n];", 4 * other);
    tells_apart(Kind::SharedRace, [1, 64], &exchange(32), "bar.sync 1, 64;", "bar.warp.sync -1;");
    tells_apart(
        Kind::SharedRace,
        [1, 32],
        &exchange(1).replace(".shared", ".volatile.shared"),
        "bar.warp.sync -1;",
        "",
    );
    let halves = "and.b32 y, t, 16; shl.b32 y, 0xffff, y; bar.warp.sync y;";
    tells_apart(Kind::SharedRace, [1, 32], &exchange(16), "bar.warp.sync -1;", halves);
    let last_writes = format!("{FILL} ld.shared.u32 x, [tile]; ? setp.eq.u32 p, t, 63; @p st.shared.u32 [tile], 9;");
    tells_apart(Kind::SharedRace, [1, 64], &last_writes, "bar.sync 0;", "bar.warp.sync -1;");
}

#[test]
fn stores_of_the_same_value_do_not_race() {
    tells_apart(Kind::GlobalRace, [3, 40], "st.global.u32 [data], ?; ld.global.u32 x, [data];", "7", "b");
    tells_apart(Kind::GlobalRace, [1, 2], "st.global.u8 [data+1], ?;", "7", "t");
}

#[test]
fn a_read_may_follow_any_store_of_the_same_value() {
    let body = "setp.eq.u32 p, t, 0; @p st.global.u32 [data], 7; ? ld.global.u32 x, [data]; bar.sync 0;
        @p st.global.u32 [data], 7;";
    tells_apart(Kind::GlobalRace, [200, 64], body, "bar.sync 0;", "");
}

#[test]
fn an_earlier_store_of_its_own_does_not_excuse_a_reader() {
    let body = format!("{FILL} setp.eq.u32 p, t, 0; @p st.shared.u32 [tile+160], 1; ? ld.shared.u32 x, [n];");
    tells_apart(Kind::SharedRace, [1, 64], &body, "bar.sync 0;", "");
}

#[test]
fn a_slow_block_learns_nothing_from_the_next_barrier_of_a_grid() {
    let meet = |round: u32| {
        format!(
            "membar.gl; red.global.add.u32 [data+64], 1;
            wait{round}: ld.volatile.global.u32 x, [data+64]; setp.lt.u32 p, x, {}; @p bra wait{round}; membar.gl;",
            2 * round
        )
    };
    for (second_barrier, expected) in [(true, vec![]), (false, vec![Kind::GlobalRace])] {
        let (between, last) = if second_barrier { (meet(2), meet(3)) } else { (String::new(), meet(2)) };
        let body = format!(
            "{} mad.wide.u32 a, b, 4, data; st.global.u32 [a], 1; {between}
            xor.b64 a, a, 4; ld.global.u32 y, [a]; {last}",
            meet(1)
        );
        assert_eq!(Checked::on_threads(1, Contents::Written).kinds(2, 1, &body), expected);
    }
}

#[test]
fn a_handover_needs_a_fence_of_the_right_scope_in_the_right_place() {
    let body = "mad.wide.u32 a, b, 4, data; ? atom.global.add.u32 x, [data+64], 1;
        membar.gl; setp.eq.u32 p, x, 3; @p ld.global.v4.u32 {x, y, n, t}, [data];";
    let right = "st.global.u32 [a], 1; membar.gl;";
    for wrong in ["st.global.u32 [a], 1;", "st.global.u32 [a], 1; membar.cta;", "membar.gl; st.global.u32 [a], 1;"] {
        tells_apart(Kind::GlobalRace, [4, 1], body, right, wrong);
    }
}

/// Thread `first` writes a word and releases it with `release`. The other waits for the flag, and goes on with `?`.
fn handover(first: &str, release: &str, poll: &str) -> String {
    format!(
        "setp.eq.u32 p, {first}, 0; @!p bra wait; st.global.u32 [data], 7; {release}; ret;
        wait: {poll}; setp.eq.u32 q, x, 0; @q bra wait; ?;"
    )
}

#[test]
fn a_plain_reader_needs_an_acquire_of_its_own() {
    let body = handover("b", "st.release.gpu.u32 [data+64], 1", "ld.relaxed.gpu.u32 x, [data+64]");
    let read = "ld.global.u32 y, [data]";
    tells_apart(Kind::GlobalRace, [2, 1], &body, &format!("fence.acq_rel.gpu; {read}"), read);
    tells_apart(Kind::GlobalRace, [2, 1], &body, "ld.volatile.global.u32 y, [data]", &format!("membar.cta; {read}"));
    tells_apart(Kind::FormalRace, [2, 1], &body, "membar.gl; st.global.u32 [data], 8", "st.global.u32 [data], 8");
}

#[test]
fn scopes_may_differ_if_each_includes_both_threads() {
    for (writer, reader) in [("gpu", "cta"), ("cta", "gpu")] {
        let release = format!("st.release.{writer}.u32 [data+64], 1");
        let body = |first| handover(first, &release, &format!("ld.acquire.{reader}.u32 x, [data+64]"));
        let kinds = |first, grid, block| {
            Checked::new(Contents::Written).kinds(grid, block, &body(first).replace('?', "ld.global.u32 y, [data]"))
        };
        assert_eq!((kinds("t", 1, 64), kinds("b", 2, 1)), (vec![], vec![Kind::GlobalRace]));
    }
}

#[test]
fn volatile_excuses_flags_but_not_data() {
    tells_apart(Kind::GlobalRace, [2, 1], "st.volatile.global.u32 [data], ?;", "1", "b");
    let body = "ld.volatile.global.u32 x, [data]; ? st.volatile.global.u32 [data], 1;";
    tells_apart(Kind::GlobalRace, [2, 1], body, "setp.ne.u32 p, x, 0; @p ret;", "");
}

#[test]
fn a_vote_orders_memory_only_in_practice() {
    let body = format!("{FILL} st.shared.u32 [n], 1; ?; xor.b32 n, n, 4; ld.shared.u32 x, [n];");
    tells_apart(Kind::FormalRace, [1, 32], &body, "bar.warp.sync -1", "vote.sync.any.pred q, p, -1");
}

#[test]
fn the_stack_and_absent_lanes_give_undefined_values() {
    let body = ".local .b32 w[4]; mov.u32 n, w; add.u32 n, n, t; st.local.u32 [n], t; ld.local.u32 x, [n+?];
        st.global.u32 [own], x;";
    tells_apart(Kind::Uninitialised, [1, 1], body, "0", "4");
    tells_apart(Kind::Uninitialised, [1, 8], "shfl.sync.idx.b32 x, t, ?, 31, 0xff; st.global.u32 [own], x;", "7", "8");
}

#[test]
fn undefined_values_reach_only_their_rows_of_a_product() {
    let body = "ld.shared.u32 n, [tile]; mov.u32 y, 0x3c003c00;
        mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {x, n}, {y, n}, {y}, {y, y}; st.global.u32 [own], ?;";
    tells_apart(Kind::Uninitialised, [1, 32], body, "x", "n");
}

#[test]
fn atomics_race_with_plain_reads_and_outside_their_scope() {
    tells_apart(Kind::GlobalRace, [2, 32], "red.global.?.add.u32 [data], 1;", "gpu", "cta");
    let body = "red.global.add.u32 [data], 1; ? setp.eq.u32 p, t, 63; @p ld.global.u32 x, [data];";
    tells_apart(Kind::GlobalRace, [1, 64], body, "bar.sync 0;", "");
}

#[test]
fn a_copy_is_in_flight_until_a_wait_for_its_group() {
    let body = format!(
        "{FILL} cp.async.ca.shared.global [n], [own], 4; cp.async.commit_group; ?; xor.b32 n, n, 128; ld.shared.u32 x, [n];"
    );
    let right = "cp.async.wait_group 0; bar.sync 0";
    tells_apart(Kind::AsyncHazard, [1, 64], &body, right, "cp.async.wait_group 1; bar.sync 0");
    tells_apart(Kind::SharedRace, [1, 64], &body, right, "cp.async.wait_group 0; bar.sync 0; st.shared.u32 [n], 9");
}

#[test]
fn a_bulk_copy_is_known_to_those_who_wait_for_its_phase() {
    let body = ".shared .align 16 .b8 box[64]; .shared .align 8 .b64 full; setp.eq.u32 p, t, 0;
        @p mbarrier.init.shared.b64 [full], 1; @p mbarrier.arrive.expect_tx.shared.b64 _, [full], 64;
        @p cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [box], [data], 64, [full]; bar.sync 0;
        setp.ge.u32 q, t, ?; @q bra read; wait: mbarrier.try_wait.parity.shared.b64 q, [full], 0; @!q bra wait;
        read: ld.shared.u32 x, [box+60];";
    tells_apart(Kind::AsyncHazard, [1, 64], body, "64", "32");
}

#[test]
fn a_bulk_store_needs_proxy_fences_before_the_barrier() {
    let body = ".shared .align 16 .b8 box[256]; mov.u32 n, box; mad.lo.u32 n, t, 4, n; st.shared.u32 [n], t; ?;
        setp.eq.u32 p, t, 0; @p cp.async.bulk.global.shared::cta.bulk_group [data], [box], 256;";
    tells_apart(Kind::AsyncHazard, [1, 64], body, "fence.proxy.async; bar.sync 0", "bar.sync 0");
    tells_apart(Kind::FormalRace, [1, 64], body, "fence.proxy.async; bar.sync 0", "bar.sync 0; fence.proxy.async");
}

#[test]
fn masks_and_barriers_must_fit() {
    tells_apart(Kind::Barrier, [1, 32], "add.u32 y, b, ?; bar.warp.sync y;", "-1", "0xffff");
    tells_apart(Kind::Deadlock, [1, 64], "bar.sync 1, ?;", "64", "96");
}

#[test]
fn the_footprint_is_exact() {
    let body = "ld.global.u32 x, [own+1000]; st.global.u8 [own], x; red.global.add.u32 [data+3000], 1;
        ld.volatile.global.u32 x, [data+3004];";
    let footprint = Checked::new(Contents::Written).rig.observe(1, 8, body).1;
    let offsets =
        |ranges: &[std::ops::Range<u64>]| ranges.iter().map(|at| (at.start - DATA, at.end - DATA)).collect::<Vec<_>>();
    assert_eq!(offsets(&footprint.reads), [(1000, 1032)]);
    assert_eq!(offsets(&footprint.writes), (0..8).map(|t| (4 * t, 4 * t + 1)).collect::<Vec<_>>());
    assert_eq!([offsets(&footprint.atomics), offsets(&footprint.polls)], [[(3000, 3004)], [(3004, 3008)]]);
}

#[test]
fn a_read_that_its_thread_throws_away_does_not_race() {
    // Neither the first reader nor the last is the one that keeps its value.
    let body = "ld.global.u32 n, [data]; add.u32 n, n, 1; setp.eq.u32 p, t, 5; ? setp.eq.u32 q, t, 0; @q st.global.u32 [data], n;";
    tells_apart(Kind::GlobalRace, [1, 64], body, "", "@p st.global.u32 [data+4], n;");
}

#[test]
fn an_undefined_branch_over_arithmetic_matters_only_with_its_result() {
    let body = "ld.shared.u32 n, [tile]; setp.eq.u32 p, n, 0; mov.u32 n, 7; @p bra JOIN; mul.lo.u32 n, t, t; JOIN: ?";
    tells_apart(Kind::Uninitialised, [1, 32], body, "st.global.u32 [own], t;", "st.global.u32 [own], n;");
}

#[test]
fn accesses_that_pass_the_cache_hand_over_as_volatile_ones_do() {
    let flag = "mov.u32 n, %ctaid.x; setp.eq.u32 p, n, 0; @p st.global?.u32 [data], 1; @p ret;
        again: ld.global.cg.u32 x, [data]; setp.eq.u32 q, x, 0; @q bra again;";
    tells_apart(Kind::GlobalRace, [2, 1], flag, ".cg", "");
    let data = "mov.u32 n, %ctaid.x; setp.eq.u32 p, n, 0; @p st.global.u32 [data+4], 7; @p membar.gl;
        @p atom.global.exch.b32 x, [data], 1; @p ret;
        again: atom.global.add.u32 x, [data], 0; setp.eq.u32 q, x, 0; @q bra again;
        ld.global?.u32 x, [data+4]; st.global.u32 [data+8], x;";
    tells_apart(Kind::GlobalRace, [2, 1], data, ".cg", "");
}

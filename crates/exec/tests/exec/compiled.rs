//! Compiled code has a path for each pattern of access. Each must store what the interpreter does, and fault where it does.

use std::mem::discriminant;
use std::sync::atomic::Ordering;

use cardless_exec::{EngineChoice, InstructionSet};

use crate::rig::{DATA_WORDS, Rig, expected};

fn runs_alike(threads: u32, body: &str) -> bool {
    runs_alike_in([threads, 1, 1], body)
}

/// Compares the engines at each vector width, and says whether the kernel ran to its end.
fn runs_alike_in([threads, rows, slices]: [u32; 3], body: &str) -> bool {
    let outcome = |engine, cap| {
        let mut rig = Rig::with(|settings| (settings.engine, settings.instruction_set) = (engine, cap));
        rig.rows_and_slices = [rows, slices];
        (0..DATA_WORDS).for_each(|at| rig.word(at).store((at as u32).wrapping_mul(0x9e37_79b9), Ordering::SeqCst));
        rig.run(1, threads, body).map(|()| rig.words(DATA_WORDS)).map_err(|fault| discriminant(fault.kind()))
    };
    let reference = outcome(EngineChoice::Interpreter, None);
    for cap in [None, Some(InstructionSet::Avx2)] {
        assert!(outcome(EngineChoice::Jit, cap) == reference, "{threads} threads, capped at {cap:?}: {body}");
    }
    reference.is_ok()
}

/// Thread `t` turns the fields of struct `t` round by one place.
fn rotation(bits: usize, fields: usize, skip: &str) -> String {
    let offset = |field: usize| field % fields * bits / 8;
    let loads: String =
        (0..fields).map(|field| format!("ld.global.u{bits} f{field}, [a+{}];", offset(field))).collect();
    let stores: String =
        (0..fields).map(|field| format!("st.global.u{bits} [a+{}], f{field};", offset(field + 1))).collect();
    format!(".reg .b{} f<8>; mad.wide.u32 a, t, {}, data; {skip} {loads} {stores}", bits.max(16), fields * bits / 8)
}

#[test]
fn structs_are_moved_whole_by_all_lanes_or_by_some() {
    for (bits, fields) in [(8, 3), (16, 3), (32, 2), (32, 3), (32, 5), (32, 6), (32, 8), (64, 3), (64, 7)] {
        assert!(runs_alike(64, &rotation(bits, fields, "")));
        assert!(runs_alike(70, &rotation(bits, fields, "rem.u32 y, t, 5; setp.eq.u32 p, y, 0; @p ret;")));
    }
}

#[test]
fn structs_pass_through_shared_memory() {
    let body = "mov.u32 y, tile; mad.lo.u32 y, t, 12, y; st.shared.u32 [y], t; st.shared.u32 [y+4], 7;
        st.shared.u32 [y+8], y; bar.sync 0; mov.u32 y, tile; mad.lo.u32 y, t, 4, y; ld.shared.u32 x, [y];
        st.global.u32 [own], x;";
    assert!(runs_alike(21, body));
}

#[test]
fn wide_atomics_take_one_element() {
    let body = ".reg .b128 o<3>; mad.wide.u32 a, t, 16, data; ld.b128 o0, [a]; mov.b128 o1, {t, b, t, t};
        atom.cas.b128 o2, [a], o0, o1; atom.exch.b128 o2, [a+1024], o2;";
    assert!(runs_alike(40, body));
}

#[test]
fn a_loop_may_prefetch_beyond_its_buffer() {
    let body = "mov.u32 n, %ntid.x; mov.u32 y, %nctaid.x; mul.lo.u32 n, n, y; mov.u32 y, t; mov.u32 b, 0;
        again: mad.wide.u32 a, y, 4, data; ld.global.u32 x, [a+2048]; add.u32 b, b, x;
        add.u32 y, y, n; setp.lt.u32 p, y, 512; @p bra again; st.global.u32 [own], b;";
    assert!(runs_alike(96, body));
}

#[test]
fn a_stray_address_faults_in_every_pattern() {
    // The first round aims the access's window, so that the second is checked by compiled code.
    let addresses = ["mov.u64 a, data;", "mov.u64 a, own;", "mul.lo.u32 x, t, t; mad.wide.u32 a, x, 4, data;"];
    for address in addresses {
        for access in ["ld.global.u32 x, [a]; add.u32 b, b, x;", "st.global.u32 [a], 1;", "red.global.add.u32 [a], 1;"]
        {
            for (stray, is_fine) in [(0, true), (2, false), (1 << 20, false), (-4096, false)] {
                let body = format!(
                    "mov.u32 n, 0; mov.u32 y, 0; again: {address} mad.wide.s32 a, y, 1, a; {access} mov.u32 y, {stray};
                    add.u32 n, n, 1; setp.lt.u32 p, n, 2; @p bra again; st.global.u32 [own+3900], b;"
                );
                assert_eq!(runs_alike(30, &body), is_fine, "{body}");
            }
        }
    }
    assert!(!runs_alike(64, "mov.u32 y, tile; mad.lo.u32 y, t, 4096, y; st.shared.u32 [y], t;"));
}

#[test]
fn threads_keep_their_identity_when_lanes_run_along_another_axis() {
    let body = "mov.u32 x, %tid.y; mov.u32 y, %ntid.y; mad.lo.u32 n, t, y, x; mov.u32 x, %tid.z; mov.u32 y, %ntid.z;
        mad.lo.u32 n, n, y, x; mad.wide.u32 a, n, 4, data; ld.global.u32 b, [a]; bar.sync 0; ld.global.u32 x, [a+4];
        mov.u32 y, %laneid; mad.lo.u32 x, x, 33, y; mov.u32 y, %warpid; mad.lo.u32 x, y, 999, x; add.u32 x, x, b;
        bar.sync 0; st.global.u32 [a], x;";
    for block in [[16, 16, 1], [3, 32, 1], [8, 12, 1], [4, 4, 32], [2, 3, 20], [1, 40, 1], [4, 8, 1]] {
        assert!(runs_alike_in(block, body));
    }
}

#[test]
fn a_run_of_shared_memory_may_end_in_idle_lanes() {
    let body = "mov.u32 y, tile; mad.lo.u32 y, t, 4, y; st.shared.u32 [y], t; bar.sync 0; setp.gt.u32 p, t, 55; @p ret;
        mov.u32 n, %nctaid.x; mad.lo.u32 y, n, 32, y; ld.shared.u32 x, [y]; st.global.u32 [own], x;";
    assert!(runs_alike(64, body));
}

#[test]
fn a_shuffle_waits_for_the_lane_that_polls() {
    // The second warp raises the flag, which only the first lane waits for.
    let wait = "mov.u32 x, 0; setp.eq.u32 p, t, 0; @!p bra raise;
        again: ld.volatile.global.u32 x, [data+2000]; setp.ne.u32 q, x, 77; @q bra again;
        raise: setp.eq.u32 p, t, 32; @p st.volatile.global.u32 [data+2000], 77;";
    let share =
        "shfl.sync.idx.b32 x, x, 0, 31, -1; setp.eq.u32 p, x, 77; vote.sync.ballot.b32 y, p, -1; xor.b32 x, x, y;";
    for between in ["", "bar.sync 0;", "bar.warp.sync -1;"] {
        assert!(runs_alike(64, &format!("{wait} {between} {share} st.global.u32 [own], x;")));
    }
}

#[test]
fn an_mbarrier_that_lacks_arrivals_is_a_deadlock() {
    let body = |expected: u32| {
        format!(
            ".shared .b64 meeting; setp.eq.u32 p, t, 0; @p mbarrier.init.shared.b64 [meeting], {expected}; bar.sync 0;
            ld.global.u32 x, [own]; setp.ge.u32 p, t, 48; @p bra done; mbarrier.arrive.shared.b64 a, [meeting];
            spin: mbarrier.test_wait.shared.b64 q, [meeting], a; @!q bra spin;
            ld.global.u32 x, [own+256]; done: bar.sync 0; st.global.u32 [own], x;"
        )
    };
    assert!(runs_alike(64, &body(48)));
    assert!(!runs_alike(64, &body(49)));
}

#[test]
fn rounds_that_differ_only_in_global_memory_are_no_deadlock() {
    let body = ".shared .b64 meeting; setp.eq.u32 p, t, 0; @p mbarrier.init.shared.b64 [meeting], 64;
        st.global.u32 [own], 0; bar.sync 0;
        again: mbarrier.arrive.shared.b64 a, [meeting];
        spin: mbarrier.test_wait.shared.b64 q, [meeting], a; @!q bra spin;
        atom.global.add.u32 x, [own], 1; setp.lt.u32 p, x, 10000; @p bra again;";
    assert!(runs_alike(64, body));
}

#[test]
fn a_wait_that_counts_or_watches_a_clock_may_give_up() {
    let poll = "ld.volatile.shared.u32 x, [spare]; setp.eq.u32 q, x, 0;";
    let start = ".shared .b32 spare; st.shared.u32 [spare], 0;";
    assert!(runs_alike(
        1,
        &format!("{start} mov.u32 n, 0; spin: {poll} add.u32 n, n, 1; setp.lt.and.u32 p, n, 40000, q; @p bra spin;")
    ));
    let deadline = ".reg .b64 end; mov.u64 end, %globaltimer; add.u64 end, end, 50000000;";
    assert!(runs_alike(
        1,
        &format!("{start} {deadline} spin: {poll} mov.u64 a, %globaltimer; setp.lt.and.u64 p, a, end, q; @p bra spin;")
    ));
}

#[test]
fn a_long_block_moves_to_compiled_code() {
    let spin = "mov.u32 n, 0; again: add.u32 n, n, 1; setp.lt.u32 p, n, 100000000; @p bra again;";
    let count = "red.global.add.u32 [own], 1;";
    for (body, engines) in [([spin, count], "jit\n"), ([count, spin], "jit and interpreter")] {
        let rig = Rig::with(|settings| (settings.engine, settings.stats) = (EngineChoice::Auto, true));
        rig.run(1, 32, &body.concat()).unwrap();
        assert_eq!(rig.words(32), [1; 32]);
        assert!(rig.executor.stats_table().unwrap().contains(engines), "{body:?}");
    }
}

#[test]
fn blocks_that_move_keep_their_registers_and_memory() {
    // In each round, some lanes run an inner loop, and then all blocks meet.
    let body = ".reg .b32 me, round; .reg .b64 w; .local .b32 kept[2];
        mov.u32 y, %tid.y; mad.lo.u32 me, y, 12, t; setp.eq.u32 p, me, 50; @p ret;
        mad.lo.u32 x, b, 60, me; mad.wide.u32 own, x, 4, data; red.global.add.u32 [own+4], 1;
        st.local.u32 [kept+4], x; mul.wide.u32 w, x, x; mov.u32 round, 0;
        outer: mov.u32 y, tile; mad.lo.u32 y, me, 4, y; st.shared.u32 [y], x; bar.sync 0;
        mov.u32 n, 0; and.b32 y, me, 4; setp.eq.u32 q, y, 0; @q bra meet;
        inner: mad.lo.u32 x, x, 5, n; add.u32 n, n, 1; setp.lt.u32 p, n, 50000; @p bra inner;
        meet: ld.shared.u32 y, [tile+20]; add.u32 x, x, y; @q add.u64 w, w, 0x100000003; add.u32 round, round, 1;
        bar.sync 0; setp.ne.u32 p, me, 0; @p bra met; red.global.add.u32 [data], 1; mul.lo.u32 n, round, 3;
        wait: ld.volatile.global.u32 y, [data]; setp.lt.u32 p, y, n; @p bra wait;
        met: bar.sync 0; setp.lt.u32 p, round, 100; @p bra outer;
        ld.local.u32 y, [kept+4]; add.u32 x, x, y; mov.b64 {y, n}, w; mad.lo.u32 x, y, n, x; red.global.add.u32 [own+4], x;";
    let [moved, compiled] = [EngineChoice::Auto, EngineChoice::Jit].map(|engine| {
        let mut rig = Rig::with(|settings| (settings.engine, settings.stats) = (engine, true));
        (rig.rows_and_slices, rig.cooperative) = ([5, 1], true);
        rig.run(3, 12, body).unwrap();
        (rig.words(200), rig.executor.stats_table().unwrap())
    });
    assert!(moved.1.contains("jit and interpreter"));
    assert_eq!(moved.0, compiled.0);
}

#[test]
fn of_two_nans_the_same_one_wins() {
    let nans: String = (0..6)
        .map(|at| format!("ld.global.b64 d{at}, [a+{}]; or.b64 d{at}, d{at}, 0x7ff0000000000000;", 512 * at))
        .collect();
    for op in ["add", "mul"] {
        let pairs =
            (0..6).map(|at| format!("{op}.rn.f64 d6, d{at}, d{}; st.global.b64 [a+{}], d6;", (at + 3) % 6, 512 * at));
        assert!(runs_alike(
            64,
            &format!(".reg .b64 d<7>; mad.wide.u32 a, t, 8, data; {nans} {}", pairs.collect::<String>())
        ));
    }
}

#[test]
fn lanes_walk_along_rows_of_their_own() {
    let body = "mad.wide.u32 a, t, 64, data; and.b32 n, t, 7; mov.u32 b, 0;
        again: ld.global.u32 x, [a]; add.u32 b, b, x; add.u64 a, a, 4; sub.s32 n, n, 1; setp.ge.s32 p, n, 0; @p bra again;
        mad.wide.u32 a, t, 64, data; st.global.u32 [a+60], b;";
    assert!(runs_alike(64, body));
}

#[test]
fn a_volatile_vector_is_never_seen_half_written() {
    // One block counts in both halves of a vector. The other notes any difference between them.
    let body = ".reg .b64 u, v; mov.u32 n, 0; setp.eq.u32 q, b, 0;
        again: cvt.u64.u32 u, n; @q st.volatile.global.v2.u64 [data+16], {u, u}; ld.relaxed.gpu.v2.u64 {u, v}, [data+16];
        setp.ne.u64 p, u, v; @p st.global.u32 [data], 1; add.u32 n, n, 1; setp.lt.u32 p, n, 20000; @p bra again;
        @q st.volatile.v4.u8 [data+4], {1, 2, 3, 4}; @q ld.volatile.v2.u16 {x, y}, [data+4]; @q st.v2.u32 [data+8], {x, y};";
    for engine in [EngineChoice::Interpreter, EngineChoice::Jit] {
        let rig = Rig::with(|settings| settings.engine = engine);
        rig.run(2, 1, body).unwrap();
        assert_eq!(rig.words(4), [0, 0x0403_0201, 0x0201, 0x0403]);
    }
}

#[test]
fn a_sum_with_a_pointer_may_lie_in_another_space() {
    for home in ["cvta.shared.u64 h, tile;", ".local .b32 spot; cvta.local.u64 h, spot;"] {
        let start = format!(".reg .b64 h; {home} mad.wide.u32 a, t, 4, own;");
        let relative = "sub.u64 own, own, h; st.global.u64 [a+1024], own; ld.global.u64 a, [a+1024]; add.u64 a, h, a;";
        let distance = "st.global.u64 [a+1024], h; ld.global.u64 a, [a+1024]; sub.u64 a, h, a; add.u64 a, own, a;";
        assert!([relative, distance].iter().all(|sum| runs_alike(40, &format!("{start} {sum} st.u32 [a], t;"))));
    }
}

#[test]
fn barriers_may_be_computed_and_count_a_part_of_the_block() {
    let body = "ld.global.u32 x, [own]; setp.lt.s32 p, x, 0; shr.u32 n, t, 6; add.u32 n, n, 1;
        bar.red.popc.u32 x, n, 64, p; setp.gt.u32 q, x, 31; @q add.u32 x, x, 100; bar.sync 0;
        bar.red.popc.u32 y, 3, 128, q; mad.lo.u32 x, y, 1000, x; st.global.u32 [own], x;";
    assert!(runs_alike(128, body));
}

#[test]
fn a_long_kernel_is_cut_into_phases() {
    let step = |at| format!("and.b32 y, x, 4; setp.eq.u32 p, y, 0; @p add.u32 x, x, b; mad.lo.u32 x, x, 3, {at};");
    let steps: String = (0..200).map(step).collect();
    let body = format!(
        "setp.gt.u32 p, t, 60; @p ret; ld.global.u32 b, [own]; mov.u32 x, t; mov.u32 n, 0; again: {steps}
        setp.lt.u32 q, t, 32; @q bra wait; {steps} st.global.u32 [own], x;
        wait: bar.sync 0; ld.global.u32 b, [data+200]; bar.sync 0; add.u32 n, n, 1; setp.lt.u32 p, n, 2; @p bra again;
        st.global.u32 [own], x;"
    );
    assert!(runs_alike(64, &body));
}

#[test]
fn many_block_shapes_share_code() {
    let body = "mov.u32 x, %tid.z; mov.u32 y, %ntid.y; mov.u32 n, %tid.y; mad.lo.u32 n, x, y, n;
        mov.u32 y, %ntid.x; mad.lo.u32 n, n, y, t; mad.wide.u32 a, n, 4, data; mov.u32 x, %laneid; mov.u32 y, %warpid;
        mad.lo.u32 x, y, 32, x; setp.eq.u32 p, x, n; bar.red.popc.u32 x, 0, p; mad.lo.u32 x, n, 2000, x;
        st.global.u32 [a], x;";
    let mut rig = Rig::with(|settings| settings.engine = EngineChoice::Jit);
    for shape in [[1, 1, 1], [2, 1, 1], [3, 1, 1], [1024, 1, 1], [33, 1, 1], [5, 7, 3], [32, 32, 1], [1, 1, 9]] {
        rig.rows_and_slices = [shape[1], shape[2]];
        rig.run(2, shape[0], body).unwrap();
        let threads = shape.iter().product();
        assert_eq!(rig.words(threads as usize), expected(threads, |t| t * 2000 + threads), "{shape:?}");
    }
}

#[test]
fn a_caller_with_a_small_stack_can_compile() {
    let launch = || Rig::with(|settings| settings.engine = EngineChoice::Jit).run(1, 64, &rotation(32, 7, ""));
    std::thread::Builder::new().stack_size(128 << 10).spawn(launch).unwrap().join().unwrap().unwrap();
}

#[test]
fn approximations_agree_for_usual_rare_and_uniform_operands() {
    // The data holds all kinds of float, and those of the second round are all between 1 and 2.
    for op in ["rcp", "rsqrt", "sqrt", "ex2", "lg2", "sin", "tanh"] {
        let body = format!(
            "ld.global.u32 x, [own]; {op}.approx.f32 y, x; st.global.u32 [own+1024], y;
            lop3.b32 x, x, 0x7fffff, 0x3f800000, 0xea; {op}.approx.f32 y, x; st.global.u32 [own+2048], y;
            ld.global.u32 x, [data+4]; {op}.approx.f32 y, x; st.global.u32 [own+3072], y;"
        );
        assert!(runs_alike(250, &body) && runs_alike(7, &body));
    }
}

//! Each text file here tests one pass. A case starts with `//: its title`, and is the body of a kernel with these lines:
//!
//! | Line | Meaning |
//! |---|---|
//! | `// block: 4 32 1` | the block's shape, if it is not 64 by 1 by 1 |
//! | `// has: text` | the plan has the text, after that of the last such line |
//! | `// lacks: text` | the plan does not have it anywhere |

use cardless_ptx::passes::{BlockShape, Flat, Plan};
use cardless_ptx::{LowerOptions, Program};

/// The body has the thread's index in `t`, a buffer in `data`, the address of word `t` in `own`, and a number in `n`.
fn plan(body: &str, block: [u32; 3]) -> Plan {
    let text = format!(
        ".version 8.8 .target sm_90 .address_size 64
        .func (.reg .b32 twice) double(.reg .b32 once) {{ add.u32 twice, once, once; ret; }}
        .entry kernel(.param .u64 buffer, .param .u32 number) {{
        .reg .b32 t, n, x, y, z; .reg .b64 data, own, a, b; .reg .pred p, q;
        .shared .align 4 .b8 tile[1024]; .local .align 4 .b8 frame[32];
        mov.u32 t, %tid.x; ld.param.u32 n, [number]; ld.param.u64 data, [buffer]; mad.wide.u32 own, t, 4, data;
        {body}\nret; }}"
    );
    let program = Program::parse(text.as_bytes()).unwrap_or_else(|error| panic!("{error}"));
    let kernel = program.lower(0, LowerOptions::default()).unwrap();
    Plan::new(Flat::of(&kernel).unwrap(), BlockShape::Exactly(block), 1024, |_| 16).unwrap()
}

fn check(file: &str) {
    for case in file.split("//: ").skip(1) {
        let (title, body) = case.split_once('\n').unwrap();
        let lines = |kind| body.lines().filter_map(move |line| line.strip_prefix("// ")?.strip_prefix(kind));
        let extents = lines("block: ").flat_map(|line| line.split(' ')).map(|extent| extent.parse().unwrap());
        let text = plan(body, extents.collect::<Vec<u32>>().try_into().unwrap_or([64, 1, 1])).to_string();
        assert!(lines("has: ").chain(lines("lacks: ")).next().is_some(), "{title}: nothing is expected");
        lines("has: ").fold(&text[..], |rest, wanted| {
            rest.split_once(wanted).unwrap_or_else(|| panic!("{title}: `{wanted}` is missing from\n{text}")).1
        });
        lines("lacks: ").for_each(|unwanted| assert!(!text.contains(unwanted), "{title}: `{unwanted}` is in\n{text}"));
    }
}

macro_rules! files {
    ($($pass:ident)*) => {$(
        #[test]
        fn $pass() {
            check(include_str!(concat!(stringify!($pass), ".txt")));
        }
    )*};
}

files!(bundle divergence inline layout polling simplify spaces suspension);

#[test]
fn more_branches_make_no_longer_a_phase() {
    let longest = |branches: usize| {
        let guarded =
            |at| format!("and.b32 y, x, 4; setp.eq.u32 p, y, 0; @p bra L{at}; ld.global.u32 x, [own]; L{at}:");
        let body = format!("mov.u32 x, t; {} st.global.u32 [own], x;", (0..branches).map(guarded).collect::<String>());
        let plan = plan(&body, [64, 1, 1]);
        assert!(plan.lockstep);
        plan.phases.iter().map(|phase| phase.routine.function.instructions().count()).max().unwrap()
    };
    assert!(longest(1500) <= longest(600) + 10);
}

//! A generated kernel as a tree of text. Every node can be left out and the kernel stays valid and free of races.

use std::fmt::{self, Write};

/// The input buffer, which kernels only read.
pub const INPUT_BYTES: usize = 1 << 16;
/// The output begins with counters that all threads add to.
const COUNTER_BYTES: usize = 256;
/// Words of output for each thread: four side by side, and the rest in planes.
const WORDS_PER_THREAD: usize = 8;

#[derive(Clone)]
pub enum Node {
    Code(String),
    /// Each text is followed by its body.
    Nest(Vec<(String, Vec<Node>)>),
}

#[derive(Clone)]
pub struct Program {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// The bodies of the functions `helper0` and so on, and last that of the kernel.
    pub bodies: Vec<Vec<Node>>,
}

/// Registers: `%v` words, `%w` double words, `%f` singles, `%d` doubles and `%p` predicates hold each thread's own values.
/// `%u0` is the same in a block and `%u1` in a warp. `%c` count the loops, `%m` hold masks of lanes, and `%sum` is a hash
/// of results. The other names are for a few instructions at a time.
const DECLARATIONS: &str = "
.reg .b32 %v<6>, %u<2>, %c<8>, %m<8>, %x, %y, %z, %sum, %t, %g, %lane, %lanes, %all, %own;
.reg .b64 %w<3>, %a, %b, %in, %out, %row, %plane; .reg .f32 %f<3>; .reg .f64 %d<2>; .reg .pred %p<3>, %q; .reg .b16 %h;
.local .align 16 .b8 frame[32];";

impl Program {
    pub fn threads_per_block(&self) -> u32 {
        self.block.iter().product()
    }

    pub fn threads(&self) -> u32 {
        self.threads_per_block() * self.grid.iter().product::<u32>()
    }

    pub fn output_bytes(&self) -> usize {
        COUNTER_BYTES + 4 * WORDS_PER_THREAD * self.threads() as usize
    }

    /// The program without its `index`th node, if it has so many.
    pub fn without(&self, mut index: usize) -> Option<Self> {
        fn remove(body: &mut Vec<Node>, index: &mut usize) -> bool {
            for position in 0..body.len() {
                if *index == 0 {
                    body.remove(position);
                    return true;
                }
                *index -= 1;
                if let Node::Nest(parts) = &mut body[position]
                    && parts.iter_mut().any(|(_, body)| remove(body, index))
                {
                    return true;
                }
            }
            false
        }
        let mut smaller = self.clone();
        smaller.bodies.iter_mut().rev().any(|body| remove(body, &mut index)).then_some(smaller)
    }

    /// Finds the thread's place and its memory, and gives every register a value that depends on `%sum`.
    fn prologue(&self) -> String {
        let (threads, first_plane) = (self.threads_per_block(), COUNTER_BYTES + 16 * self.threads() as usize);
        format!(
            "mov.u32 %x, %tid.z; mov.u32 %y, %ntid.y; mov.u32 %z, %tid.y; mad.lo.u32 %t, %x, %y, %z;
mov.u32 %y, %ntid.x; mov.u32 %z, %tid.x; mad.lo.u32 %t, %t, %y, %z;
mov.u32 %x, %ctaid.y; mov.u32 %y, %nctaid.x; mov.u32 %z, %ctaid.x; mad.lo.u32 %u0, %x, %y, %z;
mad.lo.u32 %g, %u0, {threads}, %t; mov.u32 %lane, %laneid; shr.u32 %u1, %t, 5;
shl.b32 %x, %u1, 5; sub.u32 %x, {threads}, %x; min.u32 %lanes, %x, 32; shl.b32 %all, -1, %lanes; not.b32 %all, %all;
mad.wide.u32 %row, %g, 16, %out; add.u64 %row, %row, {COUNTER_BYTES};
mad.wide.u32 %plane, %g, 4, %out; add.u64 %plane, %plane, {first_plane};
mov.u32 %own, private; mad.lo.u32 %own, %t, 16, %own;
mad.wide.u32 %a, %g, 16, %in; ld.global.v4.u32 {{%v0, %v1, %v2, %v3}}, [%a]; xor.b32 %v0, %v0, %sum;
mov.u32 %v4, %g; mov.u32 %v5, %tid.x; mov.b64 %w0, {{%v0, %v1}}; cvt.s64.s32 %w1, %v2; cvt.u64.u32 %w2, %t;
cvt.rn.f32.s32 %f0, %v0; cvt.rn.f32.u32 %f1, %t; mov.f32 %f2, 0.3; cvt.rn.f64.s32 %d0, %v1; mov.f64 %d1, -1.7;
setp.lt.s32 %p0, %v1, 0; setp.lt.u32 %p1, %t, 19; setp.eq.u32 %p2, %u0, 1;
st.local.v4.u32 [frame], {{%v3, %v2, %v1, %v0}}; st.local.v2.u64 [frame+16], {{%w1, %w0}};"
        )
    }
}

/// Adds a value to the thread's hash. Which NaN an operation on doubles gives is up to the card's compiler.
pub fn hash(register: &str) -> String {
    let word = match &register[..2] {
        "%w" => format!("mov.b64 {{%x, %y}}, {register}; xor.b32 %x, %x, %y;"),
        "%d" => format!(
            "mov.b64 {{%x, %y}}, {register}; xor.b32 %x, %x, %y; testp.number.f64 %q, {register}; selp.b32 %x, %x, 1, %q;"
        ),
        "%p" => format!("selp.b32 %x, 5, 9, {register};"),
        _ => format!("mov.b32 %x, {register};"),
    };
    format!("{word} mad.lo.u32 %sum, %sum, 31, %x;")
}

fn write_body(f: &mut impl Write, body: &[Node], depth: usize) -> fmt::Result {
    body.iter().try_for_each(|node| match node {
        Node::Code(code) => writeln!(f, "{:depth$}{code}", ""),
        Node::Nest(parts) => parts.iter().try_for_each(|(code, body)| {
            writeln!(f, "{:depth$}{code}", "")?;
            write_body(f, body, depth + 2)
        }),
    })
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let threads = self.threads_per_block();
        let (kernel, helpers) = self.bodies.split_last().expect("a program has a kernel");
        writeln!(f, "// grid {:?} block {:?}\n.version 8.0\n.target sm_90\n.address_size 64", self.grid, self.block)?;
        for name in ["private", "exchange", "table", "counters"] {
            writeln!(f, ".shared .align 16 .b8 {name}[{}];", 16 * threads.max(4))?;
        }
        for (index, body) in helpers.iter().enumerate() {
            write!(
                f,
                ".func (.param .b32 result) helper{index}(.param .b64 in, .param .b64 out, .param .b32 value, .param .b32 depth) {{
{DECLARATIONS}\nld.param.b64 %in, [in]; ld.param.b64 %out, [out]; ld.param.b32 %sum, [value];\n{}\n",
                self.prologue()
            )?;
            write_body(f, body, 2)?;
            writeln!(f, "add.u32 %sum, %sum, %v1; st.param.b32 [result], %sum; ret;\n}}")?;
        }
        writeln!(
            f,
            ".visible .entry probe(.param .b64 in, .param .b64 out) {{{DECLARATIONS}
ld.param.b64 %in, [in]; ld.param.b64 %out, [out]; cvta.to.global.u64 %in, %in; cvta.to.global.u64 %out, %out; mov.u32 %sum, 0;
{}
st.shared.v4.u32 [%own], {{%v0, %v1, %v2, %v3}};
mov.u32 %x, table; mad.lo.u32 %x, %t, 16, %x; st.shared.v4.u32 [%x], {{%v1, %v3, %v0, %v2}};
mov.u32 %x, exchange; mad.lo.u32 %x, %t, 4, %x; st.shared.u32 [%x], 0;
mov.u32 %x, counters; mad.lo.u32 %x, %t, 4, %x; st.shared.u32 [%x], 0; bar.sync 0;",
            self.prologue()
        )?;
        write_body(f, kernel, 2)?;
        let registers = ["%v0", "%v1", "%v2", "%v3", "%v4", "%v5", "%w0", "%w1", "%f0", "%f1", "%d0", "%p0"];
        writeln!(
            f,
            "{}
bar.sync 0; mov.u32 %x, counters; mad.lo.u32 %x, %t, 4, %x; ld.shared.u32 %x, [%x]; st.global.u32 [%plane+{}], %x;
st.global.u32 [%plane], %sum; ret;\n}}",
            registers.map(hash).join("\n"),
            4 * self.threads()
        )
    }
}

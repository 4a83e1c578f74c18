//! Grows random control flow around the snippets. Every loop has a bounded counter.

use fastrand::Rng;

use super::program::{Node, Program, hash};
use super::snippets;

const BLOCKS: &[[u32; 3]] = &[
    [1, 1, 1],
    [7, 1, 1],
    [32, 1, 1],
    [33, 1, 1],
    [64, 1, 1],
    [100, 1, 1],
    [128, 1, 1],
    [8, 8, 1],
    [16, 6, 1],
    [32, 3, 1],
    [5, 9, 1],
    [1, 40, 1],
    [4, 4, 4],
    [3, 5, 7],
    [48, 1, 2],
];
const DEEPEST: usize = 4;

/// The threads that take the same path.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Together {
    Thread,
    Warp,
    Block,
}

#[derive(Clone)]
struct Place {
    together: Together,
    depth: usize,
    /// The loops that may be left or continued from here, by their labels' number, and who runs each together.
    loops: Vec<(u32, Together)>,
    /// Who must be together to leave the function, if anyone may.
    returns: Option<Together>,
}

impl Place {
    fn inside(&self, together: Together) -> Self {
        Self { together, depth: self.depth + 1, ..self.clone() }
    }
}

struct Generator {
    rng: Rng,
    program: Program,
    /// Who calls each helper together.
    helpers: Vec<Together>,
    /// Threads may end early, so no lane may count on another's value.
    exits: bool,
    /// Some loops poll memory, and so let other lanes run ahead.
    polls: bool,
    in_kernel: bool,
    labels: u32,
    nodes_left: u32,
}

pub fn generate(seed: u64) -> Program {
    let mut rng = Rng::with_seed(seed);
    let (grid, block) = ([rng.u32(1..4), rng.u32(1..3), 1], BLOCKS[rng.usize(..BLOCKS.len())]);
    let (exits, helpers) = (rng.u8(..4) == 0, rng.usize(..8).saturating_sub(5));
    let polls = rng.bool();
    let program = Program { grid, block, bodies: Vec::new() };
    let mut generator =
        Generator { rng, program, helpers: Vec::new(), exits, polls, in_kernel: false, labels: 0, nodes_left: 0 };
    for _ in 0..helpers {
        let together = generator.pick(&[Together::Thread, Together::Thread, Together::Warp, Together::Block]);
        generator.add_function(together, 8);
    }
    generator.in_kernel = true;
    generator.add_function(Together::Block, 50);
    generator.program
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn label(&mut self) -> u32 {
        self.labels += 1;
        self.labels
    }

    fn add_function(&mut self, together: Together, nodes: u32) {
        let returns = if self.in_kernel && self.exits { Together::Thread } else { together };
        let place = Place { together, depth: 0, loops: Vec::new(), returns: Some(returns) };
        let mut body = Vec::new();
        self.nodes_left = self.rng.u32(nodes / 4..nodes);
        while self.nodes_left > 0 {
            body.push(self.node(&place));
        }
        if !self.in_kernel && together == Together::Thread && self.rng.u8(..4) == 0 {
            let call = self.call(&format!("helper{}", self.helpers.len()), "%z", "");
            let end = self.label();
            let recursion = format!(
                "ld.param.b32 %z, [depth]; setp.eq.u32 %q, %z, 0; @%q bra L{end}; sub.u32 %z, %z, 1; {call} L{end}:"
            );
            body.insert(self.rng.usize(..=body.len()), Node::Code(recursion));
        }
        self.helpers.push(together);
        self.program.bodies.push(body);
    }

    /// Makes the choices in a snippet, and fills in its `$` words.
    fn fill(&mut self, snippet: &str) -> String {
        let (threads, plane) = (self.program.threads_per_block(), 4 * self.program.threads());
        let mut text = snippet.replace("$other", "rem.u32 %x, $k, $threads;");
        while let Some(close) = text.find(')') {
            let open = text[..close].rfind('(').expect("parentheses are paired");
            let choice = self.pick(&text[open + 1..close].split('|').collect::<Vec<_>>()).to_owned();
            text.replace_range(open..=close, &choice);
        }
        for (word, value) in [("$threads", threads), ("$third", 2 * plane), ("$fourth", 3 * plane)] {
            text = text.replace(word, &value.to_string());
        }
        while let Some(at) = text.find('$') {
            let operand = match text.as_bytes()[at + 1] {
                b'k' if self.rng.bool() => self.pick(&[0, 1, 2, 3, 5, 31, 32, 255, -1, -4, 0x2c1b_3c6d]).to_string(),
                b'k' | b'v' => format!("%v{}", self.rng.u8(..6)),
                b'd' => format!("%d{}", self.rng.u8(..2)),
                family => format!("%{}{}", char::from(family), self.rng.u8(..3)),
            };
            text.replace_range(at..at + 2, &operand);
        }
        text
    }

    fn snippet(&mut self, snippets: &[&str], mask: &str) -> String {
        let snippet = self.pick(snippets).replace("$mask", mask);
        self.fill(&snippet)
    }

    /// Sets `%q` alike in the threads that are `together`.
    fn condition(&mut self, together: Together, place: &Place) -> String {
        let step = if place.loops.is_empty() { "0" } else { "%c0" };
        match together {
            Together::Thread => self.snippet(
                &[
                    "and.b32 %x, $v, (1|3|16|7); setp.(eq|ne).u32 %q, %x, 0;",
                    "setp.(lt|ge|eq).u32 %q, (%t|%lane|%g), (0|1|8|16|32|40);",
                    "setp.(lt|ge).(s|u)32 %q, $v, $v;",
                    "mov.pred %q, $p;",
                ],
                "",
            ),
            Together::Warp if self.rng.bool() => self.fill("vote.sync.(any|all).pred %q, $p, %all;"),
            _ => {
                let source = if together == Together::Warp { "%u1" } else { "%u0" };
                self.fill(&format!(
                    "add.u32 %x, {source}, {step}; and.b32 %x, %x, (1|2|3); setp.(eq|ne).u32 %q, %x, 0;"
                ))
            }
        }
    }

    fn body(&mut self, place: &Place) -> Vec<Node> {
        (0..self.rng.u32(1..5)).map(|_| self.node(place)).collect()
    }

    fn node(&mut self, place: &Place) -> Node {
        self.nodes_left = self.nodes_left.saturating_sub(1);
        let nests = place.depth < DEEPEST && self.nodes_left > 0;
        let any = self.pick(&[Together::Thread, Together::Thread, Together::Warp, Together::Block, Together::Block]);
        let together = if any < place.together { any } else { place.together };
        Node::Code(match self.rng.u8(..32) {
            0..=3 if nests => return self.branch(place, together),
            4..=6 if nests => return self.repeat(place, together),
            7 if nests => return self.switch(place, together),
            8 if nests && self.rng.bool() => return self.two_entry_loop(place, together),
            9 if nests && place.together >= Together::Warp => return self.group(place),
            10..=12 if !place.loops.is_empty() => self.leave_loop(place),
            13 if place.depth > 0 && self.rng.bool() => self.leave_function(place),
            14 if !self.helpers.is_empty() => self.call_helper(place),
            15..=17 if place.together == Together::Block => self.snippet(snippets::BLOCK, ""),
            18 | 19 if place.together >= Together::Warp => {
                let kinds = [snippets::VOTES, snippets::GROUP, snippets::WARP, snippets::WARP];
                let kind = if self.exits { snippets::VOTES } else { self.pick(&kinds) };
                self.snippet(kind, "%all")
            }
            20..=24 => self.snippet(snippets::MEMORY, ""),
            25 | 26 => hash(&self.fill("($v|$v|$w|$f|$d|$p)")),
            27 if self.polls => self.poll(together),
            _ => self.snippet(snippets::ARITHMETIC, ""),
        })
    }

    fn branch(&mut self, place: &Place, together: Together) -> Node {
        let (test, label, inside) = (self.condition(together, place), self.label(), place.inside(together));
        let mut parts = vec![(format!("{test} @%q bra L{label};"), self.body(&inside))];
        if self.rng.bool() {
            parts.push((format!("bra END{label}; L{label}:"), self.body(&inside)));
            parts.push((format!("END{label}:"), Vec::new()));
        } else {
            parts.push((format!("L{label}:"), Vec::new()));
        }
        Node::Nest(parts)
    }

    /// Sets `%x` to a number below 4, alike in the threads that are `together`.
    fn small_number(&mut self, together: Together) -> String {
        self.fill(match together {
            Together::Thread => "and.b32 %x, ($v|%t), 3;",
            Together::Warp => "and.b32 %x, %u1, 3;",
            Together::Block => "and.b32 %x, (%u0|2|3), 3;",
        })
    }

    fn repeat(&mut self, place: &Place, together: Together) -> Node {
        let (label, counter, count) = (self.label(), place.loops.len(), self.small_number(together));
        let mut inside = place.inside(together);
        inside.loops.push((label, together));
        let test = if self.rng.bool() {
            format!("setp.lt.s32 %q, %c{counter}, 1; @%q bra END{label};")
        } else {
            String::new()
        };
        let using_counter = self.fill(&format!("add.u32 $v, $v, %c{counter};"));
        Node::Nest(vec![
            (format!("{count} mov.u32 %c{counter}, %x; L{label}: {test} {using_counter}"), self.body(&inside)),
            (
                format!(
                    "NEXT{label}: sub.s32 %c{counter}, %c{counter}, 1; setp.ge.s32 %q, %c{counter}, 0; @%q bra L{label}; END{label}:"
                ),
                Vec::new(),
            ),
        ])
    }

    /// Waits a few rounds for a word that never comes.
    fn poll(&mut self, together: Together) -> String {
        let (label, count) = (self.label(), self.small_number(together));
        self.fill(&format!(
            "{count} L{label}: ld.volatile.global.u32 %y, [%in]; add.u32 $v, $v, %x; sub.s32 %x, %x, 1; \
             setp.ge.s32 %q, %x, 0; setp.ne.and.u32 %q, %y, 0, %q; @%q bra L{label};"
        ))
    }

    /// Irreducible control flow.
    fn two_entry_loop(&mut self, place: &Place, together: Together) -> Node {
        let (label, counter) = (self.label(), place.loops.len());
        let (count, test) = (self.small_number(together), self.condition(together, place));
        let mut inside = place.inside(together);
        inside.loops.push((label, together));
        let step = format!("sub.s32 %c{counter}, %c{counter}, 1; setp.lt.s32 %q, %c{counter}, 0;");
        Node::Nest(vec![
            (format!("{test} {count} mov.u32 %c{counter}, %x; @%q bra MIDDLE{label}; L{label}:"), self.body(&inside)),
            (format!("{step} @%q bra END{label}; MIDDLE{label}:"), self.body(&inside)),
            (format!("NEXT{label}: {step} @!%q bra L{label}; END{label}:"), Vec::new()),
        ])
    }

    /// Some cases fall through.
    fn switch(&mut self, place: &Place, together: Together) -> Node {
        let (label, index, inside) = (self.label(), self.small_number(together), place.inside(together));
        let targets = format!("CASE{label}_0, CASE{label}_1, END{label}, CASE{label}_2");
        let mut code = format!("{index} L{label}: .branchtargets {targets}; brx.idx %x, L{label};");
        let mut parts = Vec::new();
        for case in 0..3 {
            parts.push((format!("{code} CASE{label}_{case}:"), self.body(&inside)));
            code = if self.rng.bool() { format!("bra END{label};") } else { String::new() };
        }
        parts.push((format!("END{label}:"), Vec::new()));
        Node::Nest(parts)
    }

    /// Some lanes branch away, and then work together under their own mask.
    fn group(&mut self, place: &Place) -> Node {
        let (label, mask, test) = (self.label(), format!("%m{}", place.depth), self.condition(Together::Thread, place));
        let inside = Place { returns: None, ..place.inside(Together::Thread) };
        let kind = if self.exits || self.rng.bool() { snippets::VOTES } else { snippets::GROUP };
        Node::Nest(vec![
            (format!("{test} vote.sync.ballot.b32 {mask}, %q, %all; @!%q bra L{label};"), self.body(&inside)),
            (format!("{} L{label}:", self.snippet(kind, &mask)), Vec::new()),
        ])
    }

    fn leave_loop(&mut self, place: &Place) -> String {
        let (label, together) = self.pick(&place.loops);
        if together != place.together {
            return self.snippet(snippets::ARITHMETIC, "");
        }
        format!("{} @%q bra {}{label};", self.condition(together, place), self.pick(&["END", "NEXT"]))
    }

    fn leave_function(&mut self, place: &Place) -> String {
        if place.returns.is_none_or(|together| together > place.together) {
            return self.snippet(snippets::MEMORY, "");
        }
        let (test, label) = (self.condition(place.together, place), self.label());
        let leave = if self.in_kernel {
            "st.global.u32 [%plane], %sum; (exit|ret);"
        } else {
            "st.param.b32 [result], %sum; ret;"
        };
        format!("{test} @!%q bra L{label}; {} L{label}:", self.fill(leave))
    }

    fn call_helper(&mut self, place: &Place) -> String {
        let callable: Vec<_> = (0..self.helpers.len()).filter(|&index| self.helpers[index] <= place.together).collect();
        let depth = self.small_number(Together::Thread);
        let call = match callable[..] {
            [] => return hash("%v0"),
            [a, b] if self.helpers[a] == Together::Thread && self.helpers[b] == Together::Thread => {
                let prototype = format!("L{}", self.label());
                format!(
                    "mov.u64 %a, helper{a}; mov.u64 %b, helper{b}; selp.b64 %a, %a, %b, %p0; {prototype}: .callprototype \
                     (.param .b32 _) _ (.param .b64 _, .param .b64 _, .param .b32 _, .param .b32 _); {}",
                    self.call("%a", "%x", &format!(", {prototype}"))
                )
            }
            _ => {
                let helper = self.pick(&callable);
                self.call(&format!("helper{helper}"), "%x", "")
            }
        };
        format!("{depth} {call}")
    }

    fn call(&mut self, target: &str, depth: &str, prototype: &str) -> String {
        let (value, result) = (self.fill("$v"), self.fill("$v"));
        format!(
            "{{ .param .b64 a0, a1; .param .b32 a2, a3, a4; st.param.b64 [a0], %in; st.param.b64 [a1], %out; \
             st.param.b32 [a2], {value}; st.param.b32 [a3], {depth}; call (a4), {target}, (a0, a1, a2, a3){prototype}; \
             ld.param.b32 {result}, [a4]; }}"
        )
    }
}

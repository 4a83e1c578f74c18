//! What a line of PTX computes. It is read from the text, because lowering spells one instruction out as several.

use cardless_report::profile::Counts;

/// What the instructions of a line add to the counts.
#[derive(Clone, Copy, Default)]
pub(super) struct Work {
    pub(super) per_warp: Counts,
    pub(super) per_thread: Counts,
}

/// The name and the modifiers of each instruction on a line.
pub(super) fn opcodes(line: &str) -> impl Iterator<Item = &str> {
    let statements = line.split("//").next().unwrap_or_default().split(';');
    let words = statements.filter_map(|statement| {
        let mut words = statement.split([' ', '\t', '{', '}']);
        words.find(|word| !word.is_empty() && !word.starts_with('@') && !word.ends_with(':'))
    });
    words.filter(|word| word.starts_with(|first: char| first.is_ascii_lowercase()))
}

impl Work {
    pub(super) fn of(line: &str) -> Self {
        let mut work = Self::default();
        opcodes(line).for_each(|opcode| work.add(&opcode.split('.').collect::<Vec<_>>()));
        work
    }

    fn add(&mut self, parts: &[&str]) {
        let (Self { per_warp, per_thread }, has) =
            (self, |names: &[&str]| parts.iter().any(|part| names.contains(part)));
        if matches!(parts[0], "bra" | "brx" | "ret" | "exit") {
            return;
        }
        per_warp.instructions += 1;
        per_thread.thread_instructions += 1;
        let (operations, pairs) =
            (if has(&["fma", "mad"]) { 2 } else { 1 }, 1 + u64::from(has(&["f16x2", "bf16x2", "f32x2"])));
        let floats = match () {
            _ if has(&["f16", "bf16", "f16x2", "bf16x2"]) => Some(&mut per_thread.f16_operations),
            _ if has(&["f32", "f32x2"]) => Some(&mut per_thread.f32_operations),
            _ => has(&["f64"]).then_some(&mut per_thread.f64_operations),
        };
        match (parts[0], floats) {
            ("mma" | "wmma" | "wgmma", _) if has(&["mma", "mma_async"]) => {
                let total = match () {
                    _ if has(&["tf32"]) => &mut per_warp.tensor_tf32_operations,
                    _ if has(&["f64"]) => &mut per_warp.tensor_f64_operations,
                    _ if has(&["s32", "e4m3", "e5m2"]) => &mut per_warp.tensor_8bit_operations,
                    _ => &mut per_warp.tensor_f16_operations,
                };
                // Four warps share a `wgmma`, and a sparse product leaves half out.
                let shares = if parts[0] == "wgmma" { 4 } else { 1 } << u8::from(has(&["sp", "sp::ordered_metadata"]));
                *total += 2 * parts.iter().find_map(|part| volume(part)).unwrap_or(0) / shares;
            }
            ("tex" | "tld4" | "suld" | "sust" | "sured", _) => per_warp.texture_requests += 1,
            ("add" | "sub" | "mul" | "fma" | "mad", Some(total)) => *total += operations * pairs,
            ("div" | "rcp" | "sqrt" | "rsqrt" | "sin" | "cos" | "ex2" | "lg2" | "tanh", Some(_)) => {
                per_thread.special_operations += pairs
            }
            ("add" | "sub" | "mul" | "mad" | "div" | "rem" | "min" | "max" | "shl" | "shr" | "shf", None) => {
                per_thread.integer_operations += operations
            }
            ("and" | "or" | "xor" | "not" | "lop3", None) if !has(&["pred"]) => per_thread.integer_operations += 1,
            _ => {}
        }
    }
}

/// The product of the sizes in `m16n8k16`.
fn volume(shape: &str) -> Option<u64> {
    let sizes = shape.strip_prefix('m')?.split(['n', 'k']);
    sizes.map(|size| size.parse::<u16>().ok().map(u64::from)).try_fold(1u64, |volume, size| volume.checked_mul(size?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operations_are_counted_by_type() {
        let work =
            Work::of("next: @p fma.rn.f16x2 a, b, c, d; { .reg .b32 t; add.s32 t, t, 1; } bra next; // mul.f32;");
        let Counts { thread_instructions, f16_operations, integer_operations, f32_operations, .. } = work.per_thread;
        assert_eq!([thread_instructions, f16_operations, integer_operations, f32_operations], [2, 4, 1, 0]);
        let product =
            Work::of("wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {a, b, c, d}, x, y, 1, 1, 1, 0, 0;");
        assert_eq!((product.per_warp.tensor_f16_operations, product.per_thread.f16_operations), (16 * 8 * 16 * 2, 0));
    }
}

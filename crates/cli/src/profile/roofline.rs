//! The least time in which an H100 SXM could move a kernel's bytes and do its arithmetic, from its published peaks.

use cardless_report::profile::Counts;
use serde::Serialize;

pub const BYTES_PER_SECOND: f64 = 3.35e12;

#[derive(Serialize)]
pub struct Roofline {
    /// For each distinct byte, the operations of the unit that has most to do.
    pub arithmetic_intensity: f64,
    /// That unit, and its operations a second.
    pub unit: &'static str,
    pub peak: f64,
    /// `memory`, or the unit.
    pub bound_by: &'static str,
    /// A lower bound for all launches together, if each finds the caches cold.
    pub least_seconds: f64,
}

impl Roofline {
    pub fn new(counts: &Counts, bytes: u64) -> Self {
        // Integers are left out, since the assembler folds much of the arithmetic of addresses away.
        let units = [
            ("special functions", counts.special_operations, 4.2e12),
            ("8-bit tensor cores", counts.tensor_8bit_operations, 1979e12),
            ("f16 tensor cores", counts.tensor_f16_operations, 989e12),
            ("tf32 tensor cores", counts.tensor_tf32_operations, 495e12),
            ("f64 tensor cores", counts.tensor_f64_operations, 67e12),
            ("f16", counts.f16_operations, 134e12),
            ("f64", counts.f64_operations, 34e12),
            ("f32", counts.f32_operations, 67e12),
        ];
        let seconds = |&(_, operations, peak): &(&str, u64, f64)| operations as f64 / peak;
        let busiest = units.into_iter().max_by(|a, b| seconds(a).total_cmp(&seconds(b))).unwrap_or_default();
        let ((unit, operations, peak), for_memory) = (busiest, bytes as f64 / BYTES_PER_SECOND);
        Self {
            arithmetic_intensity: operations as f64 / bytes.max(1) as f64,
            unit,
            peak,
            bound_by: if seconds(&busiest) > for_memory { unit } else { "memory" },
            least_seconds: for_memory.max(seconds(&busiest)),
        }
    }
}

impl std::fmt::Display for Roofline {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
        let (scale, symbol) = units.into_iter().find(|&(scale, _)| self.least_seconds >= scale).unwrap_or((1e-9, "ns"));
        let Self { arithmetic_intensity, unit, bound_by, least_seconds, .. } = self;
        write!(f, "{arithmetic_intensity:.2} operations ({unit}) a byte; ")?;
        write!(f, "the time's lower bound is {:.1} {symbol}, set by {bound_by}", least_seconds / scale)
    }
}

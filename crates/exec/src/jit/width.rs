//! How many lanes to run together. More lanes share the scalar work and hide latency; fewer stay in registers, and
//! waste less where they diverge.

use cardless_ptx::passes::Routine;

use super::llvm::Target;

pub(super) fn preferred(_routine: &Routine, target: Target) -> u32 {
    std::env::var("CARDLESS_WIDTH").ok().and_then(|width| width.parse().ok()).unwrap_or(target.vector_registers())
}

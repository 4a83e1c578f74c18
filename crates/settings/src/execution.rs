//! How kernels are run.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

/// Start from `Execution::default()` and set the fields that differ.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Execution {
    /// Threads that share one launch. The default is what the affinity mask and the cgroup's quota allow.
    pub threads: Option<NonZeroUsize>,
    /// Which engine runs kernels.
    pub engine: EngineChoice,
    /// The widest vector instructions to use. The default is all that the processor has.
    pub instruction_set: Option<InstructionSet>,
    /// A launch that takes longer faults.
    pub timeout: Option<Duration>,
    /// Whether to keep each kernel's launch count and time.
    pub stats: bool,
    /// Turns the checker on, and names the folder to which it appends its findings.
    pub check: Option<PathBuf>,
    /// The folder to which the profiler writes its counts. It is on while that exists.
    pub profile: Option<PathBuf>,
}

/// Which engine runs kernels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum EngineChoice {
    /// Whichever is expected to finish first.
    #[default]
    Auto,
    /// Compile every kernel, and fail with the reason rather than fall back.
    Jit,
    /// Compile nothing.
    Interpreter,
}

/// A level of vector instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum InstructionSet {
    /// What every processor of the architecture has.
    Baseline,
    /// AVX2 with FMA (x86-64-v3).
    Avx2,
    /// AVX-512 F, BW, CD, DQ and VL (x86-64-v4).
    Avx512,
}

impl InstructionSet {
    /// The most that this processor runs.
    pub fn of_host() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            macro_rules! has {
                ($($feature:tt)*) => { $(std::arch::is_x86_feature_detected!($feature))&&* };
            }
            if has!("avx2" "fma" "bmi1" "bmi2" "lzcnt" "popcnt" "f16c") {
                let wide = has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl");
                return if wide { Self::Avx512 } else { Self::Avx2 };
            }
        }
        Self::Baseline
    }
}

/// A setting's text is none of its choices.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {choices}")]
pub struct UnknownChoice {
    choices: &'static str,
}

impl FromStr for EngineChoice {
    type Err = UnknownChoice;

    fn from_str(text: &str) -> Result<Self, UnknownChoice> {
        match text {
            "auto" => Ok(Self::Auto),
            "jit" => Ok(Self::Jit),
            "interpreter" => Ok(Self::Interpreter),
            _ => Err(UnknownChoice { choices: "auto, jit or interpreter" }),
        }
    }
}

impl FromStr for InstructionSet {
    type Err = UnknownChoice;

    fn from_str(text: &str) -> Result<Self, UnknownChoice> {
        match text {
            "baseline" => Ok(Self::Baseline),
            "avx2" => Ok(Self::Avx2),
            "avx512" => Ok(Self::Avx512),
            _ => Err(UnknownChoice { choices: "baseline, avx2 or avx512" }),
        }
    }
}

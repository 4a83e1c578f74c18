//! From a flat kernel and a launch's shape to code that can run.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use cardless_ptx::ir::{BarrierOp, Location};
use cardless_ptx::passes::{Flat, Layout, Plan, Refusal, Routine, Shape, Wait};

use super::arena::ArenaMap;
use super::cache::{Cache, Key};
use super::emit::{self, MOST_SUCCESSORS};
use super::llvm::{self, Missing, Output, Target};
use super::loader::Code;
use super::site::Site;
use super::textures::Handles;
use super::width;
use crate::Kernel;
use crate::memory::NoRoom;
use crate::texture::inline::SamplerKind;

/// Rough costs on a current processor, against which `auto` weighs time in the interpreter.
const TIME_TO_LOAD_LLVM: Duration = Duration::from_millis(25);
const TIME_TO_START_COMPILING: Duration = Duration::from_millis(5);
const TIME_PER_BYTE_OF_TEXT: Duration = Duration::from_nanos(400);
/// Far more than LLVM takes for an ordinary kernel.
const ROOM_FOR_LLVM: usize = 256 << 20;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Reason {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    NoLlvm(#[from] Missing),
    #[error(transparent)]
    NoRoom(#[from] NoRoom),
    #[error("compiled code needs an x86-64 processor with AVX2 and FMA")]
    OldProcessor,
    #[error("a phase can stop at more than {MOST_SUCCESSORS} places")]
    TooManyStops,
    #[error("compiling it failed: {0}")]
    Failed(String),
}

/// What one piece of code is specialised on, besides the kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Specialisation {
    pub(super) block: [u32; 3],
    pub(super) target: Target,
    /// For each traced handle.
    pub(super) textures: Vec<Option<SamplerKind>>,
}

pub(super) type PhaseFunction = unsafe extern "C" fn(arena: *mut u8, ready: *mut u32, arrived: *mut u32) -> u64;

pub(super) struct Phase {
    pub(super) wait: Wait,
    pub(super) location: Location,
    pub(super) successors: Vec<u32>,
}

/// All that running the code needs to know of it.
pub(super) struct Description {
    pub(super) layout: Layout,
    pub(super) map: ArenaMap,
    pub(super) sites: Vec<Site>,
    pub(super) phases: Vec<Phase>,
    /// Each group's lanes that are threads.
    pub(super) threads: Vec<u32>,
    /// Every wait is for the whole block, at barrier 0.
    pub(super) has_only_plain_barriers: bool,
}

pub(super) struct Compiled {
    pub(super) description: Description,
    /// One for each phase.
    pub(super) functions: Vec<PhaseFunction>,
    _code: Code,
}

/// A kernel as LLVM IR.
pub(super) struct Draft {
    description: Description,
    text: String,
    key: Key,
    /// Where to write each stage, without an extension.
    dump: Option<PathBuf>,
}

impl Draft {
    pub(super) fn new(kernel: &Kernel, flat: &Flat, handles: &Handles, on: &Specialisation) -> Result<Self, Reason> {
        let compiler = llvm::candidates().first().ok_or(Missing::NoneFound)?;
        let mut flat = flat.clone();
        let subroutines = handles.specialise(&mut flat.function, &on.textures);
        let plan = Plan::new(flat, on.block, |routine| width::preferred(routine, on.target))?;
        let subroutines = subroutines.into_iter().map(|function| {
            let shapes = vec![Shape::Varying; function.parameters.len()];
            Routine::with_parameters(function, &plan.layout, &shapes)
        });
        let subroutines: Vec<Routine> = subroutines.collect::<Result<_, _>>()?;
        let map = ArenaMap::new(&plan, &subroutines, kernel.ir().parameter_bytes, on.textures.len());
        let emitted = emit::emit(&plan, &subroutines, &map, kernel.shared_limit(0), &on.target);
        if emitted.successors.iter().any(|successors| successors.len() > MOST_SUCCESSORS) {
            return Err(Reason::TooManyStops);
        }
        let key = Key::new(&emitted.text, compiler);
        let dump = env::var_os("CARDLESS_DUMP").filter(|folder| !folder.is_empty()).map(|folder| {
            let ([x, y, z], name) = (on.block, kernel.name());
            PathBuf::from(folder).join(format!("{name:.200}-{x}x{y}x{z}"))
        });
        write_dump(&dump, "plan", || plan.to_string().into());
        write_dump(&dump, "ll", || emitted.text.clone().into());

        let is_plain = |wait: &Wait| {
            matches!(wait, Wait::Start | Wait::Barrier { op: BarrierOp::Sync | BarrierOp::Count, id: 0, threads: 0 })
        };
        let phases = plan.phases.into_iter().zip(emitted.successors);
        let phases: Vec<Phase> = phases
            .map(|(phase, successors)| Phase { wait: phase.wait, location: phase.location, successors })
            .collect();
        let description = Description {
            layout: plan.layout,
            map,
            sites: emitted.sites,
            has_only_plain_barriers: phases.iter().all(|phase| is_plain(&phase.wait)),
            phases,
            threads: (0..plan.layout.groups()).map(|group| plan.layout.lanes(group)).collect(),
        };
        Ok(Self { description, text: emitted.text, key, dump })
    }

    pub(super) fn cached(&self) -> Option<Code> {
        Code::load(&Cache::of_user().filter(|_| self.dump.is_none())?.read(self.key)?).ok()
    }

    pub(super) fn time_to_compile(&self) -> Duration {
        let loading = if llvm::is_loaded() { Duration::ZERO } else { TIME_TO_LOAD_LLVM };
        loading
            + TIME_TO_START_COMPILING
            + TIME_PER_BYTE_OF_TEXT.saturating_mul(self.text.len().try_into().unwrap_or(u32::MAX))
    }

    pub(super) fn compile(&self) -> Result<Code, Reason> {
        // LLVM ends the process when an allocation fails.
        std::hint::black_box(&mut Vec::<u8>::new()).try_reserve(ROOM_FOR_LLVM).or(Err(NoRoom("the compiler")))?;
        let llvm = llvm::load()?;
        write_dump(&self.dump, "s", || {
            llvm::compile(llvm, &self.text, Output::Assembly).unwrap_or_else(String::into_bytes)
        });
        let object = llvm::compile(llvm, &self.text, Output::Object).map_err(Reason::Failed)?;
        let code = Code::load(&object).map_err(|error| Reason::Failed(error.to_string()))?;
        // A cache that cannot be written only costs time.
        _ = Cache::of_user().map(|cache| cache.write(self.key, &object));
        Ok(code)
    }

    pub(super) fn finish(self, code: Code) -> Result<Compiled, Reason> {
        let function = |number| {
            let address = code
                .function(&emit::phase_symbol(number))
                .ok_or_else(|| Reason::Failed("a phase is missing".into()))?;
            // SAFETY: the code was compiled from this draft's text, in which a phase has this signature.
            Ok(unsafe { std::mem::transmute::<*const u8, PhaseFunction>(address) })
        };
        let functions = (0..self.description.phases.len()).map(function).collect::<Result<_, Reason>>()?;
        Ok(Compiled { description: self.description, functions, _code: code })
    }
}

fn write_dump(stem: &Option<PathBuf>, extension: &str, contents: impl FnOnce() -> Vec<u8>) {
    let Some(path) = stem.as_ref().map(|stem| stem.with_added_extension(extension)) else { return };
    if let Err(error) = fs::write(&path, contents()) {
        eprintln!("cardless: CARDLESS_DUMP: cannot write {}: {error}", path.display());
    }
}

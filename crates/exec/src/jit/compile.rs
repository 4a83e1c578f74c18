//! From a flat kernel and a launch's shape to code that can run.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use std::{env, fs, thread};

use cardless_ptx::ir::{BarrierOp, Location};
use cardless_ptx::passes::{BlockShape, Flat, Layout, Plan, Refusal, Routine, Shape, Wait};

use super::arena::ArenaMap;
use super::cache::{Cache, Key};
use super::emit::{self, MOST_SUCCESSORS};
use super::llvm::{self, Missing, Output, Target};
use super::loader::Code;
use super::site::{Request, Site};
use super::textures::Handles;
use super::width;
use crate::Kernel;
use crate::memory::NoRoom;
use crate::texture::inline::SamplerKind;

/// Rough costs on a current processor, against which `auto` weighs time in the interpreter.
const TIME_TO_LOAD_LLVM: Duration = Duration::from_millis(25);
const TIME_TO_START_COMPILING: Duration = Duration::from_millis(5);
const TIME_PER_BYTE_OF_TEXT: Duration = Duration::from_nanos(350);
/// Its check and the way round it are slow work for the register allocator.
const TIME_PER_GLOBAL_ACCESS: Duration = Duration::from_millis(2);
/// Far more than LLVM takes for an ordinary kernel.
const ROOM_FOR_LLVM: usize = 256 << 20;
const STACK_FOR_LLVM: usize = 8 << 20;
/// Each takes some 20 MB.
const MOST_THREADS: usize = 8;
/// With more instructions, a phase's frame may not fit a caller's stack.
const LONG_PHASE: usize = 128;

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
    #[error("the process is exiting")]
    Exiting,
    #[error("compiling it failed: {0}")]
    Failed(String),
}

/// What one piece of code is specialised on, besides the kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Specialisation {
    pub(super) block: BlockShape,
    pub(super) target: Target,
    /// 0 for a kernel that neither recurses nor allocates.
    pub(super) stack_bytes: u32,
    /// For each traced handle.
    pub(super) textures: Vec<Option<SamplerKind>>,
}

pub(super) type PhaseFunction = unsafe extern "C" fn(arena: *mut u8, ready: *mut u32, arrived: *mut u32) -> u64;

pub(super) struct Phase {
    pub(super) wait: Wait,
    pub(super) location: Location,
    pub(super) successors: Vec<u32>,
    pub(super) has_loops: bool,
    pub(super) is_long: bool,
}

/// All that running the code needs to know of it.
pub(super) struct Description {
    pub(super) layout: Layout,
    pub(super) map: ArenaMap,
    pub(super) sites: Vec<Site>,
    pub(super) phases: Vec<Phase>,
    /// The most that a block can have.
    pub(super) groups: usize,
    /// Every wait is a cut, or for the whole block at barrier 0.
    pub(super) has_only_plain_barriers: bool,
}

impl Description {
    pub(super) fn is_one_short_phase(&self) -> bool {
        matches!(&self.phases[..], [only] if !only.has_loops && !only.is_long)
    }
}

pub(super) struct Compiled {
    pub(super) description: Description,
    /// One for each phase.
    pub(super) functions: Vec<PhaseFunction>,
    /// Roughly.
    pub(super) time_to_compile: Duration,
    _code: Vec<Code>,
}

/// A kernel as LLVM IR.
pub(super) struct Draft {
    description: Description,
    /// The text of each module.
    modules: Vec<(Key, String)>,
    /// Where to write each stage, without an extension.
    dump: Option<PathBuf>,
}

impl Draft {
    pub(super) fn new(kernel: &Kernel, flat: &Flat, handles: &Handles, on: &Specialisation) -> Result<Self, Reason> {
        let compiler = llvm::candidates().first().ok_or(Missing::NoneFound)?;
        let mut flat = flat.clone();
        let subroutines = handles.specialise(&mut flat.function, &on.textures);
        let plan = Plan::new(flat, on.block, on.stack_bytes, |routine| width::preferred(routine, on.target))?;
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
        let dump = env::var_os("CARDLESS_DUMP").filter(|folder| !folder.is_empty()).map(|folder| {
            let shape = match on.block {
                BlockShape::Exactly([x, y, z]) => format!("{x}x{y}x{z}"),
                BlockShape::Row => "row".into(),
                BlockShape::Any => "any".into(),
            };
            PathBuf::from(folder).join(format!("{:.200}-{shape}", kernel.name()))
        });
        write_dump(&dump, "plan", || plan.to_string().into());

        let is_plain = |wait: &Wait| {
            matches!(
                wait,
                Wait::Start | Wait::Cut | Wait::Barrier { op: BarrierOp::Sync | BarrierOp::Count, id: 0, threads: 0 }
            )
        };
        let phases = plan.phases.into_iter().zip(emitted.successors);
        let phases: Vec<Phase> = phases
            .map(|(phase, successors)| Phase {
                has_loops: phase.routine.has_loops(),
                is_long: phase.routine.function.instructions().count() > LONG_PHASE,
                wait: phase.wait,
                location: phase.location,
                successors,
            })
            .collect();
        let description = Description {
            layout: plan.layout,
            map,
            sites: emitted.sites,
            has_only_plain_barriers: phases.iter().all(|phase| is_plain(&phase.wait)),
            phases,
            groups: plan.layout.groups() as usize,
        };
        let modules = emitted.texts.into_iter().map(|text| (Key::new(&text, compiler), text)).collect();
        Ok(Self { description, modules, dump })
    }

    fn cached_module(&self, key: Key) -> Option<Code> {
        Code::load(&Cache::of_user().filter(|_| self.dump.is_none())?.read(key)?).ok()
    }

    pub(super) fn cached(&self) -> Option<Vec<Code>> {
        self.modules.iter().map(|&(key, _)| self.cached_module(key)).collect()
    }

    /// Processor time.
    pub(super) fn time_to_compile(&self) -> Duration {
        let loading = if llvm::is_loaded() { Duration::ZERO } else { TIME_TO_LOAD_LLVM };
        let bytes: usize = self.modules.iter().map(|(_, text)| text.len()).sum();
        let accesses = self.description.sites.iter().filter(|site| matches!(site.request, Request::PerformAndAim(_)));
        let text = TIME_PER_BYTE_OF_TEXT.saturating_mul(bytes.try_into().unwrap_or(u32::MAX));
        loading + TIME_TO_START_COMPILING + text + TIME_PER_GLOBAL_ACCESS * accesses.count() as u32
    }

    /// Shares the modules among up to `threads` threads, of which the caller must be a [`compiler_thread`].
    pub(super) fn compile(&self, threads: usize) -> Result<Vec<Code>, Reason> {
        let next = AtomicUsize::new(0);
        let work = || {
            let numbers = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
            let numbers = numbers.take_while(|&number| number < self.modules.len());
            numbers.map(|number| self.compile_module(number)).collect::<Result<Vec<Code>, Reason>>()
        };
        thread::scope(|scope| {
            let helpers = 1..threads.min(MOST_THREADS).min(self.modules.len());
            let helpers: Vec<_> = helpers.flat_map(|_| compiler_thread().spawn_scoped(scope, work)).collect();
            let mut code = work()?;
            for helper in helpers {
                code.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
            }
            Ok(code)
        })
    }

    fn compile_module(&self, number: usize) -> Result<Code, Reason> {
        let (key, ref text) = self.modules[number];
        if let Some(code) = self.cached_module(key) {
            return Ok(code);
        }
        // LLVM ends the process when an allocation fails.
        std::hint::black_box(&mut Vec::<u8>::new()).try_reserve(ROOM_FOR_LLVM).or(Err(NoRoom("the compiler")))?;
        let _hold = llvm::hold().ok_or(Reason::Exiting)?;
        let llvm = llvm::load()?;
        let extension = |kind: &str| if number == 0 { kind.to_owned() } else { format!("{number}.{kind}") };
        write_dump(&self.dump, &extension("ll"), || text.clone().into());
        write_dump(&self.dump, &extension("s"), || {
            llvm::compile(llvm, text, Output::Assembly).unwrap_or_else(String::into_bytes)
        });
        let object = llvm::compile(llvm, text, Output::Object).map_err(Reason::Failed)?;
        let code = Code::load(&object).map_err(|error| Reason::Failed(error.to_string()))?;
        // A cache that cannot be written only costs time.
        _ = Cache::of_user().map(|cache| cache.write(key, &object));
        Ok(code)
    }

    pub(super) fn finish(self, code: Vec<Code>) -> Result<Compiled, Reason> {
        let function = |number| {
            let symbol = emit::phase_symbol(number);
            let address = code.iter().find_map(|module| module.function(&symbol));
            let address = address.ok_or_else(|| Reason::Failed("a phase is missing".into()))?;
            // SAFETY: the code was compiled from this draft's text, in which a phase has this signature.
            Ok(unsafe { std::mem::transmute::<*const u8, PhaseFunction>(address) })
        };
        let functions = (0..self.description.phases.len()).map(function).collect::<Result<_, Reason>>()?;
        Ok(Compiled { time_to_compile: self.time_to_compile(), description: self.description, functions, _code: code })
    }
}

pub(super) fn compiler_thread() -> thread::Builder {
    thread::Builder::new().name("cardless-jit".into()).stack_size(STACK_FOR_LLVM)
}

fn write_dump(stem: &Option<PathBuf>, extension: &str, contents: impl FnOnce() -> Vec<u8>) {
    let Some(path) = stem.as_ref().map(|stem| stem.with_added_extension(extension)) else { return };
    if let Err(error) = fs::write(&path, contents()) {
        eprintln!("cardless: CARDLESS_DUMP: cannot write {}: {error}", path.display());
    }
}

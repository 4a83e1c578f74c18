//! What the JIT has made of one kernel so far, and whether the next step is worth its time.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Once, OnceLock};
use std::time::{Duration, Instant};

use cardless_ptx::passes::{BlockShape, Flat};
use parking_lot::{Condvar, Mutex};

use super::compile::{Compiled, Draft, Reason, Specialisation, compiler_thread};
use super::fiber::on_large_stack;
use super::textures::Handles;
use crate::Kernel;
use crate::launch::Run;
use crate::memory::NoRoom;

/// Rough costs of getting as far as a look in the cache.
const TIME_TO_START_DRAFTING: Duration = Duration::from_micros(500);
const TIME_PER_INSTRUCTION: Duration = Duration::from_micros(10);
/// Further shapes share one piece of code, until one of them has run long enough to pay for its own.
const EXACT_SHAPES: usize = 3;

/// How much time the caller will spend on getting compiled code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effort {
    Whatever,
    /// As much as the kernel has taken in the interpreter, and is `expected` still to take.
    IfItPays {
        expected: Duration,
    },
}

pub(crate) enum Unavailable {
    /// Not worth it so far, or another thread is drafting it.
    NotYet,
    Compiling(Compilation),
    Never(Reason),
}

/// Work that goes on in the background.
pub(crate) struct Compilation {
    variant: Arc<Variant>,
    /// Its end is a guess.
    time: Range<Instant>,
}

impl Compilation {
    /// The guess can be far too early, so work that has taken long is expected to take as long again.
    pub(crate) fn time_left(&self) -> Duration {
        self.time.end.saturating_duration_since(Instant::now()).max(self.time.start.elapsed())
    }

    pub(crate) fn wait(&self, longest: Duration) {
        let is_going_on = |stage: &mut Stage| matches!(stage, Stage::Compiling(_));
        self.variant.has_ended.wait_while_for(&mut self.variant.stage.lock(), is_going_on, longest);
    }
}

/// Time that slower code has taken, and that compiling has not used up.
#[derive(Default)]
pub(crate) struct Credit(AtomicU64);

impl Credit {
    pub(crate) fn add(&self, spent: Duration) {
        self.0.fetch_add(spent.as_nanos() as u64, Relaxed);
    }

    fn afford(&self, effort: Effort, cost: Duration) -> Result<(), Unavailable> {
        match effort {
            Effort::IfItPays { expected } if expected + Duration::from_nanos(self.0.load(Relaxed)) < cost => {
                Err(Unavailable::NotYet)
            }
            _ => Ok(()),
        }
    }
}

enum Stage {
    Untouched,
    Drafted(Box<Draft>),
    Compiling(Range<Instant>),
    Ended,
}

pub(super) struct Variant {
    on: Specialisation,
    stage: Mutex<Stage>,
    has_ended: Condvar,
    outcome: OnceLock<Result<Arc<Compiled>, Reason>>,
    /// For a shape that runs the code for any shape.
    pub(super) credit: Option<Credit>,
}

#[derive(Default)]
pub(crate) struct Translations {
    flat: OnceLock<Result<(Flat, Handles), Reason>>,
    variants: Mutex<Vec<Arc<Variant>>>,
    /// From the interpreter.
    pub(crate) credit: Credit,
}

impl Translations {
    pub(super) fn flat(&self, kernel: &Kernel, effort: Effort) -> Result<&(Flat, Handles), Unavailable> {
        if self.flat.get().is_none() {
            self.credit.afford(effort, time_to_draft(kernel))?;
        }
        let flatten = || {
            let flat = on_large_stack(|| Flat::of(kernel.ir()))??;
            let handles = Handles::trace(&flat.function);
            Ok((flat, handles))
        };
        self.flat.get_or_init(flatten).as_ref().map_err(|reason| Unavailable::Never(reason.clone()))
    }

    /// Also gives the variant that the code's time counts for, if it only stands in for that.
    pub(super) fn compiled(
        &self,
        kernel: &Kernel,
        run: &Run<'_>,
        on: Specialisation,
        effort: Effort,
    ) -> Result<(Arc<Compiled>, Option<Arc<Variant>>), Unavailable> {
        let exact = self.variant(on);
        let Some(credit) = &exact.credit else {
            return Ok((self.advance(kernel, run, &exact, effort, &self.credit)?, None));
        };
        if let Ok(compiled) = self.advance(kernel, run, &exact, Effort::IfItPays { expected: Duration::ZERO }, credit) {
            return Ok((compiled, None));
        }
        let block = if run.launch.block[1..] == [1, 1] { BlockShape::Row } else { BlockShape::Any };
        let general = self.variant(Specialisation { block, ..exact.on.clone() });
        Ok((self.advance(kernel, run, &general, effort, &self.credit)?, Some(exact)))
    }

    fn variant(&self, on: Specialisation) -> Arc<Variant> {
        let mut variants = self.variants.lock();
        if let Some(variant) = variants.iter().find(|variant| variant.on == on) {
            return Arc::clone(variant);
        }
        let other_shapes = variants.iter().filter(|variant| variant.on.block != on.block);
        let credit = (other_shapes.take(EXACT_SHAPES).count() == EXACT_SHAPES).then(Credit::default);
        let (stage, has_ended, outcome) = (Mutex::new(Stage::Untouched), Condvar::new(), OnceLock::new());
        let variant = Arc::new(Variant { on, stage, has_ended, outcome, credit });
        variants.push(Arc::clone(&variant));
        variant
    }

    fn advance(
        &self,
        kernel: &Kernel,
        run: &Run<'_>,
        variant: &Arc<Variant>,
        effort: Effort,
        credit: &Credit,
    ) -> Result<Arc<Compiled>, Unavailable> {
        loop {
            match variant.outcome.get() {
                Some(Ok(compiled)) => return Ok(Arc::clone(compiled)),
                Some(Err(reason)) => {
                    if effort != Effort::Whatever {
                        warn_once(reason);
                    }
                    return Err(Unavailable::Never(reason.clone()));
                }
                None => {}
            }
            let stage = if effort == Effort::Whatever { Some(variant.stage.lock()) } else { variant.stage.try_lock() };
            let mut stage = stage.ok_or(Unavailable::NotYet)?;
            match &*stage {
                Stage::Untouched => {
                    credit.afford(effort, time_to_draft(kernel))?;
                    let (flat, handles) = self.flat(kernel, effort)?;
                    let draft = on_large_stack(|| Draft::new(kernel, flat, handles, &variant.on));
                    match draft.unwrap_or_else(|cause| Err(cause.into())).map(|draft| (draft.cached(), draft)) {
                        Ok((None, draft)) => *stage = Stage::Drafted(Box::new(draft)),
                        Ok((Some(code), draft)) => variant.end(&mut stage, draft.finish(code)),
                        Err(reason) => variant.end(&mut stage, Err(reason)),
                    }
                }
                Stage::Drafted(draft) => {
                    let cost = draft.time_to_compile();
                    credit.afford(effort, cost)?;
                    credit.0.store(0, Relaxed);
                    variant.start_compiling(&mut stage, cost, run.executor.threads());
                }
                Stage::Compiling(time) => {
                    return Err(Unavailable::Compiling(Compilation {
                        variant: Arc::clone(variant),
                        time: time.clone(),
                    }));
                }
                Stage::Ended => {}
            }
        }
    }
}

impl Variant {
    fn start_compiling(self: &Arc<Self>, stage: &mut Stage, cost: Duration, threads: usize) {
        let now = Instant::now();
        let Stage::Drafted(draft) = std::mem::replace(stage, Stage::Compiling(now..now + cost)) else { return };
        let this = Arc::clone(self);
        let compile = move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| draft.compile(threads).and_then(|code| draft.finish(code))));
            this.end(&mut this.stage.lock(), outcome.unwrap_or_else(|_| Err(Reason::Failed("a panic".into()))));
        };
        if compiler_thread().spawn(compile).is_err() {
            self.end(stage, Err(NoRoom("the compiler's thread").into()));
        }
    }

    fn end(&self, stage: &mut Stage, outcome: Result<Compiled, Reason>) {
        _ = self.outcome.set(outcome.map(Arc::new));
        *stage = Stage::Ended;
        self.has_ended.notify_all();
    }
}

fn time_to_draft(kernel: &Kernel) -> Duration {
    TIME_TO_START_DRAFTING + TIME_PER_INSTRUCTION * kernel.instruction_count() as u32
}

/// What keeps every kernel in the interpreter is worth one line, and so is a fault in the compiler.
fn warn_once(reason: &Reason) {
    static WARNING: Once = Once::new();
    if matches!(reason, Reason::NoLlvm(_) | Reason::NoRoom(_) | Reason::Failed(_)) {
        WARNING.call_once(|| eprintln!("cardless: using the interpreter, which is much slower: {reason}"));
    }
}

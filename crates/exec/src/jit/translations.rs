//! What the JIT has made of one kernel so far, and whether the next step is worth its time.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Once, OnceLock};
use std::time::Duration;

use cardless_ptx::passes::Flat;
use parking_lot::Mutex;

use super::compile::{Compiled, Draft, Reason, Specialisation};
use super::textures::Handles;
use crate::Kernel;

/// Rough costs of getting as far as a look in the cache.
const TIME_TO_START_DRAFTING: Duration = Duration::from_micros(500);
const TIME_PER_INSTRUCTION: Duration = Duration::from_micros(10);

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
    /// Not worth it so far, or another thread is at it.
    NotYet,
    Never(Reason),
}

enum Stage {
    Untouched,
    Drafted(Box<Draft>),
    Refused(Reason),
}

struct Variant {
    on: Specialisation,
    stage: Mutex<Stage>,
    compiled: OnceLock<Arc<Compiled>>,
}

#[derive(Default)]
pub(crate) struct Translations {
    flat: OnceLock<Result<(Flat, Handles), Reason>>,
    variants: Mutex<Vec<Arc<Variant>>>,
    /// Time in the interpreter that compiling has not used up.
    credit_nanos: AtomicU64,
}

impl Translations {
    pub(crate) fn credit(&self, spent: Duration) {
        self.credit_nanos.fetch_add(spent.as_nanos() as u64, Relaxed);
    }

    fn afford(&self, effort: Effort, cost: Duration) -> Result<(), Unavailable> {
        match effort {
            Effort::IfItPays { expected }
                if expected + Duration::from_nanos(self.credit_nanos.load(Relaxed)) < cost =>
            {
                Err(Unavailable::NotYet)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn flat(&self, kernel: &Kernel, effort: Effort) -> Result<&(Flat, Handles), Unavailable> {
        if self.flat.get().is_none() {
            self.afford(effort, time_to_draft(kernel))?;
        }
        let flatten = || {
            let flat = Flat::of(kernel.ir())?;
            let handles = Handles::trace(&flat.function);
            Ok((flat, handles))
        };
        self.flat.get_or_init(flatten).as_ref().map_err(|reason| Unavailable::Never(reason.clone()))
    }

    pub(super) fn compiled(
        &self,
        kernel: &Kernel,
        on: &Specialisation,
        effort: Effort,
    ) -> Result<Arc<Compiled>, Unavailable> {
        let variant = {
            let mut variants = self.variants.lock();
            match variants.iter().find(|variant| variant.on == *on) {
                Some(variant) => match variant.compiled.get() {
                    Some(compiled) => return Ok(Arc::clone(compiled)),
                    None => Arc::clone(variant),
                },
                None => {
                    self.afford(effort, time_to_draft(kernel))?;
                    let variant = Arc::new(Variant {
                        on: on.clone(),
                        stage: Mutex::new(Stage::Untouched),
                        compiled: OnceLock::new(),
                    });
                    variants.push(Arc::clone(&variant));
                    variant
                }
            }
        };
        let mut stage = if effort == Effort::Whatever {
            variant.stage.lock()
        } else {
            variant.stage.try_lock().ok_or(Unavailable::NotYet)?
        };
        if let Some(compiled) = variant.compiled.get() {
            return Ok(Arc::clone(compiled));
        }
        match self.advance(kernel, on, effort, &mut stage) {
            Ok(compiled) => {
                self.credit_nanos.store(0, Relaxed);
                Ok(Arc::clone(variant.compiled.get_or_init(|| Arc::new(compiled))))
            }
            Err(Unavailable::Never(reason)) => {
                if effort != Effort::Whatever {
                    warn_once(&reason);
                }
                *stage = Stage::Refused(reason.clone());
                Err(Unavailable::Never(reason))
            }
            Err(not_yet) => Err(not_yet),
        }
    }

    fn advance(
        &self,
        kernel: &Kernel,
        on: &Specialisation,
        effort: Effort,
        stage: &mut Stage,
    ) -> Result<Compiled, Unavailable> {
        let (draft, cached) = match std::mem::replace(stage, Stage::Untouched) {
            Stage::Refused(reason) => return Err(Unavailable::Never(reason)),
            Stage::Drafted(draft) => (draft, None),
            Stage::Untouched => {
                let (flat, handles) = self.flat(kernel, effort)?;
                let draft = Draft::new(kernel, flat, handles, on).map_err(Unavailable::Never)?;
                let cached = draft.cached();
                (Box::new(draft), cached)
            }
        };
        if cached.is_none() && self.afford(effort, draft.time_to_compile()).is_err() {
            *stage = Stage::Drafted(draft);
            return Err(Unavailable::NotYet);
        }
        cached.map_or_else(|| draft.compile(), Ok).and_then(|code| draft.finish(code)).map_err(Unavailable::Never)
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

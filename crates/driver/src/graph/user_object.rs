//! User objects: things of the program's that live as long as the graphs and launches that use them.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, OnceLock};

use cardless_abi::*;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::Graph;
use crate::{Error, Handle, HandleKind, HandleTable, Result, check, require};

static OBJECTS: HandleTable<UserObject> = HandleTable::new(HandleKind::UserObject, CUDA_ERROR_INVALID_VALUE);

type Destructor = Box<dyn FnOnce() + Send>;

pub struct UserObject {
    handle: Handle,
    /// The program's references and those of graphs, together. It never rises from 0.
    count: AtomicU64,
    destructor: Mutex<Option<Destructor>>,
}

impl UserObject {
    pub fn create(count: u32, destructor: impl FnOnce() + Send + 'static) -> Result<Handle> {
        check_count(count)?;
        destructor_thread()?;
        let (count, destructor) = (AtomicU64::new(count.into()), Mutex::new(Some(Box::new(destructor) as Destructor)));
        Ok(OBJECTS.insert_with(|handle| Self { handle, count, destructor })?.handle)
    }

    pub fn get(handle: Handle) -> Result<Arc<Self>> {
        Ok(OBJECTS.get(handle)?)
    }

    pub fn retain(&self, count: u32) -> Result<()> {
        check_count(count)?;
        require!(self.add(count.into()), "user object {} has been destroyed", self.handle);
        Ok(())
    }

    pub fn release(&self, count: u32) -> Result<()> {
        check_count(count)?;
        require!(self.subtract(count.into()), "user object {} has fewer than {count} references", self.handle);
        Ok(())
    }

    fn add(&self, count: u64) -> bool {
        self.count.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |old| (old > 0).then(|| old + count)).is_ok()
    }

    fn subtract(&self, count: u64) -> bool {
        let old = self.count.fetch_update(Ordering::AcqRel, Ordering::Acquire, |old| old.checked_sub(count));
        if old == Ok(count)
            && let (Some(destructor), Ok(destructor_thread)) = (self.destructor.lock().take(), destructor_thread())
        {
            let _ = OBJECTS.remove(self.handle);
            let _ = destructor_thread.send(destructor);
        }
        old.is_ok()
    }
}

fn check_count(count: u32) -> Result<()> {
    require!(count > 0, "the number of references is 0");
    Ok(())
}

/// The thread that runs destructors. A last reference often goes under a lock, where the program's code must not run.
fn destructor_thread() -> Result<&'static Sender<Destructor>> {
    static SENDER: OnceLock<std::io::Result<Sender<Destructor>>> = OnceLock::new();
    let started = SENDER.get_or_init(|| {
        let (sender, receiver) = mpsc::channel::<Destructor>();
        let serve = move || receiver.into_iter().for_each(|destructor| destructor());
        std::thread::Builder::new().name("cardless-destroy".into()).spawn(serve).map(|_| sender)
    });
    started.as_ref().map_err(Error::no_thread)
}

/// The references that a graph or an executable graph owns.
#[derive(Default)]
pub(super) struct References(FxHashMap<Handle, (Arc<UserObject>, u64)>);

impl References {
    /// Takes references of its own to all that `other` has.
    pub(super) fn include(&mut self, other: &Self) {
        for (object, count) in other.0.values().filter(|(object, count)| object.add(*count)) {
            self.adopt(object, *count);
        }
    }

    fn adopt(&mut self, object: &Arc<UserObject>, count: u64) {
        self.0.entry(object.handle).or_insert_with(|| (object.clone(), 0)).1 += count;
    }
}

impl Clone for References {
    fn clone(&self) -> Self {
        let mut clone = Self::default();
        clone.include(self);
        clone
    }
}

impl Drop for References {
    fn drop(&mut self) {
        self.0.values().for_each(|(object, count)| _ = object.subtract(*count));
    }
}

impl Graph {
    /// Gives the graph `count` references: new ones, or if `moves` the caller's.
    pub fn retain_object(&self, object: &Arc<UserObject>, count: u32, moves: bool) -> Result<()> {
        let mut state = self.lock()?;
        if moves { check_count(count) } else { object.retain(count) }?;
        state.user_objects.adopt(object, count.into());
        Ok(())
    }

    /// Releases up to `count` of the graph's references. As on the card, it is no error to ask for more.
    pub fn release_object(&self, object: &UserObject, count: u32) -> Result<()> {
        check_count(count)?;
        let references = &mut self.lock()?.user_objects.0;
        if let Some((_, held)) = references.get_mut(&object.handle) {
            if u64::from(count) > *held {
                let breach = format_args!("{count} references are released from a graph that has {held}");
                check::tolerated("a graph can release only the references that it owns", breach);
            }
            let count = u64::from(count).min(*held);
            *held -= count;
            if *held == 0 {
                references.remove(&object.handle);
            }
            object.subtract(count);
        }
        Ok(())
    }
}

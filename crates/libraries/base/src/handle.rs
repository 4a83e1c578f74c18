//! Handles. Each is a number that is never used twice and never dereferenced, so a stale one is an error.

use std::any::Any;
use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{Mutex, RwLock};

use crate::{Argument, Call, Class, Element, Error, Host, Result, Word};

static OBJECTS: RwLock<BTreeMap<u64, Arc<dyn Any + Send + Sync>>> = RwLock::new(BTreeMap::new());

/// What a handle stands for.
pub trait Object: Send + 'static {
    /// For messages: "a plan".
    const NAME: &'static str;
    /// The failure for a handle that stands for no such thing.
    const UNKNOWN: Class = Class::BadHandle;
}

pub struct Handle<T> {
    number: u64,
    object: Arc<Mutex<T>>,
}

impl<T: Object> Handle<T> {
    /// Makes a handle for `object`, and gives it to the caller.
    pub fn create(out: Host, object: T) -> Result {
        /// Aligned, and no address of any process.
        static NEXT_POINTER: AtomicU64 = AtomicU64::new(0x00ca_0000_0000_0000);
        static NEXT_INTEGER: AtomicU64 = AtomicU64::new(1);
        let number = match out.element() {
            Some(Element::I32) => NEXT_INTEGER.fetch_add(1, Ordering::Relaxed),
            _ => NEXT_POINTER.fetch_add(16, Ordering::Relaxed),
        };
        out.set_integer(number as i64)?;
        Self::create_as(number, object);
        Ok(())
    }

    /// Makes `number`, which is the address of the caller's own storage, stand for `object`.
    pub fn create_as(number: u64, object: T) {
        OBJECTS.write().insert(number, Arc::new(Mutex::new(object)));
    }

    /// What `number`, the argument `name`, stands for.
    pub fn find(number: u64, name: &str) -> Result<Self> {
        let object = OBJECTS.read().get(&number).cloned().and_then(|object| object.downcast().ok());
        object.map(|object| Self { number, object }).ok_or_else(|| match number {
            0 => Error::new(T::UNKNOWN, format_args!("{name} is null, but must be {}", T::NAME)),
            _ => Error::new(T::UNKNOWN, format_args!("{name} is not {}, or has been destroyed", T::NAME)),
        })
    }

    /// Ends the handle. Work that is under way keeps the object.
    pub fn destroy(self) -> Result {
        OBJECTS.write().remove(&self.number);
        Ok(())
    }

    /// The same for a handle that may be null, as `free` allows.
    pub fn destroy_if_any(word: Word) -> Result {
        if word.value == 0 { Ok(()) } else { Self::find(word.value, word.name)?.destroy() }
    }

    /// A copy of the object as it is now.
    pub fn get(&self) -> T
    where
        T: Clone,
    {
        self.lock().clone()
    }

    pub fn change(&self, change: impl FnOnce(&mut T)) -> Result {
        change(&mut self.lock());
        Ok(())
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        Self { number: self.number, object: self.object.clone() }
    }
}

impl<T> Deref for Handle<T> {
    type Target = Mutex<T>;

    fn deref(&self) -> &Mutex<T> {
        &self.object
    }
}

impl<T: Object> Argument for Handle<T> {
    fn read_parts(call: &Call, name: &[&str]) -> Result<Self> {
        let word = Word::read_parts(call, name)?;
        Self::find(word.value, word.name)
    }
}

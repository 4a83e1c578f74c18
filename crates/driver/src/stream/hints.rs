//! Attributes of a stream or a launch that only tune hardware. They are kept so that they can be read back.

use cardless_abi::CUlaunchAttributeID;
use parking_lot::Mutex;

/// The bytes of a `CUlaunchAttributeValue`.
pub type Value = [u8; 64];

#[derive(Default)]
pub struct Hints(Mutex<Vec<(CUlaunchAttributeID, Value)>>);

impl Clone for Hints {
    fn clone(&self) -> Self {
        Self(Mutex::new(self.0.lock().clone()))
    }
}

impl Hints {
    pub fn get(&self, id: CUlaunchAttributeID) -> Option<Value> {
        self.0.lock().iter().find(|(known, _)| *known == id).map(|&(_, value)| value)
    }

    pub fn set(&self, id: CUlaunchAttributeID, value: Value) {
        let mut hints = self.0.lock();
        hints.retain(|(known, _)| *known != id);
        hints.push((id, value));
    }

    pub fn copy_from(&self, other: &Hints) {
        let theirs = other.0.lock().clone();
        *self.0.lock() = theirs;
    }
}

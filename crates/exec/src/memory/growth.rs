//! A block's state can be large, so failing to allocate it fails the launch and not the process.

/// The process is too near its cap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the process has no memory left for {0}; see `ulimit -d` and `ulimit -v`")]
pub struct NoRoom(pub(crate) &'static str);

impl NoRoom {
    pub(crate) const FOR_A_BLOCK: Self = Self("a block's registers and memory");
}

/// Lengthens a part of a block's state to `length`, if it is shorter.
#[inline]
pub(crate) fn lengthen<T: Clone>(vector: &mut Vec<T>, length: usize, filler: T) -> Result<(), NoRoom> {
    if vector.len() < length {
        vector.try_reserve(length - vector.len()).or(Err(NoRoom::FOR_A_BLOCK))?;
        vector.resize(length, filler);
    }
    Ok(())
}

//! What a thread has learned of others through memory: by fences, strong accesses and mbarriers.

use std::sync::Arc;

use super::clock::Clock;
use super::order::{Ordering, Reach};

/// Accesses of the block or its cluster, and those that came from further away. Kept apart, the second stays a copy of
/// what was published, and joins at no cost.
#[derive(Clone, Default)]
pub(super) struct View {
    pub(super) near: Clock,
    pub(super) far: Clock,
}

impl View {
    pub(super) fn join(&mut self, other: &Self) {
        self.near.join(&other.near);
        self.far.join(&other.far);
    }

    fn covers(&self, keys: &[u64], time: u32) -> bool {
        [&self.near, &self.far].iter().any(|clock| keys.iter().any(|&key| u64::from(time) < clock.get(key)))
    }
}

#[derive(Clone, Default)]
pub(super) struct Knowledge {
    pub(super) acquired: View,
    /// By [`Reach`], what strong reads have seen released, and a fence of that reach would acquire.
    pub(super) observed: [View; Reach::COUNT],
    /// What other lanes had acquired when they met this one in a shuffle or a vote.
    pub(super) overheard: View,
    /// By [`Reach`], the accesses that a fence has covered, and a strong write would release.
    pub(super) fenced: [Clock; Reach::COUNT],
}

impl Knowledge {
    fn join(&mut self, other: &Self) {
        self.acquired.join(&other.acquired);
        self.overhear(other);
        self.fenced.iter_mut().zip(&other.fenced).for_each(|(own, other)| own.join(other));
    }

    fn overhear(&mut self, other: &Self) {
        self.observed.iter_mut().zip(&other.observed).for_each(|(own, other)| own.join(other));
        self.overheard.join(&other.overheard);
    }

    /// How an access that the `keys` of a clock name is ordered.
    pub(super) fn ordering(&self, keys: &[u64], time: u32) -> Ordering {
        if self.acquired.covers(keys, time) {
            Ordering::HappensBefore
        } else if self.overheard.covers(keys, time) {
            Ordering::AcquiredByNeighbour
        } else if self.observed.iter().any(|view| view.covers(keys, time)) {
            Ordering::Observed
        } else {
            Ordering::None
        }
    }

    /// Whatever came from afar has passed a fence already, so any release passes it on.
    pub(super) fn add_far_to(&self, far: &mut Clock) {
        self.observed.iter().rev().chain([&self.acquired, &self.overheard]).for_each(|view| far.join(&view.far));
    }
}

/// Knowledge that threads share until one of them learns more. Most kernels never have any.
#[derive(Clone, Default)]
pub(super) struct Shared(Option<Arc<Knowledge>>);

impl Shared {
    #[inline]
    pub(super) fn get(&self) -> Option<&Knowledge> {
        self.0.as_deref()
    }

    pub(super) fn edit(&mut self) -> &mut Knowledge {
        Arc::make_mut(self.0.get_or_insert_default())
    }

    /// As a barrier passes it on.
    #[inline]
    pub(super) fn join(&mut self, other: &Self) {
        match (&mut self.0, &other.0) {
            (_, None) => {}
            (None, _) => *self = other.clone(),
            (Some(own), Some(other)) if Arc::ptr_eq(own, other) => {}
            (Some(own), Some(other)) => Arc::make_mut(own).join(other),
        }
    }

    /// As a shuffle or a vote passes it on.
    pub(super) fn overhear(&mut self, other: &Self) {
        let Some(other) = other.get() else { return };
        let own = self.edit();
        own.overhear(other);
        own.overheard.join(&other.acquired);
        own.fenced.iter_mut().zip(&other.fenced).for_each(|(own, other)| own.join(other));
    }
}

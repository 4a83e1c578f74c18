//! Vector clocks over queues.

/// A piece of work: the id of its queue, and its number there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub queue: u64,
    pub number: u64,
}

/// For each queue, how much of its work is sure to have come before some moment. Sorted by queue.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Clock(Vec<Position>);

impl Clock {
    pub(super) fn of(&self, queue: u64) -> u64 {
        self.0.binary_search_by_key(&queue, |known| known.queue).map_or(0, |index| self.0[index].number)
    }

    pub(super) fn covers(&self, position: Position) -> bool {
        self.of(position.queue) >= position.number
    }

    pub(super) fn advance(&mut self, position: Position) {
        match self.0.binary_search_by_key(&position.queue, |known| known.queue) {
            Ok(index) => self.0[index].number = self.0[index].number.max(position.number),
            Err(index) => self.0.insert(index, position),
        }
    }

    pub(super) fn with(mut self, position: Position) -> Self {
        self.advance(position);
        self
    }

    pub(super) fn join(&mut self, other: &Self) {
        other.0.iter().for_each(|&position| self.advance(position));
    }

    pub(super) fn retain(&mut self, matters: impl Fn(u64) -> bool) {
        self.0.retain(|known| matters(known.queue));
    }
}

//! The work that a kernel's threads put in streams of their own.
//!
//! A kernel cannot wait for that work, so none of it starts until the kernel has ended. Each stream then becomes a
//! queue. The tail stream's work follows all of those, and the launch ends after it.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::context::Context;
use crate::stream::{Point, Points, Queue, Rest, Work};

/// A block's and a thread's linear index.
pub(super) type Thread = (u64, u32);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum DeviceStream {
    OfBlock(u64),
    OfThread(Thread),
    Created(u64),
    Tail,
    FireAndForget,
}

pub(super) enum Item {
    Run(Work),
    Record(u64),
    Wait(u64),
}

#[derive(Default)]
pub(super) struct Children {
    items: Vec<(DeviceStream, Item)>,
    tail: Vec<Work>,
    launchers: FxHashSet<Thread>,
}

impl Children {
    pub(super) fn add(&mut self, stream: DeviceStream, item: Item) {
        match (stream, item) {
            (DeviceStream::Tail, Item::Run(work)) => self.tail.push(work),
            other => self.items.push(other),
        }
    }

    /// Counts a launch, unless `room` are pending. On the card one thread's launches drain as fast as it makes them,
    /// so they count as one, except in the tail.
    pub(super) fn admit(&mut self, stream: DeviceStream, thread: Thread, room: usize) -> bool {
        let has_room = self.tail.len() + self.launchers.len() < room;
        match stream {
            DeviceStream::Tail => has_room,
            _ => self.launchers.contains(&thread) || has_room && self.launchers.insert(thread),
        }
    }

    pub(super) fn start(self, context: &Arc<Context>) -> Rest {
        let (mut queues, mut events) = (FxHashMap::default(), FxHashMap::<u64, Point>::default());
        let mut after = Points::new();
        for (stream, item) in self.items {
            let queue = queues.entry(stream).or_insert_with(|| Queue::new(context.clone()));
            match item {
                Item::Run(work) => drop(queue.push(work, Points::new())),
                Item::Record(event) => drop(events.insert(event, queue.tail())),
                Item::Wait(event) => drop(queue.push(Work::NOTHING, events.get(&event).cloned().into_iter().collect())),
            }
            if stream == DeviceStream::FireAndForget {
                after.extend(queues.remove(&stream).map(|queue| queue.tail()));
            }
        }
        after.extend(queues.values().map(Queue::tail));
        Rest { after, steps: self.tail }
    }
}

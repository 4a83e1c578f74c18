//! Shows a launch to a guard and to another observer at once.

use super::{At, Event, Guard, LaunchObserver, Observer, Values};

/// The first may be a guard, and the second has put its probes in the kernel.
pub(crate) struct Both<T>(pub(crate) [T; 2]);

impl LaunchObserver for Both<&dyn LaunchObserver> {
    fn observer(&self, is_compiled: bool) -> Box<dyn Observer + '_> {
        Box::new(Both(self.0.map(|launch| launch.observer(is_compiled))))
    }

    fn has_seen_enough(&self) -> bool {
        self.0[0].has_seen_enough()
    }

    fn needs_interpreter(&self) -> Option<&'static str> {
        Some("the checker and the profiler are both on")
    }
}

impl Observer for Both<Box<dyn Observer + '_>> {
    fn notify(&mut self, at: At, event: Event<'_>) {
        self.0.iter_mut().for_each(|observer| observer.notify(at, event));
    }

    fn reach(&mut self, at: At, probe: u32, operands: &[Values<'_>]) -> bool {
        self.0[1].reach(at, probe, operands)
    }

    fn guard(&mut self) -> Option<&mut dyn Guard> {
        self.0[0].guard()
    }
}

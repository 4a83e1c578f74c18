//! The safe API on whichever driver `CARDLESS_DRIVER` names: the same tests pass on cardless and on a GPU.

mod drivers;
mod graphs;
mod hopper;
mod launches;
mod memory;
mod ordering;
mod textures;

use cardless::*;

const KERNELS: &str = include_str!("../../examples/kernels.ptx");

struct Rig {
    context: Context,
    stream: Stream,
    module: Module,
}

impl Rig {
    fn new() -> Result<Self> {
        Self::in_context(Driver::from_env()?.device(0)?.primary_context()?)
    }

    /// In another context, on another device if there is one.
    fn peer() -> Result<Self> {
        Self::in_context(Driver::from_env()?.devices()?.last().expect("a device").create_context()?)
    }

    fn in_context(context: Context) -> Result<Self> {
        Ok(Self { stream: Stream::new(&context)?, module: Module::load(&context, KERNELS)?, context })
    }

    /// Launches one block.
    fn launch(&self, kernel: &str, threads: impl Into<Extent>, arguments: impl Arguments) -> Result<()> {
        // SAFETY: each test passes what its kernel needs, or something that is refused before the launch.
        unsafe { self.stream.launch(&self.module.kernel(kernel)?, LaunchConfig::new(1, threads), arguments) }
    }
}

#[track_caller]
fn refusal<T>(result: Result<T>) -> ErrorKind {
    result.err().expect("the call should have failed").kind().clone()
}

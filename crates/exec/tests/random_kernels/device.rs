//! Runs a generated program on one engine.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use cardless_exec::texture::TextureTable;
use cardless_exec::{AddressMap, Console, EngineChoice, Executor, Fault, Kernel, Launch, Region, Settings};
use cardless_ptx::LowerOptions;

use crate::program::Program;

const INPUT_ADDRESS: u64 = 1 << 40;
const OUTPUT_ADDRESS: u64 = 2 << 40;

#[derive(Default)]
#[repr(align(16))]
struct Cell([AtomicU64; 2]);

/// Maps a copy of `bytes`, whose length is a multiple of 16.
fn map(memory: &mut AddressMap, address: u64, bytes: &[u8]) -> Arc<Vec<Cell>> {
    let cell = |bytes: &[u8]| Cell(bytemuck::pod_read_unaligned::<[u64; 2]>(bytes).map(AtomicU64::new));
    let cells = Arc::new(bytes.chunks(size_of::<Cell>()).map(cell).collect::<Vec<_>>());
    let (host, size) = (NonNull::from(&cells[..]).cast(), bytes.len() as u64);
    // SAFETY: the cells are aligned to 16 bytes, allow writes through a shared reference, and are the region's owner.
    memory.insert(unsafe { Region::new(address, size, size, host, cells.clone()) });
    cells
}

pub struct Device(Executor);

impl Device {
    pub fn new(engine: EngineChoice) -> Self {
        let mut settings = Settings::default();
        (settings.engine, settings.timeout) = (engine, Some(Duration::from_secs(120)));
        Self(Executor::new(settings))
    }

    /// What the program leaves in its output buffer.
    pub fn run(&self, program: &Program, input: &[u8]) -> Result<Vec<u8>, Fault> {
        let text = program.to_string();
        let linked = cardless_ptx::Program::parse(text.as_bytes()).unwrap_or_else(|error| panic!("{error}\n{text}"));
        let kernel = Kernel::new(Arc::new(linked.lower(0, LowerOptions::default()).expect("all of it is supported")));
        let mut memory = AddressMap::new();
        map(&mut memory, INPUT_ADDRESS, input);
        let output = map(&mut memory, OUTPUT_ADDRESS, &vec![0; program.output_bytes()]);
        self.0.run(&Launch {
            kernel: &kernel,
            grid: program.grid,
            block: program.block,
            dynamic_shared_bytes: 0,
            parameters: bytemuck::bytes_of(&[INPUT_ADDRESS, OUTPUT_ADDRESS]),
            memory: &memory,
            variables: &[],
            textures: &TextureTable::default(),
            heap: None,
            console: &Console::default(),
            stack_bytes: 1024,
            grid_id: 0,
            cluster: None,
            runtime: None,
            cooperative_workspace: None,
            cancel: &AtomicBool::new(false),
        })?;
        Ok(output.iter().flat_map(|cell| &cell.0).flat_map(|word| word.load(Ordering::Relaxed).to_le_bytes()).collect())
    }
}

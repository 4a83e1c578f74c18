//! Runs the body of a kernel on one buffer of words.

use std::collections::HashMap;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use cardless_exec::check::Footprint;
use cardless_exec::texture::TextureTable;
use cardless_exec::{AddressMap, Console, EngineChoice, Executor, Fault, Heap, Kernel, Launch, Region, Settings};
use cardless_ptx::{LowerOptions, Program};

pub const DATA: u64 = 0x1000_0000;
pub const DATA_WORDS: usize = 1024;
const HEAP: u64 = 0x2000_0000;
const HEAP_BYTES: u64 = 8192;

#[repr(align(512))]
struct Words([AtomicU32; 2048]);

pub struct Rig {
    pub executor: Executor,
    pub console: Console,
    pub cancel: AtomicBool,
    /// Declarations before the kernel, on one line.
    pub top: &'static str,
    pub target: &'static str,
    pub cooperative: bool,
    pub cluster: Option<[u32; 3]>,
    /// A block's size along y and z.
    pub rows_and_slices: [u32; 2],
    memory: AddressMap,
    data: Arc<Words>,
    /// By their text.
    kernels: Mutex<HashMap<String, Arc<Kernel>>>,
}

impl Rig {
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with(adjust: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = Settings::default();
        (settings.engine, settings.threads) = (EngineChoice::Interpreter, 2.try_into().ok());
        adjust(&mut settings);
        let mut memory = AddressMap::new();
        let mut map = |start, size| {
            let words = Arc::new(Words([const { AtomicU32::new(0) }; 2048]));
            let host = NonNull::from(&words.0).cast();
            // SAFETY: the region owns the words, which are aligned, mutable through a shared pointer, and enough.
            memory.insert(unsafe { Region::new(start, size, size_of::<Words>() as u64, host, words.clone()) });
            words
        };
        let (data, _) = (map(DATA, 4 * DATA_WORDS as u64), map(HEAP, HEAP_BYTES));
        let (executor, console, cancel) = (Executor::new(settings), Console::new(), AtomicBool::new(false));
        Self {
            executor,
            console,
            cancel,
            top: "",
            target: "sm_90",
            cooperative: false,
            cluster: None,
            rows_and_slices: [1, 1],
            memory,
            data,
            kernels: Mutex::default(),
        }
    }

    /// One for each engine, on one thread.
    pub fn of_each_engine() -> [Self; 2] {
        [EngineChoice::Interpreter, EngineChoice::Jit].map(|engine| {
            Self::with(|settings| {
                (settings.engine, settings.threads) = (engine, 1.try_into().ok());
                settings.timeout = Some(std::time::Duration::from_secs(120));
            })
        })
    }

    pub fn word(&self, index: usize) -> &AtomicU32 {
        &self.data.0[index]
    }

    pub fn words(&self, count: usize) -> Vec<u32> {
        (0..count).map(|index| self.word(index).load(Ordering::SeqCst)).collect()
    }

    pub fn run(&self, grid: u32, block: u32, body: &str) -> Result<(), Fault> {
        self.observe(grid, block, body).0
    }

    /// The body starts on line 5. It has the thread's index in `t`, the block's in `b`, the buffer in `data`, and the
    /// address of word `t` in `own`. The parameter `other` points at the heap.
    pub fn observe(&self, grid: u32, block: u32, body: &str) -> (Result<(), Fault>, Footprint) {
        let text = format!(
            ".version 9.5 .target {} .address_size 64 {}
            .visible .entry probe(.param .u64 buffer, .param .u64 other) {{ .reg .b32 t, b, x, y, n; .reg .b64 data, own, a; .reg .pred p, q;
            .shared .align 4 .b8 tile[256]; mov.u32 t, %tid.x; mov.u32 b, %ctaid.x;
            ld.param.u64 data, [buffer]; mad.wide.u32 own, t, 4, data;
            {body}\nret; }}",
            self.target, self.top
        );
        let program = Program::parse(text.as_bytes()).unwrap_or_else(|error| panic!("{error}"));
        let options = LowerOptions { for_checker: self.executor.checker().is_some() };
        let lower = || Arc::new(Kernel::new(Arc::new(program.lower(0, options).unwrap())));
        let kernel = Arc::clone(self.kernels.lock().unwrap().entry(text).or_insert_with(lower));
        self.executor.run_observed(&Launch {
            kernel: &kernel,
            grid: [grid, 1, 1],
            block: [block, self.rows_and_slices[0], self.rows_and_slices[1]],
            cluster: self.cluster,
            dynamic_shared_bytes: 0,
            parameters: bytemuck::bytes_of(&[DATA, HEAP]),
            memory: &self.memory,
            variables: &[],
            textures: &TextureTable::default(),
            heap: Some(&Heap::new(HEAP, HEAP_BYTES)),
            console: &self.console,
            stack_bytes: 1024,
            grid_id: 1,
            runtime: None,
            cooperative_workspace: self.cooperative.then_some(HEAP),
            cancel: &self.cancel,
        })
    }
}

/// The word that each thread of one block leaves in `x`.
pub fn results(rig: &Rig, threads: u32, body: &str) -> Vec<u32> {
    rig.run(1, threads, &format!("{body} st.global.u32 [own], x;")).unwrap();
    rig.words(threads as usize)
}

pub fn expected(threads: u32, value: impl Fn(u32) -> u32) -> Vec<u32> {
    (0..threads).map(value).collect()
}

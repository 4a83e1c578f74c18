//! The few functions of LLVM's C interface that turn IR text into an object file.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::Path;
use std::ptr::null_mut;
use std::sync::{Once, OnceLock};

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};

use super::exit;
use super::locate::{self, LlvmLibrary, Missing, OLDEST_VERSION};
use super::x86::{BACK_END, OLDEST_PROCESSOR, TRIPLE};

type Ref = *mut c_void;
type Message = *mut c_char;

/// The passes in `cardless-ptx` have done the rest. `instcombine` would undo the choice of how masks are held.
const PASSES: &CStr = c"globaldce,function(sroa,early-cse,simplifycfg,jump-threading,simplifycfg,early-cse<memssa>,\
    loop-mssa(licm),instsimplify,adce,simplifycfg)";
const OPTIMISE: c_int = 2;
const POSITION_INDEPENDENT: c_int = 2;
const SMALL_CODE_MODEL: c_int = 3;
const RETURN_STATUS: c_int = 2;

#[derive(Clone, Copy)]
pub(crate) enum Output {
    Assembly = 0,
    Object = 1,
}

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[expect(non_snake_case)]
        struct Functions {
            $($name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Functions {
            fn find(library: &Library) -> Result<Self, libloading::Error> {
                // SAFETY: these are the signatures of LLVM's stable C interface.
                unsafe { Ok(Self { $($name: *library.get(concat!(stringify!($name), "\0").as_bytes())?,)* }) }
            }
        }
    };
}

functions! {
    LLVMGetVersion(*mut c_uint, *mut c_uint, *mut c_uint);
    LLVMContextCreate() -> Ref;
    LLVMContextDispose(Ref);
    LLVMCreateMemoryBufferWithMemoryRangeCopy(*const c_char, usize, *const c_char) -> Ref;
    LLVMGetBufferStart(Ref) -> *const u8;
    LLVMGetBufferSize(Ref) -> usize;
    LLVMDisposeMemoryBuffer(Ref);
    LLVMDisposeMessage(Message);
    LLVMParseIRInContext(Ref, Ref, *mut Ref, *mut Message) -> c_int;
    LLVMVerifyModule(Ref, c_int, *mut Message) -> c_int;
    LLVMSetTarget(Ref, *const c_char);
    LLVMSetModuleDataLayout(Ref, Ref);
    LLVMGetTargetFromTriple(*const c_char, *mut Ref, *mut Message) -> c_int;
    LLVMCreateTargetMachine(Ref, *const c_char, *const c_char, *const c_char, c_int, c_int, c_int) -> Ref;
    LLVMDisposeTargetMachine(Ref);
    LLVMCreateTargetDataLayout(Ref) -> Ref;
    LLVMDisposeTargetData(Ref);
    LLVMCreatePassBuilderOptions() -> Ref;
    LLVMDisposePassBuilderOptions(Ref);
    LLVMRunPasses(Ref, *const c_char, Ref, Ref) -> Ref;
    LLVMGetErrorMessage(Ref) -> Message;
    LLVMDisposeErrorMessage(Message);
    LLVMTargetMachineEmitToMemoryBuffer(Ref, Ref, c_int, *mut Message, *mut Ref) -> c_int;
}

pub(crate) struct Llvm {
    functions: Functions,
    pub(crate) library: LlvmLibrary,
}

static LLVM: OnceLock<Result<Llvm, Missing>> = OnceLock::new();

pub(crate) fn is_loaded() -> bool {
    LLVM.get().is_some()
}

/// The first candidate that works. It stays loaded.
pub(crate) fn load() -> Result<&'static Llvm, Missing> {
    let first_usable = || {
        let mut missing = Missing::NoneFound;
        for path in locate::candidates() {
            match open(path) {
                Ok(llvm) => return Ok(llvm),
                Err(cause) => missing = Missing::Unusable { path: path.clone(), cause },
            }
        }
        Err(missing)
    };
    LLVM.get_or_init(first_usable).as_ref().map_err(Missing::clone)
}

fn open(path: &Path) -> Result<Llvm, String> {
    // SAFETY: loading runs the library's initialisers, and the user or the system put it there to be run.
    let library = unsafe { Library::open(Some(path), RTLD_LAZY | RTLD_LOCAL) }.map_err(|error| error.to_string())?;
    // Its initialisers have registered exit handlers, so it is never unloaded.
    let library = std::mem::ManuallyDrop::new(library);
    exit::register_handler();
    let functions = Functions::find(&library);
    // SAFETY: the symbols are only looked for.
    let has = |name: &[u8]| unsafe { library.get::<Ref>(name) }.is_ok();
    let predates_versions = has(b"LLVMContextCreate\0") && !has(b"LLVMGetVersion\0");
    if predates_versions {
        return Err("it is older".into());
    }
    let (f, [mut major, mut minor, mut patch]) = (functions.map_err(|error| error.to_string())?, [0; 3]);
    // SAFETY: three valid pointers.
    unsafe { (f.LLVMGetVersion)(&raw mut major, &raw mut minor, &raw mut patch) };
    if major < OLDEST_VERSION {
        return Err(format!("it is version {major}"));
    }
    for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser"] {
        let name = format!("LLVMInitialize{BACK_END}{part}");
        // SAFETY: each takes nothing, and may be called more than once.
        unsafe { library.get::<unsafe extern "C" fn()>(name.as_bytes()).map_err(|error| error.to_string())?() };
    }
    exit::register_handler();
    Ok(Llvm { functions: f, library: LlvmLibrary { path: path.to_owned(), version: [major, minor, patch] } })
}

/// Disposes of an LLVM object.
struct Owned(Ref, unsafe extern "C" fn(Ref));

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: each is made with its own disposer, and nothing else disposes of it.
        unsafe { (self.1)(self.0) }
    }
}

/// Copies a message from LLVM, and disposes of it.
unsafe fn take(message: Message, dispose: unsafe extern "C" fn(Message)) -> String {
    if message.is_null() {
        return String::new();
    }
    // SAFETY: the caller passes a string that LLVM made, and its disposer.
    unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        dispose(message);
        text
    }
}

/// Any number of threads may compile at once, each in a context of its own.
pub(crate) fn compile(llvm: &Llvm, text: &str, output: Output) -> Result<Vec<u8>, String> {
    let f = &llvm.functions;
    // SAFETY: every object is used as its interface says, before its owner is dropped. The parser takes over the
    // buffer, and the context the module.
    unsafe {
        let check = |call: &mut dyn FnMut(*mut Message) -> c_int| {
            let mut message = null_mut();
            let (failed, text) = (call(&raw mut message) != 0, take(message, f.LLVMDisposeMessage));
            if failed { Err(text) } else { Ok(()) }
        };
        let context = Owned((f.LLVMContextCreate)(), f.LLVMContextDispose);
        let buffer =
            (f.LLVMCreateMemoryBufferWithMemoryRangeCopy)(text.as_ptr().cast(), text.len(), c"kernel".as_ptr());
        let (mut module, mut target, mut emitted) = (null_mut(), null_mut(), null_mut());
        check(&mut |message| (f.LLVMParseIRInContext)(context.0, buffer, &raw mut module, message))?;
        check(&mut |message| (f.LLVMVerifyModule)(module, RETURN_STATUS, message))?;
        check(&mut |message| (f.LLVMGetTargetFromTriple)(TRIPLE.as_ptr(), &raw mut target, message))?;
        let (cpu, features) = (OLDEST_PROCESSOR.as_ptr(), c"".as_ptr());
        let machine = (f.LLVMCreateTargetMachine)(
            target,
            TRIPLE.as_ptr(),
            cpu,
            features,
            OPTIMISE,
            POSITION_INDEPENDENT,
            SMALL_CODE_MODEL,
        );
        let machine = Owned(machine, f.LLVMDisposeTargetMachine);
        let layout = Owned((f.LLVMCreateTargetDataLayout)(machine.0), f.LLVMDisposeTargetData);
        (f.LLVMSetTarget)(module, TRIPLE.as_ptr());
        (f.LLVMSetModuleDataLayout)(module, layout.0);

        let options = Owned((f.LLVMCreatePassBuilderOptions)(), f.LLVMDisposePassBuilderOptions);
        let error = (f.LLVMRunPasses)(module, PASSES.as_ptr(), machine.0, options.0);
        if !error.is_null() {
            return Err(take((f.LLVMGetErrorMessage)(error), f.LLVMDisposeErrorMessage));
        }
        check(&mut |message| {
            (f.LLVMTargetMachineEmitToMemoryBuffer)(machine.0, module, output as c_int, message, &raw mut emitted)
        })?;
        static FIRST: Once = Once::new();
        FIRST.call_once(exit::register_handler);
        let emitted = Owned(emitted, f.LLVMDisposeMemoryBuffer);
        Ok(std::slice::from_raw_parts((f.LLVMGetBufferStart)(emitted.0), (f.LLVMGetBufferSize)(emitted.0)).to_vec())
    }
}

//! The device code that a program's constructors register, and the host addresses that stand for its kernels,
//! variables and references.
//!
//! Registering only takes notes. An image goes to the driver, as a library, when something in it is first used.

use std::collections::btree_map::{BTreeMap, Entry};
use std::ffi::CString;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once, OnceLock};

use cardless_abi::*;
use parking_lot::{Mutex, RwLock};

use crate::driver::Driver;
use crate::entry::output;
use crate::error::{Error, Result};
use crate::types::TextureType;
use crate::version::Runtime;

/// An address in the program, which stands for a kernel or a variable.
pub(crate) type HostAddress = usize;

/// One fat binary.
pub(crate) struct Image {
    /// The address of the fat binary's wrapper. It comes first, since generated code may look behind its handle.
    wrapper: usize,
    library: OnceLock<Result<CUlibrary>>,
    /// The managed variables: where the host keeps the address of each, and its name.
    managed: Mutex<Vec<(HostAddress, CString)>>,
    /// Where the registry lists the image's symbols.
    keys: Mutex<Vec<(Kind, HostAddress)>>,
}

/// A kernel, a variable or a reference of an image.
pub(crate) struct Symbol {
    pub image: Arc<Image>,
    name: CString,
    kernel: OnceLock<Result<CUkernel>>,
    /// Of a texture reference.
    pub texture_type: TextureType,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Kernel,
    Variable,
    Managed,
    Texture,
    Surface,
}

struct Registry {
    /// By handle.
    images: BTreeMap<usize, Arc<Image>>,
    /// Several images may register one address, as with a template that several files instantiate.
    symbols: BTreeMap<(Kind, HostAddress), Vec<Arc<Symbol>>>,
    /// The host function behind each driver function that was handed out.
    stubs: BTreeMap<usize, HostAddress>,
}

static REGISTRY: RwLock<Registry> =
    RwLock::new(Registry { images: BTreeMap::new(), symbols: BTreeMap::new(), stubs: BTreeMap::new() });

static EXITING: AtomicBool = AtomicBool::new(false);

/// Returns the image's handle.
///
/// # Safety
/// `wrapper` points to a fat binary until the image is removed.
pub(crate) unsafe fn add_image(wrapper: usize) -> usize {
    let image =
        Arc::new(Image { wrapper, library: OnceLock::new(), managed: Mutex::default(), keys: Mutex::default() });
    let handle = &raw const image.wrapper as usize;
    REGISTRY.write().images.insert(handle, image);
    handle
}

pub(crate) fn image(handle: usize) -> Result<Arc<Image>> {
    REGISTRY.read().images.get(&handle).cloned().ok_or(Error::InvalidValue)
}

/// The newest release of CUDA `major` that has built one of the images.
pub(crate) fn newest_toolkit(major: u32) -> Option<u32> {
    let registry = REGISTRY.read();
    // SAFETY: the wrapper is valid, by `add_image`.
    let toolkits = registry.images.values().filter_map(|image| unsafe { crate::version::toolkit_of(image.wrapper) });
    toolkits.filter(|release| release / 1000 == major).max()
}

/// Forgets an image whose shared library is being closed. At exit it stays, for the destructors that follow.
pub(crate) fn remove_image(runtime: Runtime, handle: usize) {
    if EXITING.load(Ordering::Relaxed) {
        return;
    }
    let mut registry = REGISTRY.write();
    let Some(image) = registry.images.remove(&handle) else { return };
    for &key in image.keys.lock().iter() {
        if let Entry::Occupied(mut entry) = registry.symbols.entry(key) {
            entry.get_mut().retain(|symbol| !Arc::ptr_eq(&symbol.image, &image));
            if entry.get().is_empty() {
                entry.remove();
            }
        }
    }
    drop(registry);
    if let Some(&Ok(library)) = image.library.get() {
        // SAFETY: the call takes no pointer. A destructor has nobody to report a failure to.
        let _ = Driver::loaded(runtime).and_then(|cu| unsafe { cu.cuLibraryUnload(library) });
    }
}

pub(crate) fn add_symbol(
    image: &Arc<Image>,
    kind: Kind,
    address: HostAddress,
    name: CString,
    texture_type: TextureType,
) {
    let symbol = Arc::new(Symbol { image: image.clone(), name, kernel: OnceLock::new(), texture_type });
    image.keys.lock().push((kind, address));
    REGISTRY.write().symbols.entry((kind, address)).or_default().push(symbol);
}

pub(crate) fn symbol(kind: Kind, address: HostAddress) -> Option<Arc<Symbol>> {
    REGISTRY.read().symbols.get(&(kind, address))?.first().cloned()
}

impl Image {
    /// Notes a managed variable, whose address goes to `pointer` when the image is loaded.
    ///
    /// # Safety
    /// `pointer` is the address of a writable pointer until the image is removed.
    pub unsafe fn add_managed(&self, pointer: HostAddress, name: CString) {
        self.managed.lock().push((pointer, name));
    }

    pub fn library(self: &Arc<Self>, cu: &Driver) -> Result<CUlibrary> {
        *self.library.get_or_init(|| self.load(cu))
    }

    fn load(self: &Arc<Self>, cu: &Driver) -> Result<CUlibrary> {
        watch_for_exit();
        // SAFETY: the wrapper is valid, by `add_image`, and there are no options.
        let library = output(|library| unsafe {
            cu.cuLibraryLoadData(library, self.wrapper as _, null_mut(), null_mut(), 0, null_mut(), null_mut(), 0)
        })?;
        for (pointer, name) in self.managed.lock().drain(..) {
            // SAFETY: the name is a C string, and the other pointers are to locals.
            let address = output(|address| unsafe { cu.cuLibraryGetManaged(address, &mut 0, library, name.as_ptr()) })?;
            // SAFETY: the pointer is writable, by `add_managed`.
            unsafe { (pointer as *mut CUdeviceptr).write(address) };
            add_symbol(self, Kind::Managed, address as HostAddress, name, TextureType::default());
        }
        Ok(library)
    }
}

/// Exit handlers run last to first, so this one runs before those that remove the images registered so far.
fn watch_for_exit() {
    extern "C" fn note_exit() {
        EXITING.store(true, Ordering::Relaxed);
    }
    static WATCHING: Once = Once::new();
    // SAFETY: the handler stays mapped, since this library is never unloaded.
    WATCHING.call_once(|| _ = unsafe { libc::atexit(note_exit) });
}

impl Symbol {
    /// The handle that `find` gives for this name in the current context.
    pub fn in_module<T: Default>(
        &self,
        cu: &Driver,
        find: unsafe fn(&Driver, *mut T, CUmodule, *const c_char) -> Result,
        missing: Error,
    ) -> Result<T> {
        let library = self.image.library(cu)?;
        // SAFETY: the name is a C string, and the other pointers are to locals.
        unsafe {
            let module = output(|module| cu.cuLibraryGetModule(module, library))?;
            output(|handle| find(cu, handle, module, self.name.as_ptr()))
                .map_err(|error| error.replacing(Error::SymbolNotFound, missing))
        }
    }

    pub fn kernel(&self, cu: &Driver) -> Result<CUkernel> {
        *self.kernel.get_or_init(|| {
            let library = self.image.library(cu)?;
            // SAFETY: the name is a C string, and the other pointer is to a local.
            output(|kernel| unsafe { cu.cuLibraryGetKernel(kernel, library, self.name.as_ptr()) })
                .map_err(|error| error.replacing(Error::SymbolNotFound, Error::InvalidDeviceFunction))
        })
    }
}

/// The function in the current context that `entry` means: a kernel's host stub, or a handle from the driver.
pub(crate) fn function(cu: &Driver, entry: HostAddress) -> Result<CUfunction> {
    // SAFETY: the pointer is to a local.
    let function_of = |kernel| output(|function| unsafe { cu.cuKernelGetFunction(function, kernel) });
    match symbol(Kind::Kernel, entry) {
        Some(symbol) => function_of(symbol.kernel(cu)?),
        None if entry == 0 => Err(Error::InvalidDeviceFunction),
        // The driver takes either kind of handle for a function, and judges it.
        None => Ok(CUfunction(entry)),
    }
}

/// Like [`function`], for one that the program may ask to see again, through [`stub`].
pub(crate) fn remembered_function(cu: &Driver, entry: HostAddress) -> Result<CUfunction> {
    let function = function(cu, entry)?;
    if stub(function) != entry {
        REGISTRY.write().stubs.insert(function.0, entry);
    }
    Ok(function)
}

/// The address by which the program knows `function`.
pub(crate) fn stub(function: CUfunction) -> HostAddress {
    REGISTRY.read().stubs.get(&function.0).copied().unwrap_or(function.0)
}

/// The device address and size of the variable that `address` stands for.
pub(crate) fn variable(cu: &Driver, address: HostAddress) -> Result<(CUdeviceptr, usize)> {
    let managed = symbol(Kind::Managed, address);
    let locate = if managed.is_some() { Driver::cuLibraryGetManaged } else { Driver::cuLibraryGetGlobal };
    let symbol = managed.or_else(|| symbol(Kind::Variable, address)).ok_or(Error::InvalidSymbol)?;
    let library = symbol.image.library(cu)?;
    // SAFETY: the name is a C string, and the other pointers are to locals.
    output(|(start, size)| unsafe { locate(cu, start, size, library, symbol.name.as_ptr()) })
        .map_err(|error| error.replacing(Error::SymbolNotFound, Error::InvalidSymbol))
}

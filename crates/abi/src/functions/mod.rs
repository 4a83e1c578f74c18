// Written by tools/abi/generate.py. Do not edit.

mod array;
mod context;
mod copy;
mod device;
mod graph;
mod interop;
mod launch;
mod memory;
mod module;
mod pool;
mod stream;
mod system;
mod texture;

//! The limits that decide whether a launch, a copy or an allocation is valid, and that no capability changes.

pub const WARP_SIZE: u32 = 32;
pub const THREADS_PER_BLOCK: u32 = 1024;
pub const BLOCK_SHAPE: [u32; 3] = [1024, 1024, 64];
pub const GRID_SHAPE: [u32; 3] = [i32::MAX as u32, 65535, 65535];

pub const SHARED_PER_BLOCK: u32 = 48 << 10;
pub const CONSTANT_MEMORY: u32 = 64 << 10;

pub const MULTIPROCESSORS: u32 = 132;
pub const REGISTERS_PER_MULTIPROCESSOR: u32 = 64 << 10;

pub const PITCH: usize = i32::MAX as usize;
/// Of every allocation, and of the rows of a pitched one.
pub const ALIGNMENT: usize = 512;
pub const TEXTURE_PITCH_ALIGNMENT: usize = 32;

pub const PERSISTING_CACHE: usize = 32_768_000;
pub const ACCESS_POLICY_WINDOW: usize = 134_217_728;

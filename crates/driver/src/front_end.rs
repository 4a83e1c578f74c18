//! The part of `cardless-ptx` that modules need, until that crate has it. Every image is refused.

pub use cardless_ptx::ir;

pub mod limits {
    pub const MODULE_BYTES: usize = 1 << 28;
}
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    NotPtx,
    UnsupportedVersion,
    Invalid,
    Unresolved,
}
#[derive(Debug, thiserror::Error)]
#[error("PTX cannot be read yet")]
pub struct Error {
    pub kind: ErrorKind,
}
#[derive(Clone, Copy)]
pub struct Header {
    pub sm: u32,
}
#[derive(Clone)]
pub enum Module {}
impl Module {
    pub fn parse(_: &[u8]) -> Result<Self, Error> {
        Err(Error { kind: ErrorKind::Invalid })
    }
    pub fn text(&self) -> &std::sync::Arc<str> {
        match *self {}
    }
    pub fn header(&self) -> Header {
        match *self {}
    }
}
pub struct Tuning {
    pub max_threads: Option<[u32; 3]>,
    pub required_threads: Option<[u32; 3]>,
    pub required_cluster: Option<[u32; 3]>,
    pub max_registers: Option<u32>,
}
pub struct Parameter {
    pub offset: u32,
    pub bytes: u32,
}
pub struct KernelInfo {
    pub name: String,
    pub parameters: Vec<Parameter>,
    pub parameter_bytes: u32,
    pub tuning: Tuning,
    pub header: Header,
}
pub struct LowerOptions {
    pub shared_gaps: bool,
}
pub struct Footprint {
    pub shared_bytes: u32,
    pub local_bytes: u32,
    pub variables: Vec<ir::VariableId>,
}
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum VariableKind {
    Global,
    Constant,
    Texture,
    Surface,
    Sampler,
}
pub struct Variable {
    pub name: String,
    pub kind: VariableKind,
    pub managed: bool,
    pub bytes: u64,
    pub alignment: u32,
    pub fields: Vec<(String, String)>,
}
impl Variable {
    pub fn initial_bytes(&self, _: impl FnMut(ir::VariableId) -> u64) -> Vec<u8> {
        Vec::new()
    }
}
pub enum Program {}
impl Program {
    pub fn link(_: Vec<Module>) -> Result<Self, Error> {
        Err(Error { kind: ErrorKind::Invalid })
    }
    pub fn variables(&self) -> &[Variable] {
        match *self {}
    }
    pub fn find_variable(&self, _: &str) -> Option<ir::VariableId> {
        match *self {}
    }
    pub fn kernels(&self) -> &[KernelInfo] {
        match *self {}
    }
    pub fn find_kernel(&self, _: &str) -> Option<usize> {
        match *self {}
    }
    pub fn footprint(&self, _: usize) -> &Footprint {
        match *self {}
    }
    pub fn lower(&self, _: usize, _: LowerOptions) -> Result<ir::Kernel, Error> {
        match *self {}
    }
}
pub mod fatbin {
    pub const HEADER_BYTES: usize = 16;
    #[derive(PartialEq, Eq)]
    pub enum ImageKind {
        FatBinary,
        Wrapper,
        Elf,
        Archive,
        Text,
    }
    #[derive(Debug, thiserror::Error)]
    #[error("fat binaries cannot be read yet")]
    pub enum FatbinError {
        NoPtx {},
        Corrupt,
    }
    pub fn classify(_: &[u8]) -> ImageKind {
        ImageKind::Text
    }
    pub fn total_size(_: &[u8]) -> Result<usize, FatbinError> {
        Err(FatbinError::Corrupt)
    }
    pub fn unpack(_: &[u8], _: u32) -> Result<Vec<Vec<u8>>, FatbinError> {
        Err(FatbinError::Corrupt)
    }
    pub fn pack(_: &[&str]) -> Vec<u8> {
        Vec::new()
    }
}

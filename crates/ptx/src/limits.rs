//! Every limit on what a module may hold. Each is far above real use, except those that are the card's own.

/// Bytes of PTX text in one module, also after unpacking a fat binary.
pub const MODULE_BYTES: usize = 256 << 20;
/// Depth of `{ }` blocks in a function, of parentheses in a constant, and of braces in an initialiser.
pub const NESTING: usize = 128;
/// Registers that one function may use. Declaring more, as in `%r<2000000000>`, costs nothing.
pub const REGISTERS: usize = 1 << 20;
/// Instructions, labels and declarations in one function.
pub const STATEMENTS: usize = 1 << 20;
/// Variables and functions in one module, and declared names in one function.
pub const SYMBOLS: usize = 1 << 19;
/// Bytes in the `name` of `name<count>`.
pub const RANGE_NAME_BYTES: usize = 128;
/// Operands of one instruction, elements of one vector, and parameters of one function.
pub const OPERANDS: usize = 1 << 16;
/// Bytes in one variable.
pub const VARIABLE_BYTES: u64 = 1 << 40;
/// Bytes that the initialisers of one module fill, up to the last value of each.
pub const INITIALISED_BYTES: usize = 128 << 20;
/// Bytes of alignment.
pub const ALIGNMENT: u32 = 1 << 20;
/// Bytes of `.const` variables in one module: the card's limit.
pub const CONSTANT_BYTES: u64 = 64 << 10;
/// Bytes of parameters of one kernel: the card's limit.
pub const PARAMETER_BYTES: u32 = 32764;
/// Bytes of static `.shared` variables of one kernel: the card's limit.
pub const SHARED_BYTES: u32 = 227 << 10;
/// Bytes of `.local` and `.param` variables in one function.
pub const FRAME_BYTES: u32 = 16 << 20;
/// Bytes that the calls of one function pass and receive, added up.
pub const ARGUMENT_BYTES: u64 = 32 << 20;

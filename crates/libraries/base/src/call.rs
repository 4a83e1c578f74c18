//! One call of an exported function: its arguments by name, and what happens around it.

use std::cell::{Cell, RefCell};
use std::fmt::Write as _;
use std::panic::{self, AssertUnwindSafe};

use crate::table::{Kind, Parameter, Place};
use crate::{Element, Error, Function, Library, log};

/// The arguments as the caller passed them. `stand_in.c` fills it in.
#[repr(C)]
pub struct Registers {
    integers: [u64; 6],
    floats: [u64; 8],
    stack: *const u64,
}

pub struct Call<'a> {
    pub function: &'static Function,
    /// `None` in a rehearsal, where every argument is zero and the function is not run.
    registers: Option<&'a Registers>,
    asked_for: Cell<u64>,
    mismatches: RefCell<Vec<String>>,
}

impl Function {
    /// Runs the function, and gives what C expects back.
    ///
    /// # Safety
    /// `registers` holds arguments of the function's signature, which are valid as the library's manual says.
    pub unsafe fn call(&'static self, registers: &Registers) -> usize {
        let call = Call::new(self, Some(registers));
        log::call(&call);
        let outcome = match self.entry {
            Some(entry) => panic::catch_unwind(AssertUnwindSafe(|| (entry.run)(&call)))
                .unwrap_or_else(|_| Err(Error::internal("cardless has a bug here; please report it"))),
            None => Err(Error::unsupported("this function").help(self.library.advice)),
        };
        outcome.unwrap_or_else(|error| {
            log::failure(self, &error);
            if self.returns_status { error.status(self.library) as usize } else { 0 }
        })
    }
}

impl<'a> Call<'a> {
    fn new(function: &'static Function, registers: Option<&'a Registers>) -> Self {
        Self { function, registers, asked_for: Cell::new(0), mismatches: RefCell::default() }
    }

    pub fn is_rehearsal(&self) -> bool {
        self.registers.is_none()
    }

    /// Whether the signature has the parameter whose name is these parts, joined.
    pub fn has(&self, name: &[&str]) -> bool {
        self.position(name).is_some()
    }

    fn position(&self, name: &[&str]) -> Option<usize> {
        let key = || name.iter().flat_map(|part| part.bytes()).filter(|&letter| letter != b'_');
        self.function.parameters.iter().position(|parameter| parameter.key.bytes().eq(key()))
    }

    /// The parameter of this name, which `accept` must find a use for.
    pub(crate) fn parameter<T>(
        &self,
        name: &[&str],
        accept: impl FnOnce(Kind) -> Option<T>,
    ) -> Result<(&'static Parameter, T), Error> {
        let found = self.position(name).and_then(|position| {
            self.asked_for.set(self.asked_for.get() | 1 << position);
            let parameter = &self.function.parameters[position];
            Some((parameter, accept(parameter.kind)?))
        });
        found.ok_or_else(|| self.mismatch(name))
    }

    fn mismatch(&self, name: &[&str]) -> Error {
        let mismatch = format!("{} is missing or has another type", name.concat());
        self.mismatches.borrow_mut().push(mismatch.clone());
        Error::internal(mismatch)
    }

    /// Word `index` of an argument.
    pub(crate) fn word(&self, parameter: &Parameter, index: usize) -> u64 {
        let Some(registers) = self.registers else { return 0 };
        match parameter.place {
            Place::Integer(first) => registers.integers[first + index],
            Place::Float(first) => registers.floats[first + index],
            // SAFETY: the signature puts an argument there.
            Place::Stack(first) => unsafe { *registers.stack.add(first + index) },
        }
    }

    pub(crate) fn bytes(&self, parameter: &Parameter, element: Element) -> Vec<u8> {
        let words = (0..element.bytes().div_ceil(8)).flat_map(|index| self.word(parameter, index).to_le_bytes());
        words.take(element.bytes()).collect()
    }

    pub(crate) fn describe(&self) -> String {
        let mut text = String::new();
        for parameter in &self.function.parameters {
            let word = self.word(parameter, 0);
            let _ = match parameter.kind {
                Kind::Value(element) if element.is_integer() => {
                    write!(text, ", {}={}", parameter.name, element.integer(&word.to_le_bytes()))
                }
                Kind::Value(element) => {
                    write!(text, ", {}={}", parameter.name, element.value(&self.bytes(parameter, element)).re)
                }
                _ => write!(text, ", {}={word:#x}", parameter.name),
            };
        }
        format!("{}({})", self.function.name, text.trim_start_matches(", "))
    }
}

impl Library {
    /// Where the entries disagree with the signatures: a parameter that one has and the other lacks, or a wrong type.
    pub fn mismatches(&'static self) -> Vec<String> {
        let functions: &'static [Function] = self.functions().collect::<Vec<_>>().leak();
        let mut mismatches = Vec::new();
        for (function, entry) in functions.iter().filter_map(|function| Some((function, function.entry?))) {
            let call = Call::new(function, None);
            let _ = (entry.run)(&call);
            let mut found = call.mismatches.take();
            for (position, parameter) in function.parameters.iter().enumerate() {
                let is_unused = self.unused.split_whitespace().any(|name| name.eq_ignore_ascii_case(&parameter.key));
                if call.asked_for.get() >> position & 1 == 0 && !is_unused {
                    found.push(format!("{} is ignored", parameter.name));
                }
            }
            mismatches.extend((!found.is_empty()).then(|| format!("{}: {}", function.name, found.join(", "))));
        }
        let patterns = self.entries.iter().copied().flatten().flat_map(|entry| entry.names.split_whitespace());
        let idle = patterns.filter(|pattern| !functions.iter().any(|function| self.is_named(function.name, pattern)));
        mismatches.extend(idle.map(|pattern| format!("{pattern} names no function")));
        mismatches
    }
}

/// Takes up all the parameters that an entry does not name, for one whose answer depends on none of them.
pub struct Ignored;

impl crate::Argument for Ignored {
    fn read_parts(call: &Call, _: &[&str]) -> Result<Self, Error> {
        call.asked_for.set(u64::MAX);
        Ok(Self)
    }
}

//! A library's table: every function that it exports, with its C signature, and the Rust function that serves it.
//!
//! The signatures are the rows of `tables/*.txt`. One Rust function serves a whole family, such as every `gemm`,
//! because it asks for its arguments by name and the row says where each lies and what it points to.

use std::ffi::{CStr, CString};

use crate::{Call, Element, Result};

pub struct Library {
    /// As its maker spells it: `cuBLAS`.
    pub name: &'static str,
    /// How the names of its functions begin. [`Entry::names`] leaves it out.
    pub prefix: &'static str,
    pub rows: &'static str,
    pub entries: &'static [&'static [Entry]],
    pub statuses: Statuses,
    /// For each name that entries use for a parameter, the others that the header has for it.
    pub synonyms: &'static [(&'static str, &'static str)],
    /// Parameters that mean nothing on a CPU, such as a choice of algorithm.
    pub unused: &'static str,
    /// What to do about a function that is missing.
    pub advice: &'static str,
}

/// The library's number for each kind of failure.
pub struct Statuses {
    pub invalid_value: i32,
    pub bad_handle: i32,
    pub not_supported: i32,
    pub execution_failed: i32,
    pub internal: i32,
    pub names: &'static [(i32, &'static CStr)],
}

impl Statuses {
    pub fn name(&self, status: i64) -> Option<&'static CStr> {
        self.names.iter().find(|named| i64::from(named.0) == status).map(|named| named.1)
    }
}

pub struct Entry {
    /// Patterns, separated by spaces. `?` is any capital, `{a,b}` is either, and a name may go on with `_64`.
    pub names: &'static str,
    /// The name of the Rust function. One that is called `refuse` only words a refusal better than the usual one.
    pub function: &'static str,
    pub run: fn(&Call) -> Result<usize>,
}

/// Defines functions, and `ENTRIES` to list them. Each parameter's type is an [`Argument`](crate::Argument), which is
/// looked up in the C signature by the parameter's name, without regard to case or underscores.
#[macro_export]
macro_rules! entries {
    ($($(#[doc = $doc:literal])* #[serves($names:literal)]
        fn $function:ident($($parameter:ident: $kind:ty),* $(,)?) -> $result:ty $body:block)*) => {
        $($(#[doc = $doc])*
        #[allow(clippy::too_many_arguments, reason = "as many as the C function has")]
        fn $function($($parameter: $kind),*) -> $result $body)*

        pub(crate) const ENTRIES: &[$crate::Entry] = &[$($crate::Entry {
            names: $names,
            function: stringify!($function),
            run: |call| {
                $(let $parameter = <$kind as $crate::Argument>::read(call, stringify!($parameter));)*
                if call.is_rehearsal() {
                    return Ok(0);
                }
                self::$function($($parameter?),*).map($crate::Returned::word)
            },
        }),*];
    };
}

/// The type of a parameter, as far as calling conventions and memory care.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Value(Element),
    /// `target` is unknown for `void` and for structures.
    Pointer {
        target: Option<Element>,
        is_double: bool,
    },
    Struct,
}

pub(crate) struct Parameter {
    pub name: &'static str,
    /// The name that entries use: in lower case, and without underscores.
    pub key: String,
    pub kind: Kind,
    pub place: Place,
}

/// Where the System V calling convention puts an argument. Each counts in words of eight bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Integer(usize),
    Float(usize),
    Stack(usize),
}

/// One exported function.
pub struct Function {
    pub library: &'static Library,
    pub name: &'static str,
    pub(crate) c_name: CString,
    pub(crate) returns_status: bool,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) entry: Option<&'static Entry>,
}

impl Library {
    pub fn functions(&'static self) -> impl Iterator<Item = Function> {
        self.rows
            .lines()
            .filter(|row| !row.starts_with('#') && !row.ends_with(":undeclared"))
            .map(|row| self.parse(row))
    }

    /// The function of this name. One that the table lacks is refused like any other that is missing.
    pub fn function(&'static self, name: &str) -> Function {
        let is_wanted =
            |row: &&str| row.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', ':']));
        self.parse(self.rows.lines().find(is_wanted).unwrap_or_else(|| name.to_owned().leak()))
    }

    fn parse(&'static self, row: &'static str) -> Function {
        let mut words = row.split(' ').map(|word| word.split_once(':').unwrap_or((word, "")));
        let (name, result) = words.next().unwrap_or_default();
        let mut places = Places::default();
        let parameter = |(name, kind)| {
            let kind = Kind::parse(kind);
            Parameter { name, key: self.key(name), kind, place: places.next(kind) }
        };
        let serves = |entry: &&Entry| entry.names.split_whitespace().any(|pattern| self.is_named(name, pattern));
        Function {
            library: self,
            name,
            c_name: CString::new(name).unwrap_or_default(),
            returns_status: matches!(result, "" | "undeclared"),
            parameters: words.map(parameter).collect(),
            entry: self.entries.iter().copied().flatten().find(serves),
        }
    }

    pub(crate) fn is_named(&self, name: &str, pattern: &str) -> bool {
        let name = name.strip_prefix(self.prefix).unwrap_or(name);
        matches(pattern, name.strip_suffix("_64").unwrap_or(name))
    }

    fn key(&self, name: &str) -> String {
        let meaning = self.synonyms.iter().find(|synonyms| synonyms.1.split_whitespace().any(|other| other == name));
        meaning.map_or(name, |synonyms| synonyms.0).replace('_', "").to_ascii_lowercase()
    }
}

impl Entry {
    pub fn is_implementation(&self) -> bool {
        self.function != "refuse"
    }
}

impl Function {
    pub fn is_implemented(&self) -> bool {
        self.entry.is_some_and(Entry::is_implementation)
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    if let Some((choices, rest)) = pattern.strip_prefix('{').and_then(|inner| inner.split_once('}')) {
        return choices.split(',').any(|choice| name.strip_prefix(choice).is_some_and(|name| matches(rest, name)));
    }
    match (pattern.bytes().next(), name.bytes().next()) {
        (Some(wanted), Some(found)) if wanted == found || (wanted == b'?' && found.is_ascii_uppercase()) => {
            matches(&pattern[1..], &name[1..])
        }
        (wanted, found) => wanted.is_none() && found.is_none(),
    }
}

impl Kind {
    fn parse(text: &str) -> Self {
        let element = match text.trim_start_matches('*') {
            "enum" => Some(Element::I32),
            name => Element::named(name),
        };
        match (text.starts_with('*'), element) {
            (true, target) => Self::Pointer { target, is_double: text.starts_with("**") },
            (false, Some(element)) => Self::Value(element),
            (false, None) => Self::Struct,
        }
    }
}

#[derive(Default)]
struct Places {
    integers: usize,
    floats: usize,
    stack: usize,
}

impl Places {
    fn next(&mut self, kind: Kind) -> Place {
        /// The one structure that an implemented function takes by value is `ncclUniqueId`.
        const STRUCT_WORDS: usize = 16;
        let take = |used: &mut usize, words| std::mem::replace(used, *used + words);
        let (is_float, words) = match kind {
            Kind::Value(element) => (!element.is_integer(), element.bytes().div_ceil(8)),
            Kind::Pointer { .. } => (false, 1),
            Kind::Struct => return Place::Stack(take(&mut self.stack, STRUCT_WORDS)),
        };
        match is_float {
            true if self.floats + words <= 8 => Place::Float(take(&mut self.floats, words)),
            false if self.integers < 6 => Place::Integer(take(&mut self.integers, words)),
            _ => Place::Stack(take(&mut self.stack, words)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_have_wildcards_and_choices() {
        assert!(matches("?gemm{_v2,Batched}", "Sgemm_v2") && matches("?dot{,u}_v2", "Cdotu_v2"));
        assert!(!matches("?gemm", "Sgemm_v2") && !matches("?nrm2", "cnrm2") && !matches("?gemm{_v2}", "Sgemm"));
    }

    #[test]
    fn arguments_fill_each_kind_of_register_and_then_the_stack() {
        let mut places = Places::default();
        let placed =
            "* i32 f32 struct c64 u64 i32 i32 *f32 i32 f64".split(' ').map(|kind| places.next(Kind::parse(kind)));
        use Place::*;
        let expected = [Integer(0), Integer(1), Float(0), Stack(0), Float(1), Integer(2), Integer(3), Integer(4)];
        assert!(placed.eq(expected.into_iter().chain([Integer(5), Stack(16), Float(3)])));
    }
}

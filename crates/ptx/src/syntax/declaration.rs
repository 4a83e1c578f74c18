//! Declarations of variables and parameters.

use smallvec::SmallVec;

use super::{Initializer, Parser, Space, Token, Type};
use crate::error::{Rejection, Result};
use crate::limits;

/// Who else can see a symbol. Among definitions of one name, the linker takes the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Linkage {
    Internal,
    Extern,
    Weak,
    Common,
    Visible,
}

/// A variable that holds a handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Opaque {
    Texture,
    Surface,
    Sampler,
}

impl Opaque {
    pub(crate) fn named(name: &str) -> Option<Self> {
        match name {
            "texref" => Some(Self::Texture),
            "surfref" => Some(Self::Surface),
            "samplerref" => Some(Self::Sampler),
            _ => None,
        }
    }
}

/// The layout of a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub(crate) space: Space,
    pub(crate) ty: Type,
    pub(crate) opaque: Option<Opaque>,
    /// 1, 2 or 4.
    pub(crate) vector: u8,
    pub(crate) is_array: bool,
    /// 0 for an array whose length is left open.
    pub(crate) bytes: u64,
    pub(crate) alignment: u32,
}

impl Shape {
    pub(crate) fn element_bytes(&self) -> u32 {
        self.ty.bytes().max(1) * u32::from(self.vector)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Declaration<'a> {
    pub(crate) name: &'a str,
    pub(crate) offset: u32,
    pub(crate) shape: Shape,
    pub(crate) managed: bool,
    /// `name<count>` declares `name0` and so on.
    pub(crate) count: Option<u32>,
    pub(crate) initializer: Option<Box<Initializer<'a>>>,
}

/// What a function or a `.callprototype` takes and returns.
#[derive(Clone, Debug, Default)]
pub(crate) struct Signature<'a> {
    pub(crate) results: Vec<Declaration<'a>>,
    pub(crate) parameters: Vec<Declaration<'a>>,
}

impl<'a> Parser<'a> {
    pub(crate) fn linkage(&mut self) -> Result<Linkage> {
        let linkage = match self.token() {
            Token::Dotted("extern") => Linkage::Extern,
            Token::Dotted("weak") => Linkage::Weak,
            Token::Dotted("common") => Linkage::Common,
            Token::Dotted("visible") => Linkage::Visible,
            _ => return Ok(Linkage::Internal),
        };
        self.advance()?;
        Ok(linkage)
    }

    pub(crate) fn at_declaration(&self) -> bool {
        matches!(self.token(), Token::Dotted(word) if matches!(word, "align" | "tex") || Space::named(word).is_some())
    }

    /// `.global .u32 a = 1, b[4];`
    pub(crate) fn declarations(&mut self) -> Result<Vec<Declaration<'a>>> {
        let (shape, managed) = self.specifiers()?;
        let declarations = self.separated(|parser| parser.declarator(shape, managed))?;
        self.expect(b';')?;
        Ok(declarations)
    }

    /// `(results) name (parameters)`, where both lists are optional.
    pub(crate) fn signature(&mut self) -> Result<(&'a str, Signature<'a>)> {
        let results = self.parameters()?;
        let name = self.name()?;
        Ok((name, Signature { results, parameters: self.parameters()? }))
    }

    fn parameters(&mut self) -> Result<Vec<Declaration<'a>>> {
        if !self.eat(b'(')? {
            return Ok(Vec::new());
        }
        self.list_until(b')', |parser| {
            let (shape, managed) = parser.specifiers()?;
            if !matches!(shape.space, Space::Reg | Space::Param) {
                return Err(parser.error("a parameter is in .param or .reg"));
            }
            parser.pointer_attributes()?;
            if parser.token() == Token::Dotted("align") {
                parser.alignment()?;
            }
            let declaration = parser.declarator(shape, managed)?;
            if declaration.count.is_some() {
                return Err(Rejection::invalid(declaration.offset, "a parameter cannot have a `<count>`"));
            }
            Ok(declaration)
        })
    }

    /// `.ptr .global .align 16` promises something about the target, which changes nothing here.
    fn pointer_attributes(&mut self) -> Result<()> {
        if self.eat_dotted("ptr")? && matches!(self.token(), Token::Dotted("global" | "const" | "local" | "shared")) {
            self.advance()?;
        }
        Ok(())
    }

    fn alignment(&mut self) -> Result<u32> {
        self.advance()?;
        let offset = self.offset();
        let alignment: u32 = self.literal()?;
        if !alignment.is_power_of_two() || alignment > limits::ALIGNMENT {
            let cause = format!("an alignment is a power of two up to {}, not {alignment}", limits::ALIGNMENT);
            return Err(Rejection::invalid(offset, cause));
        }
        Ok(alignment)
    }

    /// `.attribute(.managed)`. Returns whether that is among them.
    pub(crate) fn attributes(&mut self) -> Result<bool> {
        if !self.eat_dotted("attribute")? {
            return Ok(false);
        }
        self.expect(b'(')?;
        let managed = self.list_until(b')', |parser| {
            if parser.eat_dotted("unified")? {
                parser.expect(b'(')?;
                return parser.list_until(b')', Self::literal::<u64>).map(|_| false);
            }
            if parser.eat_dotted("managed")? { Ok(true) } else { Err(parser.expected("`.managed` or `.unified`")) }
        })?;
        Ok(managed.contains(&true))
    }

    /// Everything up to the name.
    fn specifiers(&mut self) -> Result<(Shape, bool)> {
        let (mut space, mut alignment, mut vector, mut managed) = (None, None, 1, false);
        let mut is_texture = false;
        let word = loop {
            let Token::Dotted(word) = self.token() else { return Err(self.expected("a state space and a type")) };
            match word {
                "align" => alignment = alignment.max(Some(self.alignment()?)),
                "attribute" => managed |= self.attributes()?,
                // The first way to declare a texture: `.tex .u32 name`.
                "tex" if space.is_none() => {
                    (space, is_texture) = (Some(Space::Global), true);
                    self.advance()?;
                }
                "v2" | "v4" if vector == 1 => {
                    vector = if word == "v2" { 2 } else { 4 };
                    self.advance()?;
                }
                _ if space.is_none() && Space::named(word).is_some() => {
                    space = Space::named(word);
                    self.advance()?;
                }
                _ => break word,
            }
        };
        let space = space.ok_or_else(|| self.expected("a state space"))?;
        let opaque = Opaque::named(word).or((is_texture && matches!(word, "u32" | "u64")).then_some(Opaque::Texture));
        let ty = if opaque.is_some() { Some(Type::U64) } else { Type::named(word).filter(|ty| ty.is_fundamental()) };
        let ty = ty.ok_or_else(|| self.expected("the type of a variable"))?;
        let broken_rule = match space {
            _ if ty.bits() * u32::from(vector) > 128 => Some("a vector has at most 128 bits"),
            _ if ty == Type::Pred && (space != Space::Reg || vector > 1) => Some("a predicate is a scalar in .reg"),
            Space::Global => None,
            _ if managed => Some("a managed variable is in .global"),
            Space::Param => None,
            _ => opaque.map(|_| "a texture, surface or sampler is in .global or .param"),
        };
        if let Some(rule) = broken_rule {
            return Err(self.error(rule));
        }
        self.advance()?;
        let mut shape = Shape { space, ty, opaque, vector, is_array: false, bytes: 0, alignment: 0 };
        shape.bytes = shape.element_bytes().into();
        shape.alignment = alignment.unwrap_or(1).max(shape.element_bytes());
        Ok((shape, managed))
    }

    /// The `<count>` after `name`, if there is one.
    pub(super) fn range_count(&mut self, name: &str) -> Result<Option<u32>> {
        if !self.eat(b'<')? {
            return Ok(None);
        }
        if name.len() > limits::RANGE_NAME_BYTES {
            return Err(self.error(format!("a name before `<` may have at most {} bytes", limits::RANGE_NAME_BYTES)));
        }
        let count = self.literal()?;
        self.expect(b'>')?;
        Ok(Some(count))
    }

    fn declarator(&mut self, mut shape: Shape, managed: bool) -> Result<Declaration<'a>> {
        let offset = self.offset();
        let name = self.name()?;
        let invalid = |cause: &str| Rejection::invalid(offset, format!("`{name}` {cause}"));
        let count = self.range_count(name)?;
        let mut lengths = SmallVec::<[u64; 4]>::new();
        while count.is_none() && self.eat(b'[')? {
            let length = if self.at(b']') { 0 } else { self.literal()? };
            if (length == 0 && !lengths.is_empty()) || lengths.len() == limits::NESTING {
                return Err(invalid("has an inner dimension with no length, or too many dimensions"));
            }
            lengths.push(length);
            self.expect(b']')?;
        }
        shape.is_array = !lengths.is_empty();
        if shape.is_array && shape.space == Space::Reg {
            return Err(invalid("is an array, which cannot be in .reg"));
        }
        let size = |lengths: &[u64]| {
            let bytes = lengths.iter().try_fold(shape.bytes, |bytes, &length| bytes.checked_mul(length));
            let too_large = || invalid(&format!("is larger than {} bytes", limits::VARIABLE_BYTES));
            bytes.filter(|&bytes| bytes <= limits::VARIABLE_BYTES).ok_or_else(too_large)
        };
        size(lengths.get(1..).unwrap_or_default())?;
        let mut initializer = None;
        if self.eat(b'=')? {
            if !matches!(shape.space, Space::Global | Space::Const) || count.is_some() {
                return Err(invalid("cannot have an initial value: only single .global and .const variables do"));
            }
            initializer = Some(Box::new(self.initializer(&shape, &mut lengths)?));
        }
        shape.bytes = size(&lengths)?;
        Ok(Declaration { name, offset, shape, managed, count, initializer })
    }
}

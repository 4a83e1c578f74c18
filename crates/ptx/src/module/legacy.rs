//! What early PTX leaves unsaid or puts elsewhere, in today's terms.

use super::{Header, Version};
use crate::error::Result;
use crate::syntax::{Declaration, InstructionSyntax, Parser, Space, Statement};

const ROUNDINGS: [&str; 6] = ["rn", "rz", "rm", "rp", "approx", "full"];

impl Header {
    /// Adds the modifiers that this version or target implies.
    pub(crate) fn spell_out(self, instruction: &mut InstructionSyntax<'_>) {
        if self.sm >= 20 && self.version >= Version::new(3, 2) {
            return;
        }
        let (opcode, modifiers) = (instruction.opcode, &mut instruction.modifiers);
        let (is_single, is_double) = (modifiers.contains(&"f32"), modifiers.contains(&"f64"));
        let says_how = ROUNDINGS.iter().any(|each| modifiers.contains(each));
        let rounding = match opcode {
            _ if says_how || !(is_single || is_double) => None,
            "mad" if is_single => Some("rn"),
            _ if self.version >= Version::new(1, 4) => None,
            "mad" | "div" | "rcp" | "sqrt" if is_double => Some("rn"),
            "div" | "rcp" | "sqrt" | "rsqrt" | "sin" | "cos" | "lg2" | "ex2" => Some("approx"),
            _ => None,
        };
        // The first cards had no subnormals in single precision.
        let flushes = matches!(
            opcode,
            "add"
                | "sub"
                | "mul"
                | "mad"
                | "div"
                | "abs"
                | "neg"
                | "min"
                | "max"
                | "rcp"
                | "sqrt"
                | "rsqrt"
                | "sin"
                | "cos"
                | "lg2"
                | "ex2"
                | "setp"
                | "slct"
                | "cvt"
        ) || (opcode == "set" && modifiers.last() == Some(&"f32"));
        let widens = modifiers.ends_with(&["f64", "f32"]);
        let flushes = flushes && self.sm < 20 && is_single && !widens && !modifiers.contains(&"ftz");
        // Whatever has this many is invalid anyway, and more would not fit lowering's mask of them.
        if modifiers.len() < 16 {
            modifiers.extend(rounding.into_iter().chain(flushes.then_some("ftz")));
        }
    }

    pub(crate) fn has_parameters_in_bodies(self) -> bool {
        self.version < Version::new(1, 4)
    }

    pub(crate) fn has_registers_in_modules(self) -> bool {
        self.version < Version::new(3, 0)
    }

    /// The parameters that a kernel declares before its first instruction. `parser` stands at or before its body.
    pub(crate) fn parameters_in_body<'a>(self, parser: &Parser<'a>) -> Result<Vec<Declaration<'a>>> {
        let (mut ahead, mut parameters) = (parser.clone(), Vec::new());
        if !self.has_parameters_in_bodies() || ahead.at(b';') {
            return Ok(parameters);
        }
        loop {
            match ahead.statement()? {
                Statement::Declarations(found) => {
                    parameters.extend(found.into_iter().filter(|each| each.shape.space == Space::Param));
                }
                Statement::Instruction(_) | Statement::CloseBlock => return Ok(parameters),
                _ => {}
            }
        }
    }
}

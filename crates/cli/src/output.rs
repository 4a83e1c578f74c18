//! Where reports go: standard error, in the manner of a compiler's errors, and files.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;

use cardless_report::Place;

use crate::error::{Error, Result};

const MAX_KERNEL_CHARS: usize = 120;

pub const RED: &str = "1;31";
pub const YELLOW: &str = "1;33";
const BLUE: &str = "1;34";
const BOLD: &str = "1";

#[derive(Default)]
pub struct Page {
    pub text: String,
    coloured: bool,
}

impl Page {
    pub fn for_standard_error() -> Self {
        let coloured = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        Self { text: String::new(), coloured }
    }

    pub fn show(self) {
        // The files still matter if nobody reads standard error.
        _ = io::stderr().write_all(self.text.as_bytes());
    }

    fn paint(&self, style: &str, text: &str) -> String {
        if self.coloured { format!("\x1b[{style}m{}\x1b[0m", plain(text)) } else { plain(text) }
    }

    pub fn line(&mut self, text: &str) {
        _ = writeln!(self.text, "{}", plain(text));
    }

    pub fn title(&mut self, style: &str, label: &str, message: &str) {
        let (label, message) = (self.paint(style, label), self.paint(BOLD, message));
        _ = writeln!(self.text, "{label}: {message}");
    }

    pub fn place(&mut self, place: &Place, margin: usize) {
        let (arrow, gutter) = (self.paint(BLUE, "-->"), self.paint(BLUE, &format!("{:>margin$} |", place.line)));
        _ = writeln!(self.text, " {:margin$}{arrow} {}:{}", "", plain(&place.file), place.line);
        _ = writeln!(self.text, " {gutter} {}", plain(place.text.as_ref().unwrap_or(&place.ptx_text)));
    }

    pub fn remark(&mut self, text: &str, margin: usize) {
        let bullet = self.paint(BLUE, "=");
        _ = writeln!(self.text, " {:margin$} {bullet} {}", "", plain(text));
    }
}

/// Templates give kernels names of thousands of characters.
pub fn shortened(name: &str) -> String {
    name.char_indices().nth(MAX_KERNEL_CHARS).map_or_else(|| name.to_owned(), |(end, _)| format!("{}...", &name[..end]))
}

/// Names and source lines come from the program, and must not steer the terminal or reorder the line.
pub fn plain(text: &str) -> String {
    let steers = |c: char| {
        c.is_control() || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.chars().map(|c| if steers(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

pub struct Output<'a> {
    path: &'a Path,
    file: File,
}

impl<'a> Output<'a> {
    pub fn create(path: &'a Path) -> Result<Self> {
        Ok(Self { path, file: File::create(path).map_err(|error| cannot_write(path, &error))? })
    }

    pub fn write(self, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let mut writer = BufWriter::new(self.file);
        contents(&mut writer).and_then(|()| writer.flush()).map_err(|error| cannot_write(self.path, &error))
    }

    pub fn write_json(self, value: &impl serde::Serialize) -> Result<()> {
        self.write(|file| {
            serde_json::to_writer_pretty(&mut *file, value)?;
            writeln!(file)
        })
    }
}

fn cannot_write(path: &Path, cause: &io::Error) -> Error {
    Error::new(format!("cannot write {}: {cause}", path.display()))
}

//! The report for people, in the manner of a compiler's errors.

use std::fmt::Write;

use cardless_report::demangled;
use cardless_report::{Finding, Place};

use super::report::Report;

/// The JSON and SARIF files hold them all.
const MAX_SHOWN: usize = 50;
const MAX_KERNEL_CHARS: usize = 120;

const RED: &str = "1;31";
const YELLOW: &str = "1;33";
const BLUE: &str = "1;34";
const BOLD: &str = "1";

pub fn render(report: &Report, coloured: bool) -> String {
    let mut page = Page { text: String::new(), coloured };
    for list in [&report.warnings, &report.findings] {
        list.iter().take(MAX_SHOWN).for_each(|finding| page.finding(finding));
        if list.len() > MAX_SHOWN {
            _ = writeln!(page.text, "... and {} more, which --json lists\n", list.len() - MAX_SHOWN);
        }
    }
    let mut parts = vec![counted(report.findings.len(), "finding")];
    parts.extend((!report.warnings.is_empty()).then(|| counted(report.warnings.len(), "warning")));
    parts.extend((report.suppressed > 0).then(|| format!("{} suppressed", report.suppressed)));
    parts.extend(report.launches.map(|count| format!("{count} launch{} checked", if count == 1 { "" } else { "es" })));
    if report.processes == 0 && report.findings.is_empty() {
        parts = vec!["0 launches checked, because no process initialised CUDA".to_owned()];
    }
    page.text + "cardless check: " + &parts.join(", ") + "\n"
}

fn counted(count: usize, noun: &str) -> String {
    match count {
        0 => format!("no {noun}s"),
        1 => format!("1 {noun}"),
        _ => format!("{count} {noun}s"),
    }
}

struct Page {
    text: String,
    coloured: bool,
}

impl Page {
    fn paint(&self, style: &str, text: &str) -> String {
        if self.coloured { format!("\x1b[{style}m{}\x1b[0m", plain(text)) } else { plain(text) }
    }

    fn finding(&mut self, finding: &Finding) {
        let (style, level) = if finding.kind.is_warning() { (YELLOW, "warning") } else { (RED, "error") };
        let title = self.paint(style, &format!("{level}[{}]", finding.kind));
        let message = self.paint(BOLD, &finding.message);
        _ = writeln!(self.text, "{title}: {message}");
        let places = finding.notes.iter().map(|note| &note.place).chain([&finding.place]).flatten();
        let margin = places.map(|place| place.line.to_string().len()).max().unwrap_or(1);
        finding.place.iter().for_each(|place| self.place(place, margin));
        occasion(finding).iter().for_each(|occasion| self.remark(occasion, margin));
        for note in &finding.notes {
            match (&note.place, &finding.place) {
                (Some(place), Some(own)) if (&place.file, place.line) == (&own.file, own.line) => {
                    self.remark(&format!("{}, on the same line", note.message), margin);
                }
                (place, _) => {
                    self.remark(&note.message, margin);
                    place.iter().for_each(|place| self.place(place, margin));
                }
            }
        }
        finding.hint.iter().for_each(|hint| self.remark(&format!("help: {hint}"), margin));
        self.text.push('\n');
    }

    fn place(&mut self, place: &Place, margin: usize) {
        let (arrow, gutter) = (self.paint(BLUE, "-->"), self.paint(BLUE, &format!("{:>margin$} |", place.line)));
        _ = writeln!(self.text, " {:margin$}{arrow} {}:{}", "", plain(&place.file), place.line);
        _ = writeln!(self.text, " {gutter} {}", plain(place.text.as_ref().unwrap_or(&place.ptx_text)));
    }

    fn remark(&mut self, text: &str, margin: usize) {
        let bullet = self.paint(BLUE, "=");
        _ = writeln!(self.text, " {:margin$} {bullet} {}", "", plain(text));
    }
}

/// Which thread met it first, and how often it happened.
pub fn occasion(finding: &Finding) -> Option<String> {
    let mut parts = Vec::new();
    if let Some(kernel) = &finding.kernel {
        let mut name = demangled(kernel);
        if let Some((end, _)) = name.char_indices().nth(MAX_KERNEL_CHARS) {
            name.replace_range(end.., "...");
        }
        parts.push(format!("in kernel `{name}`"));
    }
    if let (Some([x, y, z]), Some([i, j, k])) = (finding.thread, finding.block) {
        parts.push(format!("thread ({x}, {y}, {z}) of block ({i}, {j}, {k})"));
    }
    if finding.count > 1 {
        parts.push(format!("{} times in all", finding.count));
    }
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// Names and source lines come from the program, and must not steer the terminal or reorder the line.
fn plain(text: &str) -> String {
    let steers = |c: char| {
        c.is_control() || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.chars().map(|c| if steers(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_finding_reads_like_a_compiler_error() {
        let finding = json!({
            "kind": "shared-race", "message": "a race", "kernel": "_Z4blurPf", "block": [0, 0, 0], "thread": [3, 1, 0],
            "file": "\u{1b}[2Jblur\n.cu", "line": 12, "text": "x = s[i];", "ptx_line": 80, "ptx_text": "ld.shared",
            "notes": [{"message": "the other", "file": "blur.cu", "line": 9, "ptx_line": 70, "ptx_text": "st.shared"}],
            "hint": "wait", "count": 64,
        });
        let mut report = Report::default();
        (report.findings, report.processes) = (vec![serde_json::from_value(finding).unwrap()], 1);
        let expected = r"error[shared-race]: a race
   --> \u{1b}[2Jblur\n.cu:12
 12 | x = s[i];
    = in kernel `blur`, thread (3, 1, 0) of block (0, 0, 0), 64 times in all
    = the other
   --> blur.cu:9
  9 | st.shared
    = help: wait

cardless check: 1 finding
";
        assert_eq!(render(&report, false), expected);
    }
}

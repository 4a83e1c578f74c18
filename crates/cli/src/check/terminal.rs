//! The report for people.

use cardless_report::{Finding, demangled};

use super::report::Report;
use crate::output::{Page, RED, YELLOW, shortened};

/// The JSON and SARIF files hold them all.
const MAX_SHOWN: usize = 50;

pub fn render(report: &Report, page: &mut Page) {
    for list in [&report.warnings, &report.findings] {
        list.iter().take(MAX_SHOWN).for_each(|each| finding(page, each));
        if list.len() > MAX_SHOWN {
            page.line(&format!("... and {} more, which --json lists", list.len() - MAX_SHOWN));
            page.line("");
        }
    }
    let mut parts = vec![counted(report.findings.len(), "finding")];
    parts.extend((!report.warnings.is_empty()).then(|| counted(report.warnings.len(), "warning")));
    parts.extend((report.suppressed > 0).then(|| format!("{} suppressed", report.suppressed)));
    parts.extend(report.launches.map(|count| format!("{count} launch{} checked", if count == 1 { "" } else { "es" })));
    if report.processes == 0 && report.findings.is_empty() {
        parts = vec!["0 launches checked, because no process initialised CUDA".to_owned()];
    }
    page.line(&format!("cardless check: {}", parts.join(", ")));
}

fn counted(count: usize, noun: &str) -> String {
    match count {
        0 => format!("no {noun}s"),
        1 => format!("1 {noun}"),
        _ => format!("{count} {noun}s"),
    }
}

fn finding(page: &mut Page, finding: &Finding) {
    let (style, level) = if finding.kind.is_warning() { (YELLOW, "warning") } else { (RED, "error") };
    page.title(style, &format!("{level}[{}]", finding.kind), &finding.message);
    let places = finding.notes.iter().map(|note| &note.place).chain([&finding.place]).flatten();
    let margin = places.map(|place| place.line.to_string().len()).max().unwrap_or(1);
    finding.place.iter().for_each(|place| page.place(place, margin));
    occasion(finding).iter().for_each(|occasion| page.remark(occasion, margin));
    for note in &finding.notes {
        match (&note.place, &finding.place) {
            (Some(place), Some(own)) if (&place.file, place.line) == (&own.file, own.line) => {
                page.remark(&format!("{}, on the same line", note.message), margin);
            }
            (place, _) => {
                page.remark(&note.message, margin);
                place.iter().for_each(|place| page.place(place, margin));
            }
        }
    }
    finding.hint.iter().for_each(|hint| page.remark(&format!("help: {hint}"), margin));
    page.line("");
}

/// Which thread met it first, and how often it happened.
pub fn occasion(finding: &Finding) -> Option<String> {
    let mut parts = Vec::new();
    if let Some(kernel) = &finding.kernel {
        parts.push(format!("in kernel `{}`", shortened(&demangled(kernel))));
    }
    if let (Some([x, y, z]), Some([i, j, k])) = (finding.thread, finding.block) {
        parts.push(format!("thread ({x}, {y}, {z}) of block ({i}, {j}, {k})"));
    }
    if finding.count > 1 {
        parts.push(format!("{} times in all", finding.count));
    }
    (!parts.is_empty()).then(|| parts.join(", "))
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
        let mut page = Page::default();
        render(&report, &mut page);
        assert_eq!(page.text, expected);
    }
}

//! The report as SARIF 2.1.0.

use std::fmt::Write;
use std::path::Path;

use cardless_report::demangled;
use cardless_report::{Finding, Kind, Place};
use serde_json::{Value, json};

use super::report::Report;
use super::terminal::occasion;

/// Code scanning refuses a whole file for one result with no location, so those are put at the start of `subject`.
pub fn log(report: &Report, subject: &Path) -> Value {
    let root = std::env::current_dir().unwrap_or_default();
    let rule = |kind: &Kind| json!({"id": kind, "defaultConfiguration": {"level": level(*kind)}});
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "cardless",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Kind::ALL.iter().map(rule).collect::<Vec<_>>(),
            }},
            "properties": {"launches": report.launches},
            "results": report.findings.iter().chain(&report.warnings).map(|finding| result(finding, &root, subject)).collect::<Vec<_>>(),
        }],
    })
}

fn level(kind: Kind) -> &'static str {
    if kind.is_warning() { "warning" } else { "error" }
}

fn result(finding: &Finding, root: &Path, subject: &Path) -> Value {
    let mut lines = vec![finding.message.clone()];
    lines.extend(occasion(finding));
    lines.extend(finding.notes.iter().map(|note| note.message.clone()));
    lines.extend(finding.hint.iter().map(|hint| format!("help: {hint}")));
    let mut location = json!({"physicalLocation": match &finding.place {
        Some(place) => physical_location(place, root),
        None => json!({"artifactLocation": {"uri": uri(subject, root)}, "region": {"startLine": 1}}),
    }});
    if let Some(kernel) = &finding.kernel {
        location["logicalLocations"] =
            json!([{"name": demangled(kernel), "decoratedName": kernel, "kind": "function"}]);
    }
    let related = finding.notes.iter().enumerate().filter_map(|(id, note)| {
        let place = physical_location(note.place.as_ref()?, root);
        Some(json!({"id": id, "message": message(&note.message), "physicalLocation": place}))
    });
    json!({
        "ruleId": finding.kind,
        "level": level(finding.kind),
        "message": message(&lines.join("\n")),
        "locations": [location],
        "relatedLocations": related.collect::<Vec<_>>(),
        "occurrenceCount": finding.count,
    })
}

/// A file below `root` is named from there, which is how code scanning finds it in a repository.
fn uri(path: &Path, root: &Path) -> String {
    let path = path.strip_prefix(root).unwrap_or(path);
    let mut uri = String::from(if path.is_absolute() { "file://" } else { "" });
    for &byte in path.as_os_str().as_encoded_bytes() {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            uri.push(byte.into());
        } else {
            _ = write!(uri, "%{byte:02X}");
        }
    }
    uri
}

fn physical_location(place: &Place, root: &Path) -> Value {
    let uri = uri(Path::new(&place.file), root);
    let snippet = place.text.as_ref().unwrap_or(&place.ptx_text);
    json!({"artifactLocation": {"uri": uri}, "region": {"startLine": place.line.max(1), "snippet": {"text": snippet}}})
}

/// Even in plain text, SARIF gives a meaning to brackets, for links, and to braces, for placeholders.
fn message(text: &str) -> Value {
    let escapes = [("\\", r"\\"), ("[", r"\["), ("]", r"\]"), ("{", "{{"), ("}", "}}")];
    json!({"text": escapes.into_iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to))})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_from_the_program_stay_plain_text() {
        let finding = json!({
            "kind": "out-of-bounds", "message": "past [s](javascript:x) {0}", "notes": [], "count": 1,
            "file": "/project/src/a b:#.cu", "line": 7, "ptx_line": 1, "ptx_text": "st",
        });
        let finding = serde_json::from_value(finding).unwrap();
        let uri = |root| {
            result(&finding, Path::new(root), Path::new("app"))["locations"][0]["physicalLocation"]["artifactLocation"]
                ["uri"]
                .take()
        };
        assert_eq!(uri("/project"), "src/a%20b%3A%23.cu");
        assert_eq!(uri("/elsewhere"), "file:///project/src/a%20b%3A%23.cu");
        assert_eq!(
            result(&finding, Path::new("/"), Path::new("app"))["message"]["text"],
            r"past \[s\](javascript:x) {{0}}"
        );
    }
}

//! Patterns for names, in which `*` matches any text.

use cardless_report::demangled;

/// A kernel matches by its name in the PTX, or in C++ with or without its template arguments.
pub fn names_kernel(pattern: &str, name: &str) -> bool {
    let in_source = demangled(name);
    [name, &in_source, in_source.split('<').next().unwrap_or_default()].iter().any(|name| matches(pattern, name))
}

pub fn matches(pattern: &str, text: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inside = text.strip_prefix(prefix).and_then(|text| text.strip_suffix(suffix));
    inside.and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))).is_some()
}

//! Regular expressions, with the meaning that DuckDB's RE2 gives them. Matching takes linear time.

use regex::{Regex, RegexBuilder};

use super::lanes::{slices, text_at};
use crate::error::{Reason, Result};
use crate::frame::Column;
use crate::limits;

/// Compiles `pattern`, unless it is malformed or too large.
pub fn compile(pattern: &str) -> Result<Regex> {
    limits::PATTERN_BYTES.check(pattern.len())?;
    let most = limits::COMPILED_PATTERN_BYTES.most;
    RegexBuilder::new(&translate(pattern)).size_limit(most).dfa_size_limit(most).build().map_err(|error| match error {
        regex::Error::CompiledTooBig(_) => {
            let refusal = limits::COMPILED_PATTERN_BYTES.check(most + 1).expect_err("it is over the limit");
            refusal.remedy("Use smaller counts of repetition")
        }
        // The lines before the last draw the translated pattern, which is not what the user wrote.
        error => Reason::InvalidSpec.because(format_args!(
            "this is not a regular expression: {}",
            error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ")
        )),
    })
}

/// A `group` of the first match in each of `texts`, or empty text.
pub fn extract(regex: &Regex, group: usize, texts: &Column<'_>, rows: usize) -> Column<'static> {
    let text = text_at(texts);
    if group == 0 {
        return slices(rows, |row| Some(regex.find(text(row)?).map_or("", |found| found.as_str())));
    }
    let mut groups = regex.capture_locations();
    slices(rows, |row| {
        let text = text(row)?;
        let found = regex.captures_read(&mut groups, text).and_then(|_| groups.get(group));
        Some(found.map_or("", |(start, end)| &text[start..end]))
    })
}

/// Rewrites what the `regex` crate would take in another way than RE2. There `\d`, `\s`, `\w` and
/// `\b` know only ASCII, and classes neither nest nor combine.
fn translate(pattern: &str) -> String {
    let mut translated = String::with_capacity(pattern.len());
    // Inside a class, this is how much of the pattern was left at its first member.
    let mut class: Option<usize> = None;
    let mut rest = pattern;
    while let Some(char) = rest.chars().next() {
        let first = |count| &rest[..rest.char_indices().nth(count).map_or(rest.len(), |(at, _)| at)];
        let (taken, written) = match (char, class) {
            ('\\', _) if let Some(quoted) = rest.strip_prefix("\\Q") => {
                let (literal, after) = quoted.split_once("\\E").unwrap_or((quoted, ""));
                translated.push_str(&regex::escape(literal));
                (&rest[..rest.len() - after.len()], Some(""))
            }
            ('\\', _) => (first(2), escape(first(2))),
            ('[', None) => {
                let opening = first(if rest.starts_with("[^") { 2 } else { 1 });
                class = Some(rest.len() - opening.len());
                (opening, None)
            }
            ('[', Some(_)) => match rest.find(":]").filter(|_| rest.starts_with("[:")) {
                Some(end) => (&rest[..end + 2], None),
                None => ("[", Some("\\[")),
            },
            (']', Some(start)) if start != rest.len() => {
                class = None;
                ("]", None)
            }
            ('&', Some(_)) => ("&", Some("\\&")),
            ('~', Some(_)) => ("~", Some("\\~")),
            ('-', Some(_)) if rest.starts_with("--") => ("--", Some("-\\-")),
            _ => (first(1), None),
        };
        translated.push_str(written.unwrap_or(taken));
        rest = &rest[taken.len()..];
    }
    translated
}

fn escape(written: &str) -> Option<&'static str> {
    Some(match written {
        r"\d" => "[0-9]",
        r"\D" => "[^0-9]",
        r"\s" => r"[\t\n\f\r ]",
        r"\S" => r"[^\t\n\f\r ]",
        r"\w" => "[0-9A-Za-z_]",
        r"\W" => "[^0-9A-Za-z_]",
        r"\b" => r"(?-u:\b)",
        r"\B" => r"(?-u:\B)",
        r"\<" => "<",
        r"\>" => ">",
        _ => return None,
    })
}

//! The spellings of missing that a file uses and a spec must list.

/// What spreadsheets, databases and people write for a number or a date that they lack, beyond what
/// every spec takes for missing. Case does not matter.
pub const MARKERS: [&str; 44] = [
    "#N/A",
    "#N/A N/A",
    "#NA",
    "#DIV/0!",
    "#VALUE!",
    "#REF!",
    "#NAME?",
    "#NUM!",
    "#NULL!",
    "#ERROR!",
    "#SPILL!",
    "#CALC!",
    "#NV",
    "<NA>",
    "NaT",
    "\\N",
    "(null)",
    "nil",
    "undefined",
    "missing",
    "unknown",
    "(blank)",
    "n.a.",
    "n.a",
    "n/d",
    "nd",
    "tbd",
    "not available",
    "-",
    "--",
    "---",
    "–",
    "—",
    ".",
    "..",
    "...",
    "*",
    "inf",
    "-inf",
    "+inf",
    "infinity",
    "-infinity",
    "0000-00-00",
    "0000-00-00 00:00:00",
];

pub(super) fn is_marker(text: &str) -> bool {
    MARKERS.iter().any(|marker| marker.eq_ignore_ascii_case(text))
}

/// The least of `numbers`, if it is one such as −999 that recurs far below all the others.
pub(super) fn sentinel(numbers: &[f64]) -> Option<f64> {
    let least = numbers.iter().copied().fold(f64::INFINITY, f64::min);
    let others = || numbers.iter().filter(|&&x| x > least);
    let is_nines = [-999.0, -999.9, -999.99, -9999.0, -9999.9, -99999.0, -999999.0].contains(&least);
    (is_nines && others().next().is_some() && others().all(|&x| x > least / 5.0)).then_some(least)
}

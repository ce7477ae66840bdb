//! The ways to write a time that are tried on each column.

use std::sync::LazyLock;

use crate::frame::{DateOrder, TimeFormat};

/// That of a `format` which could be mistaken for another.
pub(super) fn order_of(format: &TimeFormat) -> Option<DateOrder> {
    match format.as_str() {
        pattern if pattern.starts_with("%m") => Some(DateOrder::MonthFirst),
        pattern if pattern.starts_with("%d") && pattern.contains("%m") => Some(DateOrder::DayFirst),
        _ => None,
    }
}

/// Seconds since 1970.
pub(super) const EPOCH_SECONDS: &str = "%s";

const DATES: [&str; 19] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%m/%d/%Y",
    "%d/%m/%Y",
    "%d.%m.%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%m/%d/%y",
    "%d/%m/%y",
    "%d.%m.%y",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%d %b %Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%b %d %Y",
    "%d%b%Y",
];
const CLOCKS: [&str; 6] = ["", " %H:%M", " %H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p", " %H:%M:%S%.f UTC"];
const OTHERS: [&str; 6] = ["%Y-%m", "%Y/%m", "%b %Y", "%B %Y", "%b-%Y", EPOCH_SECONDS];

/// Every format, the likelier first.
pub(super) static FORMATS: LazyLock<Vec<TimeFormat>> = LazyLock::new(|| {
    let patterns = DATES.iter().flat_map(|date| CLOCKS.map(|clock| format!("{date}{clock}")));
    let patterns = patterns.chain(OTHERS.map(str::to_owned));
    patterns.map(|pattern| pattern.try_into().expect("the patterns tell dates")).collect()
});

//! Numbers as a locale writes them.

use crate::files::source::Decimal;

/// `text` without its thousands separators and with a decimal point, if it is well formed.
pub(in crate::files) fn read_number(text: &str, decimal: Decimal) -> Option<String> {
    let (mark, other) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let unsigned = text.strip_prefix(['-', '+', '\u{2212}']).unwrap_or(text);
    let (mantissa, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) = mantissa.split_once(mark).unwrap_or((mantissa, ""));
    let groups: Vec<&str> = whole.split([other, ' ', '\u{A0}', '\u{202F}', '\'', '\u{2019}']).collect();
    // Groups are of three digits, or in India of two before the last.
    let is_grouped = match groups[..] {
        [first, ref middle @ .., last] => {
            let is_even = [2, 3]
                .iter()
                .any(|&size| (1..=size).contains(&first.len()) && middle.iter().all(|group| group.len() == size));
            is_even && last.len() == 3 && !first.starts_with('0')
        }
        _ => true,
    };
    let sign = if text.starts_with(['-', '\u{2212}']) { "-" } else { "" };
    let point = if fraction.is_empty() { "" } else { "." };
    let digits = groups.concat();
    let number = format!("{sign}{digits}{point}{fraction}{exponent}");
    let is_digits = digits.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
    (is_grouped && is_digits && fast_float2::parse::<f64, _>(&number).is_ok()).then_some(number)
}

/// The number that `text` is with a decimal point, and the one that it is with a decimal comma.
pub(super) fn read_either_way(text: &str) -> [Option<f64>; 2] {
    [Decimal::Point, Decimal::Comma].map(|decimal| fast_float2::parse(read_number(text, decimal)?).ok())
}

//! Numbers that are written with a currency or a per cent sign, and the expression that reads them.

use std::collections::BTreeSet;

const SIGNS: [char; 12] = ['$', '€', '£', '¥', '₩', '₹', '₽', '₺', '₪', '฿', '원', '%'];
/// What may stand around the digits. An accountant's brackets mean a negative amount.
const PADDING: [char; 4] = [' ', '\u{A0}', '(', ')'];

/// One way to write amounts, and what has been seen of it.
#[derive(Debug, Clone)]
pub(super) struct Notation {
    /// What stands before the fraction.
    decimal: char,
    /// What stands between thousands.
    separator: char,
    /// The one sign of the column. Two currencies cannot be compared.
    sign: Option<char>,
    /// The other characters that cells have had, and numbers do not.
    seen: BTreeSet<char>,
}

impl Notation {
    /// With a decimal point, and with a decimal comma.
    pub fn both() -> [Self; 2] {
        [('.', ','), (',', '.')].map(|(decimal, separator)| Self { decimal, separator, sign: None, seen: [].into() })
    }

    /// Whether a sign has been seen.
    pub fn has_sign(&self) -> bool {
        self.sign.is_some()
    }

    /// Whether it has parted thousands. Where both notations fit, as for `1.234 €`, that one is right.
    pub fn has_thousands(&self) -> bool {
        self.seen.contains(&self.separator) && self.sign != Some('%')
    }

    /// Whether it reads a plain `number` as every step does.
    pub fn shares(&self, number: &str) -> bool {
        self.decimal == '.' || !number.contains('.')
    }

    /// Whether `cell` is an amount, from which it then learns.
    pub fn learn(&mut self, cell: &str) -> bool {
        let sign = self.sign.or_else(|| cell.chars().find(|letter| SIGNS.contains(letter)));
        let is_amount = self.read_with(sign, cell).is_some();
        if is_amount {
            self.sign = sign;
            self.seen.extend(cell.chars().filter(|letter| PADDING.contains(letter) || ['.', ','].contains(letter)));
        }
        is_amount
    }

    /// The amount in `cell`.
    pub fn read(&self, cell: &str) -> Option<f64> {
        self.read_with(self.sign, cell)
    }

    fn read_with(&self, sign: Option<char>, cell: &str) -> Option<f64> {
        let bare =
            cell.chars().filter(|&letter| Some(letter) != sign).map(|letter| if letter == '(' { '-' } else { letter });
        let bare: String = bare.filter(|letter| !PADDING.contains(letter)).collect();
        let digits = bare.strip_prefix('-').unwrap_or(&bare);
        let (whole, fraction) = digits.split_once(self.decimal).unwrap_or((digits, ""));
        let is_grouped = whole.split(self.separator).skip(1).all(|group| group.len() == 3);
        let is_digits =
            whole.split(self.separator).chain([fraction]).flat_map(str::bytes).all(|byte| byte.is_ascii_digit());
        let number = bare.replace(self.separator, "").replace(self.decimal, ".").parse::<f64>().ok();
        number.filter(|number| is_grouped && is_digits && number.is_finite())
    }

    /// The expression that reads the column which SQL calls `column`.
    pub fn sql(&self, column: &str) -> String {
        let replace = |text: String, (from, to): (char, &str)| format!("replace({text}, '{from}', '{to}')");
        let padding = self.seen.iter().filter(|letter| PADDING.contains(letter));
        let padding = padding.map(|&letter| (letter, if letter == '(' { "-" } else { "" }));
        let marks = [(self.separator, "")].into_iter().chain((self.decimal == ',').then_some((',', ".")));
        let bare =
            self.sign.map(|sign| (sign, "")).into_iter().chain(padding).chain(marks).fold(column.to_owned(), replace);
        match self.sign {
            // A number that is served without its sign has a decimal point, which must stay.
            Some(sign) if self.decimal == ',' => {
                format!(
                    "CAST(CASE WHEN {column} LIKE '%,%' OR {column} <> replace({column}, '{sign}', '') THEN {bare} ELSE {column} END AS DOUBLE)"
                )
            }
            _ => format!("CAST({bare} AS DOUBLE)"),
        }
    }
}

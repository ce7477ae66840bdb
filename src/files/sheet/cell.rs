//! What a cell of a sheet holds, and how it is written as text.

use std::borrow::Cow;

use calamine::{DataRef, ExcelDateTime};
use jiff::civil::{DateTime, Time};

/// A cell that is not blank.
#[derive(Debug, Clone)]
pub(super) enum SheetCell<'a> {
    Number(f64),
    Truth(bool),
    /// A date is its midnight.
    Time(DateTime),
    /// Also an error such as `#N/A`, a time of day or a duration, as a spreadsheet shows them.
    Text(Cow<'a, str>),
    /// A formula that was saved without its result.
    Uncomputed,
}

impl<'a> SheetCell<'a> {
    pub fn of(value: DataRef<'a>, is_formula: bool) -> Option<Self> {
        let cell = match value {
            DataRef::Empty => return is_formula.then_some(Self::Uncomputed),
            DataRef::Int(number) => Self::Number(number as f64),
            DataRef::Float(number) => Self::Number(number),
            DataRef::Bool(truth) => Self::Truth(truth),
            DataRef::DateTime(serial) => Self::of_serial(serial),
            DataRef::DateTimeIso(text) => text.parse().map_or(Self::Text(text.into()), Self::Time),
            DataRef::String(text) | DataRef::DurationIso(text) => Self::Text(text.into()),
            DataRef::SharedString(text) => Self::Text(text.into()),
            DataRef::Error(error) => Self::Text(error.to_string().into()),
        };
        Some(cell).filter(|cell| !matches!(cell, Self::Text(text) if text.trim_ascii().is_empty()))
    }

    /// A count of days that is formatted as a time. One that no calendar has stays a number.
    fn of_serial(serial: ExcelDateTime) -> Self {
        const LAST_DAY: f64 = 2_958_465.0;
        let days = serial.as_f64();
        if serial.is_duration() || (0.0..1.0).contains(&days) {
            return Self::Text(clock(days).into());
        }
        let (year, month, day, hour, minute, second, milli) = serial.to_ymd_hms_milli();
        let [month, day, hour, minute, second] = [month, day, hour, minute, second].map(u8::cast_signed);
        let time = DateTime::new(year.cast_signed(), month, day, hour, minute, second, i32::from(milli) * 1_000_000);
        time.ok().filter(|_| (1.0..LAST_DAY + 1.0).contains(&days)).map_or(Self::Number(days), Self::Time)
    }

    /// What it is in a CSV file.
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Number(number) if is_whole(*number) => (*number as i64).to_string().into(),
            Self::Number(number) => zmij::Buffer::new().format(*number).to_owned().into(),
            Self::Truth(truth) => if *truth { "TRUE" } else { "FALSE" }.into(),
            Self::Time(time) if time.time() == Time::midnight() => time.date().to_string().into(),
            Self::Time(time) => time.to_string().into(),
            Self::Text(text) if text.contains('\r') => text.replace("\r\n", "\n").replace('\r', "\n").into(),
            Self::Text(text) => Cow::Borrowed(text),
            Self::Uncomputed => "".into(),
        }
    }

    /// The memory that it takes in a batch.
    pub fn bytes(&self) -> usize {
        if let Self::Text(text) = self { text.len() } else { size_of::<f64>() }
    }
}

/// Whether `number` is an integer that a float holds exactly.
pub(super) fn is_whole(number: f64) -> bool {
    number.fract() == 0.0 && number.abs() <= (1u64 << 53) as f64
}

/// So many `days` as hours, minutes and seconds.
fn clock(days: f64) -> String {
    let millis = (days.abs() * 86_400_000.0).round() as u64;
    let sign = if days < 0.0 { "-" } else { "" };
    let seconds = millis / 1000;
    let fraction = if millis.is_multiple_of(1000) { String::new() } else { format!(".{:03}", millis % 1000) };
    format!("{sign}{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

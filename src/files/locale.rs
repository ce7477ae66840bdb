//! Respells numbers such as `1.234,5` and dates such as `31/12/2026` the way that `frame` reads.
//!
//! Each can be read in two ways. An option chooses, or else a value that only one way can read:
//! first in the same column, then in the others. If nothing chooses, that is an error, never a guess.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, RecordBatch, StringArray};
use arrow_schema::ArrowError;
use arrow_select::nullif::nullif;
use arrow_select::zip::zip;
use fitstore_core::error::{Context, Error, Reason, Result};
use fitstore_core::frame::{DateOrder, Missing, ValueType, loose_name, parse_number};
use jiff::civil::{Date, Time};

use super::layout::read_number;
use super::source::{Decimal, ReadOptions, Wanted};

const FAILURE: &str = "cannot respell";

/// One of the two ways to read a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Way {
    Numbers(Decimal),
    Dates(DateOrder),
}

/// Respells the batches of one delimited file or sheet.
pub(super) struct Locale {
    kinds: HashMap<String, ValueType>,
    /// Columns that are read as categories or text, if also in another way. Respelling would change those.
    verbatim: HashSet<String>,
    missing: Arc<[String]>,
    all: bool,
    options: Vec<Way>,
    /// Set by semicolons, or by decimal commas in training: both come from where `1.234` is whole.
    distrusts_points: bool,
    /// By name. Empty until the first batch.
    columns: HashMap<String, ColumnEvidence>,
    rows: usize,
}

struct ColumnEvidence {
    ways: [Way; 2],
    /// What an option or the column's own values have shown.
    proven: Option<Way>,
    /// How its ambiguous values have been read so far, and the first of them.
    used: Option<(Way, String, usize)>,
    /// The spec's spellings of missing, which show nothing and stay as they are.
    missing: Arc<[String]>,
}

impl Locale {
    pub fn new(wanted: &Wanted, options: &ReadOptions, delimiter: Option<u8>) -> Self {
        let columns = wanted.required.iter().chain(&wanted.optional).map(|(name, kind)| (loose_name(name), *kind));
        let formatted = wanted.formatted.iter().map(|name| loose_name(name));
        let (verbatim, typed): (Vec<_>, Vec<_>) =
            columns.partition(|(_, kind)| matches!(kind, ValueType::Category | ValueType::Text));
        Self {
            kinds: typed.into_iter().collect(),
            verbatim: verbatim.into_iter().map(|(name, _)| name).filter(|_| !wanted.all).chain(formatted).collect(),
            missing: wanted.missing.as_slice().into(),
            all: wanted.all,
            options: options.decimal.map(Way::Numbers).into_iter().chain(options.date_order.map(Way::Dates)).collect(),
            distrusts_points: delimiter == Some(b';') || wanted.decimal_comma,
            columns: HashMap::new(),
            rows: 0,
        }
    }

    pub fn has_decimal_commas(&self) -> bool {
        self.columns.values().any(|column| column.proven == Some(Way::Numbers(Decimal::Comma)))
    }

    /// Respells the cells that were written as text. Those that `typed` marks in a column belong to no locale.
    pub fn respell<'a>(
        &mut self,
        batch: &RecordBatch,
        typed: impl Fn(usize) -> Option<&'a BooleanArray>,
    ) -> Result<RecordBatch> {
        let map_mixed = |batch: &RecordBatch, map: &dyn Fn(usize, &ArrayRef, &BooleanArray) -> Result<ArrayRef, _>| {
            let column = |(at, array): (usize, &ArrayRef)| typed(at).map_or(Ok(array.clone()), |it| map(at, array, it));
            let columns: Result<_, ArrowError> = batch.columns().iter().enumerate().map(column).collect();
            columns.and_then(|columns| RecordBatch::try_new(batch.schema(), columns)).context(Reason::Internal, FAILURE)
        };
        let texts = self.respell_texts(map_mixed(batch, &|_, array, typed| nullif(array, typed))?)?;
        map_mixed(&texts, &|at, respelled, typed| zip(typed, batch.column(at), respelled))
    }

    fn respell_texts(&mut self, batch: RecordBatch) -> Result<RecordBatch> {
        let texts = || {
            batch
                .schema_ref()
                .fields()
                .iter()
                .zip(batch.columns())
                .map(|(field, array)| (field.name(), array.as_string_opt::<i32>()))
        };
        let mut ambiguous = Vec::new();
        for (name, text) in texts().filter_map(|(name, text)| Some((name, text?))) {
            if self.rows == 0
                && let Some(column) = self.column(name, text)
            {
                self.columns.insert(name.clone(), column);
            }
            ambiguous.extend(
                self.columns
                    .get_mut(name)
                    .and_then(|column| column.study(text))
                    .map(|row| (name, text.value(row), row)),
            );
        }
        for (name, value, row) in ambiguous {
            self.settle(name, value, self.rows + row)?;
        }
        self.check_earlier_choices()?;

        let respell = |((name, text), array): ((&String, Option<&StringArray>), &ArrayRef)| {
            match (self.columns.get(name), text) {
                (Some(column), Some(text)) => {
                    column.respell(text).map_err(|error| error.in_column(name).after_rows(self.rows))
                }
                _ => Ok(None),
            }
            .map(|respelled| respelled.unwrap_or_else(|| array.clone()))
        };
        let columns = texts().zip(batch.columns()).map(respell).collect::<Result<_>>()?;
        self.rows += batch.num_rows();
        RecordBatch::try_new(batch.schema(), columns).context(Reason::Internal, FAILURE)
    }

    fn column(&self, name: &str, text: &StringArray) -> Option<ColumnEvidence> {
        let numbers = [Way::Numbers(Decimal::Point), Way::Numbers(Decimal::Comma)];
        let is_number = |cell: &str| {
            parse_number(cell, &Missing::default()).is_some() || numbers.iter().any(|way| way.read(cell).is_some())
        };
        // A few odd cells do not keep a column from being numbers.
        let are_numbers = || {
            let is_marker = |cell: &str| self.missing.iter().any(|marker| marker.eq_ignore_ascii_case(cell.trim()));
            let mut odd = text.iter().flatten().filter(|cell| !is_number(cell) && !is_marker(cell));
            odd.nth(text.len() / 20).is_none()
        };
        let name = loose_name(name);
        let ways = match self.kinds.get(&name) {
            _ if self.verbatim.contains(&name) => return None,
            Some(ValueType::Time) => [Way::Dates(DateOrder::DayFirst), Way::Dates(DateOrder::MonthFirst)],
            Some(_) => numbers,
            None if self.all && are_numbers() => numbers,
            None => return None,
        };
        let proven = ways.into_iter().find(|way| self.options.contains(way));
        Some(ColumnEvidence { ways, proven, used: None, missing: self.missing.clone() })
    }

    /// The one way that other columns of this kind have shown, if they agree.
    fn consensus(&self, ways: [Way; 2]) -> Option<Way> {
        match ways.map(|way| self.columns.values().any(|column| column.proven == Some(way))) {
            [true, false] => Some(ways[0]),
            [false, true] => Some(ways[1]),
            _ => None,
        }
    }

    /// Chooses how to read an ambiguous `value` in a column that has shown no way of its own.
    fn settle(&mut self, name: &str, value: &str, row: usize) -> Result<()> {
        let ways = self.columns[name].ways;
        let is_plain = !self.distrusts_points && ways[0] == Way::Numbers(Decimal::Point) && !value.contains(',');
        // A plain value never takes its way from other columns, since a later command may not read them.
        let way = if is_plain { Some(ways[0]) } else { self.consensus(ways) };
        let way = way.ok_or_else(|| ambiguous(name, value, row, ways))?;
        self.columns.get_mut(name).map(|column| column.used.get_or_insert_with(|| (way, value.to_owned(), row)));
        Ok(())
    }

    /// Refuses to go on if later rows show that earlier ones were misread.
    fn check_earlier_choices(&self) -> Result<()> {
        let misread = self.columns.iter().filter_map(|(name, column)| {
            let (way, value, row) = column.used.as_ref()?;
            column
                .proven
                .or_else(|| self.consensus(column.ways))
                .filter(|shown| shown != way)
                .map(|_| (row, name, value, column.ways))
        });
        misread
            .min_by_key(|&(row, name, ..)| (row, name))
            .map_or(Ok(()), |(row, name, value, ways)| Err(ambiguous(name, value, *row, ways)))
    }
}

impl ColumnEvidence {
    /// Looks for a value that shows the way. Failing that, returns the row of an ambiguous one:
    /// for choice, one with a comma, which no default can read.
    fn study(&mut self, text: &StringArray) -> Option<usize> {
        let is_whole_numbers =
            matches!(self.ways[0], Way::Numbers(_)) && memchr::memchr2(b'.', b',', text.value_data()).is_none();
        if self.proven.is_some() || is_whole_numbers {
            return None;
        }
        let mut ambiguous: Option<usize> = None;
        for (row, cell) in text.iter().enumerate().filter_map(|(row, cell)| Some((row, cell?))) {
            self.proven = match self.ways.map(|way| self.read(cell, way)) {
                [Some(_), None] => Some(self.ways[0]),
                [None, Some(_)] => Some(self.ways[1]),
                [first, second] => {
                    if first != second
                        && ambiguous.is_none_or(|known| cell.contains(',') && !text.value(known).contains(','))
                    {
                        ambiguous = Some(row);
                    }
                    continue;
                }
            };
            return None;
        }
        ambiguous
    }

    fn read(&self, cell: &str, way: Way) -> Option<String> {
        way.read(cell).filter(|_| !self.missing.iter().any(|spelling| spelling == cell.trim()))
    }

    /// The column as `frame` reads it, or `None` if it is so already.
    fn respell(&self, text: &StringArray) -> Result<Option<ArrayRef>> {
        let way = self.proven.or(self.used.as_ref().map(|used| used.0)).unwrap_or(self.ways[0]);
        let is_odd = |odd, byte: &u8| odd | matches!(byte, b',' | b' ' | b'\'' | 0x80..);
        if way == Way::Numbers(Decimal::Point) && !text.value_data().iter().fold(false, is_odd) {
            return Ok(None);
        }
        let cell = |(row, cell): (usize, Option<&str>)| match cell.map(|cell| (cell, self.read(cell, way))) {
            Some((cell, None)) if self.ways.iter().any(|&other| self.read(cell, other).is_some()) => {
                Err(Reason::InvalidValue
                    .because(format_args!("does not fit `{}`, as the rest of the column does", way.option()))
                    .with_value(cell)
                    .at_row(row)
                    .remedy("Write the whole column one way"))
            }
            read => Ok(read.map(|(cell, respelled)| respelled.unwrap_or_else(|| cell.to_owned()))),
        };
        Ok(Some(Arc::new(text.iter().enumerate().map(cell).collect::<Result<StringArray>>()?)))
    }
}

impl Way {
    fn read(self, cell: &str) -> Option<String> {
        match self {
            Self::Numbers(decimal) => read_number(cell.trim(), decimal),
            Self::Dates(order) => read_date(cell.trim(), order),
        }
    }

    fn option(self) -> &'static str {
        match self {
            Self::Numbers(Decimal::Point) => "--decimal point",
            Self::Numbers(Decimal::Comma) => "--decimal comma",
            Self::Dates(DateOrder::DayFirst) => "--date-order dmy",
            Self::Dates(DateOrder::MonthFirst) => "--date-order mdy",
        }
    }
}

fn ambiguous(column: &str, value: &str, row: usize, ways: [Way; 2]) -> Error {
    let [first, second] = ways.map(|way| way.read(value).unwrap_or_default());
    Reason::InvalidValue
        .because(format_args!("is ambiguous: it could be {first} or {second}"))
        .with_value(value)
        .in_column(column)
        .at_row(row)
        .remedy(format_args!("Give `{}` for the first or `{}` for the second", ways[0].option(), ways[1].option()))
}

/// `text` in ISO 8601, if it is a date with a four-digit year and perhaps a time of day.
fn read_date(text: &str, order: DateOrder) -> Option<String> {
    let (date, time) = text.split_once(' ').unwrap_or((text, ""));
    let parts: Vec<&str> = date.trim_end_matches([',', '.']).split(['/', '.', '-']).collect();
    let (year, month, day) = match (&parts[..], order) {
        (&[year, month, day], _) if year.len() == 4 => (year, month, day),
        (&[day, month, year], DateOrder::DayFirst) | (&[month, day, year], DateOrder::MonthFirst)
            if year.len() == 4 =>
        {
            (year, month, day)
        }
        _ => return None,
    };
    let date = Date::new(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?).ok()?;
    if time.is_empty() {
        return Some(date.to_string());
    }
    let time = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"]
        .iter()
        .find_map(|format| Time::strptime(format, time.trim()).ok())?;
    Some(date.to_datetime(time).to_string())
}

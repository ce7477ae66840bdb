//! What every cell of a column allows, so that the spec fits the whole file and not only its sample.

use std::fmt;

use arrow_array::Array;

use super::amounts::Notation;
use super::markers::is_marker;
use super::sample::cells_as_text;
use super::time_formats::{EPOCH_SECONDS, FORMATS};
use crate::frame::{
    Dictionary, Missing, Texts, TimeFormat, canonical, parse_number, read_categories, read_numbers, read_time,
};
use crate::limits;
use crate::stats::{Counts, Moments};

/// A column's categories are counted until there are more than this.
const COUNTED: usize = 1000;
/// A way to read a column is given up once more spellings than this have not fitted it, markers aside.
const MOST_STRAYS: usize = 8;

/// One column, as far as its rows have been read.
#[derive(Debug)]
pub struct Survey {
    pub name: String,
    pub(super) rows: usize,
    /// Whether its type is one that a step can read.
    pub(super) is_readable: bool,
    /// Whether every cell could be a category.
    pub(super) is_nameable: bool,
    /// Whether its cells are typed as floats.
    pub(super) has_floats: bool,
    /// Its categories, unless there are too many.
    pub(super) counted: Option<(Dictionary, Counts)>,
    pub(super) numbers: Reading<NumberRange>,
    pub(super) amounts: [Reading<Notation>; 2],
    /// ISO 8601 alone, and then with each format that is still possible.
    pub(super) times: Vec<TimeReading>,
    /// Of those that no longer are, the one that got furthest.
    pub(super) lost_times: Option<TimeReading>,
    has_tried_formats: bool,
}

pub(super) type TimeReading = Reading<Option<&'static TimeFormat>>;

/// One `way` to read a column, and how it has fared.
#[derive(Debug)]
pub(super) struct Reading<W> {
    pub way: W,
    /// How many cells it has read.
    pub cells: usize,
    /// The spellings that it has not.
    pub strays: Vec<Stray>,
    pub is_possible: bool,
}

/// A cell that is not what the others in its column are.
#[derive(Debug, Clone)]
pub struct Stray {
    pub text: String,
    /// Where it first is, from 0.
    pub row: usize,
    pub count: usize,
    pub is_marker: bool,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct NumberRange {
    pub min: f64,
    pub max: f64,
    pub has_fractions: bool,
}

impl NumberRange {
    const EMPTY: Self = Self { min: f64::INFINITY, max: f64::NEG_INFINITY, has_fractions: false };

    pub fn of(numbers: &[f64]) -> Self {
        let Moments { min, max, .. } = Moments::of(numbers);
        Self { min, max, has_fractions: numbers.iter().any(|x| x.fract().abs() > 0.0) }
    }

    fn add(&mut self, x: f64) {
        *self =
            Self { min: self.min.min(x), max: self.max.max(x), has_fractions: self.has_fractions || x.fract() != 0.0 };
    }

    pub fn size(self) -> f64 {
        self.max.max(-self.min)
    }
}

impl fmt::Display for NumberRange {
    /// To six digits, unless a whole number has more.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |x: f64| match format!("{x:.5e}").parse::<f64>().unwrap_or(x) {
            _ if x.fract() == 0.0 && x.abs() < 1e15 => x.to_string(),
            rounded if (1e-5..1e15).contains(&x.abs()) => rounded.to_string(),
            rounded => format!("{rounded:e}"),
        };
        write!(formatter, "{} to {}", show(self.min), show(self.max))
    }
}

impl<W> Reading<W> {
    fn new(way: W) -> Self {
        Self { way, cells: 0, strays: Vec::new(), is_possible: true }
    }

    /// The strays that are not markers of missing.
    pub fn oddities(&self) -> impl Iterator<Item = &Stray> {
        self.strays.iter().filter(|stray| !stray.is_marker)
    }

    /// Whether it reads the column, but for markers and one cell in twenty.
    pub fn fits(&self) -> bool {
        self.is_possible && self.cells > 0 && 19 * self.oddities().map(|stray| stray.count).sum::<usize>() <= self.cells
    }

    fn note(&mut self, text: &str, row: usize, reads: impl FnOnce(&mut W) -> bool) {
        if !self.is_possible {
            return;
        } else if reads(&mut self.way) {
            return self.cells += 1;
        }
        let text = canonical(text);
        match self.strays.iter_mut().find(|stray| stray.text == text) {
            Some(stray) => stray.count += 1,
            None => self.strays.push(Stray { is_marker: is_marker(&text), text: text.into_owned(), row, count: 1 }),
        }
        let is_hopeless = |stray: &Stray| stray.text.len() > 64 || stray.count > 100 + self.cells;
        self.is_possible = self.oddities().count() <= MOST_STRAYS && !self.oddities().any(is_hopeless);
    }
}

impl Survey {
    /// No rows of the column with this `name`.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            rows: 0,
            is_readable: true,
            is_nameable: true,
            has_floats: false,
            counted: Some(Default::default()),
            numbers: Reading::new(NumberRange::EMPTY),
            amounts: Notation::both().map(Reading::new),
            times: vec![Reading::new(None)],
            lost_times: None,
            has_tried_formats: false,
        }
    }

    /// Looks at the next `cells`.
    pub fn add(&mut self, cells: &dyn Array) {
        self.count(cells);
        let is_plain = cells.data_type().is_numeric() && self.times.is_empty();
        if let Some(Ok(numbers)) = is_plain.then(|| read_numbers(cells, &Missing::default())) {
            for x in numbers.into_iter().filter(|x| !x.is_nan()) {
                self.numbers.way.add(x);
                self.numbers.cells += 1;
            }
        } else if let Some(texts) = cells_as_text(cells) {
            self.read(&texts);
        } else {
            self.is_readable = false;
        }
        self.has_floats |= cells.data_type().is_floating();
        self.is_nameable &=
            !self.has_floats || (self.numbers.strays.is_empty() && self.numbers.way.size() < f64::from(1 << 24));
        self.rows += cells.len();
    }

    fn count(&mut self, cells: &dyn Array) {
        self.counted = self.counted.take().and_then(|(mut dictionary, mut counts)| {
            let codes = read_categories(cells, &Missing::default(), &mut &mut dictionary);
            self.is_nameable &= codes.is_ok();
            counts.by_code.resize(dictionary.size(), 0);
            counts.add(codes.ok()?);
            (dictionary.size() <= COUNTED).then_some((dictionary, counts))
        });
    }

    fn read(&mut self, texts: &Texts) {
        for (row, text) in (self.rows..).zip(texts.iter()) {
            let Some(text) = text.map(str::trim) else { continue };
            self.is_nameable &= text.len() <= limits::CATEGORY_BYTES.most;
            if !self.numbers.is_possible && !self.amounts.iter().any(|it| it.is_possible) && self.times.is_empty() {
                continue;
            }
            let number = parse_number(text, &Missing::default());
            if number.is_some_and(f64::is_nan) {
                continue;
            }
            let number = number.filter(|x| x.is_finite());
            self.numbers.note(text, row, |range| number.map(|x| range.add(x)).is_some());
            for amounts in &mut self.amounts {
                amounts.note(text, row, |notation| (number.is_some() && notation.shares(text)) || notation.learn(text));
            }
            if !self.times.is_empty() {
                self.note_time(text, row, number);
            }
        }
    }

    fn note_time(&mut self, text: &str, row: usize, number: Option<f64>) {
        // A number is a time only if it could be a day such as 20260331, or seconds since 1970.
        let is_iso = number.is_none_or(|x| (19e6..21e6).contains(&x)) && read_time(text, None).is_some();
        let is_seconds = number.is_some_and(|x| (3e8..4e9).contains(&x));
        let could_be = number.is_none() && text.len() >= 6 && text.bytes().any(|byte| byte.is_ascii_digit());
        if !is_iso && (could_be || is_seconds) && !std::mem::replace(&mut self.has_tried_formats, true) {
            // Until now every format has fared as ISO 8601 has.
            let Reading { cells, strays, .. } = &self.times[0];
            let same = |format| Reading { way: Some(format), cells: *cells, strays: strays.clone(), is_possible: true };
            let formats: Vec<_> = FORMATS.iter().map(same).collect();
            self.times.extend(formats);
        }
        let reads = |format: &TimeFormat| {
            let is_apt = if format.as_str() == EPOCH_SECONDS { is_seconds } else { could_be };
            is_apt && read_time(text, Some(format)).is_some()
        };
        self.times.iter_mut().for_each(|times| times.note(text, row, |format| is_iso || format.is_some_and(reads)));
        let lost = self.times.extract_if(.., |times| !times.is_possible).chain(self.lost_times.take());
        self.lost_times = lost.max_by_key(|times| times.cells);
    }
}

//! What one column of a file looks like.

use arrow_array::Array;

use crate::frame::{Code, Dictionary, MISSING, Missing, UNSEEN, read_categories, read_numbers};
use crate::stats::{Counts, Moments, Summary};

/// The cells kept of the whole file, from its top, to judge how well columns predict the target.
const SAMPLE_CELLS: usize = 1 << 22;

#[derive(Debug)]
pub(super) struct ColumnSurvey {
    pub name: String,
    pub rows: u64,
    /// `None` once a cell has proved not to be a number.
    pub numbers: Option<NumberSurvey>,
    /// `None` once a cell has proved unfit to be a category.
    pub categories: Option<CategorySurvey>,
    sample_rows: usize,
}

#[derive(Debug, Default)]
pub(super) struct NumberSurvey {
    pub moments: Moments,
    pub has_fractions: bool,
    pub sample: Vec<f64>,
}

/// The categories of the sampled rows. Those that come later are only counted, as `beyond`.
#[derive(Debug, Default)]
pub(super) struct CategorySurvey {
    pub dictionary: Dictionary,
    pub counts: Counts,
    pub sample: Vec<Code>,
}

impl ColumnSurvey {
    /// Starts on one of `columns`.
    pub fn new(name: &str, columns: usize) -> Self {
        let numbers = Some(NumberSurvey::default());
        let categories = Some(CategorySurvey::default());
        Self { name: name.to_owned(), rows: 0, numbers, categories, sample_rows: (SAMPLE_CELLS / columns).min(100_000) }
    }

    pub fn add(&mut self, cells: &dyn Array) {
        let sampled = self.sample_rows.saturating_sub(self.rows as usize).min(cells.len());
        self.rows += cells.len() as u64;
        self.numbers = self.numbers.take().and_then(|mut numbers| {
            let values = read_numbers(cells, &Missing::default()).ok()?;
            numbers.moments.merge(Moments::of(&values));
            numbers.has_fractions |= values.iter().any(|x| x.fract().abs() > 0.0);
            numbers.sample.extend(&values[..sampled]);
            Some(numbers)
        });
        self.categories = self.categories.take().and_then(|mut categories| {
            // A column with few categories so far goes on learning, so that a late class is not missed.
            let codes = match sampled > 0 || categories.dictionary.size() <= 1000 {
                true => read_categories(cells, &Missing::default(), &mut &mut categories.dictionary),
                false => read_categories(cells, &Missing::default(), &mut &categories.dictionary),
            };
            let codes = codes.ok()?;
            categories.counts.by_code.resize(categories.dictionary.size(), 0);
            categories.counts.add(codes.iter().copied());
            categories.sample.extend(&codes[..sampled]);
            Some(categories)
        });
    }
}

impl CategorySurvey {
    /// The categories other than missing, with their counts.
    pub fn present(&self) -> impl Iterator<Item = (&str, u64)> {
        self.dictionary.keys().zip(self.counts.by_code.iter().copied()).skip(1)
    }

    /// How many categories other than missing are known.
    pub fn distinct(&self) -> usize {
        self.dictionary.size() - 1
    }

    /// Whether nearly every sampled row that has a value has its own.
    pub fn are_unique(&self) -> bool {
        let mut codes: Vec<Code> =
            self.sample.iter().copied().filter(|code| ![MISSING, UNSEEN].contains(code)).collect();
        let rows = codes.len();
        codes.sort_unstable();
        codes.dedup();
        rows >= 20 && 2 * rows > self.sample.len() && codes.len() as f64 >= 0.99 * rows as f64
    }
}

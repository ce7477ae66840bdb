//! Recognises a last row of totals.
//!
//! A label alone proves nothing, since `Total` is also a company, and neither does 1 + 2 = 3.
//! A row that has both a label and a sum is skipped. One that has good signs of either is an
//! error, which names the option that settles it.

use std::collections::{BTreeMap, HashMap};

use fitstore_core::error::{Reason, Result};

use super::numbers::read_either_way;
use crate::files::source::LastRow;

/// How many of the last rows a reader keeps, to spare most tables a second reading.
pub(in crate::files) const RECENT_ROWS: usize = 16;

/// What spreadsheets and reports call such a row, in lower case.
const LABELS: [&str; 24] = [
    "total",
    "totals",
    "subtotal",
    "sum",
    "totale",
    "totaal",
    "totalt",
    "summe",
    "gesamt",
    "gesamtergebnis",
    "summa",
    "suma",
    "razem",
    "celkem",
    "toplam",
    "итого",
    "всего",
    "合計",
    "総計",
    "合计",
    "总计",
    "總計",
    "합계",
    "총계",
];

/// A row's cells that are not blank, by column.
#[derive(Debug)]
pub(in crate::files) struct TextRow(BTreeMap<usize, String>);

/// How a table ends.
pub(in crate::files) struct TableEnd {
    /// Up to [`RECENT_ROWS`], the last one last.
    pub recent: Vec<TextRow>,
    /// How many rows and columns the table has.
    pub rows: usize,
    pub width: usize,
}

/// What the rows above the last add up to.
pub(in crate::files) struct Sums {
    /// For each column in which the last row has a number.
    columns: HashMap<usize, Sum>,
    /// The last row's label and its column, until a row above turns out to have the same.
    label: Option<(usize, String)>,
}

/// Numbers here are read both with a decimal point and with a decimal comma.
#[derive(Default)]
struct Sum {
    last: [Option<f64>; 2],
    above: [f64; 2],
    /// How many numbers above are not zero.
    terms: usize,
}

impl TextRow {
    /// `cells` are trimmed.
    pub fn new(cells: impl Iterator<Item = (usize, String)>) -> Self {
        Self(cells.filter(|(_, cell)| !cell.is_empty()).collect())
    }

    /// The first cell that has a label among its words.
    fn label(&self) -> Option<(usize, String)> {
        let has_label = |cell: &str| words(cell).iter().any(|word| LABELS.contains(&&**word));
        self.0.iter().find(|(_, cell)| has_label(cell)).map(|(&column, cell)| (column, cell.clone()))
    }

    /// The cells that say something, as a dash does not, and are not numbers.
    fn texts(&self) -> impl Iterator<Item = &String> {
        self.0.values().filter(|cell| cell.contains(char::is_alphanumeric) && read_either_way(cell) == [None; 2])
    }

    /// Whether it has a label with no other words, and otherwise only numbers.
    fn is_bare_label(&self) -> bool {
        let words: Vec<String> = self.texts().flat_map(|cell| words(cell)).filter(|word| word != "grand").collect();
        matches!(&words[..], [word] if LABELS.contains(&&**word))
    }

    /// The size of the number in a `column`.
    fn size(&self, column: usize) -> Option<f64> {
        read_either_way(self.0.get(&column)?).into_iter().flatten().next().map(f64::abs)
    }
}

impl TableEnd {
    /// Whether the last row holds totals, unless the user has `said`. If it may, `add_up` is asked for the rows above it.
    pub fn is_totals(&self, said: Option<LastRow>, add_up: impl FnOnce(&mut Sums) -> Result<()>) -> Result<bool> {
        let Some((last, before)) = self.recent.split_last() else { return Ok(false) };
        let label = last.label();
        let is_plain = last.texts().count() <= 1;
        if said.is_some() || self.rows < 2 || label.is_none() && !(is_plain && self.stands_out(last, before)) {
            return Ok(said == Some(LastRow::Totals));
        }
        let sum = |(&column, cell): (&usize, &String)| (column, Sum { last: read_either_way(cell), ..Sum::default() });
        let columns = last.0.iter().map(sum).filter(|(_, sum)| sum.last != [None; 2]).collect();
        let mut sums = Sums { columns, label };
        add_up(&mut sums)?;

        // A report rounds what it shows, so its totals may be a little off.
        let some_is = |share| sums.columns.values().any(|sum| sum.terms > 1 && sum.is_in_last(share, 1e-3));
        let terms: usize = sums.columns.values().map(|sum| sum.terms).filter(|&terms| terms > 2).sum();
        let sign = if sums.label.is_some() && some_is(1.0) {
            return Ok(true);
        } else if sums.label.is_some() && some_is(0.5) && last.is_bare_label() {
            "is labelled as a total, and the rows above seem to hold subtotals"
        } else if sums.label.is_some() && last.0.len() < self.width && last.is_bare_label() {
            "is labelled as a total, though the rows above do not add up to it"
        } else if is_plain && terms > 5 && sums.columns.values().all(|sum| sum.is_in_last(1.0, 1e-9)) {
            "holds the sums of the rows above, though it is not labelled as a total"
        } else {
            return Ok(false);
        };
        Err(Reason::InvalidData
            .because(format_args!("the last row {sign}"))
            .at_row(self.rows - 1)
            .remedy("Give `--last-row totals` to skip it, or `--last-row data` to keep it"))
    }

    /// Whether most numbers of the `last` row dwarf those just `before` it, as the sums of a long table do.
    fn stands_out(&self, last: &TextRow, before: &[TextRow]) -> bool {
        let sizes: Vec<_> = last.0.keys().filter_map(|&column| Some((column, last.size(column)?))).collect();
        let is_large = |&&(column, size): &&(usize, f64)| {
            self.rows < 100 || before.iter().all(|row| size > 2.0 * row.size(column).unwrap_or(0.0))
        };
        2 * sizes.iter().filter(is_large).count() > sizes.len()
    }
}

impl Sums {
    /// Takes a cell of a row above the last.
    pub fn add(&mut self, column: usize, cell: &str) {
        let cell = cell.trim();
        self.label.take_if(|label| label.0 == column && label.1 == cell);
        if let Some(sum) = self.columns.get_mut(&column) {
            let numbers = read_either_way(cell).map(Option::unwrap_or_default);
            sum.above = [sum.above[0] + numbers[0], sum.above[1] + numbers[1]];
            sum.terms += usize::from(numbers != [0.0; 2]);
        }
    }
}

impl Sum {
    /// Whether the last row has this `share` of the sum, within a relative `tolerance`.
    fn is_in_last(&self, share: f64, tolerance: f64) -> bool {
        let is_near = |last: f64, sum: f64| (last - share * sum).abs() <= tolerance * last.abs();
        let is_telling = |sum: f64| sum != 0.0 || self.terms == 0;
        self.last.iter().zip(self.above).any(|(last, sum)| is_telling(sum) && last.is_some_and(|it| is_near(it, sum)))
    }
}

/// Refuses a `row` just above a repeated header if it is the totals of the table that ended there.
pub(in crate::files) fn refuse_inner_totals(row: &TextRow) -> Result<()> {
    if !row.is_bare_label() {
        return Ok(());
    }
    Err(Reason::InvalidData
        .because("this row is labelled as a total, and the header comes again below it")
        .remedy("Remove the totals from the joined files, or else the second header"))
}

fn words(cell: &str) -> Vec<String> {
    cell.split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

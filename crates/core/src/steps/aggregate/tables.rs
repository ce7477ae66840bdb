//! Each key's statistics: of all the rows for serving, and of the other folds for training.

use bytes::Bytes;
use serde_json::{Value, json};

use super::groups::Groups;
use super::statistic::{Statistic, Totals};
use crate::error::Result;
use crate::frame::{Code, ColumnMut, count_where};
use crate::stats::Rows;
use crate::steps::encoder::{Encoder, gather};
use crate::steps::refusals::require_finite;
use crate::steps::state::Kernel;
use crate::steps::tabulation::TableColumn;
use crate::stored::{Stored, pack_floats, pack_integers, unpack_floats, unpack_integers};

/// What is learned by `aggregate` for one column of keys.
#[derive(Debug)]
pub struct KeyStatistics {
    /// The training rows of each code.
    rows: Vec<u64>,
    /// For each output, what it is and its value for each code.
    tables: Vec<(Statistic, Vec<f64>)>,
}

impl KeyStatistics {
    pub(super) fn new(groups: &Groups, statistics: &[Statistic]) -> Result<Self> {
        let totals: Vec<Totals> = groups.by_key().map(Totals::merged).collect();
        let table = |&statistic: &Statistic| {
            let values: Vec<f64> = totals.iter().map(|totals| statistic.of(totals, 1.0)).collect();
            require_finite(totals.iter().zip(&values).all(|(totals, value)| totals.count == 0 || value.is_finite()))?;
            Ok((statistic, values))
        };
        let tables = statistics.iter().map(table).collect::<Result<_>>()?;
        Ok(Self { rows: totals.iter().map(|totals| totals.rows).collect(), tables })
    }

    fn rows_of(&self, code: Code) -> u64 {
        self.rows.get(code as usize).copied().unwrap_or(0)
    }
}

impl Encoder for KeyStatistics {
    fn width(&self) -> usize {
        self.tables.len()
    }

    fn encode(&self, codes: &[Code], output: usize, values: &mut [f64]) {
        let (statistic, table) = &self.tables[output];
        gather(table, statistic.of(&Totals::default(), 1.0), codes, values);
    }

    fn knows(&self, code: Code) -> bool {
        self.rows_of(code) > 0
    }

    fn describe(&self) -> Value {
        let statistics: Vec<Statistic> = self.tables.iter().map(|&(statistic, _)| statistic).collect();
        json!({ "categories": self.rows.iter().filter(|&&rows| rows > 0).count(), "statistics": statistics })
    }

    fn explain(&self, code: Code, output: usize) -> Value {
        json!({ "rows": self.rows_of(code), self.tables[output].0.name(): self.value(code, output) })
    }

    fn table(&self) -> Vec<TableColumn<'_>> {
        let column = |(output, &(statistic, _)): (usize, &(Statistic, _))| match statistic {
            Statistic::Count => TableColumn::integers(statistic.name(), move |code| self.value(code, output) as i64),
            _ => TableColumn::numbers(statistic.name(), move |code| self.value(code, output)),
        };
        self.tables.iter().enumerate().map(column).collect()
    }
}

/// Each key's statistics without each fold.
pub(super) struct OutsideFolds {
    folds: usize,
    /// For each output, the value of each key and fold.
    tables: Vec<Vec<f64>>,
}

impl OutsideFolds {
    /// The rows outside a fold are merged from the folds before and after it. Subtracting the fold
    /// from the total would leave a trace of its values in the rounding.
    pub fn new(groups: &Groups, statistics: &[Statistic]) -> Self {
        let rows = groups.rows_by_fold();
        let all: u64 = rows.iter().sum();
        let scales: Vec<f64> = rows.iter().map(|inside| all as f64 / (all - inside) as f64).collect();
        let folds = scales.len();
        let mut tables: Vec<_> = statistics.iter().map(|_| Vec::with_capacity(groups.by_key().len() * folds)).collect();
        let mut after = vec![Totals::default(); folds];
        for cells in groups.by_key() {
            for fold in (1..folds).rev() {
                after[fold - 1] = Totals::merged([&cells[fold], &after[fold]]);
            }
            let mut before = Totals::default();
            for ((inside, after), &scale) in cells.iter().zip(&after).zip(&scales) {
                let outside = Totals::merged([&before, after]);
                tables.iter_mut().zip(statistics).for_each(|(table, which)| table.push(which.of(&outside, scale)));
                before.absorb(inside);
            }
        }
        Self { folds, tables }
    }
}

impl Kernel for OutsideFolds {
    fn compute(&self, rows: &Rows<'_>, place: usize, outputs: &mut [ColumnMut<'_>]) -> Result<()> {
        let values = outputs[0].numbers();
        for (value, (&code, &fold)) in values.iter_mut().zip(rows.columns[0].codes().iter().zip(rows.folds)) {
            *value = self.tables[place][code as usize * self.folds + usize::from(fold)];
        }
        require_finite(count_where(values, f64::is_infinite) == 0)
    }
}

/// The stored state.
#[derive(Clone, PartialEq, prost::Message)]
pub struct KeyStatisticsMessage {
    /// Packed integers, by code.
    #[prost(bytes = "bytes", tag = 1)]
    rows: Bytes,
    /// The name of each output's statistic.
    #[prost(string, repeated, tag = 2)]
    statistics: Vec<String>,
    /// For each output, packed floats by code.
    #[prost(bytes = "bytes", repeated, tag = 3)]
    tables: Vec<Bytes>,
}

impl Stored for KeyStatistics {
    type Message = KeyStatisticsMessage;

    fn to_message(&self) -> KeyStatisticsMessage {
        let (statistics, tables) =
            self.tables.iter().map(|(statistic, table)| (statistic.name().to_owned(), pack_floats(table))).unzip();
        KeyStatisticsMessage { rows: pack_integers(self.rows.iter().copied()), statistics, tables }
    }

    fn from_message(KeyStatisticsMessage { rows, statistics, tables }: KeyStatisticsMessage) -> Option<Self> {
        let table = |(name, table): (&String, &Bytes)| Some((Statistic::named(name)?, unpack_floats(table)?));
        Some(Self {
            rows: unpack_integers(&rows).collect::<Option<_>>()?,
            tables: statistics.iter().zip(&tables).map(table).collect::<Option<_>>()?,
        })
    }
}

//! Lists what one step learned for each category.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Field, Schema};

use super::fit::{Fit, NodeView};
use super::graph::{Node, ValueId};
use crate::error::{Error, Reason, Result, some_of};
use crate::frame::{Code, loose_name};
use crate::memory::{Job, Lease};
use crate::steps::{TableColumn, Tabulation};

const COUNT: &str = "count";

/// What one step learned for one column, with a row for each category. The commonest comes first.
pub struct LearnedTable<'a> {
    /// The step's number, from 1.
    pub step: usize,
    /// The step's kind.
    pub kind: &'static str,
    columns: Vec<TableColumn<'a>>,
    rows: Vec<Code>,
    _lease: Lease,
}

impl Fit {
    /// The table of the step that reads `column`, or else writes that feature. If there are
    /// several, `step` must give the number of one.
    pub fn table(&self, column: &str, step: Option<usize>, job: &Job) -> Result<LearnedTable<'_>> {
        let (node, Tabulation { rows, columns }) = self.tabulate(column, step).map_err(|it| it.in_column(column))?;
        let view = self.view(node);
        let size = view.categories.map_or(0, |(dictionary, _)| dictionary.size());
        let lease = job.estimate(size * size_of::<(f64, Code)>())?;
        let (rows, columns) = match rows {
            Some(rows) => (rows, columns),
            None => by_category(view, columns),
        };
        Ok(LearnedTable { step: view.step, kind: view.kind, columns, rows, _lease: lease })
    }

    fn tabulate(&self, column: &str, step: Option<usize>) -> Result<(&Node, Tabulation<'_>)> {
        let nodes = &self.graph.nodes;
        let loose = loose_name(column);
        let writer = self.graph.features.iter().find_map(|feature| match feature.value {
            ValueId::Output { node, .. } if feature.name == column => Some(&nodes[node]),
            _ => None,
        });
        let matches: [&dyn Fn(&Node) -> bool; 3] =
            [&|node| node.columns[0] == column, &|node| loose_name(&node.columns[0]) == loose, &|node| {
                writer.is_some_and(|writer| std::ptr::eq(writer, node))
            }];
        let tables = |is_match: &&dyn Fn(&Node) -> bool| -> Vec<_> {
            nodes.iter().filter(|node| is_match(node)).filter_map(|node| Some((node, node.state.table()?))).collect()
        };
        let mut found = matches.iter().map(tables).find(|found| !found.is_empty()).ok_or_else(|| self.no_table())?;
        found.sort_by_key(|(node, _)| node.step);

        let describe = |(node, _): &(&Node, _)| format!("{} ({})", node.step + 1, self.view(node).kind);
        let steps = found.iter().map(describe).collect::<Vec<_>>().join(", ");
        found.retain(|(node, _)| step.is_none_or(|step| step == node.step + 1));
        let problem = match (found.len(), step) {
            (1, _) => return Ok(found.remove(0)),
            (0, Some(step)) => format!("step {step} has no table for it"),
            _ => "several steps have a table for it".to_owned(),
        };
        Err(Reason::InvalidRequest
            .because(problem)
            .remedy(format_args!("Choose one by its number, with `--step` or in a call `step`: {steps}")))
    }

    fn no_table(&self) -> Error {
        let nodes = self.graph.nodes.iter().filter(|node| node.state.table().is_some());
        let mut columns: Vec<&String> = nodes.map(|node| &node.columns[0]).collect();
        columns.sort_unstable();
        columns.dedup();
        let error = Reason::ColumnMismatch.because("no step has a table for it");
        if columns.is_empty() && self.history().is_some() {
            return error.remedy("Windows change with time, so use `explain` to see those of a row");
        }
        error.remedy(format_args!("The columns that have one are {}", some_of(columns)))
    }
}

/// The categories that a `node` knows, in order, and its own `columns` after those that every such table has.
fn by_category<'a>(node: NodeView<'a>, mut columns: Vec<TableColumn<'a>>) -> (Vec<Code>, Vec<TableColumn<'a>>) {
    let (dictionary, counts) = node.categories.expect("only an encoder leaves its rows to its categories");
    let count = match columns.iter().position(|column| column.name == COUNT) {
        Some(own) => columns.remove(own),
        None => TableColumn::integers(COUNT, move |code| counts.of(code) as i64),
    };
    let known = (0..dictionary.size() as Code).filter(|&code| node.state.knows(code) || counts.of(code) > 0);
    let mut rows = Vec::with_capacity(dictionary.size());
    rows.extend(known.map(|code| (count.number(code), code)));
    rows.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then_with(|| dictionary.key(a.1).cmp(&dictionary.key(b.1))));
    let category = TableColumn::texts("category", move |code| dictionary.key(code).filter(|key| !key.is_empty()));
    (rows.into_iter().map(|(_, code)| code).collect(), [category, count].into_iter().chain(columns).collect())
}

impl LearnedTable<'_> {
    /// Its rows, in batches of about so many `bytes`. There is at least one, if only to name the columns.
    pub fn batches(&self, bytes: usize) -> impl Iterator<Item = RecordBatch> {
        let mut rest = Some(&self.rows[..]);
        std::iter::from_fn(move || {
            let mut used = 0;
            let has_room = |&&row: &&Code| {
                let before = used;
                used += self.columns.iter().map(|column| column.bytes(row)).sum::<usize>();
                before <= bytes
            };
            let (rows, later) = rest?.split_at(rest?.iter().take_while(has_room).count());
            rest = Some(later).filter(|later| !later.is_empty());
            Some(self.batch(rows))
        })
    }

    fn batch(&self, rows: &[Code]) -> RecordBatch {
        let column = |column: &TableColumn<'_>| {
            let array = column.array(rows);
            (Field::new(&column.name, array.data_type().clone(), true), array)
        };
        let (fields, arrays): (Vec<_>, Vec<_>) = self.columns.iter().map(column).unzip();
        RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays).expect("the columns are equally long")
    }
}

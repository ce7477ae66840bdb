//! Finds the table in a sheet: its header, its rows, and the type of each column.
//!
//! A column's last cell can change its type, so the sheet is surveyed before any row is given.

use std::collections::VecDeque;

use fitstore_core::error::{Reason, Result, some_of};

use super::column::ColumnType;
use super::workbook::{SheetRow, Workbook};
use crate::files::layout::{
    DEEPEST, Header, KnownHeader, Line, RECENT_ROWS, TableEnd, TextRow, find_header, name_columns, pass_units,
    refuse_inner_totals,
};
use crate::files::source::{ReadOptions, Skipped, Wanted};

/// Where a table is.
pub(super) struct SheetTable {
    header: Header,
    /// The sheet's column of the first name.
    left: usize,
    repeats: KnownHeader,
    /// Whether a cell without a name is an error, as it is when the user gave the names.
    is_closed: bool,
}

/// What is in a table.
pub(super) struct Census {
    /// For each name.
    pub types: Vec<ColumnType>,
    /// Without any totals.
    pub rows: usize,
    pub skipped: Skipped,
}

impl SheetTable {
    pub fn find(workbook: &mut Workbook, wanted: &Wanted, options: &ReadOptions) -> Result<Self> {
        let name = workbook.name.clone();
        let advice = match &workbook.others[..] {
            [] => String::new(),
            others => format!(". This is {name}; `--sheet` chooses among {}", some_of(others)),
        };
        let mut bytes = 0;
        let has_room = |row: &Result<SheetRow<'_>>| {
            let before = bytes;
            bytes += row.as_ref().map_or(0, SheetRow::bytes);
            before < 4 << 20
        };
        let head: Vec<SheetRow<'_>> = workbook.rows()?.take(DEEPEST).take_while(has_room).collect::<Result<_>>()?;
        let columns = || head.iter().flat_map(|row| row.cells.iter().map(|cell| cell.0));
        let left = columns().min().unwrap_or(0);
        let width = columns().max().map_or(0, |right| right + 1 - left).max(options.names.len());
        let lines = head.iter().map(|row| Line { cells: texts(row, left, width), place: row.index..row.index + 1 });
        let is_closed = !options.names.is_empty();
        let mut header = if is_closed {
            name_columns(lines.clone(), &options.names)
        } else {
            let found = find_header(&name, [lines.clone()].into_iter(), wanted);
            let (_, header) =
                found.map_err(|error| error.remedy(format_args!("Check that it is not empty{advice}")))?;
            header.check(wanted, &advice)?;
            header
        };
        pass_units(&mut header, lines, wanted, options.first_row)?;
        Ok(Self { repeats: KnownHeader::of(&header.names), header, left, is_closed })
    }

    pub fn names(&self) -> &[String] {
        &self.header.names
    }

    /// Reads the whole table.
    pub fn survey(&self, workbook: &mut Workbook, options: &ReadOptions) -> Result<Census> {
        let width = self.names().len();
        let widen = |types: &mut [ColumnType], row: &SheetRow<'_>| {
            row.cells.iter().for_each(|(at, cell)| types[*at] = types[*at].with(cell));
        };
        // The last row may be totals, so each row counts only once the next has come.
        let mut types = vec![ColumnType::Blank; width];
        let mut recent = VecDeque::new();
        let mut rows = 0;
        let mut skipped = self.for_each_row(workbook, usize::MAX, |row| {
            recent.back().into_iter().for_each(|above| widen(&mut types, above));
            recent.drain(..usize::from(recent.len() == RECENT_ROWS));
            recent.push_back(row);
            rows += 1;
            Ok(())
        })?;
        let mut with_last = types.clone();
        recent.back().into_iter().for_each(|last| widen(&mut with_last, last));

        let tail = TableEnd { recent: recent.into_iter().map(|row| text_row(&row)).collect(), rows, width };
        skipped.totals = tail.is_totals(options.last_row, |sums| {
            let add = |row: SheetRow<'_>| {
                row.cells.iter().for_each(|(at, cell)| sums.add(*at, &cell.text()));
                Ok(())
            };
            self.for_each_row(workbook, rows - 1, add).map(drop)
        })?;
        Ok(Census {
            types: if skipped.totals { types } else { with_last },
            rows: rows - usize::from(skipped.totals),
            skipped,
        })
    }

    /// Gives `each` the table's first rows, up to the `most`, with their cells by the place of their names.
    pub fn for_each_row<'a>(
        &self,
        workbook: &'a mut Workbook,
        most: usize,
        mut each: impl FnMut(SheetRow<'a>) -> Result<()>,
    ) -> Result<Skipped> {
        let width = self.names().len();
        let mut skipped = Skipped { titles: self.header.titles.clone(), ..Skipped::default() };
        let mut next = self.header.end;
        let mut rows = 0;
        // Each row waits for the next, which may be a header that shows it to be totals.
        let mut waiting: Option<SheetRow<'a>> = None;
        for row in workbook.rows()?.filter(|row| !row.as_ref().is_ok_and(|row| row.index < self.header.end)) {
            let row = self.align(row?).map_err(|error| error.at_row(rows))?;
            let blank = std::mem::replace(&mut next, row.index + 1)..row.index;
            if self.is_header(&row).map_err(|error| error.at_row(rows))? {
                let above = waiting.as_ref().map(text_row);
                above.iter().try_for_each(refuse_inner_totals).map_err(|error| error.at_row(rows - 1))?;
                skipped.headers += 1;
                continue;
            }
            // As in text, a blank row is a missing value if there is only one column.
            let missing = if width == 1 { blank.clone() } else { 0..0 };
            skipped.empty_rows += blank.len() - missing.len();
            for row in missing.map(|index| SheetRow { index, cells: Vec::new() }).chain([row]).take(most - rows) {
                waiting.replace(row).into_iter().try_for_each(&mut each)?;
                rows += 1;
            }
            if rows == most {
                break;
            }
        }
        waiting.into_iter().try_for_each(each).map(|()| skipped)
    }

    fn align<'a>(&self, mut row: SheetRow<'a>) -> Result<SheetRow<'a>> {
        let width = self.names().len();
        let filled = row.cells.len();
        row.cells.retain(|(column, _)| (self.left..self.left + width).contains(column));
        row.cells.iter_mut().for_each(|(column, _)| *column -= self.left);
        if self.is_closed && row.cells.len() < filled {
            return Err(Reason::InvalidData
                .because(format_args!("`--names` has {width} names, and this row has a cell outside those columns"))
                .remedy("Name every column"));
        }
        Ok(row)
    }

    fn is_header(&self, row: &SheetRow<'_>) -> Result<bool> {
        let may_be = row.cells.len() > 1
            && row.cells.iter().all(|(_, cell)| self.repeats.may_be([cell.text().as_bytes()].into_iter()));
        Ok(may_be && self.repeats.is_header(&texts(row, 0, self.names().len()))?)
    }
}

/// The trimmed text of so many cells of `row`, from the column `left` on.
fn texts(row: &SheetRow<'_>, left: usize, width: usize) -> Vec<String> {
    (left..left + width).map(|at| row.get(at).map(|cell| cell.text().trim().to_owned()).unwrap_or_default()).collect()
}

fn text_row(row: &SheetRow<'_>) -> TextRow {
    TextRow::new(row.cells.iter().map(|(at, cell)| (*at, cell.text().trim().to_owned())))
}

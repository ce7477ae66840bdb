//! Opens one sheet of a workbook, and streams its rows. Blank cells and rows cost nothing.

use std::io::{self, BufReader, Read};

use calamine::{Reader, SheetType, SheetVisible, Xlsx, XlsxCellReader};
use fitstore_core::error::{Context, Reason, Result, some_of};
use fitstore_core::frame::loose_name;
use zip::ZipArchive;
use zip::result::ZipResult;

use super::cell::SheetCell;
use crate::files::source::{Part, PartReader};

/// The size of the format's grid.
const ROWS: usize = 1 << 20;
const COLUMNS: usize = 1 << 14;
const LONGEST_ROW: usize = 64 << 20;

/// Beyond the first 16 MiB, a workbook may unpack to this many times its size. Real ones reach about 20.
const MOST_INFLATION: u64 = 100;

/// A workbook, and the sheet to read.
pub(super) struct Workbook {
    xlsx: Xlsx<BufReader<PartReader>>,
    sheet: String,
    /// What to call that sheet.
    pub name: String,
    /// The other sheets that a user sees.
    pub others: Vec<String>,
}

/// A row that is not blank.
pub(super) struct SheetRow<'a> {
    /// Its place in the sheet, from 0.
    pub index: usize,
    /// By column, from the left.
    pub cells: Vec<(usize, SheetCell<'a>)>,
}

/// An iterator over a sheet's [`SheetRow`]s.
pub(super) struct SheetRows<'a> {
    failure: String,
    /// `None` once the sheet has ended.
    cells: Option<XlsxCellReader<'a, BufReader<PartReader>>>,
    /// The row whose cells are being read.
    open: Option<SheetRow<'a>>,
}

impl Workbook {
    /// Opens the `sheet` of this name, or the first that is not hidden.
    pub fn open(part: &Part, sheet: Option<&str>) -> Result<Self> {
        let failure = format!("cannot read {} as a workbook", part.name);
        if !part.starts_with(b"PK") {
            return Err(Reason::InvalidData
                .because(format_args!("{failure}: it is empty, has a password, or is another kind of file"))
                .remedy("Save it as `.xlsx` without a password, or give it the extension of what it is"));
        }
        check_archive(part, &failure)?;
        let xlsx = Xlsx::new(BufReader::new(part.read_from(0))).context(Reason::InvalidData, &failure)?;
        let all = || xlsx.sheets_metadata().iter().filter(|it| it.typ == SheetType::WorkSheet);
        let visible = || all().filter(|it| it.visible == SheetVisible::Visible);
        let chosen = match sheet {
            Some(name) => {
                all().find(|it| it.name == name).or(all().find(|it| loose_name(&it.name) == loose_name(name)))
            }
            None => visible().next(),
        };
        let sheet = chosen.map(|it| it.name.clone()).ok_or_else(|| {
            let sheets = some_of(all().map(|it| &it.name));
            let wanted = sheet.map_or("that is visible".to_owned(), |name| format!("{name:?}"));
            Reason::InvalidData
                .because(format_args!("{} has no sheet {wanted}; it has {sheets}", part.name))
                .remedy("Name one with `--sheet`")
        })?;
        let others = visible().map(|it| it.name.clone()).filter(|name| *name != sheet).collect();
        Ok(Self { name: format!("the sheet {sheet:?} of {}", part.name), sheet, others, xlsx })
    }

    /// Starts at the top of the sheet.
    pub fn rows(&mut self) -> Result<SheetRows<'_>> {
        let failure = format!("cannot read {}", self.name);
        let cells = self.xlsx.worksheet_cells_reader(&self.sheet).context(Reason::InvalidData, &failure)?;
        Ok(SheetRows { failure, cells: Some(cells), open: None })
    }
}

/// Refuses a zip bomb, since a workbook's shared text is held in memory. It also refuses a damaged
/// archive: a checksum is tested at the end of its entry, and a sheet's reader stops short of that.
fn check_archive(part: &Part, failure: &str) -> Result<()> {
    let most = (16 << 20) + MOST_INFLATION * part.length;
    let unpack = || -> ZipResult<u64> {
        let mut archive = ZipArchive::new(BufReader::new(part.read_from(0)))?;
        let mut unpacked = 0;
        for entry in 0..archive.len() {
            unpacked += io::copy(&mut archive.by_index(entry)?.take(most + 1 - unpacked), &mut io::sink())?;
        }
        Ok(unpacked)
    };
    if unpack().context(Reason::InvalidData, failure)? <= most {
        return Ok(());
    }
    Err(Reason::LimitExceeded
        .because(format_args!("{} unpacks to over the limit of {MOST_INFLATION} times its size", part.name))
        .remedy("Save the sheet as CSV"))
}

impl<'a> SheetRow<'a> {
    /// Its cell in a `column`.
    pub fn get(&self, column: usize) -> Option<&SheetCell<'a>> {
        self.cells.binary_search_by_key(&column, |cell| cell.0).ok().map(|at| &self.cells[at].1)
    }

    pub fn bytes(&self) -> usize {
        self.cells.iter().map(|(_, cell)| cell.bytes()).sum()
    }
}

impl<'a> SheetRows<'a> {
    fn read(&mut self) -> Result<Option<SheetRow<'a>>, String> {
        while let Some(cells) = &mut self.cells {
            let Some(record) = cells.next_cell_with_formula_metadata().map_err(|error| error.to_string())? else {
                self.cells = None;
                break;
            };
            let Some(cell) = SheetCell::of(record.value, record.formula.is_some()) else { continue };
            let index = record.pos.0 as usize;
            let column = record.pos.1 as usize;
            let previous = self.open.as_ref().and_then(|row| Some((row.index, row.cells.last()?.0)));
            if index >= ROWS || column >= COLUMNS || previous >= Some((index, column)) {
                return Err(format!("a cell of its row {} is out of order, or outside the grid", index + 1));
            }
            let finished = self.open.take_if(|row| row.index < index);
            self.open.get_or_insert_with(|| SheetRow { index, cells: Vec::new() }).cells.push((column, cell));
            if finished.is_some() {
                return Ok(finished);
            }
        }
        Ok(self.open.take())
    }
}

impl<'a> Iterator for SheetRows<'a> {
    type Item = Result<SheetRow<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        let row = self.read().transpose()?.and_then(|row| match row.bytes() {
            ..=LONGEST_ROW => Ok(row),
            _ => Err(format!("its row {} is over the limit of 64 MiB", row.index + 1)),
        });
        Some(row.context(Reason::InvalidData, &self.failure))
    }
}

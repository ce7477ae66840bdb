//! Reads the columns that a command wants from DATA of any format.

use arrow_array::RecordBatch;
use fitstore_core::error::{Context, Reason, Result};
use fitstore_core::frame::{ColumnSet, header};

use super::columnar::{Arrow, Parquet};
use super::delimited::Delimited;
use super::format::FileFormat;
use super::locale::Locale;
use super::sheet::Sheet;
use super::source::{Batches, Data, ReadOptions, Skipped, Wanted};

/// The next rows of a file.
#[derive(Debug, Clone)]
pub struct FileRows {
    /// The wanted columns, under the file's names.
    pub batch: RecordBatch,
    /// The kept columns, if any were asked for.
    pub kept: Option<RecordBatch>,
    /// How much of the file has been read, from 0 to 1.
    pub progress: f64,
    /// Whether the file has shown decimal commas so far.
    pub decimal_comma: bool,
}

impl FileRows {
    /// These rows in parts of at most `size`. No rows are still one part.
    pub fn split(&self, size: usize) -> impl Iterator<Item = Self> + use<> {
        let whole = self.clone();
        let rows = self.batch.num_rows();
        (0..rows.max(1)).step_by(size).map(move |first| {
            let slice = |batch: &RecordBatch| batch.slice(first, size.min(rows - first));
            Self { batch: slice(&whole.batch), kept: whole.kept.as_ref().map(slice), ..whole }
        })
    }
}

/// An iterator over a file's [`FileRows`].
pub struct Reader {
    name: String,
    batches: Box<dyn Batches>,
    locale: Option<Locale>,
    kept: ColumnSet,
    is_done: bool,
}

impl Reader {
    /// Starts at the first row.
    pub fn open(data: &Data, wanted: &Wanted, options: &ReadOptions) -> Result<Self> {
        if options.sheet.is_some() && data.format != FileFormat::Workbook {
            return Err(Reason::InvalidRequest
                .because(format_args!("{} is not an `.xlsx` workbook", data.name()))
                .remedy("Leave out `--sheet`"));
        }
        let locale = |delimiter| Some(Locale::new(wanted, options, delimiter));
        let (batches, locale): (Box<dyn Batches>, _) = match data.format {
            FileFormat::Parquet => (Box::new(Parquet::new(data, wanted)), None),
            FileFormat::Arrow => (Box::new(Arrow::open(data.part(0)?, wanted)?), None),
            FileFormat::Workbook => (Box::new(Sheet::open(&data.part(0)?, wanted, options)?), locale(None)),
            FileFormat::Text { gzip } => {
                let text = Delimited::open(data.part(0)?, gzip, wanted, options)?;
                let delimiter = text.delimiter();
                (Box::new(text), locale(Some(delimiter)))
            }
        };
        let mut kept = ColumnSet::default();
        for name in &wanted.kept {
            kept.add(name);
        }
        Ok(Self { name: data.name().to_owned(), batches, locale, kept, is_done: false })
    }

    /// What has been left out so far.
    pub fn skipped(&self) -> Skipped {
        self.batches.skipped()
    }

    fn read(&mut self) -> Result<Option<FileRows>> {
        let Some(batch) = self.batches.next_batch()? else { return Ok(None) };
        let places = self.kept.locate(&header(&batch)?)?;
        let kept = (!places.is_empty())
            .then(|| batch.project(&places))
            .transpose()
            .context(Reason::InvalidData, &self.name)?;
        let batch = match &mut self.locale {
            Some(locale) => locale.respell(&batch, |column| self.batches.typed_cells(column))?,
            None => batch,
        };
        let decimal_comma = self.locale.as_ref().is_some_and(Locale::has_decimal_commas);
        Ok(Some(FileRows { batch, kept, progress: self.batches.progress(), decimal_comma }))
    }
}

impl Iterator for Reader {
    type Item = Result<FileRows>;

    fn next(&mut self) -> Option<Result<FileRows>> {
        let next = if self.is_done { None } else { self.read().transpose() };
        self.is_done = !matches!(next, Some(Ok(_)));
        next
    }
}

//! Reads any column as categories.

use arrow_array::cast::AsArray;
use arrow_array::{Array, GenericStringArray, OffsetSizeTrait};
use arrow_schema::DataType;

use super::code::{Code, MISSING, UNSEEN};
use super::coder::Coder;
use super::meaning::spells_missing;
use super::missing::Missing;
use super::repeats::Repeats;
use super::respeller::Respeller;
use super::rules::CellRules;
use super::spelling::canonical;
use super::typed::{is_typed_number, spell};
use crate::error::Result;
use crate::limits;

/// How one column is read.
#[derive(Clone, Copy)]
pub struct CategoryReader<'a> {
    /// The rules of the fit that reads it.
    pub rules: CellRules,
    /// The spec's spellings of missing.
    pub missing: &'a Missing,
    /// The training categories, once there are any, if the rules match other spellings to them.
    pub respeller: Option<&'a Respeller>,
    /// The keys that updates have brought, if windows read the column.
    pub later_keys: Option<&'a dyn LaterKeys>,
}

/// Categories that a version has learned since training.
pub trait LaterKeys: Sync {
    /// As [`Respeller::respell`].
    fn respell(&self, key: &str, is_typed_number: bool) -> Result<Option<&str>>;
}

/// A column of categories.
#[derive(Debug, Default)]
pub struct Coded {
    /// Each row's code.
    pub codes: Vec<Code>,
    /// The rows whose cell was another spelling of their category, in no order.
    pub respelled: Vec<usize>,
}

/// The codes of the cells in `array`, as training reads them.
pub fn read_categories(array: &dyn Array, missing: &Missing, coder: &mut impl Coder) -> Result<Vec<Code>> {
    Ok(CategoryReader { rules: CellRules::LATEST, missing, respeller: None, later_keys: None }
        .read(array, coder)?
        .codes)
}

impl CategoryReader<'_> {
    /// The categories in `array`. A `coder` that learns meets new ones in row order.
    pub fn read(&self, array: &dyn Array, coder: &mut impl Coder) -> Result<Coded> {
        let mut coded = self.read_cells(array, coder)?;
        if let Some(key) = self.respeller.and_then(Respeller::for_missing)
            && coded.codes.contains(&MISSING)
        {
            let stand_in = coder.code_of_canonical(key)?;
            for (row, code) in coded.codes.iter_mut().enumerate().filter(|(_, code)| **code == MISSING) {
                *code = stand_in;
                coded.respelled.push(row);
            }
        }
        Ok(coded)
    }

    fn read_cells(&self, array: &dyn Array, coder: &mut impl Coder) -> Result<Coded> {
        match array.data_type() {
            DataType::Utf8 => self.read_strings(array.as_string::<i32>(), array, coder),
            kind if Repeats::are_in(kind) => self.read_repeats(&Repeats::of(array)?, coder),
            _ => self.read_strings(spell(array, self.rules)?.as_string::<i64>(), array, coder),
        }
    }

    fn read_repeats(&self, repeats: &Repeats, coder: &mut impl Coder) -> Result<Coded> {
        let values = repeats.read(|values| self.read_cells(values, coder))?;
        let mut coded = Coded { codes: repeats.spread(&values.codes, MISSING).collect(), respelled: Vec::new() };
        if !values.respelled.is_empty() {
            let mut are_respelled = vec![false; values.codes.len()];
            values.respelled.iter().for_each(|&place| are_respelled[place] = true);
            let rows = repeats.spread(&are_respelled, false).enumerate();
            coded.respelled = rows.filter_map(|(row, is_respelled)| is_respelled.then_some(row)).collect();
        }
        Ok(coded)
    }

    /// Looks up a run of the `texts` of `cells` at once, then goes through those that were not found in order.
    fn read_strings<O: OffsetSizeTrait>(
        &self,
        texts: &GenericStringArray<O>,
        cells: &dyn Array,
        coder: &mut impl Coder,
    ) -> Result<Coded> {
        const RUN: usize = 512;
        let offsets = texts.value_offsets();
        let mut coded = Coded { codes: Vec::with_capacity(texts.len()), respelled: Vec::new() };
        let mut misses = [0u16; RUN];
        for first in (0..texts.len()).step_by(RUN) {
            let run = &offsets[first..offsets.len().min(first + RUN + 1)];
            coder.dictionary().find_most(texts.value_data(), run, &mut coded.codes);
            // Listing the misses without a branch spares a misprediction at each.
            let mut missed = 0;
            for (&code, place) in coded.codes[first..].iter().zip(0..) {
                misses[missed % RUN] = place;
                missed += usize::from(code == UNSEEN);
            }
            let rows = misses[..missed].iter().map(|&place| first + usize::from(place));
            for row in rows.filter(|&row| texts.is_valid(row)) {
                let text = texts.value(row);
                coded.codes[row] = match coder.dictionary().find(text) {
                    Some(code) => code,
                    None => {
                        let found = self.after_miss(text, is_typed_number(cells, row), coder);
                        let (code, is_respelled) = found.map_err(|error| error.at_row(row))?;
                        coded.respelled.extend(is_respelled.then_some(row));
                        code
                    }
                };
            }
        }
        if let Some(nulls) = texts.nulls() {
            (!nulls.inner()).set_indices().for_each(|row| coded.codes[row] = MISSING);
        }
        Ok(coded)
    }

    /// The code of `text`, which is no category as it is written, and whether it was respelled. Most cells
    /// are, so all the work on spellings is left until here.
    #[inline(never)]
    fn after_miss(&self, text: &str, is_typed_number: bool, coder: &mut impl Coder) -> Result<(Code, bool)> {
        let key = canonical(text);
        limits::CATEGORY_BYTES.check(key.len())?;
        if key != text
            && let Some(code) = coder.dictionary().find(&key)
        {
            return Ok((code, false));
        }
        if self.missing.is_cell(&key, is_typed_number) {
            return Ok((MISSING, false));
        }
        let respelled = match self.respeller.map_or(Ok(None), |respeller| respeller.respell(&key, is_typed_number))? {
            // Updates come by different readers, and must not split the rows that lack a key.
            None if self.later_keys.is_some() && spells_missing(&key) => return Ok((MISSING, true)),
            None => self.later_keys.map_or(Ok(None), |keys| keys.respell(&key, is_typed_number))?,
            found => found,
        };
        match respelled {
            Some(category) => Ok((coder.code_of_canonical(category)?, true)),
            None => Ok((coder.code_of_new(&key)?, false)),
        }
    }
}

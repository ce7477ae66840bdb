//! Columns that hold each value once, however many rows have it: dictionaries and runs.
//!
//! They are read without being unpacked, which could take any amount of memory.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt64Array, downcast_run_array};
use arrow_schema::DataType;

use crate::error::{Context, Error, Reason, Result};

const NO_PLACE: usize = usize::MAX;

/// The values that some rows use, and which each has.
pub(super) struct Repeats {
    /// In the order that the rows first use them.
    values: ArrayRef,
    first_rows: Vec<usize>,
    /// Each row's place among the values. A null has [`NO_PLACE`].
    places: Vec<usize>,
}

impl Repeats {
    /// Whether a column of this type repeats its values.
    pub fn are_in(kind: &DataType) -> bool {
        matches!(kind, DataType::Dictionary(..) | DataType::RunEndEncoded(..))
    }

    /// Those of an `array` that [has them](Self::are_in).
    pub fn of(array: &dyn Array) -> Result<Self> {
        let (all, mut places) = keys_of(array);
        let mut renumbered = vec![NO_PLACE; all.len()];
        let mut used = Vec::new();
        let mut first_rows = Vec::new();
        for (row, place) in places.iter_mut().enumerate() {
            let Some(new) = renumbered.get_mut(*place) else { continue };
            if *new == NO_PLACE {
                *new = used.len();
                used.push(*place as u64);
                first_rows.push(row);
            }
            *place = *new;
        }
        let values = arrow_select::take::take(&all, &UInt64Array::from(used), None);
        Ok(Self { values: values.context(Reason::InvalidData, "bad dictionary")?, first_rows, places })
    }

    /// What `read` makes of the values. An error names the first row that has the bad one.
    pub fn read<T>(&self, read: impl FnOnce(&dyn Array) -> Result<T>) -> Result<T> {
        read(&self.values).map_err(|error| among_rows(error, &self.first_rows))
    }

    /// Each row's item, given one for each value.
    pub fn spread<T: Copy>(&self, items: &[T], null: T) -> impl ExactSizeIterator<Item = T> {
        self.places.iter().map(move |&place| items.get(place).copied().unwrap_or(null))
    }
}

/// Reads an `array` that has repeats by giving `read` each value once.
pub(super) fn read_each_value_once<T: Copy>(
    array: &dyn Array,
    null: T,
    read: impl FnOnce(&dyn Array) -> Result<Vec<T>>,
) -> Result<Vec<T>> {
    let repeats = Repeats::of(array)?;
    Ok(repeats.spread(&repeats.read(read)?, null).collect())
}

/// Renumbers an error about cells that were taken from these `rows`.
pub(super) fn among_rows(error: Error, rows: &[usize]) -> Error {
    match error.place().row {
        Some(place) => error.without_row().at_row(rows[place - 1]),
        None => error,
    }
}

/// All the values, and each row's place among them.
fn keys_of(array: &dyn Array) -> (ArrayRef, Vec<usize>) {
    downcast_run_array! {
        array => {
            let mut places = Vec::with_capacity(array.len());
            for (run, end) in array.run_ends().sliced_values().enumerate() {
                places.resize(end as usize, run);
            }
            (array.values_slice(), places)
        },
        _ => {
            let array = array.as_any_dictionary();
            let mut places = if array.values().is_empty() { vec![NO_PLACE; array.len()] } else { array.normalized_keys() };
            if let Some(nulls) = array.nulls() {
                (!nulls.inner()).set_indices().for_each(|row| places[row] = NO_PLACE);
            }
            (array.values().clone(), places)
        }
    }
}

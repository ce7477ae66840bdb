//! Reads polars' 128-bit integers, which Arrow does not define and its reader refuses.
//!
//! They are stored just as binary of 16 bytes is. So the stored schema is amended to say that,
//! and the bytes are then spelled as digits.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, StringArray};
use arrow_ipc::{Field, Int, Schema, Type};

/// The 128-bit integers of one stored schema.
#[derive(Debug, Default)]
pub(super) struct Int128s {
    /// The name of each such column, and whether it is signed.
    columns: Vec<(String, bool)>,
    /// Places in the schema's buffer, and the bytes to put there.
    amendments: Vec<(usize, u8)>,
}

impl Int128s {
    pub fn of(schema: Schema<'_>) -> Self {
        let mut found = Self::default();
        for field in schema.fields().into_iter().flatten() {
            let signed = found.note(field);
            found.columns.extend(signed.map(|signed| (field.name().unwrap_or_default().to_owned(), signed)));
        }
        found
    }

    pub fn is_empty(&self) -> bool {
        self.amendments.is_empty()
    }

    /// Amends some `bytes` that lie `offset` after the start of the schema's buffer.
    pub fn amend(&self, bytes: &mut [u8], offset: i64) {
        for &(place, byte) in &self.amendments {
            if let Some(stored) = usize::try_from(place as i64 - offset).ok().and_then(|at| bytes.get_mut(at)) {
                *stored = byte;
            }
        }
    }

    /// The column `name` as digits if it is one of these, and otherwise as it is.
    pub fn spell(&self, name: &str, array: ArrayRef) -> ArrayRef {
        let column = self.columns.iter().find(|column| column.0 == name);
        let Some(((_, is_signed), cells)) = column.zip(array.as_fixed_size_binary_opt()) else { return array };
        let digits = |cell: Option<&[u8]>| {
            let bits = u128::from_le_bytes(cell?.try_into().ok()?);
            Some(if *is_signed { bits.cast_signed().to_string() } else { bits.to_string() })
        };
        Arc::new(cells.iter().map(digits).collect::<StringArray>())
    }

    /// Notes what to amend in `field` and below it. If it is such an integer itself, says whether it is signed.
    fn note(&mut self, field: Field<'_>) -> Option<bool> {
        field.children().into_iter().flatten().for_each(|child| _ = self.note(child));
        let int = field.type_as_int().filter(|int| int.bitWidth() == 128)?;
        let kind = field._tab.loc() + usize::from(field._tab.vtable().get(Field::VT_TYPE_TYPE));
        // Both types keep their width in their first field: one in bits, the other in bytes.
        let width = int._tab.loc() + usize::from(int._tab.vtable().get(Int::VT_BITWIDTH));
        self.amendments.extend([(kind, Type::FixedSizeBinary.0), (width, 16)]);
        Some(int.is_signed())
    }
}

//! The output of a transform.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, RecordBatch};
use arrow_buffer::ScalarBuffer;
use arrow_schema::{DataType, Field, Schema, SchemaRef};

/// The names of a fit's features, shared by all its outputs.
#[derive(Debug, Clone)]
pub struct FeatureNames(SchemaRef);

impl FeatureNames {
    /// Takes the names in output order. A fit always has at least one.
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let fields = names.into_iter().map(|name| Field::new(name, DataType::Float64, false));
        Self(Arc::new(Schema::new(fields.collect::<Vec<_>>())))
    }

    /// The names, in output order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &String> {
        self.0.fields().iter().map(|field| field.name())
    }

    /// The name of the feature at `place`.
    pub fn get(&self, place: usize) -> &str {
        self.0.field(place).name()
    }

    /// How many features there are.
    pub fn count(&self) -> usize {
        self.0.fields().len()
    }
}

/// A matrix of features, one column after another. Missing is always the same NaN.
#[derive(Debug, Clone)]
pub struct Features {
    names: FeatureNames,
    values: ScalarBuffer<f64>,
}

impl Features {
    /// Wraps column-major `values`.
    pub fn new(names: FeatureNames, values: Vec<f64>) -> Self {
        Self { names, values: values.into() }
    }

    /// The features' names.
    pub fn names(&self) -> &FeatureNames {
        &self.names
    }

    /// How many rows there are.
    pub fn rows(&self) -> usize {
        self.values.len() / self.names.count()
    }

    /// One feature's values.
    pub fn column(&self, feature: usize) -> &[f64] {
        &self.values[feature * self.rows()..][..self.rows()]
    }

    /// One row's values.
    pub fn row(&self, row: usize) -> impl Iterator<Item = f64> {
        self.values[row..].iter().step_by(self.rows()).copied()
    }

    /// All values, one column after another.
    pub fn column_major(&self) -> &[f64] {
        &self.values
    }

    /// All values, one row after another.
    pub fn row_major(&self) -> Vec<f64> {
        /// Rows transposed at a time, so that the lines being written stay in cache.
        const TILE: usize = 64;
        let width = self.names.count();
        let mut matrix = vec![0.0; self.values.len()];
        for (tile, rows) in matrix.chunks_mut(TILE * width).enumerate() {
            for (feature, column) in self.values.chunks_exact(self.rows()).enumerate() {
                for (row, value) in rows.chunks_exact_mut(width).zip(&column[tile * TILE..]) {
                    row[feature] = *value;
                }
            }
        }
        matrix
    }

    /// The same memory as an Arrow batch.
    pub fn to_batch(&self) -> RecordBatch {
        let rows = self.rows();
        let column = |feature| Arc::new(Float64Array::new(self.values.slice(feature * rows, rows), None)) as ArrayRef;
        RecordBatch::try_new(self.names.0.clone(), (0..self.names.count()).map(column).collect())
            .expect("the columns are built from the schema")
    }
}

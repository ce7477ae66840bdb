//! The transform, compiled once for each fit.

use std::borrow::Cow;
use std::ops::Range;

use arrow_array::{Array, ArrayRef, RecordBatch};
use rayon::prelude::*;

use super::evaluate::{PARALLEL_CELLS, Source};
use super::fit::Fit;
use super::graph::{Live, Origin};
use super::spec::Unseen;
use crate::error::{Reason, Result, first_error};
use crate::frame::{
    Code, Coder, ColumnSet, FeatureNames, Features, MISSING, Missing, UNSEEN, ValueType, cell_text, header,
    read_categories, read_numbers,
};

/// A fit with everything that does not depend on the batch worked out. Inputs that feed only
/// dropped features are neither required nor read.
#[derive(Debug)]
pub struct Plan {
    fit: Fit,
    pub(super) live: Live,
    names: FeatureNames,
    pub(super) missing: Missing,
    columns: ColumnSet,
    /// The place in `columns` of each live number input.
    number_places: Vec<Option<usize>>,
    /// The place in `columns` of each live category node that is an input.
    category_places: Vec<Option<usize>>,
    /// The encoders that refuse unseen categories, with the node that each reads.
    strict: Vec<(usize, usize)>,
}

/// A batch read into numbers and codes, indexed as the fit's graph indexes them. Columns that no
/// feature needs are empty.
#[derive(Debug, Clone, Default)]
pub struct Inputs {
    pub(super) rows: usize,
    pub(super) numbers: Vec<Vec<f64>>,
    pub(super) codes: Vec<Vec<Code>>,
}

impl Inputs {
    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Adds the rows of `later`, which the same plan read.
    pub fn append(&mut self, later: Self) {
        if self.rows == 0 {
            *self = later;
            return;
        }
        self.rows += later.rows;
        self.numbers.iter_mut().zip(later.numbers).for_each(|(values, more)| values.extend(more));
        self.codes.iter_mut().zip(later.codes).for_each(|(codes, more)| codes.extend(more));
    }

    /// Roughly the memory that it holds.
    pub fn bytes(&self) -> usize {
        let columns = self.numbers.len() + self.codes.len();
        columns * (size_of::<Vec<f64>>() + self.rows * size_of::<f64>())
    }
}

impl Source for Inputs {
    fn input(&self, input: usize, first: usize, values: &mut [f64]) -> Result<()> {
        values.copy_from_slice(&self.numbers[input][first..first + values.len()]);
        Ok(())
    }

    fn codes(&self, category: usize, rows: Range<usize>) -> Result<Cow<'_, [Code]>> {
        Ok(Cow::Borrowed(&self.codes[category][rows]))
    }
}

/// The result of a transform.
#[derive(Debug)]
pub struct Transformed {
    /// The features.
    pub features: Features,
    /// Each column that had categories unseen in training, and how many rows had one.
    pub unseen: Vec<(String, u64)>,
    /// What was read, for the traffic statistics.
    pub inputs: Inputs,
}

impl Plan {
    /// Compiles `fit`.
    pub fn new(fit: Fit) -> Result<Self> {
        let graph = &fit.graph;
        let live = graph.live(&fit.states)?;
        let mut columns = ColumnSet::default();
        let number_places =
            graph.inputs.iter().zip(&live.inputs).map(|(input, live)| live.then(|| columns.add(&input.name))).collect();
        let category_places = (graph.categories.iter().zip(&live.categories))
            .map(|(node, &live)| (live && node.origin == Origin::Input).then(|| columns.add(&node.reader.name)))
            .collect();
        let strict = (graph.units.iter().enumerate())
            .filter(|&(index, unit)| {
                live.units[index] && fit.spec.steps[unit.step].common.unseen == Some(Unseen::Error)
            })
            .filter_map(|(index, unit)| Some((index, unit.category?)))
            .collect();
        let names = FeatureNames::new(graph.features.iter().map(|feature| feature.name.as_str()));
        let missing = Missing::new(&fit.spec.missing);
        Ok(Self { fit, live, names, missing, columns, number_places, category_places, strict })
    }

    /// The fit.
    pub fn fit(&self) -> &Fit {
        &self.fit
    }

    /// The features' names.
    pub fn names(&self) -> &FeatureNames {
        &self.names
    }

    /// How many columns a batch must have.
    pub fn input_count(&self) -> usize {
        self.columns.names().len()
    }

    /// The columns that a batch must have, and how each is read. A column that is read in two
    /// ways is listed twice.
    pub fn columns(&self) -> Vec<(String, ValueType)> {
        let numbers = self.number_places.iter().flatten().map(|&place| (place, ValueType::Number));
        let categories = self.category_places.iter().flatten().map(|&place| (place, ValueType::Category));
        numbers.chain(categories).map(|(place, kind)| (self.columns.names()[place].clone(), kind)).collect()
    }

    /// Computes the features of `batch`. A row's do not depend on the other rows.
    pub fn transform(&self, batch: &RecordBatch) -> Result<Transformed> {
        let inputs = self.read(batch, &mut self.fit.dictionaries.iter().map(|keys| &**keys).collect::<Vec<_>>())?;
        self.refuse_unseen(batch, &inputs)?;
        let features = Features::new(self.names.clone(), self.fit.evaluator(&inputs).features(0..inputs.rows)?);
        Ok(Transformed { features, unseen: self.count_unseen(&inputs), inputs })
    }

    /// Reads `batch`, with one of `coders` for each category node.
    pub(super) fn read(&self, batch: &RecordBatch, coders: &mut [impl Coder]) -> Result<Inputs> {
        let Fit { spec, graph, .. } = &self.fit;
        let (positions, rows) = (self.locate(batch)?, batch.num_rows());
        let cells = |place: usize| -> &dyn Array { batch.column(positions[place]) };
        let numbers = |(input, place): (usize, &Option<usize>)| {
            let read = place.map_or(Ok(Vec::new()), |place| read_numbers(cells(place), &self.missing));
            read.map_err(|error| graph.inputs[input].blame(spec, error))
        };
        let codes = |(category, coder): (usize, &mut _)| {
            let read = self.category_places[category]
                .map_or(Ok(Vec::new()), |place| read_categories(cells(place), &self.missing, coder));
            read.map_err(|error| graph.categories[category].reader.blame(spec, error))
        };
        let (codes, numbers) = if rows * positions.len() < PARALLEL_CELLS {
            (
                coders.iter_mut().enumerate().map(codes).collect(),
                self.number_places.iter().enumerate().map(numbers).collect(),
            )
        } else {
            rayon::join(
                || first_error(coders.par_iter_mut().enumerate().with_max_len(1).map(codes).collect()),
                || first_error(self.number_places.par_iter().enumerate().map(numbers).collect()),
            )
        };
        let mut inputs = Inputs { rows, numbers: numbers?, codes: codes? };

        for (category, node) in graph.categories.iter().enumerate() {
            if self.live.categories[category] && node.origin != Origin::Input {
                let cells = self.fit.evaluator(&inputs).cells(category, 0..rows, |part| coders[part].dictionary())?;
                let codes = read_categories(&cells, &Missing::default(), &mut coders[category]);
                inputs.codes[category] = codes.map_err(|error| node.reader.blame(spec, error))?;
            }
        }
        Ok(inputs)
    }

    /// The cells that a category node was read from.
    pub(super) fn category_cells(&self, category: usize, batch: &RecordBatch, inputs: &Inputs) -> Result<ArrayRef> {
        match self.category_places[category] {
            Some(place) => Ok(batch.column(self.locate(batch)?[place]).clone()),
            None => self.fit.evaluator(inputs).cells(category, 0..inputs.rows, |part| &self.fit.dictionaries[part]),
        }
    }

    fn locate(&self, batch: &RecordBatch) -> Result<Vec<usize>> {
        self.columns.locate(&header(batch)?).map_err(|error| self.fit.graph.blame_reader(&self.fit.spec, error))
    }

    fn refuse_unseen(&self, batch: &RecordBatch, inputs: &Inputs) -> Result<()> {
        for &(unit, category) in &self.strict {
            let is_unseen =
                |&code: &Code| self.fit.states[unit].as_encoder().is_some_and(|encoder| !encoder.knows(code));
            if let Some(row) = inputs.codes[category].iter().position(is_unseen) {
                let unit = &self.fit.graph.units[unit];
                let error = Reason::UnseenCategory
                    .because("was not seen in training, and the step has `unseen = \"error\"`")
                    .with_value(cell_text(&self.category_cells(category, batch, inputs)?, row))
                    .remedy("Correct it, or fit again on rows that have it");
                return Err(self.fit.spec.blame(unit.step, error.in_column(&unit.columns[0]).at_row(row)));
            }
        }
        Ok(())
    }

    fn count_unseen(&self, inputs: &Inputs) -> Vec<(String, u64)> {
        let nodes = self.fit.graph.categories.iter().zip(&self.fit.training.categories).zip(&inputs.codes);
        let counts = nodes.map(|((node, training), codes)| {
            // Missing is one more category, so it too is unseen if training had none.
            let also = if training.counts.of(MISSING) == 0 { MISSING } else { UNSEEN };
            (&node.reader.name, codes.iter().filter(|&&code| code == UNSEEN || code == also).count() as u64)
        });
        counts.filter(|&(_, count)| count > 0).map(|(name, count)| (name.clone(), count)).collect()
    }
}

//! Fits the regressions by conjugate gradients: that of all rows, and one without each fold.
//!
//! Each minimises Σ n·(ȳ − p − x·w)² + alpha·|w|² over the distinct strings, where x marks a
//! string's buckets and has length 1. They share their strings, so eight are solved at once, one
//! in each lane of a vector. No lane reads another.

use wide::f32x8 as Lanes;

use super::corpus::Corpus;
use super::grams::{BUCKETS, Bucket};
use super::predictor::Regression;
use crate::cancel::Cancel;
use crate::error::Result;
use crate::frame::Code;
use crate::stats::Cell;
use crate::steps::refusals::require_finite;

const ALPHA: f64 = 2.0;
const ITERATIONS: usize = 25;
/// A regression is solved once its squared residual has shrunk to this share, which is all that
/// its floats can tell.
const SOLVED: f32 = 1e-11;
const LANES: usize = 8;
/// The memory that solving takes for each bucket in use.
pub(super) const BUCKET_BYTES: usize = 5 * size_of::<Lanes>();

/// One regression: of a response, on the rows outside a fold or on all of them.
#[derive(Debug, Clone, Copy)]
struct Problem {
    response: usize,
    without: Option<usize>,
}

/// The strings as a sparse matrix, whose columns are the buckets in use.
pub(super) struct Design<'a> {
    corpus: &'a Corpus,
    /// The string of each row.
    codes: &'a [Code],
    /// The bucket of each column.
    buckets: Vec<Bucket>,
    /// The columns of every row, one row after another.
    columns: Vec<u16>,
}

/// What eight problems know of each row, in units that suit narrow floats.
struct Targets {
    counts: Vec<Lanes>,
    /// ȳ − p.
    gaps: Vec<Lanes>,
    alpha: Lanes,
    priors: [f64; LANES],
    /// What 1 stands for in `gaps`.
    units: [f64; LANES],
}

impl<'a> Design<'a> {
    /// That of the strings in `corpus` with these `codes`.
    pub fn new(corpus: &'a Corpus, codes: &'a [Code]) -> Self {
        let mut places: Vec<Option<u16>> = vec![None; BUCKETS];
        let mut buckets = Vec::new();
        let column = |&bucket: &Bucket| {
            *places[usize::from(bucket)].get_or_insert_with(|| {
                buckets.push(bucket);
                (buckets.len() - 1) as u16
            })
        };
        let mut columns = Vec::with_capacity(codes.iter().map(|&code| corpus.buckets(code).len()).sum());
        columns.extend(codes.iter().flat_map(|&code| corpus.buckets(code)).map(column));
        Self { corpus, codes, buckets, columns }
    }

    /// The regression of each response on all rows, and then the same without each fold.
    pub fn solve(&self, cancel: &Cancel) -> Result<Vec<Regression>> {
        let sums = self.corpus.sums();
        let row_sets = std::iter::once(None).chain((0..sums.folds()).map(Some));
        let problems =
            row_sets.flat_map(|without| (0..sums.responses()).map(move |response| Problem { response, without }));
        let mut regressions = Vec::new();
        for problems in problems.collect::<Vec<_>>().chunks(LANES) {
            let targets = self.targets(problems)?;
            let solutions = self.conjugate_gradients(&targets, cancel)?;
            regressions.extend((0..problems.len()).map(|lane| {
                let mut weights = Box::new([0.0; BUCKETS]);
                for (&bucket, solution) in self.buckets.iter().zip(&solutions) {
                    weights[usize::from(bucket)] = solution.as_array()[lane];
                }
                Regression { prior: targets.priors[lane], unit: targets.units[lane], weights }
            }));
        }
        require_finite(regressions.iter().all(Regression::is_finite))?;
        Ok(regressions)
    }

    /// Each row's columns.
    fn rows(&self) -> impl Iterator<Item = &[u16]> {
        let mut rest = &self.columns[..];
        self.codes.iter().map_while(move |&code| rest.split_off(..self.corpus.buckets(code).len()))
    }

    /// Rounding to narrow floats also hides the order in which the sums were added up, which the
    /// iterations would magnify.
    fn targets(&self, problems: &[Problem]) -> Result<Targets> {
        let mut counts = vec![Lanes::ZERO; self.codes.len()];
        let mut gaps = counts.clone();
        let mut alpha = Lanes::ONE;
        let mut priors = [0.0; LANES];
        let mut units = [0.0; LANES];
        for (lane, &problem) in problems.iter().enumerate() {
            let cells = self.counts_and_sums(problem);
            let [count, sum] = cells.iter().fold([0.0; 2], |total, cell| [total[0] + cell[0], total[1] + cell[1]]);
            let prior = if count > 0.0 { sum / count } else { 0.0 };
            let rows = || self.codes.iter().map(|&code| cells[code as usize]);
            let gap = |[count, sum]: [f64; 2]| if count > 0.0 { sum / count - prior } else { 0.0 };
            let unit = rows().map(gap).fold(f64::MIN_POSITIVE, |most, gap| most.max(gap.abs()));
            let heaviest = rows().fold(ALPHA, |most, [count, _]| most.max(count));
            require_finite((prior + unit).is_finite())?;
            for (row, cell) in rows().enumerate() {
                counts[row].as_mut_array()[lane] = (cell[0] / heaviest) as f32;
                gaps[row].as_mut_array()[lane] = (gap(cell) / unit) as f32;
            }
            alpha.as_mut_array()[lane] = ((ALPHA / heaviest) as f32).max(1e-20);
            priors[lane] = prior;
            units[lane] = unit;
        }
        Ok(Targets { counts, gaps, alpha, priors, units })
    }

    /// n and S in the rows of `problem`, by code.
    fn counts_and_sums(&self, Problem { response, without }: Problem) -> Vec<[f64; 2]> {
        let add =
            |[count, sum]: [f64; 2], (_, cell): (usize, Cell<'_>)| [count + cell.count(), sum + cell.sum(response)];
        let outside = |folds| Iterator::enumerate(folds).filter(|&(fold, _)| Some(fold) != without).fold([0.0; 2], add);
        self.corpus.sums().categories().map(outside).collect()
    }

    /// Solves (X'NX + alpha·I)·w = X'N·gaps, with the diagonal as a preconditioner.
    fn conjugate_gradients(&self, targets: &Targets, cancel: &Cancel) -> Result<Vec<Lanes>> {
        let width = self.buckets.len();
        let mut residual = vec![Lanes::ZERO; width];
        let mut diagonal = vec![targets.alpha; width];
        for ((columns, &count), &gap) in self.rows().zip(&targets.counts).zip(&targets.gaps) {
            let square = 1.0 / columns.len() as f32;
            scatter(&mut residual, columns, count * gap * square.sqrt());
            scatter(&mut diagonal, columns, count * square);
        }
        let size_of = |residual: &[Lanes]| sum(residual.iter().zip(&diagonal).map(|(&r, &d)| r * r / d));
        let mut size = size_of(&residual);
        let solved = size * SOLVED;
        let mut solution = vec![Lanes::ZERO; width];
        let mut direction = vec![Lanes::ZERO; width];
        let mut product = vec![Lanes::ZERO; width];
        let mut carried = Lanes::ZERO;
        for _ in 0..ITERATIONS {
            cancel.check()?;
            let is_open = size.simd_gt(solved);
            if is_open.none() {
                break;
            }
            for at in 0..width {
                direction[at] = residual[at] / diagonal[at] + carried * direction[at];
                product[at] = targets.alpha * direction[at];
            }
            for (columns, &count) in self.rows().zip(&targets.counts) {
                let total = sum(columns.iter().map(|&column| direction[usize::from(column)]));
                scatter(&mut product, columns, total * count * (1.0 / columns.len() as f32));
            }
            let curvature = sum(direction.iter().zip(&product).map(|(&d, &p)| d * p));
            // A lane that is solved stands still, so that it never depends on how long the others take.
            let moves = is_open & curvature.simd_gt(Lanes::ZERO);
            let stride = moves & (size / curvature);
            for at in 0..width {
                solution[at] += stride * direction[at];
                residual[at] -= stride * product[at];
            }
            let before = std::mem::replace(&mut size, size_of(&residual));
            carried = moves & (size / before);
        }
        Ok(solution)
    }
}

#[inline]
fn scatter(sums: &mut [Lanes], columns: &[u16], value: Lanes) {
    columns.iter().for_each(|&column| sums[usize::from(column)] += value);
}

#[inline]
fn sum(values: impl Iterator<Item = Lanes>) -> Lanes {
    values.fold(Lanes::ZERO, |total, value| total + value)
}

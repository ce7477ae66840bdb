//! What is recorded of a set of rows: training, a named split, or traffic.

use serde::{Deserialize, Serialize};

use super::counts::Counts;
use super::histogram::Histogram;
use super::label_sums::LabelSums;
use super::moments::Moments;
use super::score::Score;
use super::summary::Summary;
use super::traits::{TextTraits, TimeTraits};
use crate::error::Result;
use crate::frame::{Code, Dictionary, Keys, UNSEEN};

/// The distribution of each column that a fit reads, on that fit's training bins and codes.
#[derive(Debug, Clone)]
pub struct Distribution {
    /// How many rows there were.
    pub rows: u64,
    /// By number input.
    pub numbers: Vec<NumberProfile>,
    /// By category column.
    pub categories: Vec<CategoryProfile>,
    /// By text input.
    pub texts: Vec<TextTraits>,
    /// By time input.
    pub times: Vec<TimeTraits>,
    /// Of the rows that had labels, if any did.
    pub target: Option<TargetProfile>,
    /// For a split with labels, how well each window of each target encoding predicted them.
    pub(crate) windows: Vec<Score>,
}

/// A column of numbers. The rows that it does not count were missing.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NumberProfile {
    /// The count, mean, spread and range.
    pub moments: Moments,
    /// The counts on the training bins.
    pub histogram: Histogram,
}

/// A column of categories.
#[derive(Debug, Clone)]
pub struct CategoryProfile {
    /// By training code, then for each of `extra`. Traffic names no new category, and counts
    /// them all as [`Counts::beyond`].
    pub counts: Counts,
    /// The categories that training lacked, from code 1.
    pub(crate) extra: Keys,
    /// By the same codes, for a split with labels whose column feeds a target encoding.
    pub(crate) labels: Option<LabelSums>,
}

/// The target.
#[derive(Debug, Clone)]
pub enum TargetProfile {
    /// A continuous one.
    Numbers(NumberProfile),
    /// Counts by label: negative and positive, or each class in order.
    Classes(Counts),
}

impl NumberProfile {
    fn blank(&self) -> Self {
        Self { moments: Moments::default(), histogram: self.histogram.blank() }
    }

    pub(crate) fn add(&mut self, values: &[f64]) {
        self.moments.merge(Moments::of(values));
        self.histogram.add(values);
    }

    fn absorb(&mut self, other: &Self) {
        self.moments.merge(other.moments);
        self.histogram.merge(other.histogram.clone());
    }
}

impl CategoryProfile {
    pub(crate) fn new(counts: Counts) -> Self {
        Self { counts, extra: Keys::default(), labels: None }
    }

    /// How many codes training had.
    pub(crate) fn training_codes(&self) -> usize {
        self.counts.by_code.len() + 1 - self.extra.size()
    }

    /// The category with this code, given the fit's `dictionary`.
    pub fn key<'a>(&'a self, code: Code, dictionary: &'a Dictionary) -> &'a str {
        let key = match (code as usize).checked_sub(self.training_codes()) {
            Some(extra) => self.extra.get(extra as Code + 1),
            None => dictionary.key(code),
        };
        key.unwrap_or_default()
    }

    fn label_bytes(&self) -> usize {
        self.labels.as_ref().map_or(0, LabelSums::bytes)
    }

    /// Takes in `other`, matching the categories that training lacked by their text.
    fn absorb(&mut self, other: &Self) -> Result<()> {
        let training_codes = self.training_codes();
        if self.labels.is_none() {
            self.labels = other.labels.as_ref().map(|labels| labels.blank(0));
        }
        self.counts.beyond += other.counts.beyond;
        let shared = other.extra.codes_in(&self.extra);
        for (theirs, count) in other.counts.present() {
            let extra = (theirs as usize + 1).saturating_sub(training_codes);
            let ours = match other.extra.get(extra as Code).filter(|_| extra > 0) {
                Some(key) if shared[extra] == UNSEEN => training_codes + self.extra.push(key)? as usize - 1,
                Some(_) => training_codes + shared[extra] as usize - 1,
                None => theirs as usize,
            };
            if ours == self.counts.by_code.len() {
                self.counts.by_code.push(0);
            }
            self.counts.by_code[ours] += count;
            if let (Some(labels), Some(cell)) =
                (&mut self.labels, other.labels.as_ref().and_then(|labels| labels.get(theirs as usize)))
            {
                labels.grow(self.counts.by_code.len());
                labels.absorb(ours, cell);
            }
        }
        Ok(())
    }
}

impl TargetProfile {
    pub(crate) fn blank(&self) -> Self {
        match self {
            Self::Numbers(numbers) => Self::Numbers(numbers.blank()),
            Self::Classes(counts) => Self::Classes(Counts::new(counts.by_code.len())),
        }
    }

    /// How many rows had labels.
    pub fn rows(&self) -> u64 {
        match self {
            Self::Numbers(numbers) => numbers.moments.count,
            Self::Classes(counts) => counts.total(),
        }
    }

    pub(crate) fn add(&mut self, labels: &[f64]) {
        match self {
            Self::Numbers(numbers) => numbers.add(labels),
            Self::Classes(counts) => counts.add(labels.iter().map(|&label| label as Code)),
        }
    }
}

impl Distribution {
    /// No rows, on the same training bins and codes.
    pub fn blank(&self) -> Self {
        Self {
            rows: 0,
            numbers: self.numbers.iter().map(NumberProfile::blank).collect(),
            categories: self
                .categories
                .iter()
                .map(|column| CategoryProfile::new(Counts::new(column.training_codes())))
                .collect(),
            texts: vec![TextTraits::default(); self.texts.len()],
            times: vec![TimeTraits::default(); self.times.len()],
            target: None,
            windows: Vec::new(),
        }
    }

    /// Takes in other rows that were recorded against the same training.
    pub fn absorb(&mut self, other: &Self) -> Result<()> {
        self.rows += other.rows;
        self.numbers.iter_mut().zip(&other.numbers).for_each(|(ours, theirs)| ours.absorb(theirs));
        self.texts.iter_mut().zip(&other.texts).for_each(|(ours, theirs)| ours.merge(theirs.clone()));
        self.times.iter_mut().zip(&other.times).for_each(|(ours, theirs)| ours.merge(theirs.clone()));
        match (&mut self.target, &other.target) {
            (Some(TargetProfile::Numbers(ours)), Some(TargetProfile::Numbers(theirs))) => ours.absorb(theirs),
            (Some(TargetProfile::Classes(ours)), Some(TargetProfile::Classes(theirs))) => ours.merge(theirs.clone()),
            (None, theirs) => self.target.clone_from(theirs),
            (Some(_), _) => {}
        }
        if self.windows.is_empty() {
            self.windows.clone_from(&other.windows);
        } else {
            self.windows.iter_mut().zip(&other.windows).try_for_each(|(ours, theirs)| ours.absorb(theirs))?;
        }
        self.categories.iter_mut().zip(&other.categories).try_for_each(|(ours, theirs)| ours.absorb(theirs))
    }

    /// Whether it could have been recorded against the fit whose training rows are `training`.
    pub fn is_split_of(&self, training: &Self) -> bool {
        let same_bins = |(ours, theirs): (&NumberProfile, &NumberProfile)| {
            ours.histogram.blank() == theirs.histogram.blank() && ours.moments.count <= self.rows
        };
        let same_codes = |(ours, theirs): (&CategoryProfile, &CategoryProfile)| {
            ours.counts.by_code.len() + 1 == theirs.training_codes() + ours.extra.size()
        };
        let widths = |of: &Self| [of.numbers.len(), of.categories.len(), of.texts.len(), of.times.len()];
        widths(self) == widths(training)
            && self.numbers.iter().zip(&training.numbers).all(same_bins)
            && self.categories.iter().zip(&training.categories).all(same_codes)
    }

    /// How many rows had labels.
    pub fn labelled_rows(&self) -> u64 {
        self.target.as_ref().map_or(0, TargetProfile::rows)
    }

    /// Drops the label sums by category, which drift does not read.
    pub fn forget_label_sums(&mut self) {
        self.categories.iter_mut().for_each(|column| column.labels = None);
    }

    /// Roughly the memory that it holds.
    pub fn bytes(&self) -> usize {
        let column = |column: &CategoryProfile| {
            size_of_val(column) + size_of_val(&column.counts.by_code[..]) + column.extra.bytes() + column.label_bytes()
        };
        self.fixed_bytes() + self.categories.iter().map(column).sum::<usize>()
    }

    /// The part of that which its rows cannot change: that of all but its categories.
    pub(crate) fn fixed_bytes(&self) -> usize {
        /// Above the counts of a column of text or times.
        const TRAITS_BYTES: usize = 5 << 10;
        let column = |column: &NumberProfile| {
            size_of_val(column) + size_of_val(column.histogram.edges()) + size_of_val(column.histogram.counts())
        };
        let windows: usize = self.windows.iter().map(|score| size_of_val(score) + score.labels.bytes()).sum();
        self.numbers.iter().map(column).sum::<usize>() + windows + (self.texts.len() + self.times.len()) * TRAITS_BYTES
    }

    /// Roughly the size of its stored form.
    pub fn stored_bytes(&self) -> usize {
        /// A byte for the gap, and two for most counts.
        const COUNT_BYTES: usize = 3;
        let column = |column: &CategoryProfile| {
            column.counts.by_code.len() * COUNT_BYTES + column.extra.stored_bytes() + column.label_bytes()
        };
        self.fixed_bytes() + self.categories.iter().map(column).sum::<usize>()
    }

    /// Roughly the further memory that it takes to [absorb](Self::absorb) `other`.
    pub fn absorbing_bytes(&self, other: &Self) -> usize {
        let columns = self.categories.iter().zip(&other.categories);
        other.bytes() + columns.map(|(ours, theirs)| theirs.extra.matching_bytes(&ours.extra)).max().unwrap_or(0)
    }
}

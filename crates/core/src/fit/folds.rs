//! Gives each training row a fold, as it streams past.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use fastrand::Rng;
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use crate::error::{Reason, Result};
use crate::frame::{Dictionary, MISSING, Missing, canonical, read_categories, read_texts};
use crate::limits;
use crate::spec::FoldsSpec;

/// The column in which a distributed fit gets a 64-bit hash of each whole row, to deal folds by.
/// Unlike a row's position, that is the same in every round.
pub const ROW_HASH: &str = "__fitstore_row_hash";

/// Assigns folds in the way that a spec asks.
#[derive(Debug)]
pub(super) struct FoldDealer {
    spec: FoldsSpec,
    rng: Rng,
    /// For each class, the folds still to be dealt from its present permutation.
    decks: Vec<Vec<u8>>,
    /// Set to deal by [`ROW_HASH`]: the next fold for each hash met.
    next_by_hash: Option<HashMap<i64, u8>>,
    pub census: FoldCensus,
}

/// The folds that have rows.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct FoldCensus {
    /// The caller's names for them, if a column gives the folds.
    names: Dictionary,
    /// A bit for each.
    used: u128,
}

impl FoldCensus {
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        self.names.absorb(&other.names)?;
        limits::FOLDS.check(self.names.size() - 1)?;
        self.used |= other.used | ((1 << (self.names.size() - 1)) - 1);
        Ok(())
    }

    /// How many there are.
    pub fn extent(&self) -> usize {
        self.used.count_ones() as usize
    }
}

impl FoldDealer {
    pub fn new(spec: &FoldsSpec) -> Self {
        Self {
            spec: spec.clone(),
            rng: Rng::with_seed(spec.seed),
            decks: Vec::new(),
            next_by_hash: None,
            census: FoldCensus::default(),
        }
    }

    /// How many folds there are, given the `census` of all the rows. Some may be empty.
    pub fn count(&self, census: &FoldCensus) -> usize {
        if self.spec.column.is_some() { census.extent().max(1) } else { self.spec.count }
    }

    /// Deals by [`ROW_HASH`], where it would otherwise shuffle.
    pub fn use_row_hash(&mut self) {
        self.next_by_hash = self.columns().is_empty().then(HashMap::default);
    }

    /// The input columns that decide, if any do.
    pub fn columns(&self) -> Vec<&str> {
        self.spec.columns().chain(self.next_by_hash.as_ref().map(|_| ROW_HASH)).collect()
    }

    /// The folds of rows with these `cells` in [`Self::columns`], or else of these `classes`.
    pub fn assign(
        &mut self,
        cells: &[&dyn Array],
        classes: impl Iterator<Item = usize>,
        missing: &Missing,
    ) -> Result<Vec<u8>> {
        let folds: Vec<u8> = match (cells, self.spec.column.clone()) {
            ([], _) => classes.map(|class| self.deal(class)).collect(),
            (_, Some(name)) => self.by_name(cells[0], missing).map_err(|error| error.in_column(&name))?,
            _ if self.spec.group.is_some() => self.by_group(cells, missing)?,
            _ => self.by_row_hash(cells[0]).map_err(|error| error.in_column(ROW_HASH))?,
        };
        let mut used = [false; 128];
        folds.iter().for_each(|&fold| used[usize::from(fold)] = true);
        self.census.used |= (0..).zip(used).map(|(fold, used)| u128::from(used) << fold).sum::<u128>();
        Ok(folds)
    }

    fn deal(&mut self, class: usize) -> u8 {
        if self.decks.len() <= class {
            self.decks.resize(class + 1, Vec::new());
        }
        let deck = &mut self.decks[class];
        if deck.is_empty() {
            deck.extend(0..self.spec.count as u8);
        }
        deck.swap_remove(self.rng.u8(..deck.len() as u8).into())
    }

    /// Identical rows take the folds in turn, or each would be kept from all its twins. They are
    /// interchangeable, so their order does not matter.
    fn by_row_hash(&mut self, cells: &dyn Array) -> Result<Vec<u8>> {
        let hashes = cells
            .as_primitive_opt::<Int64Type>()
            .ok_or_else(|| Reason::InvalidValue.because("it must hold 64-bit integers"))?;
        let FoldsSpec { count, seed, .. } = &self.spec;
        let next_by_hash = self.next_by_hash.get_or_insert_default();
        let deal = |&hash: &i64| {
            let next = next_by_hash
                .entry(hash)
                .or_insert_with(|| (XxHash3_64::oneshot_with_seed(*seed, &hash.to_le_bytes()) % *count as u64) as u8);
            std::mem::replace(next, (*next + 1) % *count as u8)
        };
        Ok(hashes.values().iter().map(deal).collect())
    }

    /// Each column's hash seeds that of the next. They are read as text, so that a column too long
    /// for a category can still tell copies of a row.
    fn by_group(&self, columns: &[&dyn Array], missing: &Missing) -> Result<Vec<u8>> {
        let mut hashes = vec![self.spec.seed; columns[0].len()];
        for (&cells, name) in columns.iter().zip(self.spec.columns()) {
            let texts = read_texts(cells, missing).map_err(|error| error.in_column(name))?;
            for (hash, text) in hashes.iter_mut().zip(texts.iter()) {
                *hash = XxHash3_64::oneshot_with_seed(*hash, canonical(text.unwrap_or_default()).as_bytes());
            }
        }
        Ok(hashes.into_iter().map(|hash| (hash % self.spec.count as u64) as u8).collect())
    }

    fn by_name(&mut self, cells: &dyn Array, missing: &Missing) -> Result<Vec<u8>> {
        let codes = read_categories(cells, missing, &mut &mut self.census.names)?;
        limits::FOLDS
            .check(self.census.names.size() - 1)
            .map_err(|error| error.remedy("To keep groups together, use `folds.group`"))?;
        if let Some(row) = codes.iter().position(|&code| code == MISSING) {
            return Err(Reason::InvalidValue
                .because("the fold is missing")
                .at_row(row)
                .remedy("Give every row a fold"));
        }
        Ok(codes.into_iter().map(|code| code as u8 - 1).collect())
    }
}

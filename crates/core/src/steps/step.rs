//! What a kind of step implements.

use std::any::Any;
use std::fmt::Debug;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::context::NodeContext;
use super::state::{Kernel, State};
use super::wiring::{Scope, Wiring};
use crate::error::Result;
use crate::stats::Summary;
use crate::stored::Stored;

/// A kind of step. The implementing type holds its options, as the spec writes them.
///
/// Every node fits one way: [`start`](Self::start) a [`Summary`], let the fit accumulate and merge
/// it, then [`finish`](Self::finish).
pub trait Step: Any + Debug + Serialize + DeserializeOwned + Send + Sync {
    /// Its `kind` in a spec.
    const NAME: &'static str;
    /// The version of its state's message. Raise it whenever a program that knows only the last
    /// one would misread the message, and go on reading the earlier ones.
    const STATE_VERSION: u32 = 1;
    /// Which of the common options it takes.
    const TAKES: Takes = Takes::MAP;
    /// What decides the meaning of its outputs, beside the columns that it reads.
    const MEANING: Meaning = Meaning::Options { except: &[] };

    /// What it needs to know of the training rows.
    type Summary: Summary;
    /// What one node learns.
    type State: State + Stored;

    /// Checks the options against each other and the spec, and says what it reads and writes.
    fn wire(&self, scope: &Scope<'_>) -> Result<Wiring>;

    /// The memory that fitting takes, where it grows with the data.
    fn bytes(&self, _context: &NodeContext<'_>) -> usize {
        0
    }

    /// How much of that is still held once the node is fitted.
    fn kept_bytes(&self, context: &NodeContext<'_>) -> usize {
        self.bytes(context)
    }

    /// The summary of no rows.
    fn start(&self, context: &NodeContext<'_>) -> Self::Summary;

    /// The state that follows from the summary of all the rows.
    fn finish(&self, summary: &Self::Summary, context: &NodeContext<'_>) -> Result<Self::State>;

    /// What computes the training rows, if the state would leak their own values to them. It is
    /// also shown their folds.
    fn training_kernel(&self, _: &Self::Summary, _: &Self::State, _: &NodeContext<'_>) -> Option<Box<dyn Kernel>> {
        None
    }
}

/// What must stay the same for a model to read a step's outputs after a refit.
#[derive(Debug, Clone, Copy)]
pub enum Meaning {
    /// Its options.
    Options {
        /// Those that only tune it, or only choose which outputs it has.
        except: &'static [&'static str],
    },
    /// What the target is. Its options only tune it.
    Target,
    /// The category that each of its outputs, a whole number from 0, stands for.
    Codes,
    /// Nothing, since it changes no value.
    Unchanged,
}

/// Which a step takes of the options that are not particular to one kind.
#[derive(Debug, Clone, Copy)]
pub struct Takes {
    /// `columns`.
    pub columns: Columns,
    /// `suffix`.
    pub suffix: bool,
    /// `unseen`, which applies to its first column.
    pub unseen: bool,
}

impl Takes {
    /// Those of a step that rewrites numbers.
    pub const MAP: Self = Self { columns: Columns::Listed, suffix: true, unseen: false };
    /// Those of a step that encodes categories.
    pub const ENCODER: Self = Self { unseen: true, ..Self::MAP };
}

/// How a step gets its columns.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Columns {
    /// From `columns`.
    Listed,
    /// From `columns`, which names at least two.
    Several,
    /// From `columns`, or else they are all the features so far.
    ListedOrAll,
    /// From its own options, so it takes no `columns`.
    Own,
}

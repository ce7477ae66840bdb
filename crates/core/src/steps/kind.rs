//! Steps with their types erased, and the register that finds a kind by its name.

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::context::NodeContext;
use super::state::{Kernel, State};
use super::step::{Meaning, Step, Takes};
use super::wiring::{Scope, Wiring};
use crate::error::{Reason, Result};
use crate::stats::{Scan, summarise};
use crate::stored::Stored;

/// Makes a [`Step`] known to specs and to stored fits.
#[macro_export]
macro_rules! register {
    ($step:ty) => {
        $crate::steps::submit!($crate::steps::Kind::of::<$step>());
    };
}

/// A kind of step, apart from any options.
#[derive(Debug, Clone, Copy)]
pub struct Kind {
    /// See [`Step::NAME`].
    pub name: &'static str,
    /// See [`Step::STATE_VERSION`].
    pub state_version: u32,
    /// See [`Step::TAKES`].
    pub takes: Takes,
    /// See [`Step::MEANING`].
    pub meaning: Meaning,
    parse: fn(Value) -> Result<Arc<dyn AnyStep>>,
}

inventory::collect!(Kind);

impl Kind {
    /// The kind of `S`.
    pub const fn of<S: Step>() -> Self {
        Self {
            name: S::NAME,
            state_version: S::STATE_VERSION,
            takes: S::TAKES,
            meaning: S::MEANING,
            parse: |options| Ok(Arc::new(parse_options::<S>(options)?)),
        }
    }

    /// The registered kind with this `name`.
    pub fn named(name: &str) -> Option<&'static Self> {
        inventory::iter::<Self>().find(|kind| kind.name == name)
    }

    /// The name of every registered kind, sorted.
    pub fn names() -> Vec<&'static str> {
        let mut names: Vec<_> = inventory::iter::<Self>().map(|kind| kind.name).collect();
        names.sort_unstable();
        names
    }

    /// Reads a step of the kind called `name`.
    pub fn parse(name: &str, options: Value) -> Result<Arc<dyn AnyStep>> {
        let kind = Self::named(name).ok_or_else(|| {
            let error = Reason::InvalidSpec.because("is not a kind of step").with_value(name);
            error.remedy(format_args!("Use one of {}", Self::names().join(", ")))
        })?;
        (kind.parse)(options)
    }
}

/// What fitting one node gives.
pub struct NodeFit {
    /// What serves.
    pub state: Arc<dyn State>,
    /// See [`Step::training_kernel`].
    pub training_kernel: Option<Box<dyn Kernel>>,
}

/// A [`Step`] of any kind.
pub trait AnyStep: Any + Debug + Send + Sync {
    /// Its kind.
    fn kind(&self) -> Kind;
    /// Its own options, with their defaults filled in.
    fn options(&self) -> Value;
    /// See [`Step::wire`].
    fn wiring(&self, scope: &Scope<'_>) -> Result<Wiring>;
    /// See [`Step::bytes`].
    fn memory(&self, context: &NodeContext<'_>) -> usize;
    /// See [`Step::kept_bytes`].
    fn kept_memory(&self, context: &NodeContext<'_>) -> usize;
    /// Accumulates, merges and finishes. `None` until a later round of a distributed fit.
    fn fit(&self, scan: &dyn Scan, context: &NodeContext<'_>) -> Result<Option<NodeFit>>;
    /// The stored form of a `state` that it made.
    fn encode_state(&self, state: &dyn State) -> Vec<u8>;
    /// Reads a stored state, unless it is damaged.
    fn decode_state(&self, bytes: Bytes) -> Option<Arc<dyn State>>;
}

impl dyn AnyStep {
    /// The step, if it is of this type.
    pub fn downcast<S: Step>(&self) -> Option<&S> {
        (self as &dyn Any).downcast_ref()
    }
}

impl<S: Step> AnyStep for S {
    fn kind(&self) -> Kind {
        Kind::of::<S>()
    }

    fn options(&self) -> Value {
        serde_json::to_value(self).expect("options are plain data")
    }

    fn wiring(&self, scope: &Scope<'_>) -> Result<Wiring> {
        self.wire(scope)
    }

    fn memory(&self, context: &NodeContext<'_>) -> usize {
        self.bytes(context)
    }

    fn kept_memory(&self, context: &NodeContext<'_>) -> usize {
        self.kept_bytes(context)
    }

    fn fit(&self, scan: &dyn Scan, context: &NodeContext<'_>) -> Result<Option<NodeFit>> {
        let Some(summary) = summarise(scan, self.bytes(context), || self.start(context))? else { return Ok(None) };
        let state = self.finish(&summary, context)?;
        let training_kernel = self.training_kernel(&summary, &state, context);
        Ok(Some(NodeFit { state: Arc::new(state), training_kernel }))
    }

    fn encode_state(&self, state: &dyn State) -> Vec<u8> {
        state.downcast::<S::State>().expect("a node has the state of its own step").to_message().encode_to_vec()
    }

    fn decode_state(&self, bytes: Bytes) -> Option<Arc<dyn State>> {
        Some(Arc::new(S::State::from_message(Message::decode(bytes).ok()?)?))
    }
}

/// Reads a part of a spec, naming the option at fault.
pub fn parse_options<T: DeserializeOwned>(options: Value) -> Result<T> {
    serde_path_to_error::deserialize(options).map_err(|error| {
        let problem = in_our_words(error.inner().to_string());
        match error.path().to_string() {
            path if path == "." || problem.starts_with("unknown option") => Reason::InvalidSpec.because(problem),
            path => Reason::InvalidSpec.because(format_args!("`{path}`: {problem}")),
        }
    })
}

/// serde calls an option a field. Only its own words change, since a message also quotes the user's.
fn in_our_words(message: String) -> String {
    if !["unknown field `", "missing field `", "duplicate field `"].iter().any(|start| message.starts_with(start)) {
        return message;
    }
    let message = message.replacen("field", "option", 1);
    message.strip_suffix("there are no fields").map_or(message.clone(), |start| format!("{start}there are no options"))
}

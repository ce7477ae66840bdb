//! What a fitted step can do. There are four roles, and the pipeline knows steps only by them.
//!
//! A transform must give the same bits on every machine, so implementations use no fused
//! multiply-add and no function of the platform's maths library.

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use crate::error::Result;
use crate::frame::Code;
use crate::stats::Moments;

/// A fitted step's stored state.
pub trait State: Any + Debug + Send + Sync {
    /// Its stored form.
    fn to_bytes(&self) -> Vec<u8>;
    /// All its fields, by name.
    fn fields(&self) -> Value;
}

impl<T: Serialize + Any + Debug + Send + Sync> State for T {
    fn to_bytes(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("states are plain data")
    }

    fn fields(&self) -> Value {
        serde_json::to_value(self).expect("states are plain data")
    }
}

/// Turns each number into another. Missing stays missing, unless filling it is the point.
pub trait Map: State {
    /// Maps `values` in place. An error names its row by position in `values`.
    fn apply(&self, values: &mut [f64]) -> Result<()>;

    /// The moments of its output over so many `rows`, if they follow from those of its `input`.
    /// That spares the next step a pass.
    fn moments(&self, _input: Moments, _rows: u64) -> Option<Moments> {
        None
    }
}

/// Turns each category into one or more numbers.
pub trait Encoder: State {
    /// What follows `column=` in each output's name, or `None` for one output with the column's own.
    fn outputs(&self) -> Option<&[String]> {
        None
    }

    /// Writes one output for each of `codes`, any of which may be past the end of its tables.
    fn encode(&self, codes: &[Code], output: usize, values: &mut [f64]);

    /// Whether it learned anything of this category.
    fn knows(&self, code: Code) -> bool;

    /// A short description of what it learned.
    fn summary(&self) -> Value;

    /// The statistics behind one output for one category.
    fn explain(&self, _code: Code, _output: usize) -> Value {
        self.summary()
    }
}

/// Encodes the training rows, each without its own label.
pub trait TrainingEncoder: Send + Sync {
    /// Writes one output for the rows from position `first` on, which have `codes` and `folds`.
    fn encode(&self, first: usize, codes: &[Code], folds: &[u8], output: usize, values: &mut [f64]);
}

/// Makes one category from several.
pub trait Combiner: State {
    /// Appends the category for `parts` to `key`. A part is `None` if it is unseen.
    fn combine(&self, parts: &[Option<&str>], key: &mut String);
}

/// Chooses among features.
pub trait Selector: State {
    /// Whether the input at this place stays.
    fn keeps(&self, input: usize) -> bool;

    /// A short description of the choice among the inputs with these `names`.
    fn summary(&self, names: &[String]) -> Value;

    /// The statistics behind the choice of one input.
    fn explain(&self, input: usize) -> Value;
}

/// A fitted step of any kind.
#[derive(Debug, Clone)]
pub enum Fitted {
    /// See [`Map`].
    Map(Arc<dyn Map>),
    /// See [`Encoder`].
    Encoder(Arc<dyn Encoder>),
    /// See [`Combiner`].
    Combiner(Arc<dyn Combiner>),
    /// See [`Selector`].
    Selector(Arc<dyn Selector>),
}

impl Fitted {
    /// The state, whatever its role.
    pub fn state(&self) -> &dyn State {
        match self {
            Self::Map(state) => &**state,
            Self::Encoder(state) => &**state,
            Self::Combiner(state) => &**state,
            Self::Selector(state) => &**state,
        }
    }

    /// The state, if it is of this type.
    pub fn downcast<T: Any>(&self) -> Option<&T> {
        (self.state() as &dyn Any).downcast_ref()
    }

    /// A short description of what it learned from the columns with these `names`.
    pub fn summary(&self, names: &[String]) -> Value {
        match self {
            Self::Encoder(encoder) => encoder.summary(),
            Self::Selector(selector) => selector.summary(names),
            Self::Map(_) | Self::Combiner(_) => self.state().fields(),
        }
    }
}

/// A step's role, known before it is fitted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// It fits a [`Map`] to each column.
    Map,
    /// It fits an [`Encoder`] to each column.
    Encoder,
    /// It fits one [`Combiner`] to all its columns.
    Combiner,
    /// It fits one [`Selector`] to all its columns.
    Selector,
}

/// Ties a step's [`Shape`] to the trait that its state implements, so that they cannot disagree.
pub trait Role<S> {
    /// The shape of steps in this role.
    const SHAPE: Shape;
    /// Forgets the state's type.
    fn erase(state: S) -> Fitted;
}

macro_rules! roles {
    ($($role:ident: $shape:ident, $accessor:ident;)*) => {$(
        #[doc = concat!("The role of steps whose state is a [`", stringify!($shape), "`].")]
        pub enum $role {}

        impl<S: $shape> Role<S> for $role {
            const SHAPE: Shape = Shape::$shape;

            fn erase(state: S) -> Fitted {
                Fitted::$shape(Arc::new(state))
            }
        }

        impl Fitted {
            #[doc = concat!("The state, if it is a [`", stringify!($shape), "`].")]
            #[inline]
            pub fn $accessor(&self) -> Option<&dyn $shape> {
                if let Self::$shape(state) = self { Some(&**state) } else { None }
            }
        }
    )*};
}

roles! {
    Maps: Map, as_map;
    Encodes: Encoder, as_encoder;
    Combines: Combiner, as_combiner;
    Selects: Selector, as_selector;
}

/// Writes each code's entry in `table`, or `otherwise` if it has none.
#[inline]
pub(super) fn gather(table: &[f64], otherwise: f64, codes: &[Code], values: &mut [f64]) {
    for (value, &code) in values.iter_mut().zip(codes) {
        *value = table.get(code as usize).copied().unwrap_or(otherwise);
    }
}

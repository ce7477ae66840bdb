//! `text`: the target as a ridge regression predicts it from a string's character n-grams.
//!
//! Serving uses all training rows, and a training row gets the regression of the other folds.

mod corpus;
mod grams;
mod predictor;
mod ridge;
mod step;

pub use predictor::Predictor;
pub use step::Text;

//! `date`: the parts of a time, as the calendar and clock of a zone show them.

mod parts;
mod step;
mod zone;

pub use step::Date;

//! The tests of the mathematics. They share one binary, which links once.

mod probes;
mod support;

mod aggregate;
mod artifact;
mod cases;
mod conformance;
mod date;
mod distributed;
mod drift;
mod drift_rates;
mod expr;
mod golden;
mod graph;
mod impute;
mod lasso;
mod learned_tables;
mod lookup;
mod meaning;
mod skill;
mod spec;
mod spellings;
mod starter;
mod steps;
mod target;
mod text;
mod updates;
mod values;
mod weights;
mod windows;

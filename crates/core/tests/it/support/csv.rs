//! The files beside the tests.

use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;

use super::tables::{table, texts};

pub fn in_tests(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(path)
}

/// Every column, as text, of a CSV file that quotes nothing.
pub fn read(path: &Path) -> RecordBatch {
    let text = std::fs::read_to_string(path).unwrap();
    assert!(!text.contains('"'));
    let lines: Vec<Vec<&str>> = text.lines().map(|line| line.split(',').collect()).collect();
    table(lines[0].iter().enumerate().map(|(at, name)| (name, texts(lines[1..].iter().map(|cells| cells[at])))))
}

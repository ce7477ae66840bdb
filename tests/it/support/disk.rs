use std::path::{Path, PathBuf};

use super::Sandbox;

/// The files at any depth under a directory, in order.
pub fn files_in(sandbox: &Sandbox, directory: impl AsRef<Path>) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(sandbox.path(directory)).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        paths.flat_map(|path| if path.is_dir() { files_in(sandbox, path) } else { vec![path] }).collect();
    files.retain(|path| path.is_file());
    files.sort();
    files
}

pub fn only_file(sandbox: &Sandbox, directory: &str) -> PathBuf {
    let [file] = files_in(sandbox, directory).try_into().expect("there is one file");
    file
}

pub fn flip_a_bit(path: &Path, at: usize) {
    let mut bytes = std::fs::read(path).unwrap();
    bytes[at] ^= 4;
    std::fs::write(path, bytes).unwrap();
}

/// Runs a shell script in the sandbox, which must go well.
#[track_caller]
pub fn shell(sandbox: &Sandbox, script: &str) {
    assert!(sandbox.program("sh").args(["-ec", script]).status().unwrap().success(), "{script}");
}

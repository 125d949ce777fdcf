//! What the targets share: a file to read, a bound on memory, and the checks of any result.

mod heap;
pub mod mutation;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::{env, fs, process};

pub use heap::Heap;
use oneproj::Matrix;
use oneproj_io::{Data, ReadOptions};

/// A path of this process's own in the temporary folder.
pub fn scratch(name: &str) -> PathBuf {
    env::temp_dir().join(format!("{}-{name}", process::id()))
}

/// A scratch file that holds `bytes`.
pub fn file(name: &str, bytes: &[u8]) -> PathBuf {
    let path = scratch(name);
    fs::write(&path, bytes).unwrap();
    path
}

/// The value, if there is one. A refusal must name the file and a cause, and be safe to print.
pub fn accepted<T>(path: &Path, result: Result<T, impl Display>) -> Option<T> {
    let check = |message: String| {
        let cause = message.strip_prefix(path.to_str().unwrap()).and_then(|rest| rest.split_once(": "));
        assert!(cause.is_some_and(|cause| !cause.1.is_empty()), "{message:?}");
        assert!(!message.contains(char::is_control), "{message:?}");
    };
    result.map_err(|error| check(error.to_string())).ok()
}

/// A file in chunks of so many `rows`, unless it is refused.
pub fn chunks(path: &Path, mut options: ReadOptions, rows: usize) -> Option<Vec<Data>> {
    options.chunk_rows = Some(rows);
    accepted(path, oneproj_io::read_chunks(&[path.into()], &options).collect::<Result<_, _>>())
}

/// The nonzero entries as `(row, column, value)`. All must be finite and within the width.
pub fn entries(matrix: &Matrix) -> Vec<(usize, usize, f64)> {
    let of_row = |row| matrix.row(row).entries().map(move |(col, value)| (row, col, value));
    let entries: Vec<_> = (0..matrix.rows()).flat_map(of_row).filter(|entry| entry.2 != 0.0).collect();
    assert!(entries.iter().all(|&(_, col, value)| col < matrix.cols() && value.is_finite()));
    entries
}

//! A folder of Parquet parts, as Spark, Dask, pandas and polars write it.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result, bail};

/// A link may lead round in a circle.
const DEEPEST: usize = 32;

/// The files in a folder and below it, in the order of their names, where `part.2` comes before `part.10`.
///
/// Names that start with `_` or `.` are the writers' own bookkeeping.
pub fn parts(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut parts = Vec::new();
    collect(folder, 0, &mut parts)?;
    Ok(parts)
}

fn collect(folder: &Path, depth: usize, parts: &mut Vec<PathBuf>) -> Result<()> {
    let unreadable = |error| Error::unreadable(&folder.display().to_string(), error);
    if depth > DEEPEST {
        bail!(
            folder.display(),
            "the folders are nested more than {DEEPEST} deep; check for a link to one above"
        );
    }
    let mut entries: Vec<_> = fs::read_dir(folder).and_then(Iterator::collect).map_err(unreadable)?;
    entries.sort_by_cached_key(|entry: &fs::DirEntry| {
        (padded(&entry.file_name().to_string_lossy()), entry.file_name())
    });
    for entry in entries {
        let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
        match path.is_dir() {
            _ if name.starts_with(['_', '.']) && !name.contains('=') => {}
            true => collect(&path, depth + 1, parts)?,
            false => parts.push(path),
        }
    }
    Ok(())
}

/// A name with each run of digits after its length.
fn padded(name: &str) -> Vec<u8> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let key = |run: &[u8]| match run[0].is_ascii_digit() {
        true => [&[b'0', run.len() as u8], run].concat(),
        false => run.to_vec(),
    };
    runs.flat_map(key).collect()
}

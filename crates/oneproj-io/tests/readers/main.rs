//! The readers and writers, through their public interface.

mod chunks;
mod matrices;
mod numpy;
#[cfg(feature = "parquet")]
mod parquet;
mod properties;
mod sparse_text;
mod tables;
mod types;
mod writers;

use std::fmt::Debug;
use std::io::Write;
use std::path::Path;

use oneproj::Matrix;
use oneproj_io::{Arrays, Column, Data, NamedMatrix, ReadOptions, Result, Table};

type Reader<T> = fn(&Path, &ReadOptions) -> Result<T>;

/// Reads bytes as a file of this name. An error comes back as its message, without the folder.
fn read_as<T>(
    reader: Reader<T>,
    name: &str,
    bytes: impl AsRef<[u8]>,
    options: &ReadOptions,
) -> Result<T, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    reader(&path, options).map_err(|error| error.to_string().replace(path.to_str().unwrap(), name))
}

fn data(bytes: impl AsRef<[u8]>) -> Result<Data, String> {
    read_as(oneproj_io::read_data, "file", bytes, &ReadOptions::default())
}

fn matrix(bytes: impl AsRef<[u8]>) -> Result<NamedMatrix, String> {
    read_as(oneproj_io::read_matrix, "file", bytes, &ReadOptions::default())
}

fn vector(bytes: impl AsRef<[u8]>) -> Result<Vec<f64>, String> {
    read_as(oneproj_io::read_vector, "file", bytes, &ReadOptions::default())
}

#[track_caller]
fn table(bytes: impl AsRef<[u8]>) -> Table {
    let Data::Table(table) = data(bytes).unwrap() else { panic!("not a table") };
    table
}

#[track_caller]
fn arrays(bytes: impl AsRef<[u8]>) -> Arrays {
    let Data::Arrays(arrays) = data(bytes).unwrap() else { panic!("not arrays") };
    arrays
}

/// A table, read with options that `set` has changed.
fn table_with(bytes: impl AsRef<[u8]>, set: impl FnOnce(&mut ReadOptions)) -> Result<Table, String> {
    let mut options = ReadOptions::default();
    set(&mut options);
    let Data::Table(table) = read_as(oneproj_io::read_data, "file", bytes, &options)? else {
        panic!("not a table")
    };
    Ok(table)
}

fn with_decimal(mark: char) -> ReadOptions {
    let mut options = ReadOptions::default();
    options.decimal = Some(mark);
    options
}

/// A file that `files/make.py` wrote.
fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/readers/files").join(name)).unwrap()
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn rows(matrix: &Matrix) -> Vec<Vec<f64>> {
    let mut rows = vec![vec![0.0; matrix.cols()]; matrix.rows()];
    for (index, row) in rows.iter_mut().enumerate() {
        matrix.row(index).entries().for_each(|(col, value)| row[col] = value);
    }
    rows
}

/// A column's cells, with `-` for a missing one.
fn cells(column: &Column) -> Vec<String> {
    match column {
        Column::Numbers(values) => values.iter().map(|value| value.to_string().replace("NaN", "-")).collect(),
        Column::Text { levels, codes } => codes
            .iter()
            .map(|code| code.map_or("-".into(), |code| format!("'{}'", levels[code as usize])))
            .collect(),
    }
}

/// A whole table on one line, such as `x: 1 2; kind: 'a' -`.
fn contents(table: &Table) -> String {
    let column = |(index, name)| format!("{name}: {}", cells(table.column(index).unwrap()).join(" "));
    table.names().iter().enumerate().map(column).collect::<Vec<_>>().join("; ")
}

#[track_caller]
fn assert_fails<T: Debug>(result: Result<T, impl ToString>, expected: &str) {
    let message = result.map_err(|error| error.to_string()).expect_err(expected);
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
}

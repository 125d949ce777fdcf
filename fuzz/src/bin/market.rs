//! Matrix Market text gives the same numbers as a matrix, as data and as a list, whatever its header claims.

#![no_main]

use oneproj_fuzz::{Heap, accepted, entries, file};
use oneproj_io::{Data, ReadOptions, read_data, read_matrix, read_vector};

/// A header may claim 2^22 empty rows, which take 32 MB in each of the three readings.
#[global_allocator]
static HEAP: Heap = Heap::of_megabytes(160);

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    // Under this banner no input is taken for a table, which another target covers.
    let path = file("matrix.mtx", &[b"%%MatrixMarket matrix ", text].concat());
    let options = ReadOptions::default();
    let list = accepted(&path, read_vector(&path, &options));
    assert!(list.iter().flatten().all(|value| !value.is_nan()));
    let Some(matrix) = accepted(&path, read_matrix(&path, &options)).map(|read| read.matrix) else { return };
    let entries = entries(&matrix);

    match accepted(&path, read_data(&path, &options)) {
        Some(Data::Arrays(data)) => assert!(data.features == matrix),
        other => assert!(other.is_none() && matrix.rows() == 0),
    }
    if let Some(list) = list {
        assert_eq!(list.len(), matrix.rows() * matrix.cols());
        let nonzero = list.into_iter().enumerate().filter(|entry| entry.1 != 0.0);
        assert!(nonzero.eq(entries.into_iter().map(|(row, col, value)| (row + col, value))));
    }
});

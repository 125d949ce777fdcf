//! LIBSVM text gives the same finite rows whole and in chunks.

#![no_main]

use oneproj_fuzz::{Heap, accepted, chunks, entries, file};
use oneproj_io::{Arrays, Column, Data, ReadOptions, read_data};

#[global_allocator]
static HEAP: Heap = Heap::of_megabytes(8);

/// A row's place, its label, and its entries under the file's own indices.
type Row = (String, Option<f64>, Vec<(usize, f64)>);

fn rows(data: &Data) -> Vec<Row> {
    let Data::Arrays(Arrays { features, labels, first_index, origin, .. }) = data else { panic!("a table") };
    let labels = match labels {
        Some(Column::Numbers(labels)) => labels.iter().copied().map(Some).collect(),
        _ => vec![None; features.rows()],
    };
    assert!(!labels.is_empty() && labels.len() == features.rows());
    assert!(labels.iter().flatten().all(|label| label.is_finite()));
    let mut rows: Vec<Row> =
        (0..).zip(labels).map(|(row, label)| (origin.locate(row), label, vec![])).collect();
    for (row, col, value) in entries(features) {
        rows[row].2.push((col + first_index.unwrap_or(0), value));
    }
    rows
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, text)) = input.split_first() else { return };
    let mut options = ReadOptions::default();
    options.first_index = [None, None, Some(0), Some(1)][usize::from(choice % 4)];
    // After a sound line no input is taken for a table. Telling the two apart is left to that target.
    let path = file("data", &[if choice & 4 == 0 { &b"1 1:1\n"[..] } else { b"1:1\n" }, text].concat());
    let whole = accepted(&path, read_data(&path, &options)).as_ref().map(rows);
    // Chunks take a thread, which costs far more than the parsing does.
    if choice & 24 == 16 {
        let chunks = chunks(&path, options, 1 + usize::from(choice >> 5));
        assert_eq!(whole, chunks.map(|chunks| chunks.iter().flat_map(rows).collect()));
    }
});

//! Any text, sniffed as a table, a matrix and a list. Its chunks hold the rows and columns of the whole.

#![no_main]

use std::path::Path;

use oneproj_fuzz::{Heap, accepted, chunks, entries, file};
use oneproj_io::{Column, Data, ReadOptions, Table, read_data, read_matrix, read_vector};

#[global_allocator]
static HEAP: Heap = Heap::of_megabytes(16);

/// Whether a column holds numbers, and its cells as text, unless it is refused.
fn cells(path: &Path, table: &Table, index: usize) -> Option<(bool, Vec<Option<String>>)> {
    accepted(path, table.labels(index));
    assert!(accepted(path, table.numbers(index)).into_iter().flatten().all(|value| value.is_finite()));
    let column = accepted(path, table.column(index))?;
    assert_eq!(column.rows(), table.rows());
    Some(match column {
        Column::Numbers(values) => {
            (true, values.iter().map(|value| (!value.is_nan()).then(|| format!("{value:e}"))).collect())
        }
        Column::Text { levels, codes } => {
            (false, codes.iter().map(|code| code.map(|code| levels[code as usize].clone())).collect())
        }
    })
}

fn compare(path: &Path, whole: &Table, chunks: &[&Table]) {
    let places = |table: &Table| (0..table.rows()).map(|row| table.origin().locate(row)).collect::<Vec<_>>();
    assert_eq!(places(whole), chunks.iter().copied().flat_map(places).collect::<Vec<_>>());
    chunks.iter().for_each(|chunk| assert_eq!(chunk.names(), whole.names()));
    for index in 0..whole.names().len() {
        // A chunk knows only the cells so far, so it may refuse a column, or take categories for numbers.
        let Some((are_numbers, all)) = cells(path, whole, index) else { continue };
        let part = |chunk: &&Table| cells(path, chunk, index).filter(|part| part.0 == are_numbers);
        if let Some(parts) = chunks.iter().map(|chunk| Some(part(chunk)?.1)).collect::<Option<Vec<_>>>() {
            assert_eq!(all, parts.concat());
        }
    }
}

fn as_table(data: &Data) -> &Table {
    if let Data::Table(table) = data { table } else { panic!("a table's chunk is no table") }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, text)) = input.split_first() else { return };
    let (path, mut options) = (file("table.csv", text), ReadOptions::default());
    options.decimal = [None, None, Some('.'), Some(',')][usize::from(choice % 4)];
    options.has_month_first = (choice & 16 != 0).then_some(choice % 2 == 0);
    match choice / 4 % 4 {
        0 => {
            let Some(read) = accepted(&path, read_matrix(&path, &options)) else { return };
            entries(&read.matrix);
            assert!(read.row_names.is_none_or(|names| names.len() == read.matrix.rows()));
            assert!(read.column_names.is_none_or(|names| names.len() == read.matrix.cols()));
        }
        1 => assert!(
            accepted(&path, read_vector(&path, &options)).iter().flatten().all(|value| !value.is_nan())
        ),
        _ => {
            let Some(Data::Table(whole)) = accepted(&path, read_data(&path, &options)) else { return };
            accepted(&path, whole.find("price"));
            if let Some(chunks) = chunks(&path, options, 1 + usize::from(choice >> 5)) {
                compare(&path, &whole, &chunks.iter().map(as_table).collect::<Vec<_>>());
            }
        }
    }
});

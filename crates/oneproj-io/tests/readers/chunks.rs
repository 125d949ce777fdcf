//! A file in chunks gives what it gives whole.

use crate::*;

fn chunks(bytes: impl AsRef<[u8]>, rows: usize) -> Result<Vec<Data>, String> {
    let mut options = ReadOptions::default();
    options.chunk_rows = Some(rows);
    read_as(
        |path, options| oneproj_io::read_chunks(&[path.into()], options).collect(),
        "file",
        bytes,
        &options,
    )
}

fn tables(bytes: impl AsRef<[u8]>, rows: usize) -> Vec<Table> {
    let table = |data| if let Data::Table(table) = data { table } else { panic!("not a table") };
    chunks(bytes, rows).unwrap().into_iter().map(table).collect()
}

#[test]
fn what_one_chunk_settles_binds_the_next() {
    let read = tables("title\nx;kind\n0,5;a\n2;b\n\n1,250;07\n3;\n4;c\n", 2);
    let expected = ["x: 0.5 2; kind: 'a' 'b'", "x: 1.25 3; kind: '07' -", "x: 4; kind: 'c'"];
    assert_eq!(read.iter().map(contents).collect::<Vec<_>>(), expected);
    assert_fails(read[1].labels(1), "line 7, column \"kind\": the value is missing");
    assert_fails(
        tables("x;y\n0,5;1\n0.5;1\n", 1)[1].column(0),
        "line 3, column \"x\": \"0.5\" has another decimal",
    );
    assert_fails(chunks("k,x\na,1\nb,2\nTotal,3\n", 2), "line 4: the last row starts with");
}

#[test]
fn words_at_the_top_do_not_turn_numbers_into_categories() {
    let read = tables("x,y\nnone,1\nnone,2\n1,3\n2,4\n", 2);
    assert_fails(read[1].column(0), "line 4, column \"x\": the cells from here on are mostly numbers");
}

#[test]
fn a_mark_is_missing_only_beside_values() {
    let each = |text| {
        tables(text, 1).iter().map(|table| cells(table.column(0).unwrap()).concat()).collect::<Vec<_>>()
    };
    assert_eq!(each("x,y\nNone,1\nLow,2\nNone,3"), ["'None'", "'Low'", "'None'"]);
    assert_eq!(each("x,y\n5,1\nNone,2"), ["5", "-"]);
}

#[test]
fn a_column_that_is_empty_in_a_late_chunk_keeps_its_place() {
    assert_eq!(contents(&tables("1,2\n3,4\n,5\n", 2)[1]), "column1: -; column2: 5");
}

#[test]
fn an_unnamed_column_that_fills_after_the_first_chunk_is_not_lost() {
    for (text, place) in [
        ("a,,c\n1,,2\n3,,4\n5,,6\n7,8,9\n", "line 5, column 2"),
        ("1,2,\n3,4,\n5,6,van\n", "line 3, column 3"),
        (",1,2\n,3,4\n5,6,7\n", "line 3, column 1"),
    ] {
        assert_eq!(table(text).names().len(), 3);
        assert_fails(chunks(text, 2), &format!("{place}: the column has a value here, but was left out"));
    }
    // An index is left out in any case.
    assert_eq!(contents(&tables(",a,b\n,1,2\nlast,3,4\n", 1)[1]), "a: 3; b: 4");
}

#[test]
fn each_libsvm_chunk_has_its_own_width_and_first_index() {
    let describe = |data| match data {
        Data::Arrays(arrays) => (rows(&arrays.features), arrays.first_index),
        Data::Table(_) => panic!("not arrays"),
    };
    let read: Vec<_> = chunks("1 2:5\n# note\n-1 0:3 2:4\n", 1).unwrap().into_iter().map(describe).collect();
    assert_eq!(read, [(vec![vec![0.0, 5.0]], Some(1)), (vec![vec![3.0, 0.0, 4.0]], Some(0))]);
    assert_fails(chunks("1 1:1\n1 1:1\n1:1\n", 2), "line 3: some lines start with a label");
}

#[cfg(feature = "parquet")]
#[test]
fn parquet_chunks_count_rows_from_the_start_of_the_file() {
    for name in ["pandas", "polars", "gzip", "lz4"] {
        let read = tables(fixture(&format!("{name}.parquet")), 1);
        assert_eq!(
            (read.len(), &*contents(&read[2])),
            (3, "price: -2.25; doors: 4; body: 'coupé'"),
            "{name}"
        );
        assert_fails(read[1].numbers(0), "row 1 (counted from 0), column \"price\": the value is missing");
    }
}

#[test]
fn a_first_chunk_without_values_cannot_tell_a_margin_from_data() {
    let text = "NA,NA,\n1,2,\n3,4,\n";
    let cause = chunks(text, 1).err().unwrap();
    assert!(cause.contains("the first chunk has no value"), "{cause}");
    assert_eq!(chunks(text, 2).unwrap().len(), 2);
}

//! Parquet, as pandas, Polars and Arrow write it.

use crate::*;

#[test]
fn every_writer_and_codec_gives_the_same_table() {
    for name in ["pandas", "polars", "gzip", "lz4", "brotli"] {
        let bytes = fixture(&format!("{name}.parquet"));
        for read in [table(&bytes), table(gzip(&bytes))] {
            assert_eq!(contents(&read), "price: 1.5 - -2.25; doors: 2 4 4; body: 'van' - 'coupé'", "{name}");
            assert_fails(read.numbers(0), "row 1 (counted from 0), column \"price\": the value is missing");
        }
    }
    assert_fails(data(&fixture("gzip.parquet")[..200]), "the file is damaged");
}

#[test]
fn a_dictionary_cannot_claim_more_than_it_holds() {
    // The first page's header ends in its dictionary's: a structure whose first field is a count of 1.
    let mut bytes = fixture("lz4.parquet");
    let at = bytes.windows(3).position(|window| window == [0x4C, 0x15, 0x02]).unwrap();
    bytes.splice(at + 2..at + 3, [0xFE, 0xFF, 0xFF, 0xFF, 0x07]);
    assert_fails(data(bytes), "a dictionary claims 1073741823 values in 8 bytes");
}

#[test]
fn types_become_numbers_or_fail_when_asked_for() {
    let read = table(fixture("types.parquet"));
    let numbers = |name| read.numbers(read.find(name).unwrap());
    for (name, expected) in [
        ("flag", [1.0, 0.0]),
        ("large", [4e9, 1.0]),
        ("half", [0.5, -3.0]),
        ("money", [-12.34, 0.07]),
        ("digits", [1.5, 2.0]),
    ] {
        assert_eq!(numbers(name).unwrap(), expected, "{name}");
    }
    assert_fails(numbers("list"), "lists or records");
    assert_fails(numbers("record"), "lists or records");
    assert_fails(numbers("day"), "this is a date");
    assert_eq!(cells(read.column(read.find("day").unwrap()).unwrap()), ["18262", "18262"]);
}

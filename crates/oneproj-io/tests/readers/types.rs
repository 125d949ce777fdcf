//! What the cells of a column are taken for, and what changes that.

use oneproj_io::{Declared, Type};

use crate::*;

/// A column `x` of these cells, beside another.
fn column_of(cells: &str, set: impl FnOnce(&mut ReadOptions)) -> Table {
    let rows: String = cells.split('|').map(|cell| format!("\"{cell}\",k\n")).collect();
    table_with(format!("x,t\n{rows}"), set).unwrap()
}

fn declared(cells: &str, declared: Declared) -> Table {
    column_of(cells, |options| options.declared = vec![("X".into(), declared)])
}

fn shown(table: &Table) -> (Type, String) {
    (table.kind(0).unwrap(), cells(table.column(0).unwrap()).join(" "))
}

#[test]
fn untyped_text_is_sniffed() {
    for (cells, kind, expected) in [
        ("1|N/A|n/a|#N/A|None|<NA>|?|2", Type::Number, "1 - - - - - - 2"),
        ("a|None|N/A|NA", Type::Text, "'a' 'None' 'N/A' -"),
        ("True|FALSE||true", Type::Boolean, "1 0 - 1"),
        ("1970-01-03|1970-01-02 12:00|NaT|Jan 5, 1970|1969-12-31", Type::Date, "2 1.5 - 4 -1"),
        ("1970-01-02T07:00:00+01:00|1970-01-02T00:00:00Z", Type::Date, "1.25 1"),
        ("02/01/1970|13/01/1970", Type::Date, "1 12"),
        ("02/01/1970|01/13/1970", Type::Date, "31 12"),
        ("6:00|6:00 PM|36:00:00|-1 days +18:00:00|P2DT12H", Type::Time, "0.25 0.75 1.5 -0.25 2.5"),
        ("5-|7|0", Type::Number, "-5 7 0"),
        ("1.2.10|1.2.11", Type::Text, "'1.2.10' '1.2.11'"),
        (
            "a|b|c|d|20240101.0000010|2101.00010|2101.0001",
            Type::Text,
            "'a' 'b' 'c' 'd' '20240101.0000010' '2101.00010' '2101.0001'",
        ),
    ] {
        assert_eq!(shown(&column_of(cells, |_| ())), (kind, expected.into()), "{cells}");
    }
}

#[test]
fn a_guess_that_changes_values_is_not_made() {
    for (cells, expected) in [
        ("50-|60-", "may be a negative number or an open band"),
        (
            "01/02/2024|03/04/2024",
            "--date-order dmy to read it as 2024-02-01, or --date-order mdy to read it as 2024-01-02",
        ),
        ("13/01/2024|01/13/2024", "has another order of day and month"),
        ("13/01/24|14/01/24", "has a year of two digits"),
        ("2024-01-01 09:00|2024-01-01 09:00Z", "do not all name a time zone"),
        ("2024-01-01|2024-01-02|soon", "line 4, column \"x\": \"soon\" is not a date"),
    ] {
        assert_fails(column_of(cells, |_| ()).column(0), expected);
    }
    assert_eq!(shown(&column_of("02/01/1970", |options| options.has_month_first = Some(true))).1, "31");
    assert_fails(column_of("2024-01-01", |_| ()).numbers(0), "this is a date, where a number is needed");
}

#[test]
fn a_declared_type_wins() {
    let codes = "007|7|250.1|250.10|-0|1e3|2A|50-|12345678901234567891|0.123456789012340";
    let expected = codes.split('|').map(|code| format!("'{code}'")).collect::<Vec<_>>().join(" ");
    assert_eq!(shown(&declared(&format!("{codes}|NA"), Declared::As(Type::Text))).1, format!("{expected} -"));
    assert_eq!(shown(&declared("NA||EU", Declared::Levels)).1, "'NA' - 'EU'");
    assert_eq!(shown(&declared("1|0|yes|FALSE", Declared::As(Type::Boolean))).1, "1 0 1 0");
    assert_eq!(shown(&declared("50-|True", Declared::As(Type::Number))).1, "-50 1");
    assert_fails(declared("1|2", Declared::As(Type::Boolean)).column(0), "\"2\" is not true or false");
    assert_fails(declared("20240131", Declared::As(Type::Date)).column(0), "is not a date, which the model");
}

#[test]
fn the_user_can_add_marks_for_missing_values() {
    let marked = |cells| column_of(cells, |options| options.missing = vec!["-999".into(), "-".into()]);
    assert_eq!(shown(&marked("1|-999|-|-999.0")).1, "1 - - -");
    assert_eq!(shown(&marked("a|-|b|-999")).1, "'a' - 'b' -");
}

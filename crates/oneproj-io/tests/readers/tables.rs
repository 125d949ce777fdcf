//! Tables as people save them.

use std::path::Path;

use oneproj_io::{Data, EmptyRows, ReadOptions, read_data};

use crate::*;

const CLEAN: &str = "price,doors,body\n1250.5,2,coupé\n-0.25,4,van\n3,4,van\n";

#[test]
fn every_way_of_saving_gives_the_clean_table() {
    let utf16 = |bom: &str, order: fn(u16) -> [u8; 2]| {
        format!("{bom}{CLEAN}").encode_utf16().flat_map(order).collect()
    };
    let texts = [
        CLEAN,
        &CLEAN.replace(',', "\t"),
        &CLEAN.replace(',', "|"),
        &CLEAN.replace(',', "  "),
        &CLEAN.replace(',', " , "),
        &CLEAN.replace(',', "\u{A0},"),
        &CLEAN.replace(',', ";").replace('.', ","),
        &CLEAN.replace('\n', "\r\n"),
        &CLEAN.replace('\n', "\r"),
        &CLEAN.replace('\n', "\n\n,,\n"),
        &CLEAN.replace('\n', ",,\n"),
        &CLEAN.replacen('\n', ",\n", 1),
        &CLEAN.replace('é', "e\u{301}"),
        CLEAN.trim_end(),
        &format!("\u{FEFF}{CLEAN}"),
        &format!("sep=,\n{CLEAN}"),
        &format!("# {CLEAN}"),
        &format!("{}{CLEAN}# end\n", "# note, 1\n".repeat(300)),
        &format!("Cars sold\nExported:,2024,\n\n{CLEAN}"),
        &format!("Cars, vans, coupés\n\n{CLEAN}"),
        &format!("Cars, 2024, Q1\n{CLEAN}"),
        "Sales, 2024, Q1\nNorth, South, East\nprice;doors;body\n1.250,5;2;coupé\n-0,25;4;van\n3;4;van",
        "price,doors,body\n\"1,250.5\", \"2\" ,\"coupé\"\n−0.25,4,van\n+3,4,van",
        "price,doors,body\n\"$1,250.50\",2,coupé\n($0.25),4,van\n$3,4,van",
        "price;doors;body\n1 250,5 €;2;coupé\n0,25 €-;４;van\n3 €;4;van",
        "\"\",\"price\",\"doors\",\"body\"\n\"1\",1250.5,2,coupé\n\"2\",-0.25,4,van\n\"3\",3,4,van",
        "\"price\" \"doors\" \"body\"\n\"1\" 1250.5 2 coupé\n\"2\" -0.25 4 van\n\"3\" 3 4 van",
        ",Unnamed: 0,price,doors,body\n0,0,1250.5,2,coupé\n1,1,-0.25,4,van\n2,2,3,4,van",
    ];
    let encoded = [
        gzip(CLEAN),
        [gzip(&CLEAN[..20]), gzip(&CLEAN[20..])].concat(),
        utf16("\u{FEFF}", u16::to_le_bytes),
        utf16("\u{FEFF}", u16::to_be_bytes),
    ];
    for bytes in texts.map(Vec::from).into_iter().chain(encoded) {
        let expected = "price: 1250.5 -0.25 3; doors: 2 4 4; body: 'coupé' 'van' 'van'";
        assert_eq!(contents(&table(&bytes)), expected, "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn a_workbook_gives_the_table_of_its_csv() {
    let read = table(fixture("cars.xlsx"));
    assert_eq!(contents(&read), "price: 1.5 - -2.25; doors: 2 4 4; body: 'van' - 'coupé'");
    assert_fails(read.numbers(0), "file, row 3, column \"price\": the value is missing");
}

#[test]
fn cells_keep_their_meaning() {
    for (text, expected) in [
        ("x,t\n1,a\n,?\nNA,null\nNaN,NA\nnull,Na\n?,", "x: 1 - - - - -; t: 'a' - - - 'Na' -"),
        ("x\n1\n\"\"\n2", "x: 1 - 2"),
        ("x\n1,5\n2,25", "x: 1.5 2.25"),
        ("x\n1 500\n2 250", "x: 1500 2250"),
        ("city\nNew York\nLos Angeles", "city: 'New York' 'Los Angeles'"),
        ("x;y\n7,1%;1'000\n0;12,34,567", "x: 0.071 0; y: 1000 1234567"),
        ("x,t\n1,\"a,\"\"b\"\"\r\nc\"\n2,5\" disk", "x: 1 2; t: 'a,\"b\"\nc' '5\" disk'"),
        ("x,t\n1,01\n2,1.0\n3,a\n4,b\n5,c", "x: 1 2 3 4 5; t: '01' '1.0' 'a' 'b' 'c'"),
        ("id,2019,2020\n1,5,6\n2,7,8", "id: 1 2; 2019: 5 7; 2020: 6 8"),
        ("0,1,2\n5,6,7", "0: 5; 1: 6; 2: 7"),
        ("a,,c\n1,2,3", "a: 1; column2: 2; c: 3"),
        ("PAR1,b\n1,2", "PAR1: 1; b: 2"),
        ("id\ttime\n1\t12:00", "id: 1; time: 0.5"),
        ("land,2019,2020\nat,5,6", "land: 'at'; 2019: 5; 2020: 6"),
    ] {
        assert_eq!(contents(&table(text)), expected, "{text}");
    }
}

#[test]
fn a_table_without_a_header_keeps_its_first_row() {
    assert_eq!(contents(&table("1,a\n2,b")), "column1: 1 2; column2: 'a' 'b'");
    assert_eq!(contents(&table("Title\n1,,\n2,3,4")), "column1: 1 2; column2: - 3; column3: - 4");
    assert_eq!(contents(&table("#1,5\n#2,6")), "column1: '#1' '#2'; column2: 5 6");
    assert_fails(table("1,2\n3,4").find("y"), "the file has no header");
}

#[test]
fn the_file_settles_a_decimal_mark_where_it_can() {
    for (text, expected) in [
        ("x;y\n1.234;1\n-2.500;2\n0.5;3", "x: 1.234 -2.5 0.5; y: 1 2 3"),
        ("x;y\n1.234;1\n-2.500;2\n7;3\n0,5;4", "x: 1234 -2500 7 0.5; y: 1 2 3 4"),
        ("x;y\n1.234;0,5", "x: 1234; y: 0.5"),
        ("x;y\n1,234;0,5", "x: 1.234; y: 0.5"),
        ("x,y\n\"1,234\",0.5", "x: 1234; y: 0.5"),
        ("x,y\n1.234,5", "x: 1.234; y: 5"),
    ] {
        assert_eq!(contents(&table(text)), expected, "{text}");
    }
}

#[test]
fn an_ambiguous_number_waits_for_the_user() {
    for (text, with_point, with_comma) in [
        ("x;y\n7;1\n1.234;2", 1.234, 1234.0),
        ("x\ty\n7\t1\n1,234\t2", 1234.0, 1.234),
        ("x,y\n7,1\n\"1,234\",2", 1234.0, 1.234),
        ("x,y\n7,\"1,5\"\n1.234,2", 1.234, 1234.0),
    ] {
        assert_fails(table(text).column(0), "line 3, column \"x\": \"1");
        assert_fails(table(text).column(0), &format!("--decimal . to read it as {with_point}, or"));
        for (mark, value) in [('.', with_point), (',', with_comma)] {
            let Ok(Data::Table(table)) = read_as(read_data, "file", text, &with_decimal(mark)) else {
                panic!()
            };
            assert_eq!(table.numbers(0).unwrap(), [7.0, value]);
        }
    }
    assert_fails(read_as(read_data, "file", CLEAN, &with_decimal(';')), "--decimal: ';' is no decimal mark");
}

#[test]
fn a_spoilt_column_fails_only_when_it_is_asked_for() {
    let spoilt = table("Title\r\nx,y,t\r\n\r\n1,1,\"a\r\nb\"\r\n2,n.a.,c\r\n3,3,d\r\n");
    assert_eq!(spoilt.numbers(0).unwrap(), [1.0, 2.0, 3.0]);
    assert_fails(spoilt.column(1), "line 6, column \"y\": \"n.a.\" is not a number");
    assert_fails(spoilt.labels(1), "\"n.a.\" is not a number");
    assert_fails(spoilt.matrix(&[0, 2]), "line 4, column \"t\": \"a\\nb\" is text");
    assert_fails(spoilt.column(3), "there are 3 columns");
    assert!(spoilt.origin().locate(2).ends_with("file, line 7"));

    assert_fails(table("x;y\n0.5;1\n0,5;2").column(0), "\"0,5\" has another decimal mark");
    assert_fails(table("x,y\n5%,1\n7,2").column(0), "\"7\" is not in the unit");
    assert_fails(table("x,y\n1,-\n2,-\n3,-\n4,5\n5,6").column(1), "\"-\" is not a number");
    assert_fails(table("x,y\n1,\n2,3").numbers(1), "line 2, column \"y\": the value is missing");
    assert_fails(table("x,y\n1,2\n2,1e999").numbers(1), "line 3, column \"y\": the value is infinite");
    let long: String = (0..9000).map(|row| format!("{row}.5,1\n")).collect();
    assert_fails(table(format!("x,y\n{long}oops,1")).column(0), "line 9002, column \"x\": \"oops\"");
}

#[test]
fn labels_may_mix_numbers_and_words() {
    let mixed = table("x,y\n1,01\n2,2\n3,other\n4,other\n5,01");
    assert_eq!(cells(mixed.labels(1).unwrap()), ["'01'", "'2'", "'other'", "'other'", "'01'"]);
    assert_fails(mixed.column(1), "\"other\" is not a number");
    assert_fails(table("x,y\n1,a\n2,").labels(1), "line 3, column \"y\": the value is missing");

    let sorted = table(format!("x,y\n{}{}1,01", "1,01\n".repeat(5000), "1,other\n".repeat(5000)));
    assert!(matches!(sorted.labels(1), Ok(Column::Text { levels, .. }) if levels == &["01", "other"]));
}

#[test]
fn names_are_found_or_hinted() {
    let named = table("Net  Price,x,X,twin,twin,carat\n1,2,3,4,4,5");
    let found = [" net price", "x", "X", "twin"].map(|name| named.find(name).unwrap());
    assert_eq!(found, [0, 1, 2, 3]);
    assert_fails(named.find("karat"), "there is no column \"karat\"; did you mean \"carat\"?");
    assert_fails(named.find("zzz"), "the columns are \"Net  Price\", \"x\"");
    assert_fails(table("a,a\n1,2").find("a"), "columns 1 and 2 both answer to \"a\"");
    assert_eq!(rows(&named.matrix(&[5, 1]).unwrap()), [[5.0, 2.0]]);
}

#[test]
fn a_broken_file_says_where_and_why() {
    let whole = gzip(CLEAN);
    for (bytes, expected) in [
        (&b""[..], "file: there are no rows"),
        (b"x,y\n", "file: there are no rows below the header"),
        (b"x,y\n1,2\n3\n4,5", "file, line 3: the row has 1 cell, but line 1 has 2"),
        (b"t,x\na,1,5\nb,2,5", "file, line 2: the row has 3 cells, but line 1 has 2"),
        (b"x,t\n1,a\n2,\"b\n3,c", "file, line 3: a quote opens a cell and is not closed"),
        (b"x,t\n1,\"a\n2,\"b\"\n3,c", "file, line 2: a quote opens a cell and is not closed"),
        (b"t,x\na,1\nb,2\nTotal,3", "file, line 4: the last row starts with \"Total\""),
        (b"\xD0\xCF\x11\xE0\xA1\xB1", "save it as a plain .xlsx or CSV"),
        (b"\x7FELF\x02\0\0\0", "no text"),
        (&whole[..whole.len() - 9], "file: the file is cut short"),
    ] {
        assert_fails(data(bytes), expected);
    }
    assert_fails(
        read_data(Path::new("absent.csv"), &ReadOptions::default()),
        "absent.csv: there is no such file",
    );
}

#[test]
fn lines_may_cross_and_outgrow_the_buffer() {
    // With rows of five bytes, a block of any power of two ends between some CR and its LF.
    let tall = table(format!("x,y\r\n{}", "1,2\r\n".repeat(100_000)));
    assert!(tall.origin().locate(99_999).ends_with("line 100001"));
    let names: Vec<_> = (0..30_000).map(|col| format!("c{col}")).collect();
    let wide = table(format!("{}\n{}9\n", names.join(","), "0,".repeat(29_999)));
    assert_eq!(wide.numbers(wide.find("c29999").unwrap()).unwrap(), [9.0]);
}

#[test]
fn another_encoding_is_named_and_never_guessed() {
    let latin: Vec<u8> = CLEAN.replace('\n', "\r\n").chars().map(|letter| letter as u8).collect();
    let wide: Vec<u8> = CLEAN.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let read = |bytes: &[u8], name: &str| table_with(bytes, |options| options.encoding = Some(name.into()));
    assert_fails(data(&latin), "file, line 2: the text is not UTF-8; name its encoding, as in --encoding");
    assert_fails(data(&wide), "--encoding");
    let marked = format!("\u{FEFF}{CLEAN}");
    for (bytes, name) in [(&*latin, "latin1"), (&wide, "UTF-16LE"), (marked.as_bytes(), "windows-1250")] {
        assert_eq!(contents(&read(bytes, name).unwrap()), contents(&table(CLEAN)), "{name}");
    }
    assert_fails(read(&latin, "shift_jis"), "line 2: the text is not in the encoding");
    assert_fails(read(&latin, "klingon"), "--encoding: \"klingon\" is no known encoding");
    // Some letter lies across each border between two blocks.
    let long = format!("x,t\n{}", "1,éé\n".repeat(60_000));
    assert_eq!(table(&long).rows(), 60_000);
    assert_fails(data([long.as_bytes(), b"1,\xC3"].concat()), "line 60002: the text is not UTF-8");
}

#[test]
fn the_user_can_say_where_the_header_is() {
    let read = |text: &str, line| table_with(text, |options| options.header = Some(line));
    assert_eq!(contents(&read("a;b;c\n\"\n7,5\n1,2", 3).unwrap()), "7: 1; 5: 2");
    assert_eq!(contents(&read("a,b\nc,d", 0).unwrap()), "column1: 'a' 'c'; column2: 'b' 'd'");
    assert_fails(read("title\nx,y\n1,2\n3", 2), "line 4: the row has 1 cell, but line 2 has 2");
    assert_fails(read("x\n1", 9), "there are no rows from the line that --header names");
}

#[test]
fn empty_rows_can_be_kept() {
    for (text, rule, expected) in [
        ("x,t\n,\n1,a\n\n\"\", \n2,b\n,\n", EmptyRows::Kept, "x: - 1 - 2 -; t: - 'a' - 'b' -"),
        ("x,t\n,\n1,a\n\n,\n2,b\n,\n", EmptyRows::Inner, "x: - 1 - 2; t: - 'a' - 'b'"),
        ("x\n1\n\n2\n\n", EmptyRows::Kept, "x: 1 - 2 -"),
        ("x,t\n,\n", EmptyRows::Kept, "x: -; t: -"),
    ] {
        assert_eq!(
            contents(&table_with(text, |options| options.empty_rows = rule).unwrap()),
            expected,
            "{text}"
        );
    }
    let hidden = table_with("t,x\na,1\nb,2\nTotal,3\n,\n", |options| options.empty_rows = EmptyRows::Kept);
    assert_fails(hidden, "line 4: the last row starts with");
}

#[test]
fn a_last_row_of_sums_is_known_in_any_language() {
    let above = "town,x,y\na,1,2\nb,2,3.5\na,3,5\n";
    for last in ["Summe,6,10.5", "合計,6,10.5", ",6,10.5"] {
        assert_fails(data(format!("{above}{last}")), "line 5: the last row holds the sums of the others");
    }
    for last in ["b,6,10.5", "c,6,4", ",5,10"] {
        assert_eq!(table(format!("{above}{last}")).rows(), 4);
    }
    assert_eq!(matrix(format!("{above}c,6,10.5")).unwrap().matrix.rows(), 4);
}

#[test]
fn threads_change_nothing() {
    let row = |row: usize| {
        let note = if row % 50_000 == 7 { "\"1,2,a\n3,4,\"\"b\n\"".into() } else { format!("n{}", row % 9) };
        format!("{},{},{note}\n", row as f64 / 7.0, row % 1000)
    };
    let text = format!("x,k,note\n{}", (0..300_000).map(row).collect::<String>());
    let [one, three] = [1, 3].map(|threads| table_with(&text, |options| options.threads = threads).unwrap());
    assert!(one.numbers(0).unwrap().iter().copied().eq((0..300_000).map(|row| f64::from(row) / 7.0)));
    assert!((0..3).all(|index| one.column(index).unwrap() == three.column(index).unwrap()));
    assert!(three.origin().locate(299_999).ends_with("line 300013"));
}

#[test]
fn a_cell_has_a_limit() {
    assert_fails(
        data(format!("x,t\n{}2,{}\n", "1,a\n".repeat(50), "a".repeat(1 << 25))),
        "line 52: a cell is longer",
    );
}

//! Seeded round trips, and damage that must end in a value or a message.

use oneproj_io::{read_data, read_matrix, read_vector, write_npy};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::*;

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(2012),
        failure_persistence: None,
        ..ProptestConfig::with_cases(cases)
    }
}

fn matrices() -> impl Strategy<Value = Vec<Vec<f64>>> {
    let entry = prop_oneof![Just(0.0), (-9..9).prop_map(f64::from), -1e4..1e4, proptest::num::f64::NORMAL];
    (1..7_usize).prop_flat_map(move |cols| vec(vec(entry.clone(), cols), 1..7))
}

fn originals() -> Vec<Vec<u8>> {
    let texts = [
        "Title\n\n,x,\"t\"\n0,\"1,234.5\",\"a\nb\"\n1,NA,é\n2,7%,c\n",
        "x;y\r\n1.234;0,5\r\n2.345;(3)\r\n",
        "\"a\"\n\"1\" 0.5\n\"2\" 1 234\n",
        "1 qid:1 1:0.5 3:2 # c\n-1 0:1\n",
        "%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n1 1 2\n3 1 -1\n",
        "%%MatrixMarket matrix array real skew-symmetric\n2 2\n1\n",
    ];
    let mut array = Vec::new();
    write_npy(&mut array, &[2, 2], &[1.0, 2.0, 3.0, 4.0]).unwrap();
    let utf16 = format!("\u{FEFF}{}", texts[1]).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files = [
        "labelled.npz",
        "lone.npz",
        "csr.npz",
        "coo.npz",
        "bsr.npz",
        "dia.npz",
        "polars.parquet",
        "types.parquet",
        "cars.xlsx",
    ];
    texts.map(Vec::from).into_iter().chain([array, utf16, gzip(texts[0])]).chain(files.map(fixture)).collect()
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_matrix_survives_every_format(expected in matrices()) {
        let (height, width) = (expected.len(), expected[0].len());
        let mut npy = Vec::new();
        write_npy(&mut npy, &[height, width], &expected.concat()).unwrap();
        let mut market = format!("%%MatrixMarket matrix coordinate real general\n{height} {width} {}\n", height * width);
        let (mut libsvm, mut csv) = (String::new(), String::new());
        for (row, values) in expected.iter().enumerate() {
            libsvm += "\n1";
            for (col, value) in values.iter().enumerate() {
                market += &format!("{} {} {value:e}\n", row + 1, col + 1);
                libsvm += &format!(" {}:{value}", col + 1);
            }
            csv += &(values.iter().map(|value| format!("{value:?}")).collect::<Vec<_>>().join(",") + "\n");
        }
        let first = matrix(npy).unwrap().matrix;
        prop_assert_eq!(rows(&first), expected);
        prop_assert_eq!(&matrix(market).unwrap().matrix, &first);
        prop_assert_eq!(&matrix(csv).unwrap().matrix, &first);
        prop_assert_eq!(&arrays(libsvm).features, &first);
    }

    #[test]
    fn a_table_survives_another_library_s_writer(
        records in vec((-1e7..1e7, "k[a-c ,;|\t\"\né]{0,6}z"), 1..20),
        delimiter in select(&b",;\t"[..]),
        mark in select(&['.', ','][..]),
        is_crlf: bool,
    ) {
        let end = if is_crlf { csv::Terminator::CRLF } else { csv::Terminator::Any(b'\n') };
        let mut writer = csv::WriterBuilder::new().delimiter(delimiter).terminator(end).from_writer(Vec::new());
        writer.write_record(["x", "note"]).unwrap();
        for (value, note) in &records {
            writer.write_record([&f64::to_string(value).replace('.', &mark.to_string()), note]).unwrap();
        }
        let read = table(writer.into_inner().unwrap());
        let (values, notes): (Vec<f64>, Vec<_>) = records.iter().map(|(value, note)| (value, format!("'{note}'"))).unzip();
        prop_assert_eq!(read.names(), ["x", "note"]);
        prop_assert_eq!(read.numbers(0).unwrap(), values);
        prop_assert_eq!(cells(read.column(1).unwrap()), notes);
    }

    #[test]
    fn a_numeral_keeps_its_value_and_its_spelling(numerals in vec("-?[0-9]{1,14}(\\.[0-9]{0,9})?", 1..12)) {
        let text = |more: &str| format!("x,y\n{}{more}", numerals.iter().map(|it| format!("{it},0.5\n")).collect::<String>());
        let expected: Vec<f64> = numerals.iter().map(|it| it.parse().unwrap()).collect();
        prop_assert_eq!(table(text("")).numbers(0).unwrap().to_vec(), expected);
        let among_words = table(text(&(0..20).map(|at| format!("w{at},1\n")).collect::<String>()));
        for (read, numeral) in cells(among_words.column(0).unwrap()).iter().zip(&numerals).filter(|it| it.1.len() < 9) {
            prop_assert_eq!(read.trim_matches('\''), numeral);
        }
    }

    #[test]
    fn grouped_numbers_are_right_or_called_ambiguous(
        thousandths in vec(prop_oneof![0..5_000_000_u64, (0..9_000_u64).prop_map(|whole| whole * 1000)], 1..5),
        (mark, grouper) in select(&[('.', ','), (',', '.'), (',', '\u{A0}'), ('.', '\'')][..]),
    ) {
        let spell = |value: &u64| {
            let (thousands, ones, fraction) = (value / 1_000_000, value / 1000 % 1000, value % 1000);
            let whole = if thousands > 0 { format!("{thousands}{grouper}{ones:03}") } else { ones.to_string() };
            if fraction > 0 { format!("{whole}{mark}{fraction:03};a\n") } else { format!("{whole};a\n") }
        };
        let text = format!("x;t\n{}", thousandths.iter().map(spell).collect::<String>());
        let expected: Vec<_> = thousandths.iter().map(|&value| value as f64 / 1e3).collect();
        match table(&text).numbers(0) {
            Ok(values) => prop_assert_eq!(values, &expected),
            Err(error) => prop_assert!(error.to_string().contains("is ambiguous")),
        }
        let Ok(Data::Table(told)) = read_as(read_data, "file", text, &with_decimal(mark)) else { panic!() };
        prop_assert_eq!(told.numbers(0).unwrap(), expected);
    }
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn damage_gives_a_value_or_a_message(
        mut bytes in select(originals()),
        edits in vec((0..4, any::<Index>(), prop_oneof![any::<u8>(), select(&b"\n\",;. :#-019"[..])]), 1..5),
    ) {
        for (kind, place, byte) in edits {
            let at = place.index(bytes.len());
            match kind {
                0 => bytes.insert(at, byte),
                1 => bytes.truncate(at + 1),
                _ => bytes[at] = byte,
            }
        }
        let options = ReadOptions::default();
        let data = read_as(read_data, "file", &bytes, &options);
        if let Ok(Data::Table(table)) = &data {
            for index in 0..table.names().len() {
                prop_assert!(table.column(index).map_or(true, |column| column.rows() == table.rows()));
                prop_assert!(table.numbers(index).map_or(true, |values| values.iter().all(|value| value.is_finite())));
            }
        }
        let errors = [data.err(), read_as(read_matrix, "file", &bytes, &options).err(), read_as(read_vector, "file", &bytes, &options).err()];
        for message in errors.into_iter().flatten() {
            prop_assert!(message.starts_with("file"), "{}", message);
        }
    }
}

//! What holds of the data of `linear`, `shape` and `metric` alike, and of the rows that their models are applied to.

use std::fs::File;

use oneproj_io::{Data, ReadOptions, read_data, read_matrix};

use crate::support::{Folder, Run, assert_close, csv, gzip, npy, npy_of};

const JOBS: [&str; 3] = ["linear", "shape", "metric"];
const STREAMS: [&str; 3] = ["", "--stream", "--one-pass"];

/// The columns `a,b,y`, as `fixtures/rows.parquet` also holds them. Every type of number holds these exactly.
const ROWS: [[f64; 3]; 6] =
    [[1.0, 4.0, 0.0], [2.0, 0.0, 0.0], [0.0, 2.0, 0.0], [4.0, 1.0, 1.0], [8.0, 4.0, 1.0], [2.0, 8.0, 1.0]];

fn libsvm(first: usize) -> String {
    ROWS.map(|[a, b, y]| format!("{y} qid:3 {first}:{a} {}:{b} # a comment\n", first + 1)).concat()
}

fn piped(folder: &Folder, line: &str, file: &str) -> String {
    let run = Run::from(folder.command(line).stdin(File::open(folder.path(file)).unwrap()).output().unwrap());
    assert_eq!(run.code, Some(0), "{line}: {run:?}");
    run.stdout
}

#[test]
fn every_format_gives_the_same_model_and_the_same_predictions() {
    let (table, features) = (csv("a,b,y", ROWS), ROWS.map(|[a, b, _]| [a, b]));
    let (features, folder) = (features.as_flattened(), Folder::with(&table));
    folder.write("data.tsv", table.replace(',', "\t"));
    folder.write("data.csv.gz", gzip(&table));
    folder.write("data.parquet", include_bytes!("../fixtures/rows.parquet"));
    folder.write("one.svm", libsvm(1));
    folder.write("zero.svm.gz", gzip(libsvm(0)));
    folder.write_npz(
        "data.npz",
        &[("X", npy("(6, 2)", features)), ("y", npy("(6,)", &ROWS.map(|row| row[2])))],
    );
    let singles: Vec<u8> = features.iter().flat_map(|&cell| (cell as f32).to_le_bytes()).collect();
    folder.write("X.npy", npy_of("<f4", "(6, 2)", &singles));

    for job in JOBS {
        folder.succeed(&format!("{job} data.csv --target y -o model"));
        let expected = folder.succeed("apply model data.csv");
        assert_eq!(folder.succeed("apply model X.npy"), expected, "{job}");
        let tables = ["data.tsv", "data.csv.gz", "data.parquet"].map(|file| (file, "--target y"));
        for (file, flags) in
            tables.into_iter().chain(["one.svm", "zero.svm.gz", "data.npz"].map(|file| (file, "")))
        {
            folder.succeed(&format!("{job} {file} {flags} -o model"));
            assert_eq!(folder.succeed(&format!("apply model {file}")), expected, "{job} {file}");
            piped(&folder, &format!("{job} - {flags} -o model"), file);
            assert_eq!(piped(&folder, "apply model -", file), expected, "{job} - < {file}");
        }
    }
}

#[test]
fn data_that_is_mostly_zeros_is_sparse_in_every_format() {
    let mut cells = [0.0; 16];
    cells[15] = 2.0;
    let folder = Folder::with(csv("a,b,c,d", cells.chunks(4)));
    folder.write("data.svm", "1\n1\n1\n1 4:2\n");
    folder
        .write("data.mtx", format!("%%MatrixMarket matrix array real general\n4 4\n{}2\n", "0\n".repeat(15)));
    folder.write("data.npy", npy("(4, 4)", &cells));
    folder.write_npz("data.npz", &[("X", npy("(4, 4)", &cells))]);
    folder.write("data.parquet", include_bytes!("../fixtures/zeros.parquet"));
    for kind in ["csv", "svm", "mtx", "npy", "npz", "parquet"] {
        let (path, options) = (folder.path(&format!("data.{kind}")), ReadOptions::default());
        let features = match read_data(&path, &options).unwrap() {
            Data::Table(table) => table.matrix(&[0, 1, 2, 3]).unwrap(),
            Data::Arrays(arrays) => arrays.features,
        };
        assert!(features.is_sparse() && features.stored() == 1, "{kind}");
        assert!(kind == "svm" || read_matrix(&path, &options).unwrap().matrix == features, "{kind}");
    }
}

#[test]
fn bad_rows_are_located_however_they_are_read() {
    for (row, flags, words) in [
        ("5o,1,1,1", "", &["line 8", "\"a\"", "\"5o\""][..]),
        ("1,-inf,1,1", "", &["line 8", "\"b\"", "inf"]),
        ("1,1,?,1", "", &["line 8", "\"y\"", "missing"]),
        ("1,1,1,-2", "--weight w", &["line 8", "weight", "-2"]),
    ] {
        let folder = Folder::with(csv("a,b,y,w", ROWS.map(|[a, b, y]| [a, b, y, 1.0])) + row);
        folder.write("model", "precious");
        for (job, stream) in JOBS.into_iter().flat_map(|job| STREAMS.map(|stream| (job, stream))) {
            let line = format!("{job} data.csv --target y {flags} {stream} -o model");
            folder.refuse(&line, &[words, &["data.csv"]].concat());
        }
    }
}

#[test]
fn a_bad_entry_of_an_array_is_located() {
    let folder = Folder::with("");
    for (entry, word) in [(f64::NAN, "NaN"), (f64::INFINITY, "inf")] {
        let features = npy("(3, 2)", &[0.0, 1.0, 2.0, 3.0, 4.0, entry]);
        folder.write_npz("data.npz", &[("X", features), ("y", npy("(3,)", &[0.0, 0.0, 1.0]))]);
        // To a shape model NaN is a missing value.
        for job in JOBS.into_iter().filter(|&job| job != "shape" || !entry.is_nan()) {
            folder.refuse(&format!("{job} data.npz -o model"), &["data.npz", "row 2", "column 1", word]);
        }
    }
}

#[test]
fn apply_finds_columns_by_name_and_keeps_the_rows() {
    let folder = Folder::with(csv("a,b,y", ROWS));
    let order = [5, 0, 0, 3, 1];
    folder.write("new.csv", csv("B,other,a", order.map(|row| [ROWS[row][1], 7.0, ROWS[row][0]])));
    folder.write("short.csv", "a,y\n1,0\n");
    folder.write("spoilt.csv", "a,b\n1,1\n2,2\n3,n.a.\n4,4\n");
    for job in JOBS {
        folder.succeed(&format!("{job} data.csv --target y -o model"));
        let all = folder.succeed("apply model data.csv");
        let all: Vec<&str> = all.lines().skip(1).collect();
        assert_ne!(all[0], all[5], "{job}");
        assert!(folder.succeed("apply model new.csv").lines().skip(1).eq(order.map(|row| all[row])), "{job}");
        folder.refuse("apply model short.csv -o out.csv", &["short.csv", "\"b\""]);
        folder.refuse("apply model spoilt.csv -o out.csv", &["spoilt.csv", "line 4", "\"n.a.\""]);
    }
}

/// Each new row lacks one end of the model's columns, so it cannot tell where they begin or how many there are.
#[test]
fn a_model_remembers_the_first_index_and_the_width_of_libsvm_data() {
    for first in [0, 1] {
        let folder = Folder::with(libsvm(first));
        for (job, (entry, cells)) in
            JOBS.into_iter().flat_map(|job| [(job, (0, [3.0, 0.0])), (job, (1, [0.0, 3.0]))])
        {
            folder.succeed(&format!("{job} data.csv -o model"));
            folder.write("new.svm", format!("0 {}:3\n", first + entry));
            folder.write("new.npy", npy("(1, 2)", &cells));
            let [found, expected] =
                ["svm", "npy"].map(|kind| folder.numbers(&format!("apply model new.{kind}")));
            assert_close(&found, &expected, 1e-12);
        }
    }
}

#[test]
fn no_name_level_or_label_becomes_a_formula() {
    let folder = Folder::with("=a,@b,+kind,y\n1,4,-u,=p\n2,0,=v,=p\n4,1,-u,@q\n8,4,=v,@q\n");
    for (fit, quoted) in [
        ("linear --loss logistic --l2 1 --features =a,@b", &["'=a", "'@b", "'=p", "'@q"][..]),
        (
            "shape --loss logistic --smoothness 0.1 --interact =a,+kind",
            &["'=a", "'+kind", "'-u", "'=v", "'=p"],
        ),
        ("metric --features =a,@b", &["'=a", "'@b"]),
    ] {
        folder.succeed(&format!("{fit} data.csv --target y -o model"));
        folder.succeed("show model --csv table.csv");
        let text = folder.text("table.csv") + &folder.succeed("apply model data.csv");
        let is_live = |cell: &str| cell.starts_with(['=', '+', '-', '@']) && cell.parse::<f64>().is_err();
        assert!(!text.split([',', '\n', '"']).any(is_live), "{text}");
        assert!(quoted.iter().all(|cell| text.contains(cell)), "{text}");
    }
}

/// The second is one of the processor's, so a busy machine does not matter.
#[test]
fn a_job_that_cannot_fit_is_refused_within_a_second() {
    let folder = Folder::with(csv("a,b,c,d,y", (0..1000).map(|row| [f64::from(row); 5]))).with_ulimit("-t 1");
    folder.write("wide.svm", "1 1:1\n2 4000000000:1\n1 2:1\n");
    folder
        .write("square.svm", (1..=100_000).map(|row| format!("{} {row}0:1\n", row % 2)).collect::<String>());
    folder.write("square.mtx", "%%MatrixMarket matrix coordinate real symmetric\n1000000 1000000 1\n1 1 1\n");
    for stream in STREAMS {
        for job in JOBS {
            folder.refuse(&format!("{job} wide.svm {stream} -o model"), &["4000000000", "GB"]);
        }
        let lattice = format!("shape data.csv --target y --interact a,b,c,d --knots 1000 {stream} -o model");
        folder.refuse(&lattice, &["e12 effects", "GB"]);
    }
    folder.refuse("metric square.svm -o model", &["1000000 features", "GB"]);
    for set in ["psd", "correlation", "spectral-ball"] {
        folder.refuse(&format!("project {set} square.mtx -o out.csv"), &["1000000 x 1000000", "GB"]);
    }
}

/// Random features, with labels of two classes.
fn write_rows(folder: &Folder, rows: usize, cols: usize) {
    let mut random = fastrand::Rng::with_seed(4);
    let features: Vec<f64> = (0..rows * cols).map(|_| random.f64()).collect();
    let labels: Vec<f64> = (0..rows).map(|row| (row % 2) as f64).collect();
    let arrays =
        [("X", npy(&format!("({rows}, {cols})"), &features)), ("y", npy(&format!("({rows},)"), &labels))];
    folder.write_npz("data.npz", &arrays);
}

/// The data are small, and what would not fit is the triplets of all the rows.
#[cfg(target_os = "linux")]
#[test]
fn the_estimate_of_memory_counts_what_the_solver_builds() {
    let folder = Folder::with("").with_ulimit("-d 400000");
    write_rows(&folder, 250_000, 1);
    folder.refuse("metric data.npz --threads 1 -o model", &["--stream", "GB of memory"]);
}

/// The Hessian of all these curves would take gigabytes.
#[test]
fn a_shape_on_few_rows_of_many_columns_forms_no_hessian() {
    let folder = Folder::with("").with_ulimit("-d 400000");
    write_rows(&folder, 40, 2000);
    folder.succeed("shape data.npz --smoothness 1 --steps 3 --threads 1 -o model");
}

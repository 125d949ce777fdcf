//! `--stream`, on more rows than the sample holds. With so few features, that is 4,096.

use fastrand::Rng;

use super::{Metric, Rows, blobs, table};
use crate::support::{Folder, assert_close};

fn sorted(mut rows: Rows) -> Rows {
    rows.sort_by(|a, b| a.last().unwrap().total_cmp(b.last().unwrap()));
    rows
}

fn assert_same_metric(found: &Metric, expected: &Metric, rows: &Rows, tolerance: f64) {
    let ratio =
        |pair: &[Vec<f64>]| found.distance(&pair[0], &pair[1]) / expected.distance(&pair[0], &pair[1]);
    assert_close(&rows[..40].chunks(2).map(ratio).collect::<Vec<_>>(), &[1.0; 20], tolerance);
}

#[test]
fn order_chunks_and_repeats_do_not_change_the_metric() {
    let rows = blobs(9000, 8, 3, 3.0, 1);
    let folder = Folder::with(table(&rows));
    folder.write("sorted.csv", table(&sorted(rows.clone())));
    let shuffled = Metric::converged(&folder, "data.csv --target y --stream");
    assert!(shuffled.report["projections"] == 1 && shuffled.report["passes"] == 1.0, "{}", shuffled.report);
    assert!(shuffled.report["objective"].is_null() && shuffled.warnings() == "[]", "{}", shuffled.report);
    assert!(folder.succeed("show model").contains(&format!("({} tuples)", 4096 * 30)));
    let twice = Metric::converged(&folder, "sorted.csv sorted.csv --target y --chunk-rows 700");
    assert_same_metric(&twice, &shuffled, &rows, 1e-3);
}

#[test]
fn the_prior_is_that_of_all_rows_and_not_of_the_sample() {
    // The classes are one standard deviation apart along the first of 20 features. So the share of the
    // discriminant that strays from it is about 76 / rows: 0.0013 for all, and 0.019 for the sample.
    let mut random = Rng::with_seed(1);
    let mut row = |class: f64| {
        let cell = |col| random.u32(..1000) as f64 + if col == 0 { 289.0 * class } else { 0.0 };
        (0..20).map(cell).chain([class]).collect()
    };
    let rows: Rows = (0..60_000).map(|at| row(f64::from(at >= 30_000))).collect();
    let metric = Metric::converged(&Folder::with(table(&rows)), "data.csv --target y --stream --dim 1");
    let squares: Vec<_> = metric.components[0].iter().map(|entry| entry * entry).collect();
    assert!(squares[1..].iter().sum::<f64>() < 0.008 * squares[0], "{squares:?}");
}

#[test]
fn a_libsvm_file_may_widen_and_gain_classes_as_it_goes() {
    // Class `c` has no feature beyond `4 + 2 c`, and only the last class has the index 0.
    let mut rows = sorted(blobs(600, 9, 3, 4.0, 1));
    let mut text = String::new();
    for row in &mut rows {
        let class = row[9] as usize;
        let is_present = |col: usize| col <= 4 + 2 * class && (col > 0 || class == 2);
        (0..9).filter(|&col| !is_present(col)).for_each(|col| row[col] = 0.0);
        let cells = (0..9).filter(|&col| is_present(col)).map(|col| format!(" {col}:{}", row[col]));
        text += &format!("{class}{}\n", cells.collect::<String>());
    }
    let folder = Folder::with("");
    folder.write("data.svm", text);
    let [whole, chunked] =
        [1000, 50].map(|rows| Metric::converged(&folder, &format!("data.svm --chunk-rows {rows}")));
    assert_eq!(chunked.components[0].len(), 9);
    assert_same_metric(&chunked, &whole, &rows[560..].to_vec(), 1e-3);
}

#[test]
fn a_stopped_run_resumes_to_the_same_bits() {
    let folder = Folder::with(table(&blobs(5000, 6, 3, 3.0, 1)));
    let flags = "data.csv --target y --chunk-rows 500 --threads 1";
    let stopped = Metric::fit(&folder, &format!("{flags} --checkpoint saved --max-time 0"));
    assert!(
        stopped.report["status"] == "time_limit" && stopped.warnings().contains("first 500 rows"),
        "{}",
        stopped.report
    );
    let resumed = Metric::converged(&folder, &format!("{flags} --checkpoint saved"));
    assert_eq!(resumed.components, Metric::converged(&folder, flags).components);
}

/// As if a later release cut its chunks elsewhere: the saved run's were of 20 rows, and its flags say 30.
#[test]
fn a_checkpoint_that_counts_other_chunks_is_refused() {
    let folder = Folder::with(table(&blobs(90, 3, 3, 3.0, 1)));
    Metric::fit(&folder, "data.csv --target y --chunk-rows 20 --checkpoint saved --max-time 0");
    let mut saved = folder.read("saved");
    let at = saved.windows(15).position(|window| window == b"--chunk-rows\xa220").unwrap();
    saved[at + 13] = b'3';
    let (body, sum) = saved.split_last_chunk_mut().unwrap();
    let mut crc = flate2::Crc::new();
    crc.update(body);
    *sum = crc.sum().to_le_bytes();
    folder.write("saved", saved);
    folder
        .refuse("metric data.csv --target y --chunk-rows 30 --checkpoint saved -o model", &["other chunks"]);
}

#[test]
fn a_given_prior_finds_its_columns_by_name_and_leaves_only_the_sample() {
    let rows = blobs(5000, 4, 3, 3.0, 1);
    let folder = Folder::with(table(&rows));
    let prior = Metric::converged(&folder, "data.csv --target y --stream --features x3,x2,x1,x0");
    folder.write("prior", folder.read("model"));
    let pulled = Metric::converged(&folder, "data.csv --target y --stream --prior prior --l2 1e6");
    let ratio = |pair: &[Vec<f64>]| pulled.distance(&pair[0], &pair[1]) / prior.distance(&pair[0], &pair[1]);
    assert!(rows[..40].chunks(2).all(|pair| (ratio(pair) / ratio(&rows) - 1.0).abs() < 1e-2));
    assert!(pulled.warnings().contains("4096 of the 5000 rows"), "{}", pulled.report);
}

#[test]
fn classes_that_are_single_points_stream_too() {
    let folder = Folder::with("a,b,y\n0,1,p\n0,1,p\n1,0,q\n1,0,q\n");
    let metric = Metric::converged(&folder, "data.csv --target y --chunk-rows 1");
    assert!(metric.distance(&[0.0, 1.0], &[1.0, 0.0]) > 0.0);
}

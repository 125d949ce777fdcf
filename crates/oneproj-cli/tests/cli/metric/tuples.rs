//! Metrics from triplets and pairs, against objectives and optima that are found another way.

use fastrand::Rng;

use super::{LABELLED, Metric, Rows, blobs, split, table};
use crate::support::{Folder, assert_close, csv};

/// Triplets of [`blobs`] with three classes, and a weight each.
fn triplets(rows: usize, count: usize) -> Vec<[f64; 4]> {
    let mut random = Rng::with_seed(5);
    let triplet = |_| {
        let (anchor, shift) = (random.usize(..rows), random.usize(1..3));
        let [positive, negative] = [(3 * random.usize(1..rows / 3)), 3 * random.usize(..rows / 3) + shift]
            .map(|step| (anchor + step) % rows);
        [anchor, positive, negative, random.usize(1..4)].map(|cell| cell as f64)
    };
    (0..count).map(triplet).collect()
}

fn with_triplets(rows: &Rows, triplets: &[[f64; 4]]) -> Folder {
    let folder = Folder::with(table(rows));
    folder.write("t.csv", csv("anchor,positive,negative,weight", triplets));
    folder
}

const TRIPLETS: &str = "data.csv --target y --triplets t.csv";

fn objective(metric: &Metric, rows: &Rows, triplets: &[[f64; 4]], loss: &str, l2: f64) -> f64 {
    let loss = |&[a, p, n, weight]: &[f64; 4]| {
        let excess = metric.distance(&rows[a as usize], &rows[p as usize])
            - metric.distance(&rows[a as usize], &rows[n as usize]);
        weight * if loss == "hinge" { (1.0 + excess).max(0.0) } else { excess.exp().ln_1p() }
    };
    let inner = |a: &Vec<f64>, b: &Vec<f64>| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>().powi(2);
    let norm: f64 =
        metric.components.iter().flat_map(|a| metric.components.iter().map(|b| inner(a, b))).sum();
    triplets.iter().map(loss).sum::<f64>() / triplets.iter().map(|triplet| triplet[3]).sum::<f64>()
        + l2 / 2.0 * norm
}

#[test]
fn one_triplet_has_its_closed_form() {
    // With M = diag(0, m), the hinge gives max(0, 1 - 4 m) + 10 m^2, which is least at m = 1 / 5.
    let folder = Folder::with("a,b\n1,0\n0,0\n0,2\n");
    folder.write("t.csv", "1,0,2\n");
    let metric = Metric::converged(&folder, "data.csv --triplets t.csv --loss hinge --l2 20 --tol 1e-5");
    let entries = [[1.0, 0.0], [0.0, 1.0]].map(|unit| metric.distance(&unit, &[0.0; 2]));
    assert_close(&entries, &[0.0, 0.2], 1e-3);
    assert!(
        metric.number("/lower_bound") <= 0.6 && metric.number("/objective") >= 0.6 - 1e-6,
        "{}",
        metric.report
    );
}

#[test]
fn the_objective_is_the_stated_one_and_block_agrees_with_projected() {
    let mostly_zeros = |rows: Rows| -> Rows {
        rows.iter()
            .map(|row| row.iter().map(|&cell| if cell.abs() > 7.0 { cell } else { 0.0 }).collect())
            .collect()
    };
    // Dense, sparse, and in the span of dense and of sparse rows.
    let wide = blobs(45, 200, 3, 8.0, 1);
    for rows in [
        blobs(150, 140, 3, 3.0, 1),
        mostly_zeros(blobs(150, 140, 3, 8.0, 1)),
        wide.clone(),
        mostly_zeros(wide),
    ] {
        let triplets = triplets(rows.len(), 1500);
        let folder = with_triplets(&rows, &triplets);
        for (loss, l2) in [("logistic", 100.0), ("logistic", 1e4), ("hinge", 1e4)] {
            let flags = format!("{TRIPLETS} --loss {loss} --l2 {l2}");
            let [block, exact] = ["", "--method projected --tol 3e-4"]
                .map(|more| Metric::converged(&folder, &format!("{flags} {more}")));
            let [found, optimum] =
                [&block, &exact].map(|metric| objective(metric, &rows, &triplets, loss, l2));
            assert_close(&[block.number("/objective") / found], &[1.0], 1e-5);
            assert!(
                block.number("/lower_bound") <= optimum && found <= optimum * 1.001,
                "{optimum}: {}",
                block.report
            );
        }
    }
}

#[test]
fn a_weak_penalty_still_takes_one_projection() {
    let (rows, triplets) = (blobs(300, 140, 3, 3.0, 1), triplets(300, 3000));
    let folder = with_triplets(&rows, &triplets);
    for flags in ["", "--loss hinge"] {
        assert_eq!(Metric::converged(&folder, &format!("{TRIPLETS} {flags}")).report["projections"], 1);
    }
    for (loss, l2) in [("logistic", 1.0), ("logistic", 0.01), ("hinge", 100.0)] {
        let flags = format!("{TRIPLETS} --loss {loss} --l2 {l2}");
        let [metric, finer] =
            ["", "--tol 2e-4 --seed 1"].map(|more| Metric::fit(&folder, &format!("{flags} {more}")));
        let [found, optimum] = [&metric, &finer].map(|metric| objective(metric, &rows, &triplets, loss, l2));
        let report = &metric.report;
        assert!(report["status"] == "converged" && report["projections"] == 1, "{flags}: {report}");
        assert!(metric.number("/lower_bound") <= optimum && found <= optimum * 1.001, "{optimum}: {report}");
    }
}

#[test]
fn a_factor_gains_the_columns_that_it_lacks() {
    // Each row has a feature of its own and must move away from the first, so the optimum has full rank.
    let row = |row: usize| {
        (0..=200).map(|col| if col + 1 == row { 1.0 + row as f64 / 50.0 } else { 0.0 }).collect()
    };
    let rows: Rows = (0..=200).map(row).collect();
    let outward = (1..=200).map(|row| [0, 0, row, 10].map(f64::from));
    let triplets: Vec<_> = outward.chain(triplets(201, 200)).collect();
    let metric = Metric::converged(&with_triplets(&rows, &triplets), &format!("{TRIPLETS} --l2 1e-4"));
    // Quasi-Newton steps begin by step 25, on 128 columns.
    assert!(metric.number("/steps") > 25.0 && metric.components.len() > 150, "{}", metric.components.len());
    assert!(metric.report["projections"] == 1, "{}", metric.report);
}

#[test]
fn a_large_offset_among_sparse_features_costs_no_digits() {
    let mut rows = blobs(150, 40, 3, 8.0, 1);
    for row in &mut rows {
        row[1..40].iter_mut().filter(|cell| cell.abs() < 8.0).for_each(|cell| *cell = 0.0);
        row[0] += 1e6;
    }
    let triplets = triplets(150, 1500);
    let metric = Metric::converged(&with_triplets(&rows, &triplets), &format!("{TRIPLETS} --l2 100"));
    let found = objective(&metric, &rows, &triplets, "logistic", 100.0);
    assert_close(&[metric.number("/objective") / found], &[1.0], 1e-5);
}

#[test]
fn the_other_methods_descend_on_the_same_objective() {
    let (rows, triplets) = (blobs(60, 5, 3, 3.0, 1), triplets(60, 400));
    let folder = with_triplets(&rows, &triplets);
    let optimum = Metric::converged(&folder, &format!("{TRIPLETS} --l2 1")).number("/objective");
    for method in ["block", "projected", "epoch", "smoothed", "primal-dual"] {
        let metric =
            Metric::fit(&folder, &format!("{TRIPLETS} --l2 1 --method {method} --batch 32 --steps 3000"));
        let found = objective(&metric, &rows, &triplets, "logistic", 1.0);
        assert!(
            found > 0.999 * optimum && found < optimum.midpoint(2f64.ln()),
            "{method}: {found} against {optimum}"
        );
    }
}

#[test]
fn without_l2_tuples_ignore_units_and_beat_the_euclidean_distance() {
    let (training, test, triplets) =
        (blobs(300, 20, 3, 4.0, 1), blobs(300, 20, 3, 4.0, 2), triplets(300, 2000));
    let pairs = triplets.iter().flat_map(|&[a, p, n, _]| [[a, p, 1.0], [a, n, -1.0]]);
    let pairs = csv("first,second,similar", pairs);
    for unit in [1e-6, 1e6] {
        let scaled = |rows: &Rows| -> Rows {
            rows.iter()
                .map(|row| row[..20].iter().map(|cell| unit * cell).chain([row[20]]).collect())
                .collect()
        };
        let (folder, test) = (split(&scaled(&training), &scaled(&test)), scaled(&test));
        folder.write("t.csv", csv("anchor,positive,negative,weight", &triplets));
        folder.write("p.csv", &pairs);
        for tuples in ["--triplets t.csv", "--pairs p.csv --loss hinge", "--pairs p.csv"] {
            let metric = Metric::converged(&folder, &format!("{LABELLED} {tuples}"));
            let (before, after) = metric.accuracies();
            assert!(before < 0.8 && after > 0.95, "{tuples}: {before} to {after}");
            if tuples.contains("pairs") {
                let is_right = |row: &usize| {
                    (metric.distance(&test[*row], &test[row + 2 + row % 2]) < 8.0) == (row % 2 == 1)
                };
                assert!((0..290).filter(is_right).count() > 260, "{tuples}");
            }
        }
    }
}

#[test]
fn identical_points_are_counted_and_few_triplets_fit() {
    let mut rows = blobs(12, 40, 3, 3.0, 1);
    rows[7] = rows[0].clone();
    let triplets = [[0, 3, 1, 1], [0, 7, 1, 1], [0, 3, 7, 1], [1, 0, 7, 1], [2, 2, 2, 1]]
        .map(|cells| cells.map(f64::from));
    let folder = with_triplets(&rows, &triplets);
    for flags in ["", "--l2 0.1"] {
        let metric = Metric::converged(&folder, &format!("{TRIPLETS} {flags}"));
        assert!(metric.warnings().contains("4 of the 5 triplets"), "{}", metric.report);
    }
}

#[test]
fn pairs_of_identical_points_are_counted() {
    let folder = Folder::with("a,b\n0,1\n0,1\n1,3\n5,2\n6,0\n");
    folder.write("p.csv", "first,second,similar\n0,1,1\n0,1,-1\n2,2,1\n0,2,1\n3,4,1\n0,3,-1\n2,4,-1\n");
    for flags in ["", "--l2 0.1"] {
        let metric = Metric::converged(&folder, &format!("data.csv --pairs p.csv {flags}"));
        assert!(metric.warnings().contains("3 of the 7 pairs"), "{}", metric.report);
    }
}

#[test]
fn tuples_that_no_margin_troubles_give_a_useful_metric() {
    let (rows, triplets) = (blobs(60, 5, 3, 1e6, 1), triplets(60, 200));
    let folder = with_triplets(&rows, &triplets);
    let pairs = triplets.iter().flat_map(|&[a, p, n, _]| [[a, p, 1.0], [a, n, -1.0]]);
    folder.write("p.csv", csv("first,second,similar", pairs));
    for tuples in ["--triplets t.csv", "--pairs p.csv"] {
        for loss in ["logistic", "hinge"] {
            let metric = Metric::converged(&folder, &format!("data.csv --target y {tuples} --loss {loss}"));
            assert!(metric.distance(&rows[0], &rows[1]) > 10.0 * metric.distance(&rows[0], &rows[3]));
        }
    }
}

#[test]
fn a_cut_rank_is_reported_with_its_own_objective() {
    let (rows, triplets) = (blobs(90, 6, 3, 3.0, 1), triplets(90, 600));
    let metric = Metric::fit(&with_triplets(&rows, &triplets), &format!("{TRIPLETS} --l2 0.1 --dim 1"));
    assert_close(
        &[metric.number("/objective")],
        &[objective(&metric, &rows, &triplets, "logistic", 0.1)],
        1e-5,
    );
    assert!(
        metric.components.len() == 1
            && metric.report["status"] != "converged"
            && metric.warnings().contains("cut the rank")
    );
}

#[test]
fn triplets_that_are_all_wrong_give_zero_and_say_so() {
    let folder = Folder::with("a\n0\n5\n1\n");
    folder.write("t.csv", "anchor,positive,negative\n0,1,2\n");
    let metric = Metric::converged(&folder, "data.csv --triplets t.csv --l2 1");
    assert!(metric.components == [[0.0]] && metric.warnings().contains("is zero"));
}

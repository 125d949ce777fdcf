//! Metrics from labels, and their use.

use super::{LABELLED, Metric, Rows, blobs, split, table};
use crate::support::{Folder, assert_close, csv, doubles};

fn easy() -> (Folder, Rows, Rows) {
    let (training, test) = (blobs(300, 12, 3, 4.0, 1), blobs(300, 12, 3, 4.0, 2));
    (split(&training, &test), training, test)
}

/// The share of `test` that three nearest neighbours label rightly, found by sorting.
fn accuracy(training: &Rows, test: &Rows, distance: impl Fn(&[f64], &[f64]) -> f64) -> f64 {
    let last = training[0].len() - 1;
    let is_right = |row: &&Vec<f64>| {
        let mut ranked: Vec<_> =
            training.iter().map(|known| (distance(&row[..last], &known[..last]), known[last])).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        row[last] == if ranked[1].1 == ranked[2].1 { ranked[1].1 } else { ranked[0].1 }
    };
    test.iter().filter(is_right).count() as f64 / test.len() as f64
}

#[test]
fn both_losses_see_through_noise_and_report_true_accuracies() {
    let (folder, training, test) = easy();
    let euclidean = accuracy(&training, &test, |a, b| a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum());
    for loss in ["logistic", "hinge"] {
        let metric = Metric::converged(&folder, &format!("{LABELLED} --loss {loss}"));
        let (before, after) = metric.accuracies();
        assert_close(
            &[before, after],
            &[euclidean, accuracy(&training, &test, |a, b| metric.distance(a, b))],
            1e-9,
        );
        assert!(before < 0.85 && after > 0.97, "{loss}: {before} to {after}");
    }
}

#[test]
fn apply_and_show_give_the_saved_map() {
    let (folder, _, test) = easy();
    let metric = Metric::converged(&folder, "data.csv --target y --dim 2");
    assert_eq!(metric.components.len(), 2);
    let image = |row: &Vec<f64>| {
        [0, 1].map(|at| metric.components[at].iter().zip(row).map(|(a, b)| a * b).sum::<f64>())
    };
    let expected: Vec<_> = test.iter().flat_map(image).collect();

    let printed = folder.succeed("apply model test.csv");
    let (header, body) = printed.split_once('\n').unwrap();
    assert_eq!(header, "component1,component2");
    let found: Vec<f64> = body.trim().split([',', '\n']).map(|cell| cell.parse().unwrap()).collect();
    assert_close(&found, &expected, 1e-9);
    folder.succeed("apply model test.csv -o out.npy");
    let bytes = folder.read("out.npy");
    assert!(String::from_utf8_lossy(&bytes[..128]).contains("(300, 2, )"));
    assert_eq!(doubles(&bytes[128..]), found);

    let shown = folder.succeed("show model --csv map.csv");
    assert!(
        shown.contains("from 12 features to 2 components") && shown.contains("labels (9000 tuples)"),
        "{shown}"
    );
    let line = format!("x11,{},{}", metric.components[0][11], metric.components[1][11]);
    let cells = |line: &str| line.split(',').skip(1).map(|cell| cell.parse().unwrap()).collect::<Vec<f64>>();
    assert_eq!(cells(folder.text("map.csv").lines().last().unwrap()), cells(&line));
}

#[test]
fn dim_is_met_even_above_the_rank() {
    let folder = Folder::with("a,b,c,y\n0,0,1,p\n1,1,1,p\n2,2,1,p\n7,7,1,q\n8,8,1,q\n");
    let metric = Metric::converged(&folder, "data.csv --target y --dim 3");
    assert!(
        metric.components.len() == 3
            && metric.components[2] == [0.0; 3]
            && metric.distance(&[0.0; 3], &[1.0; 3]) > 0.0
    );
    assert!(metric.warnings().contains("are zero"));
}

#[test]
fn a_seed_gives_the_same_bits_and_threads_the_same_metric() {
    let rows = blobs(1500, 150, 6, 4.0, 3);
    let folder = Folder::with(table(&rows));
    let [first, again, alone] = [2, 2, 1]
        .map(|threads| Metric::converged(&folder, &format!("data.csv --target y --threads {threads}")));
    assert_eq!(first.components, again.components);
    assert_close(&[first.distance(&rows[0], &rows[1]) / alone.distance(&rows[0], &rows[1])], &[1.0], 1e-2);
}

#[test]
fn rows_without_weight_teach_nothing() {
    // The heavy rows are labelled by the first feature, and the weightless ones by the second.
    let row = |(at, row): (usize, &Vec<f64>)| {
        let is_heavy = at % 4 == 0;
        [row[2], row[3], f64::from(row[if is_heavy { 2 } else { 3 }] > 0.0), if is_heavy { 1e6 } else { 0.0 }]
    };
    let folder = Folder::with(csv("a,b,y,w", blobs(800, 4, 2, 0.0, 4).iter().enumerate().map(row)));
    let metric = Metric::converged(&folder, "data.csv --target y --weight w");
    assert!(metric.distance(&[0.0, 0.0], &[1.0, 0.0]) > 3.0 * metric.distance(&[0.0, 0.0], &[0.0, 1.0]));
}

#[test]
fn a_strong_pull_returns_the_prior_up_to_its_scale() {
    let (folder, training, _) = easy();
    let prior = Metric::converged(&folder, "data.csv --target y");
    folder.write("prior", folder.read("model"));
    let pulled = Metric::converged(&folder, "test.csv --target y --prior prior --l2 1e6");
    let ratio = |pair: &[Vec<f64>]| pulled.distance(&pair[0], &pair[1]) / prior.distance(&pair[0], &pair[1]);
    assert!(training.chunks(2).all(|pair| (ratio(pair) / ratio(&training) - 1.0).abs() < 1e-3));
}

#[test]
fn a_limit_still_projects_and_saves() {
    let (folder, ..) = easy();
    for (flag, status) in [("--steps 1", "step_limit"), ("--max-time 0", "time_limit")] {
        let metric = Metric::fit(&folder, &format!("{LABELLED} {flag}"));
        assert!(metric.report["status"] == status && metric.report["projections"] == 1, "{}", metric.report);
        assert!(metric.accuracies().1 > 0.9, "{}", metric.report);
    }
}

#[test]
fn a_limit_cuts_the_neighbour_search_short() {
    let (folder, ..) = easy();
    Metric::fit(&folder, "data.csv --target y --max-time 0");
    // 3 classes x 8 anchors x 3 targets x 10 impostors, where all the rows give 9,000.
    assert!(folder.succeed("show model").contains("(720 tuples)"));
}

#[test]
fn the_demo_learns_a_better_distance() {
    let story = Folder::with("").succeed("demo");
    let share = |label| -> f64 {
        story
            .lines()
            .find_map(|line| line.trim().strip_prefix(label)?.trim().strip_suffix('%'))
            .unwrap()
            .parse()
            .unwrap()
    };
    assert!(share("learned metric") > 95.0 && share("Euclidean distance") < 80.0, "{story}");
}

//! Labelled data that breaks other tools.

use fastrand::Rng;

use super::{LABELLED, Metric, Rows, blobs, normal, split, table};
use crate::support::{Folder, assert_close, csv};

fn changed(rows: &Rows, change: impl Fn(&mut Vec<f64>)) -> Rows {
    let mut rows = rows.clone();
    rows.iter_mut().for_each(change);
    rows
}

#[test]
fn units_and_origins_do_not_matter() {
    let rows = blobs(200, 6, 3, 3.0, 1);
    let plain = Metric::converged(&Folder::with(table(&rows)), "data.csv --target y");
    for units in [[1e-6; 6], [1e6; 6], [1e6, 1e-6, 1.0, 1e3, 1e-9, 7.0]] {
        let moved = changed(&rows, |row| {
            row.iter_mut().zip(units).for_each(|(cell, unit)| *cell = (*cell + 1e7) * unit)
        });
        let metric = Metric::converged(&Folder::with(table(&moved)), "data.csv --target y");
        let ratios: Vec<_> = (1..50)
            .map(|row| metric.distance(&moved[0], &moved[row]) / plain.distance(&rows[0], &rows[row]))
            .collect();
        assert_close(&ratios, &[1.0; 49], 1e-2);
    }
}

#[test]
fn only_the_proportions_of_weights_matter() {
    let rows = blobs(120, 4, 3, 3.0, 1);
    let [plain, heavy] = [1.0, 1e6].map(|weight| {
        let folder = Folder::with(csv("a,b,c,d,y,w", changed(&rows, |row| row.push(weight))));
        let tuples = |last: fn(f64) -> f64| {
            (0..100).map(f64::from).map(move |at| [at, at + 3.0 - at % 2.0, last(at), weight])
        };
        folder.write("t.csv", csv("anchor,positive,negative,weight", tuples(|at| at + 1.0)));
        folder.write("p.csv", csv("first,second,similar,weight", tuples(|at| 1.0 - 2.0 * (at % 2.0))));
        ["--weight w", "--weight w --stream", "--triplets t.csv", "--pairs p.csv"].map(|flags| {
            let metric =
                Metric::converged(&folder, &format!("data.csv --target y --features a,b,c,d {flags}"));
            metric.distance(&rows[0], &rows[1])
        })
    });
    assert_close(&[0, 1, 2, 3].map(|at| heavy[at] / plain[at]), &[1.0; 4], 1e-2);
}

#[test]
fn sorted_repeated_constant_and_dependent_data_fit_as_well() {
    let (training, test) = (blobs(300, 8, 3, 4.0, 1), blobs(600, 8, 3, 4.0, 2));
    let pad = |row: &mut Vec<f64>| drop(row.splice(0..0, [5.0, 0.0, row[0], row[1] - 2.0 * row[7]]));
    let mut sorted = training.clone();
    sorted.sort_by(|a, b| a[8].total_cmp(&b[8]));
    let repeated = [&training[..]; 5].concat();
    for (training, test) in
        [(&sorted, &test), (&repeated, &test), (&changed(&training, pad), &changed(&test, pad))]
    {
        let metric = Metric::converged(&split(training, test), LABELLED);
        assert!(metric.accuracies().1 > 0.96, "{}", metric.report);
    }
}

#[test]
fn small_classes_use_the_neighbours_that_they_have() {
    let folder = Folder::with("a,b,y\n0,0,p\n0,5,p\n3,1,q\n3,4,q\n3,9,q\n9,2,lone\n");
    let metric = Metric::converged(&folder, "data.csv --target y");
    assert!(metric.distance(&[0.0, 0.0], &[0.0, 5.0]) < metric.distance(&[0.0, 0.0], &[3.0, 1.0]));
    // 2 anchors x 1 target x 4 impostors, and 3 x 2 x 3. The lone row is no anchor.
    assert!(folder.succeed("show model").contains("(26 tuples)"));
}

#[test]
fn classes_that_are_far_apart_or_single_points_give_a_useful_metric() {
    let collapse = |row: &mut Vec<f64>| (0..5).for_each(|col| row[col] = f64::from(col as f64 == row[5]));
    for rows in
        [blobs(90, 5, 3, 1e3, 1), blobs(90, 5, 3, 1e12, 1), changed(&blobs(90, 5, 3, 0.0, 1), collapse)]
    {
        for loss in ["logistic", "hinge"] {
            let metric = Metric::converged(&split(&rows, &rows), &format!("{LABELLED} --loss {loss}"));
            assert!(metric.distance(&rows[0], &rows[1]) > 10.0 * metric.distance(&rows[0], &rows[3]));
            assert_eq!(metric.accuracies().1, 1.0);
        }
    }
}

#[test]
fn overlapping_classes_make_a_fixed_number_of_tuples_a_row() {
    // The distances between all rows would take 648 MB.
    let folder = split(&blobs(9000, 27, 2, 1.0, 1), &blobs(2000, 27, 2, 1.0, 2)).within_megabytes(120);
    let (before, after) = Metric::converged(&folder, &format!("{LABELLED} --threads 2")).accuracies();
    assert!(after > before + 0.1, "{before} to {after}");
    assert!(folder.succeed("show model").contains("(270000 tuples)"));
}

#[test]
fn wide_data_is_learned_in_its_span() {
    let (mut random, width) = (Rng::with_seed(1), 10_000);
    let means: Rows = (0..4).map(|_| (0..width).map(|_| 0.2 * normal(&mut random)).collect()).collect();
    let mut row = |row: usize| {
        means[row % 4]
            .iter()
            .map(|mean| (100.0 * (mean + normal(&mut random))).round())
            .chain([(row % 4) as f64])
            .collect()
    };
    let (training, test): (Rows, Rows) = ((0..200).map(&mut row).collect(), (0..40).map(&mut row).collect());
    // A square matrix of this width would take 800 MB.
    let folder = split(&training, &test).within_megabytes(350);
    let metric = Metric::converged(&folder, &format!("{LABELLED} --threads 2"));
    assert!(metric.components.len() <= 200 && metric.accuracies().1 > 0.95, "{}", metric.report);
}

#[test]
fn sparse_text_of_twenty_thousand_words_fits() {
    let mut random = Rng::with_seed(1);
    let mut lines = |count: usize| -> String {
        let line = |row: usize| {
            let mut words: Vec<_> =
                (0..40)
                    .map(|at| {
                        if at < 5 { 100 * (row % 4) + random.usize(1..100) } else { random.usize(1..=20_000) }
                    })
                    .collect();
            words.sort_unstable();
            words.dedup();
            format!(
                "{} {}\n",
                row % 4,
                words.iter().map(|word| format!("{word}:1")).collect::<Vec<_>>().join(" ")
            )
        };
        (0..count).map(line).collect()
    };
    // A dense copy would take 320 MB.
    let folder = Folder::with(lines(2000)).within_megabytes(300);
    folder.write("test.svm", lines(200));
    let metric = Metric::converged(&folder, "data.csv --width 20000 --test test.svm --threads 2");
    let (before, after) = metric.accuracies();
    assert!(metric.components[0].len() == 20_000 && after > 0.95 && after > before, "{}", metric.report);
}

#[test]
fn a_good_embedding_is_not_made_worse() {
    // Each class is two opposite clumps, so its mean says nothing. The clumps differ in the loud
    // features alone, so dividing by ranges would drown them.
    let mut random = Rng::with_seed(1);
    let centres: Rows = (0..20).map(|_| (0..6).map(|_| 4.0 * normal(&mut random)).collect()).collect();
    let mut row = |row: usize| {
        let (centre, sign) = (&centres[row % 20], if random.bool() { 1.0 } else { -1.0 });
        let cell = |col| {
            centre.get(col).map_or(0.0, |centre| sign * centre)
                + normal(&mut random) * if col < 6 { 1.0 } else { 0.05 }
        };
        (0..150).map(cell).chain([(row % 20) as f64]).collect()
    };
    let (training, test): (Rows, Rows) = ((0..400).map(&mut row).collect(), (0..600).map(&mut row).collect());
    let (before, after) = Metric::converged(&split(&training, &test), LABELLED).accuracies();
    assert!(before > 0.9 && after > before - 0.015, "{before} to {after}");
}

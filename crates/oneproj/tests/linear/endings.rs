//! Runs that end in something other than an ordinary optimum.

use std::ops::ControlFlow;

use oneproj::{Context, Linear, Loss, Matrix, Method, Polytope, Progress, Settings, Solution, Status, solve};

const NONE: f64 = f64::INFINITY;

/// Rows of three features, and the label that the first two decide.
fn separable() -> (Matrix<'static>, Vec<f64>) {
    let mut random = Context::new(3, 1).unwrap();
    let values: Vec<f64> = (0..600).map(|_| random.normal()).collect();
    let labels = values.chunks(3).map(|row| (row[0] - row[1] + 0.3).signum()).collect();
    (Matrix::dense(200, 3, values).unwrap(), labels)
}

/// A polytope over three weights and an intercept, from `(lower, row, upper)`.
fn set(rows: &[(f64, [f64; 3], f64)]) -> Polytope<'static> {
    let matrix = Matrix::dense(rows.len(), 3, rows.iter().flat_map(|row| row.1).collect::<Vec<_>>()).unwrap();
    let (lower, upper) = rows.iter().map(|row| (row.0, row.2)).unzip();
    Polytope::new(matrix, lower, upper).unwrap().with_free_coordinates(1)
}

fn fit(features: &Matrix, targets: &[f64], loss: Loss, l2: f64, rows: &[(f64, [f64; 3], f64)]) -> Solution {
    let mut objective =
        Linear::new(features.view(), targets, loss).unwrap().with_l2(l2).unwrap().with_intercept();
    let solution = solve(&mut objective, &mut set(rows), &Settings::default(), &mut ()).unwrap();
    let report = &solution.report;
    assert!(report.status != Status::Converged || report.lower_bound.is_some(), "{loss:?}: {report:?}");
    solution
}

#[test]
fn separable_classes_are_unbounded_unless_something_holds_the_weights() {
    let (features, labels) = separable();
    let status = |loss, l2, rows: &[_]| fit(&features, &labels, loss, l2, rows).report.status;
    assert_eq!(status(Loss::Logistic, 0.0, &[]), Status::Unbounded);
    assert_eq!(
        status(Loss::Logistic, 0.0, &[(2.0, [1.0, 0.0, 0.0], NONE), (0.5, [0.0, 0.0, 1.0], 0.5)]),
        Status::Unbounded
    );
    assert_eq!(status(Loss::Logistic, 1e-8, &[]), Status::Converged);
    assert_eq!(status(Loss::Logistic, 0.0, &[(-NONE, [1.0, 0.0, 0.0], 50.0)]), Status::Converged);
    assert_eq!(status(Loss::Logistic, 0.0, &[(0.0, [0.0, 1.0, 0.0], NONE)]), Status::Converged);
    assert_eq!(status(Loss::Hinge, 0.0, &[]), Status::Converged);
}

#[test]
fn a_level_with_one_class_converges_to_the_infimum_with_a_warning() {
    let features = Matrix::dense(3, 3, vec![0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0]).unwrap();
    let solution = fit(&features, &[-1.0, 1.0, 1.0], Loss::Logistic, 0.0, &[]);
    assert_eq!(solution.report.status, Status::Converged);
    assert!((solution.report.objective.unwrap() * 1.5 / 2f64.ln() - 1.0).abs() < 1e-6);
    assert!(solution.warnings[0].contains("without limit"));
    assert!(fit(&features, &[-1.0, 1.0, 1.0], Loss::Logistic, 1e-3, &[]).warnings.is_empty());
}

#[test]
fn a_contradiction_in_a_wide_problem_is_found_by_the_sweeps() {
    let cols = 5000;
    let features = Matrix::from_triplets(cols, cols, (0..cols).map(|col| (col, col, 1.0)).collect()).unwrap();
    let labels: Vec<f64> = (0..cols).map(|row| if row % 3 == 0 { 1.0 } else { -1.0 }).collect();
    // A grid that must rise along both axes, and one square of it that must fall.
    let pairs: Vec<_> =
        (70..cols).flat_map(|col| [(col - 1, col), (col - 70, col)]).chain([(1071, 1000)]).collect();
    let entries =
        pairs.iter().enumerate().flat_map(|(row, &(low, high))| [(row, low, 1.0), (row, high, -1.0)]);
    let mut upper = vec![0.0; pairs.len()];
    upper[pairs.len() - 1] = -0.5;
    let rows = Matrix::from_triplets(pairs.len(), cols, entries.collect()).unwrap();
    let mut set = Polytope::new(rows, vec![-NONE; pairs.len()], upper).unwrap();
    let mut objective = Linear::new(features, &labels, Loss::Logistic).unwrap().with_l2(1e-4).unwrap();
    let solution = solve(&mut objective, &mut set, &Settings::default(), &mut ()).unwrap();
    assert_eq!(solution.report.status, Status::Infeasible);
    assert_eq!((solution.conflict.len(), solution.conflict.last()), (3, Some(&(pairs.len() - 1))));
    assert!(solution.report.steps < 500);
}

#[test]
fn counts_that_are_all_zero_are_unbounded_even_under_a_penalty() {
    assert_eq!(fit(&separable().0, &[0.0; 200], Loss::Poisson, 1.0, &[]).report.status, Status::Unbounded);
}

#[test]
fn contradictions_are_named() {
    let (features, labels) = separable();
    let harmless = (-NONE, [0.0, 0.0, 1.0], 5.0);
    for loss in [Loss::Squared, Loss::Logistic, Loss::Hinge] {
        let cases: [(&[_], &[usize]); 4] = [
            (
                &[
                    (1.0, [1.0, 0.0, 0.0], NONE),
                    harmless,
                    (1.0, [0.0, 1.0, 0.0], NONE),
                    (-NONE, [1.0, 1.0, 0.0], 1.999),
                ],
                &[0, 2, 3],
            ),
            (&[harmless, (1.0, [1.0, 2.0, 0.0], 1.0), (3.0, [2.0, 4.0, 0.0], 3.0)], &[1, 2]),
            (&[harmless, (1e-3, [0.0; 3], NONE)], &[1]),
            (&[(2.0, [1.0, 0.0, 0.0], 1.0), harmless], &[0]),
        ];
        for (rows, conflict) in cases {
            let solution = fit(&features, &labels, loss, 0.0, rows);
            assert_eq!(
                (solution.report.status, &solution.conflict[..]),
                (Status::Infeasible, conflict),
                "{loss:?}"
            );
        }
    }
}

#[test]
fn a_perfect_fit_converges_under_every_regression_loss() {
    let features = separable().0;
    for loss in crate::planted::LOSSES.into_iter().filter(|loss| !loss.is_classification()) {
        for truth in [[0.5, -0.25, 0.0], [0.0; 3]] {
            let targets: Vec<f64> = (0..200).map(|row| loss.mean(features.row(row).dot(&truth))).collect();
            let solution = fit(&features, &targets, loss, 0.0, &[(0.0, [0.0, 0.0, 1.0], NONE)]);
            assert_eq!(solution.report.status, Status::Converged, "{loss:?} {truth:?}");
            assert!(
                solution.point.iter().zip(truth).all(|(found, truth)| (found - truth).abs() < 1e-5),
                "{loss:?}"
            );
        }
    }
}

#[test]
fn constant_repeated_and_far_off_columns_fit_as_the_clean_one_does() {
    let (features, labels) = separable();
    let with = |columns: fn(f64) -> [f64; 3]| {
        let values: Vec<f64> =
            (0..200).flat_map(|row| columns(features.row(row).dot(&[1.0, 0.0, 0.0]))).collect();
        [Loss::Squared, Loss::Logistic, Loss::Hinge].map(|loss| {
            let report = fit(&Matrix::dense(200, 3, &values[..]).unwrap(), &labels, loss, 0.0, &[]).report;
            assert_eq!(report.status, Status::Converged, "{loss:?}");
            report.objective.unwrap()
        })
    };
    let clean = with(|x| [x, 0.0, 0.0]);
    for messy in
        [with(|x| [x, x, 0.1]), with(|x| [x + 1e8, 3.0, 0.0]), with(|x| [0.1 * x + 1.0, 1e6 * x, x - 7.0])]
    {
        assert!(
            messy.iter().zip(clean).all(|(messy, clean)| (messy / clean - 1.0).abs() < 1e-6),
            "{messy:?} {clean:?}"
        );
    }
}

#[test]
fn a_chain_through_a_column_in_tiny_units_still_binds() {
    let (features, labels) = separable();
    let scaled = |units: [f64; 3]| {
        let values: Vec<f64> = (0..200)
            .flat_map(|row| features.row(row).entries().map(|(col, value)| value * units[col]))
            .collect();
        Matrix::dense(200, 3, values).unwrap()
    };
    // The data want the first weight above the second, and have nothing to say about the third.
    let chain = [(-NONE, [1.0, 0.0, -1.0], 0.0), (-NONE, [0.0, -1.0, 1.0], 0.0)];
    for loss in [Loss::Squared, Loss::Logistic, Loss::Hinge] {
        let direct =
            fit(&scaled([1.0, 1.0, 0.0]), &labels, loss, 0.0, &[(-NONE, [1.0, -1.0, 0.0], 0.0)]).report;
        for tiny in [0.0, 1e-3, 1e-6] {
            let report = fit(&scaled([1e6, 1e6, tiny]), &labels, loss, 0.0, &chain).report;
            assert_eq!(report.status, Status::Converged, "{loss:?}, {tiny}");
            assert!(
                (report.objective.unwrap() / direct.objective.unwrap() - 1.0).abs() < 2e-6,
                "{loss:?}, {tiny}"
            );
        }
    }
}

#[test]
fn a_limit_holds_the_weights_in_any_units() {
    let (features, labels) = separable();
    let units = [1e6, 1e-6, 1.0];
    let values: Vec<f64> =
        (0..200).flat_map(|row| features.row(row).entries().map(|(col, value)| value * units[col])).collect();
    let scaled = fit(
        &Matrix::dense(200, 3, values).unwrap(),
        &labels,
        Loss::Logistic,
        0.0,
        &[(-NONE, [1.0, 0.0, 0.0], 5e-5)],
    );
    let plain = fit(&features, &labels, Loss::Logistic, 0.0, &[(-NONE, [1.0, 0.0, 0.0], 50.0)]);
    assert_eq!(scaled.report.status, Status::Converged);
    assert!((scaled.report.objective.unwrap() / plain.report.objective.unwrap() - 1.0).abs() < 2e-6);
}

#[test]
fn a_sentinel_value_does_not_hide_its_column() {
    let (features, labels) = separable();
    // The label needs the second feature too, so the first alone leaves a finite optimum.
    let with = |sentinel: f64, l2| {
        let first = (0..200).map(|row| features.row(row).dot(&[1.0, 0.0, 0.0])).chain([sentinel]);
        let features = Matrix::dense(201, 3, first.flat_map(|x| [x, 0.0, 0.0]).collect::<Vec<_>>()).unwrap();
        let report = fit(&features, &[&labels[..], &[1.0]].concat(), Loss::Logistic, l2, &[]).report;
        assert_eq!(report.status, Status::Converged);
        report.objective.unwrap()
    };
    for (sentinel, l2) in [(999_999_999.0, 1e-4), (1e10, 0.0), (1e12, 0.0)] {
        assert!((with(sentinel, l2) / with(100.0, l2) - 1.0).abs() < 2e-6, "{sentinel}");
    }
}

#[test]
fn the_papers_methods_survive_counts_on_tiny_features() {
    let (features, labels) = separable();
    let values: Vec<f64> =
        (0..200).flat_map(|row| features.row(row).entries().map(|entry| 1e-6 * entry.1)).collect();
    let counts: Vec<f64> = labels.iter().map(|label| 2.0 + label).collect();
    for method in [Method::PrimalDual, Method::Smoothed, Method::Epoch] {
        let features = Matrix::dense(200, 3, &values[..]).unwrap();
        let mut objective = Linear::new(features, &counts, Loss::Poisson).unwrap().with_intercept();
        let mut settings = Settings::default();
        (settings.method, settings.steps) = (method, Some(2000));
        let solution =
            solve(&mut objective, &mut set(&[(0.0, [0.0, 1.0, 0.0], NONE)]), &settings, &mut ()).unwrap();
        assert_eq!(solution.report.status, Status::StepLimit, "{method}");
        assert!(
            solution.point[1] >= 0.0 && solution.report.objective.unwrap() < 1.0,
            "{method}: {solution:?}"
        );
    }
}

#[test]
fn an_interrupted_or_late_run_still_projects() {
    let (features, labels) = separable();
    let mut objective =
        Linear::new(features, &labels, Loss::Logistic).unwrap().with_l2(1e-6).unwrap().with_intercept();
    let mut set = set(&[(3.0, [0.0, 0.0, 1.0], NONE)]);
    let mut stop = |progress: &Progress| {
        if progress.steps == 2 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let interrupted = solve(&mut objective, &mut set, &Settings::default(), &mut stop).unwrap();
    let mut settings = Settings::default();
    settings.max_time = Some(0.0);
    let late = solve(&mut objective, &mut set, &settings, &mut ()).unwrap();
    for (solution, status, steps) in [(interrupted, Status::Interrupted, 2), (late, Status::TimeLimit, 1)] {
        assert_eq!(
            (solution.report.status, solution.report.steps, solution.report.projections),
            (status, steps, 1)
        );
        assert!(solution.point[2] >= 3.0);
        assert!(solution.report.passes < 20.0);
    }
}

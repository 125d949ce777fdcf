//! Nearest correlation matrices, against alternating projections and answers known in closed form.

use std::ops::ControlFlow;

use oneproj::{Context, Correlation, Progress, Psd, Set, Settings, Solution, Status, nearest_correlation};

use crate::contract::{check, distance};
use crate::psd::largest_difference;
use crate::spectral::projections_to_converge;

type Fixed = [(usize, usize, f64)];

fn symmetric(side: usize, mut entry: impl FnMut(usize, usize) -> f64) -> Vec<f64> {
    let mut matrix = vec![0.0; side * side];
    for (row, col) in (0..side).flat_map(|row| (0..=row).map(move |col| (row, col))) {
        matrix[row * side + col] = entry(row, col);
        matrix[col * side + row] = matrix[row * side + col];
    }
    matrix
}

/// A unit diagonal, and other entries up to `size`.
fn invalid(side: usize, size: f64, seed: u64) -> Vec<f64> {
    let mut random = Context::new(seed, 1).unwrap();
    symmetric(side, |row, col| if row == col { 1.0 } else { size * (2.0 * random.uniform() - 1.0) })
}

fn set(side: usize, floor: f64, fixed: &Fixed) -> Correlation {
    Correlation::new(side).unwrap().with_floor(floor).unwrap().with_fixed(fixed.iter().copied()).unwrap()
}

fn tight() -> Settings {
    let mut settings = Settings::default();
    (settings.tol, settings.threads) = (1e-9, 1);
    settings
}

fn nearest(matrix: &[f64], floor: f64, fixed: &Fixed, weights: Option<&[f64]>) -> Solution {
    let mut set = set(matrix.len().isqrt(), floor, fixed);
    nearest_correlation(&mut set, matrix, weights, &tight(), &mut ()).unwrap()
}

#[track_caller]
fn assert_feasible(solution: &Solution, status: Status, fixed: &Fixed) {
    let side = solution.point.len().isqrt();
    assert_eq!(solution.report.status, status, "{:?}", solution.report);
    assert!(solution.report.violation.unwrap() <= 1e-9, "{:?}", solution.report);
    assert!(solution.point.iter().step_by(side + 1).all(|&entry| entry == 1.0));
    assert!(fixed.iter().all(|&(row, col, value)| solution.point[row * side + col] == value));
}

/// The same problem by ADMM, which needs nothing but the cone's projection.
fn by_splitting(matrix: &[f64], floor: f64, fixed: &Fixed, weights: &[f64]) -> Vec<f64> {
    let (side, context) = (matrix.len().isqrt(), &mut Context::new(0, 1).unwrap());
    let mut cone = Psd::new(side).unwrap().with_floor(floor).unwrap();
    let (mut inside, mut debt) = (matrix.to_vec(), vec![0.0; matrix.len()]);
    for _ in 0..20_000 {
        let blend = |at: usize| (weights[at] * matrix[at] + inside[at] - debt[at]) / (weights[at] + 1.0);
        let mut held: Vec<_> = (0..matrix.len()).map(blend).collect();
        for (row, col, value) in (0..side).map(|at| (at, at, 1.0)).chain(fixed.iter().copied()) {
            (held[row * side + col], held[col * side + row]) = (value, value);
        }
        let mut next: Vec<_> = held.iter().zip(&debt).map(|(held, debt)| held + debt).collect();
        cone.project(&mut next, context).unwrap();
        debt.iter_mut().zip(&held).zip(&next).for_each(|((debt, held), next)| *debt += held - next);
        if distance(&held, &next) + distance(&inside, &next) < 1e-11 {
            return next;
        }
        inside = next;
    }
    panic!("the splitting did not converge")
}

#[test]
fn correlation_matrices_keep_the_contract() {
    for side in [1, 2, 5, 30] {
        check(|_| set(side, 0.0, &[]));
    }
    check(|_| set(12, 0.1, &[]));
    check(|_| set(8, 1e-8, &[(0, 1, 0.5), (2, 1, -0.3), (7, 4, 0.0)]));
}

#[test]
fn floors_fixed_entries_and_weights_agree_with_a_splitting_method() {
    let some = [(0, 1, 0.6), (1, 2, -0.4), (0, 2, 0.1), (5, 3, 0.8)];
    // With 40 variables, so few fixed entries are gathered one by one.
    for (seed, side) in [(0, 6), (1, 11), (2, 40)] {
        let (matrix, mut random) = (invalid(side, 1.0, seed), Context::new(seed + 9, 1).unwrap());
        let each: Vec<_> = (0..side).map(|_| 0.3 + 2.0 * random.uniform()).collect();
        let products = symmetric(side, |row, col| each[row] * each[col]);
        let entries =
            symmetric(side, |row, col| if row == col + 4 { 0.0 } else { 0.2 + 3.0 * random.uniform() });
        let ones = vec![1.0; side * side];
        for (floor, fixed) in [(0.0, &[][..]), (0.05, &some[..])] {
            for (given, weights) in [(None, &ones), (Some(&each[..]), &products), (Some(&entries), &entries)]
            {
                let (found, expected) =
                    (nearest(&matrix, floor, fixed, given), by_splitting(&matrix, floor, fixed, weights));
                assert_feasible(&found, Status::Converged, fixed);
                let terms = expected.iter().zip(&matrix).zip(weights).map(|((x, a), w)| w * (x - a).powi(2));
                assert!((2.0 * found.report.objective.unwrap() / terms.sum::<f64>() - 1.0).abs() < 1e-8);
                assert!(largest_difference(&found.point, &expected) < 1e-6, "{side}, {floor}, {given:?}");
            }
        }
    }
}

#[test]
fn newton_needs_few_steps_and_the_same_on_two_threads() {
    let matrix = invalid(200, 1.0, 3);
    let (one, mut settings) = (nearest(&matrix, 1e-8, &[], None), tight());
    assert_feasible(&one, Status::Converged, &[]);
    assert!(one.report.steps <= 5, "{:?}", one.report);
    settings.threads = 2;
    let two = nearest_correlation(&mut set(200, 1e-8, &[]), &matrix, None, &settings, &mut ()).unwrap();
    assert!(largest_difference(&one.point, &two.point) < 1e-9);
}

#[test]
fn interchangeable_variables_give_the_answer_of_distinct_ones() {
    let (side, class) = (30, |at: usize| (at * at) % 11);
    let mut between = invalid(11, 1.0, 4);
    between.iter_mut().step_by(12).zip(0..).for_each(|(entry, at)| *entry = 0.3 * f64::from(at % 6) - 0.3);
    let matrix =
        symmetric(side, |row, col| if row == col { 1.0 } else { between[11 * class(row) + class(col)] });
    let found = nearest(&matrix, 0.01, &[], None);
    assert_feasible(&found, Status::Converged, &[]);
    assert!(largest_difference(&found.point, &by_splitting(&matrix, 0.01, &[], &[1.0; 900])) < 1e-8);
}

#[test]
fn a_valid_matrix_comes_back_unchanged() {
    for matrix in [invalid(20, 0.05, 5), vec![1.0; 400]] {
        let found = nearest(&matrix, 0.0, &[], None);
        assert_eq!((found.point, found.report.steps, found.report.objective), (matrix, 0, Some(0.0)));
    }
}

#[test]
fn a_floor_of_one_leaves_the_identity() {
    let found = nearest(&invalid(5, 1.0, 6), 1.0, &[], None);
    assert_feasible(&found, Status::Converged, &[]);
    assert!(largest_difference(&found.point, &invalid(5, 0.0, 0)) < 1e-12);
}

#[test]
fn fixed_entries_that_cannot_hold_are_named() {
    let (matrix, ones) = (invalid(12, 1.0, 7), [1.0; 144]);
    for excess in [0.1, 1e-3, 1e-6] {
        // Three variables are at least -1/2 apart. In a cycle, four turns of under 45 degrees make no half turn.
        let (apart, near) = (-0.5 - excess, 0.5_f64.sqrt() + excess);
        let triangle = [(9, 8, 0.2), (0, 1, apart), (1, 2, apart), (0, 2, apart)];
        let cycle = [(9, 8, 0.2), (0, 1, near), (1, 2, near), (2, 3, near), (3, 0, -near)];
        for fixed in [&triangle[..], &cycle, &[(9, 8, 0.2), (4, 5, 1.0 + excess)]] {
            for weights in [None, Some(&ones[..])] {
                let mut found = nearest(&matrix, 0.0, fixed, weights);
                assert_eq!(found.report.status, Status::Infeasible, "{fixed:?}");
                found.conflict.sort_unstable();
                assert_eq!(found.conflict, (1..fixed.len()).collect::<Vec<_>>());
            }
        }
    }
    assert_eq!(nearest(&matrix, 0.2, &[(0, 1, 0.9)], None).report.status, Status::Infeasible);
}

#[test]
fn a_fixed_correlation_of_one_merges_two_variables() {
    let fixed = [(0, 1, 1.0)];
    let found = nearest(&[1.0, 1.0, 0.2, 1.0, 1.0, 0.6, 0.2, 0.6, 1.0], 0.0, &fixed, None);
    assert_feasible(&found, Status::Converged, &fixed);
    assert!(largest_difference(&found.point, &[1.0, 1.0, 0.4, 1.0, 1.0, 0.4, 0.4, 0.4, 1.0]) < 1e-9);
    // The two cannot then differ in how they relate to others, though no block shows it.
    let apart = [(0, 1, 1.0), (0, 2, 0.9), (1, 3, -0.9), (2, 3, 0.9)];
    assert_eq!(nearest(&invalid(6, 1.0, 1), 0.0, &apart, None).report.status, Status::Infeasible);
}

#[test]
fn a_singular_fixed_block_is_the_limit_of_regular_ones() {
    // Eight directions in a plane have a correlation of rank two.
    let block = |share: f64| -> Vec<_> {
        let pairs = (0..8).flat_map(|row| (0..row).map(move |col| (row, col)));
        pairs.map(|(row, col)| (row, col, share * (0.7 * (row - col) as f64).cos())).collect()
    };
    let (matrix, each): (_, Vec<_>) = (invalid(16, 0.8, 2), (1..=16).map(f64::from).collect());
    for weights in [None, Some(&each[..])] {
        let [singular, regular] =
            [1.0, 1.0 - 1e-6].map(|share| nearest(&matrix, 0.0, &block(share), weights));
        assert_feasible(&singular, Status::Converged, &block(1.0));
        assert!(singular.report.steps < 20 && largest_difference(&singular.point, &regular.point) < 5e-3);
    }
    let floored = nearest(&matrix, 1e-8, &block(1.0), None);
    assert_eq!((floored.report.status, floored.conflict), (Status::Infeasible, vec![0, 1, 2]));
}

#[test]
fn fixed_entries_on_the_edge_of_the_cone_never_claim_too_much() {
    // Four turns of 45 degrees make a half turn only in a plane, so the two free entries are zero.
    let near = 0.5_f64.sqrt();
    let cycle = [(0, 1, near), (1, 2, near), (2, 3, near), (3, 0, -near)];
    let mut matrix = symmetric(4, |row, col| if row == col { 1.0 } else { 0.5 });
    cycle
        .iter()
        .for_each(|&(row, col, value)| (matrix[4 * row + col], matrix[4 * col + row]) = (value, value));
    let found = nearest(&matrix, 0.0, &cycle, None);
    let error = (found.report.objective.unwrap() / 0.5 - 1.0).abs();
    assert_feasible(&found, if error < 1e-8 { Status::Converged } else { Status::StepLimit }, &cycle);
    assert!(error < 1e-3);
}

#[test]
fn a_large_set_is_solved_by_repairs() {
    projections_to_converge(&mut set(130, 0.0, &[(0, 1, 0.5)]), &invalid(130, 0.12, 9), 130);
    // Two factors, less a push on all other directions, leave an optimum of rank two.
    let cosine = |row: usize, col: usize| (std::f64::consts::TAU * (row - col) as f64 / 130.0).cos();
    let target = symmetric(130, |row, col| 1.02 * cosine(row, col));
    let projections = projections_to_converge(&mut set(130, 0.01, &[]), &target, 130);
    assert!(projections <= 8, "{projections}");
}

#[test]
fn one_heavy_weight_or_huge_entry_never_hides_the_others() {
    let matrix = [1.0, 0.9, 0.1, 0.9, 1.0, 0.9, 0.1, 0.9, 1.0];
    let pinned = nearest(&matrix, 0.0, &[(0, 1, 0.9)], None).report.objective.unwrap();
    for heavy in [1e4, 1e8, 1e10, 1e14] {
        let weights = [1.0, heavy, 1.0, heavy, 1.0, 1.0, 1.0, 1.0, 1.0];
        let report = nearest(&matrix, 0.0, &[], Some(&weights)).report;
        let is_right = report.objective.unwrap() <= pinned * (1.0 + 1e-7);
        assert!(
            if report.status == Status::Converged { is_right } else { heavy > 1e4 },
            "{heavy}: {report:?}"
        );
    }
    assert_feasible(&nearest(&invalid(6, 1e16, 1), 0.0, &[], None), Status::StepLimit, &[]);
}

#[test]
fn a_run_that_is_stopped_says_so_and_ends_feasible() {
    let (matrix, entries) = (invalid(25, 30.0, 8), vec![1.0; 625]);
    for fixed in [&[][..], &[(0, 1, 0.9), (1, 2, 0.9)]] {
        for weights in [None, Some(&entries[..])] {
            let run = |settings: &Settings, stop_at: u64| {
                let observer = &mut |progress: &Progress| match progress.steps == stop_at {
                    true => ControlFlow::Break(()),
                    false => ControlFlow::Continue(()),
                };
                nearest_correlation(&mut set(25, 0.0, fixed), &matrix, weights, settings, observer).unwrap()
            };
            let (mut few_steps, mut no_time) = (tight(), tight());
            (few_steps.steps, no_time.max_time) = (Some(1), Some(0.0));
            assert_feasible(&run(&few_steps, u64::MAX), Status::StepLimit, fixed);
            assert_feasible(&run(&no_time, u64::MAX), Status::TimeLimit, fixed);
            assert_feasible(&run(&tight(), 2), Status::Interrupted, fixed);
        }
    }
}

#[test]
fn bad_input_is_refused() {
    let three = || Correlation::new(3).unwrap();
    assert!(Correlation::new(0).is_err() && three().with_floor(1.5).is_err());
    for fixed in [[(0, 3, 0.1); 2], [(1, 1, 0.5); 2], [(0, 1, f64::NAN); 2], [(0, 1, 0.1), (1, 0, 0.2)]] {
        assert!(three().with_fixed(fixed).is_err(), "{fixed:?}");
    }
    let lopsided = [1.0, 2.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0];
    for weights in [&[1.0; 2][..], &[1.0, -1.0, 1.0], &[1.0, 0.0, 1.0], &[0.0; 9], &lopsided] {
        assert!(nearest_correlation(&mut three(), &[0.0; 9], Some(weights), &tight(), &mut ()).is_err());
    }
    assert!(three().project(&mut [f64::NAN; 9], &mut Context::new(0, 1).unwrap()).is_err());
}

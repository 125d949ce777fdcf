//! Limits on eigenvalues and singular values, on matrices that were built from them.

use oneproj::{
    Context, CustomObjective, Projection, Psd, Set, Settings, SpectralBall, Status, project, solve,
};

use crate::contract::{check, distance};
use crate::psd::{largest_difference, with_eigenvalues};

#[test]
fn limited_spectra_keep_the_contract() {
    for side in [1, 6, 40] {
        let (cone, count) = (|| Psd::new(side).unwrap(), side as f64);
        check(|scale| cone().with_exact_trace(scale).unwrap());
        check(|scale| cone().with_max_trace(0.5 * scale).unwrap());
        let interval = |scale: f64| cone().with_floor(0.2 * scale)?.with_ceiling(scale);
        check(|scale| interval(scale).unwrap());
        check(|scale| interval(scale).unwrap().with_exact_trace(0.7 * count * scale).unwrap());
    }
}

#[test]
fn spectral_balls_keep_the_contract() {
    for (rows, cols) in [(1, 1), (1, 7), (5, 5), (30, 4), (9, 40), (140, 130)] {
        check(|scale| SpectralBall::new(rows, cols, scale).unwrap());
    }
}

#[test]
fn eigenvalues_are_shifted_alike_and_clipped() {
    let cone = || Psd::new(4).unwrap();
    let cases = [
        (cone().with_exact_trace(1.0), [0.0, 0.0, 0.25, 0.75]),
        (cone().with_exact_trace(10.0), [0.75, 2.25, 3.25, 3.75]),
        (cone().with_max_trace(10.0), [0.0, 0.5, 1.5, 2.0]),
        (cone().with_max_trace(0.0), [0.0; 4]),
        (cone().with_floor(0.25).unwrap().with_ceiling(1.0), [0.25, 0.5, 1.0, 1.0]),
        (cone().with_ceiling(1.0).unwrap().with_exact_trace(3.5), [0.5, 1.0, 1.0, 1.0]),
    ];
    for (set, expected) in cases {
        let matrix = with_eigenvalues(&[-1.0, 0.5, 1.5, 2.0]);
        let nearest = project(&mut set.unwrap(), &matrix, &Settings::default()).unwrap();
        assert!(largest_difference(&nearest.point, &with_eigenvalues(&expected)) < 1e-12, "{expected:?}");
        assert!(nearest.report.violation.unwrap() < 1e-12);
    }
}

#[test]
fn a_huge_matrix_still_ends_feasible_at_the_scale_of_the_set() {
    for size in [1e9, 1e20, 1e200] {
        let matrix = with_eigenvalues(&[-size, 0.5 * size, size, size]);
        let sets: [Box<dyn Set>; 3] = [
            Box::new(Psd::new(4).unwrap().with_exact_trace(1.0).unwrap()),
            Box::new(Psd::new(4).unwrap().with_ceiling(1.0).unwrap()),
            Box::new(SpectralBall::new(4, 4, 1.0).unwrap()),
        ];
        for mut set in sets {
            let nearest = project(&mut *set, &matrix, &Settings::default()).unwrap();
            assert!(nearest.report.violation.unwrap() < 1e-10, "{size}: {:?}", nearest.report);
            assert!(distance(&nearest.point, &[0.0; 16]) > 0.7);
        }
    }
}

#[test]
fn limits_that_contradict_each_other_leave_an_empty_set() {
    let floor = || Psd::new(3).unwrap().with_floor(0.1).unwrap();
    let outcome = |set: oneproj::Result<Psd>| {
        set.unwrap().project(&mut [0.0; 9], &mut Context::new(0, 1).unwrap()).unwrap()
    };
    let short = floor().with_ceiling(0.2).unwrap().with_exact_trace(1.0);
    for set in [floor().with_ceiling(0.05), floor().with_max_trace(0.29), short] {
        assert!(matches!(outcome(set), Projection::Empty { .. }));
    }
    assert_eq!(outcome(floor().with_exact_trace(0.3)), Projection::Exact);
    assert!(floor().with_ceiling(f64::NAN).is_err() && floor().with_max_trace(-1.0).is_err());
    assert!(SpectralBall::new(0, 2, 1.0).is_err() && SpectralBall::new(2, 2, 0.0).is_err());
}

#[test]
fn small_singular_values_survive_beside_huge_ones() {
    // A symmetric matrix with a row of zeros below it: the singular values are the eigenvalues' sizes.
    let tall = |values: &[f64]| [with_eigenvalues(values), vec![0.0; 4]].concat();
    let mut ball = SpectralBall::new(5, 4, 1.0).unwrap();
    let nearest = project(&mut ball, &tall(&[1e7, -1.001, 0.999, 0.0]), &Settings::default()).unwrap().point;
    assert!(largest_difference(&nearest, &tall(&[1.0, -1.0, 0.999, 0.0])) < 1e-7);
    let inside = tall(&[0.3, -1.0, 0.999, 0.0]);
    assert_eq!(project(&mut ball, &inside, &Settings::default()).unwrap().point, inside);
}

/// Solves for the point of `set` nearest to `target`, which its projection gives another way.
pub fn assert_repairs_lead_to_the_projection(set: &mut dyn Set, target: &[f64], gap: f64) {
    let mut objective = CustomObjective::exact(target.len(), |point, gradient| {
        gradient.iter_mut().zip(point).zip(target).for_each(|((slope, at), to)| *slope = at - to);
    })
    .with_value(|point| 0.5 * distance(point, target).powi(2));
    let mut settings = Settings::default();
    (settings.tol, settings.steps, settings.threads) = (1e-3, Some(300), 1);
    let report = solve(&mut objective, set, &settings, &mut ()).unwrap().report;
    let optimum = project(set, target, &settings).unwrap().report.objective.unwrap();
    assert!(matches!(report.status, Status::Converged | Status::StepLimit), "{report:?}");
    assert!(report.projections <= 4 && report.violation.unwrap() < 1e-9, "{report:?}");
    assert!((report.objective.unwrap() / optimum - 1.0).abs() < gap, "{optimum}: {report:?}");
}

#[test]
fn large_sets_are_solved_by_repairs() {
    let values: Vec<_> = (0..130).map(|at| 1.2 * (f64::from(at) / 65.0 - 1.0).powi(3)).collect();
    let target = with_eigenvalues(&values);
    assert_repairs_lead_to_the_projection(&mut SpectralBall::new(130, 130, 0.8).unwrap(), &target, 1e-3);
    let mut set = Psd::new(130).unwrap().with_ceiling(1.5).unwrap().with_max_trace(85.0).unwrap();
    let raised: Vec<_> = values.iter().map(|value| value + 0.7).collect();
    assert_repairs_lead_to_the_projection(&mut set, &with_eigenvalues(&raised), 1e-3);
}

//! Limits on eigenvalues and singular values, on matrices that were built from them.

use oneproj::{
    Context, CustomObjective, NuclearBall, Projection, Psd, Set, Settings, SpectralBall, Status, project,
    solve,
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
fn balls_keep_the_contract() {
    for (rows, cols) in [(1, 1), (1, 7), (5, 5), (30, 4), (9, 40), (140, 130)] {
        check(|scale| SpectralBall::new(rows, cols, scale).unwrap());
        check(|scale| NuclearBall::new(rows, cols, scale).unwrap());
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
        let sets: [Box<dyn Set>; 4] = [
            Box::new(Psd::new(4).unwrap().with_exact_trace(1.0).unwrap()),
            Box::new(Psd::new(4).unwrap().with_ceiling(1.0).unwrap()),
            Box::new(SpectralBall::new(4, 4, 1.0).unwrap()),
            Box::new(NuclearBall::new(4, 4, 2.0).unwrap()),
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

#[test]
fn the_nuclear_ball_lowers_singular_values_of_every_size_alike() {
    let tall = |values: &[f64]| [with_eigenvalues(values), vec![0.0; 4]].concat();
    let mut ball = NuclearBall::new(5, 4, 1.0).unwrap();
    let mut nearest = |point: &[f64]| project(&mut ball, point, &Settings::default()).unwrap().point;
    assert!(
        largest_difference(&nearest(&tall(&[1.0, -0.5, 0.1, 0.0])), &tall(&[0.75, -0.25, 0.0, 0.0])) < 1e-14
    );
    let graded = nearest(&tall(&[1.0 - 2e-9, -4e-9, 1e-9 + 1e-10, 0.0]));
    let lowered = 3.1e-9 / 3.0;
    let expected = tall(&[1.0 - 2e-9 - lowered, lowered - 4e-9, 1.1e-9 - lowered, 0.0]);
    assert!(largest_difference(&graded, &expected) < 1e-14);
    let inside = tall(&[0.3, -0.7, 0.0, 0.0]);
    assert_eq!(nearest(&inside), inside);
}

/// Solves for a planted optimum, the projection of `target`, under curvatures from 0.1 to 1. Returns the projections.
#[track_caller]
pub fn projections_to_converge(set: &mut dyn Set, target: &[f64], cols: usize) -> u64 {
    let mut settings = Settings::default();
    (settings.steps, settings.threads) = (Some(300), 1);
    let optimum = project(set, target, &settings).unwrap().point;
    let terms = |at: usize, x: f64| {
        (x - optimum[at], optimum[at] - target[at], 0.1 + ((at / cols) * (at % cols) % 10) as f64 / 10.0)
    };
    let mut objective = CustomObjective::exact(target.len(), |point, gradient| {
        for (at, &x) in point.iter().enumerate() {
            let (miss, slope, bend) = terms(at, x);
            gradient[at] = slope + bend * miss;
        }
    })
    .with_value(|point| {
        let parts = point.iter().enumerate().map(|(at, &x)| terms(at, x));
        1.0 + parts.map(|(miss, slope, bend)| miss * (slope + bend * miss / 2.0)).sum::<f64>()
    });
    let report = solve(&mut objective, set, &settings, &mut ()).unwrap().report;
    assert!(report.status == Status::Converged && report.violation.unwrap() < 1e-9, "{report:?}");
    assert!((report.objective.unwrap() - 1.0).abs() < 1e-6, "{report:?}");
    assert!(report.lower_bound.is_none_or(|bound| bound <= 1.0 + 1e-8), "{report:?}");
    assert_eq!(report.gap.is_some(), set.diameter().is_finite());
    report.projections
}

/// So many eigenvalues from each of these levels up to a fifth above it, on axes that no reflection or weight favours.
fn clusters(levels: &[(usize, f64)]) -> Vec<f64> {
    let spread =
        |&(count, level): &(usize, f64)| (0..count).map(move |at| level + 0.2 * at as f64 / count as f64);
    with_eigenvalues(&levels.iter().flat_map(spread).collect::<Vec<_>>())
}

#[test]
fn a_small_side_of_the_spectrum_is_tracked_under_every_limit() {
    let cone = || Psd::new(130).unwrap();
    let cases: [(Box<dyn Set>, Vec<f64>); 8] = [
        (Box::new(cone()), clusters(&[(126, -1.0), (4, 1.0)])),
        (Box::new(cone().with_floor(0.1).unwrap()), clusters(&[(4, -1.0), (126, 1.0)])),
        (Box::new(cone().with_exact_trace(1.0).unwrap()), clusters(&[(126, -1.0), (4, 1.0)])),
        (Box::new(cone().with_max_trace(100.0).unwrap()), clusters(&[(4, -1.0), (126, 1.0)])),
        (Box::new(cone().with_ceiling(2.0).unwrap()), clusters(&[(2, -1.0), (126, 1.0), (2, 3.0)])),
        (Box::new(cone().with_ceiling(0.5).unwrap()), clusters(&[(2, -1.0), (2, 0.1), (126, 2.0)])),
        (Box::new(SpectralBall::new(130, 130, 1.0).unwrap()), clusters(&[(126, 0.1), (4, 2.0)])),
        (Box::new(NuclearBall::new(130, 130, 4.0).unwrap()), clusters(&[(126, 0.1), (4, 2.0)])),
    ];
    let counts = cases.map(|(mut set, target)| projections_to_converge(&mut *set, &target, 130));
    assert!(counts.iter().all(|&count| count <= 8), "{counts:?}");
}

#[test]
fn the_skew_part_of_a_gradient_does_not_mislead_the_tracker() {
    let mut target = clusters(&[(96, -1.0), (4, 1.0)]);
    (target[1], target[100]) = (target[1] + 0.5, target[100] - 0.5);
    assert!(projections_to_converge(&mut Psd::new(100).unwrap(), &target, 100) <= 8);
}

#[test]
fn every_rank_converges_at_every_size() {
    for side in [47, 48, 128] {
        for rank in [0, 1, side / 6, side / 2, side - 5, side] {
            let target = clusters(&[(side - rank, -1.0), (rank, 1.0)]);
            projections_to_converge(&mut Psd::new(side).unwrap(), &target, side);
        }
    }
}

#[test]
fn balls_of_any_shape_converge_whatever_is_clipped() {
    let mut random = Context::new(3, 1).unwrap();
    for (rows, cols) in [(60, 90), (90, 60)] {
        let target: Vec<_> = (0..rows * cols).map(|_| random.normal() / 10.0).collect();
        for (spectral, nuclear) in [(1.6, 0.2), (0.8, 20.0)] {
            projections_to_converge(&mut SpectralBall::new(rows, cols, spectral).unwrap(), &target, cols);
            projections_to_converge(&mut NuclearBall::new(rows, cols, nuclear).unwrap(), &target, cols);
        }
    }
}

#[test]
fn a_decomposition_lasts_many_steps_where_no_side_is_small() {
    let cone = || Psd::new(90).unwrap();
    let cases = [
        (cone(), clusters(&[(50, -1.0), (40, 1.0)])),
        (cone().with_floor(0.1).unwrap(), clusters(&[(30, -1.0), (60, 1.0)])),
        (cone().with_exact_trace(20.0).unwrap(), clusters(&[(50, -1.0), (40, 1.0)])),
        (cone().with_max_trace(30.0).unwrap(), clusters(&[(30, -1.0), (60, 1.0)])),
        (cone().with_ceiling(2.0).unwrap(), clusters(&[(25, -1.0), (25, 1.0), (40, 3.0)])),
    ];
    let counts = cases.map(|(mut set, target)| projections_to_converge(&mut set, &target, 90));
    assert!(counts.iter().all(|&count| count <= 10), "{counts:?}");
}

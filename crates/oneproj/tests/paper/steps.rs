//! The algorithms step by step, against values worked out apart from the solver.

use std::ops::ControlFlow;

use oneproj::{CustomObjective, CustomSet, Method, Progress, Settings, Status, solve};

use crate::planted::{Planted, Shape};
use crate::record::{Record, assert_close, mean};

/// Minimises `|x - (1.6, 1.2)|^2 / 2` where `x0 <= 0`, without noise. The same problem is seen
/// through `x = (y - centre) / radius`, so the constants are those of `y`.
fn record(method: Method, steps: u64, centre: [f64; 2], radius: f64, adjust: fn(&mut Settings)) -> Record {
    let mut objective = CustomObjective::exact(2, |point, gradient| {
        (0..2).for_each(|at| gradient[at] = ((point[at] - centre[at]) / radius - [1.6, 1.2][at]) / radius);
    });
    let constraint = |point: &[f64], subgradient: &mut [f64]| {
        subgradient[0] = 1.0 / radius;
        (point[0] - centre[0]) / radius
    };
    let mut set = CustomSet::new(2, constraint, |point| point[0] = point[0].min(centre[0]));
    let mut settings = Settings::default();
    (settings.method, settings.steps) = (method, Some(steps));
    (settings.start, settings.radius) = (Some(centre.to_vec()), Some(radius));
    let constants = &mut settings.constants;
    (constants.gradient_bound, constants.noise) = (Some(3.0 / radius), Some(0.0));
    (constants.subgradient_bound, constants.sharpness) = (Some(1.0 / radius), Some(1.0 / radius));
    (constants.constraint_bound, constants.strong_convexity) = (Some(1.0), Some(radius.powi(-2)));
    adjust(&mut settings);
    Record::of(&mut objective, &mut set, &settings)
}

fn in_the_unit_ball(method: Method, steps: u64) -> Record {
    record(method, steps, [0.0; 2], 1.0, |_| ())
}

/// With `T = 10`, `gamma = 1 / sqrt((9 + 1) 10) = 0.1` and `eta = 0.05`, so these decimals are exact.
#[test]
fn the_first_steps_of_algorithm_1() {
    let points = [[0.0, 0.0], [0.08, 0.06], [0.156, 0.117], [0.228, 0.17115], [0.296011, 0.2225925]];
    let multipliers = [0.0, 0.004, 0.01178, 0.0231211];
    let steps = in_the_unit_ball(Method::PrimalDual, 10).steps;
    steps.iter().zip(points).for_each(|(step, point)| assert_close(&step.x, &point, 1e-15));
    assert_close(&steps[..4].iter().map(|step| step.multiplier).collect::<Vec<_>>(), &multipliers, 1e-15);
}

/// With `gamma = ln(10) / 10`, `lam0 = 3.15` and `eta_t = 2 / t`. The first is `(0.05, 2.4)`, clipped.
#[test]
fn the_first_steps_of_algorithm_2() {
    let points = [
        [0.020828813682, 0.999783056728],
        [-0.162708574638, 0.986674171011],
        [0.581923454099, 0.813243563497],
        [-0.432957089181, 0.901414532237],
    ];
    let steps = in_the_unit_ball(Method::Smoothed, 10).steps;
    steps[1..].iter().zip(points).for_each(|(step, point)| assert_close(&step.x, &point, 1e-12));
}

#[test]
fn the_printed_step_factor_can_be_set_and_has_no_bound() {
    let record = record(Method::Smoothed, 10, [0.0; 2], 1.0, |settings| settings.step_factor = Some(0.5));
    assert_close(&record.steps[1].x, &[0.0125, 0.6], 1e-15);
    assert_eq!(record.solution.report.parameters.unwrap().error_bound, None);
}

/// 140 steps make epochs of 20, 40 and 80, with steps of 0.1, 0.05 and 0.025.
#[test]
fn each_epoch_starts_from_the_projected_mean_of_the_last() {
    let Record { steps, projected, solution } = in_the_unit_ball(Method::Epoch, 140);
    assert_close(&steps[1].x, &[0.16, 0.12], 1e-15);
    assert_close(&steps[2].x, &[0.16 + 0.1 * (1.44 - 3.15), 0.228], 1e-15);
    assert_eq!((projected.len(), solution.report.projections), (3, 3));
    for (epoch, given) in [0..20, 20..60, 60..140].into_iter().zip(&projected) {
        assert_close(given, &mean(&steps[epoch.clone()]), 1e-15);
        let next = steps.get(epoch.end).map_or(&solution.point, |step| &step.x);
        assert_eq!(next, &[given[0].min(0.0), given[1]]);
    }
    assert_close(&[steps[21].x[1] - steps[20].x[1]], &[0.05 * (1.2 - steps[20].x[1])], 1e-15);
}

#[test]
fn the_answer_is_the_projection_of_the_mean() {
    for method in [Method::PrimalDual, Method::Smoothed] {
        let Record { steps, projected, solution } = in_the_unit_ball(method, 10);
        let mean = mean(&steps);
        assert!(mean[0] > 0.01, "{method}: the projection must have something to do");
        assert_close(&projected.concat(), &mean, 1e-15);
        assert_close(&solution.point, &[0.0, mean[1]], 1e-15);
        assert_eq!((solution.report.status, solution.report.steps), (Status::StepLimit, 10));
    }
}

#[test]
fn another_ball_is_the_unit_ball_rescaled() {
    for method in [Method::PrimalDual, Method::Smoothed, Method::Epoch] {
        let (unit, other) = (in_the_unit_ball(method, 30), record(method, 30, [-7.0, 2.0], 40.0, |_| ()));
        for (unit, other) in unit.steps.iter().zip(&other.steps) {
            assert_close(&[(other.x[0] + 7.0) / 40.0, (other.x[1] - 2.0) / 40.0], &unit.x, 1e-9);
        }
        let bound = |record: Record| record.solution.report.parameters.unwrap().error_bound;
        assert_close(bound(other).as_slice(), bound(unit).as_slice(), 1e-9);
    }
}

/// The optimum, `(0, 1.2)`, lies outside the unit ball and inside that of radius 2.
#[test]
fn an_answer_on_the_ball_is_warned_of() {
    for method in [Method::PrimalDual, Method::Smoothed, Method::Epoch] {
        assert!(in_the_unit_ball(method, 20_000).solution.warnings[0].contains("ends on the ball"));
        let roomy = record(method, 20_000, [0.0; 2], 1.0, |settings| settings.radius = Some(2.0));
        assert!(roomy.solution.warnings.is_empty());
    }
}

#[test]
fn a_run_that_is_cut_short_is_feasible_and_has_no_bound() {
    let problem = Planted::new(Shape::Chain(4));
    let mut observer = |progress: &Progress| {
        if progress.steps < 50 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let settings = problem.settings(Method::PrimalDual, 100, 0);
    let report =
        solve(&mut problem.objective(), &mut *problem.set(), &settings, &mut observer).unwrap().report;
    assert_eq!((report.status, report.parameters.unwrap().error_bound), (Status::Interrupted, None));
    assert!(report.violation.unwrap() < 1e-12);
}

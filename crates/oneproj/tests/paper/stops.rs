//! Runs that stop early: what they return, and what they say ran.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::time::Duration;

use oneproj::metric::{Distances, Tuples};
use oneproj::{
    Context, Correlation, CustomObjective, CustomSet, Cut, Intersection, Loss, Matrix, Method, Objective,
    Progress, Projection, Psd, Result, Set, Settings, SpectralBall, Status, nearest_correlation, project,
    solve,
};

use crate::contract::distance;

/// Outlasts the time that a stopped run has left to reach a feasible point.
fn dawdle() {
    std::thread::sleep(Duration::from_millis(750));
}

fn settings(method: Method, steps: Option<u64>, start: &[f64]) -> Settings {
    let mut settings = Settings::default();
    (settings.method, settings.steps, settings.threads) = (method, steps, 1);
    settings.start = Some(start.to_vec());
    settings
}

fn squared_distance(target: &[f64]) -> CustomObjective<'_> {
    CustomObjective::exact(target.len(), move |point, gradient| {
        (0..point.len()).for_each(|at| gradient[at] = point[at] - target[at]);
    })
    .with_value(move |point| distance(point, target).powi(2) / 2.0)
}

/// The half-plane `x + slope y <= 0`, which calls `note` at each projection.
fn side<'a>(slope: f64, note: impl Fn() + 'a) -> CustomSet<'a> {
    let constraint = move |point: &[f64], subgradient: &mut [f64]| {
        subgradient.copy_from_slice(&[1.0, slope]);
        point[0] + slope * point[1]
    };
    CustomSet::new(2, constraint, move |point| {
        note();
        let excess = (point[0] + slope * point[1]).max(0.0) / (1.0 + slope * slope);
        (point[0], point[1]) = (point[0] - excess, point[1] - slope * excess);
    })
}

/// A corner so sharp that Dykstra's method needs many sweeps to reach it.
fn wedge<'a>(note: impl Fn() + 'a) -> Intersection<'a> {
    Intersection::new(vec![Box::new(side(30.0, note)), Box::new(side(-30.0, || ()))]).unwrap()
}

#[test]
fn a_few_noisy_steps_are_no_worse_than_the_projected_start() {
    for method in [Method::Block, Method::Projected] {
        for (start, steps) in
            [[0.0, 1.01], [3.0, 1.01]].into_iter().flat_map(|start| [1, 3, 20].map(|steps| (start, steps)))
        {
            let mut objective = CustomObjective::sampled(2, |point, gradient, random| {
                (0..2).for_each(|at| gradient[at] = point[at] - 1.0 + 30.0 * random.normal());
            })
            .with_value(|point| distance(point, &[1.0, 1.0]));
            let projections = Cell::new(0);
            let mut set = side(0.0, || projections.set(projections.get() + 1));
            let solution =
                solve(&mut objective, &mut set, &settings(method, Some(steps), &start), &mut ()).unwrap();
            let (value, report) = (distance(&solution.point, &[1.0, 1.0]), solution.report);
            assert!(solution.point[0] <= 0.0 && value <= distance(&[0.0, 1.01], &[1.0, 1.0]), "{report:?}");
            assert_eq!((report.status, report.objective), (Status::StepLimit, Some(value)));
            assert_eq!((&report.algorithm[..], report.projections), ("averaged-gradient", projections.get()));
        }
    }
}

/// The hinge's smoothing begins anew, so the first steps lead away from a start at the optimum.
#[test]
fn a_stopped_metric_keeps_a_good_start_and_its_factor() {
    let (random, side) = (&mut Context::new(3, 1).unwrap(), 8);
    let rows = Matrix::dense(60, side, (0..60 * side).map(|_| random.normal()).collect::<Vec<_>>()).unwrap();
    let triplets: Vec<_> = (0..400).map(|_| [(); 3].map(|()| random.index(60))).collect();
    let tuples = Tuples::triplets(60, &triplets, None).unwrap();
    let mut objective = Distances::new(&rows, &tuples, Loss::Hinge, 0.01, random).unwrap();
    let (mut cone, mut settings) =
        (Psd::new(side).unwrap(), settings(Method::Block, None, &objective.start()));
    settings.tol = 1e-4;
    let best = solve(&mut objective, &mut cone, &settings, &mut ()).unwrap();
    assert_eq!(
        (best.report.status, &best.report.algorithm[..]),
        (Status::Converged, "accelerated-gradient,burer-monteiro")
    );
    assert!(best.report.gap.unwrap() <= 1e-4);

    (settings.start, settings.steps) = (Some(best.point), Some(3));
    let again = solve(&mut objective, &mut cone, &settings, &mut ()).unwrap();
    assert!(again.report.objective.unwrap() <= best.report.objective.unwrap() * (1.0 + 1e-6));
    let factor = cone.factor().unwrap();
    let trace: f64 =
        (0..factor.rows()).flat_map(|row| factor.row(row).entries()).map(|(_, entry)| entry * entry).sum();
    assert!((trace / again.point.iter().step_by(side + 1).sum::<f64>() - 1.0).abs() < 1e-9);
}

#[test]
fn an_overdue_run_cuts_its_projection_short_and_falls_back_on_a_feasible_start() {
    let cases = [
        (Method::Block, [-1.0, 0.0], Status::Interrupted),
        (Method::Block, [5.0, 3.0], Status::InterruptedUnsolved),
        (Method::PrimalDual, [5.0, 3.0], Status::InterruptedUnsolved),
    ];
    for (method, start, status) in cases {
        let (is_stopped, sweeps) = (Cell::new(false), Cell::new(0));
        let mut set = wedge(|| {
            sweeps.set(sweeps.get() + u32::from(is_stopped.get()));
            if sweeps.get() == 1 {
                dawdle();
            }
        });
        let mut observer = |_: &Progress| {
            is_stopped.set(true);
            ControlFlow::Break(())
        };
        let settings = settings(method, None, &start);
        let solution = solve(&mut squared_distance(&[9.0, 4.0]), &mut set, &settings, &mut observer).unwrap();
        assert_eq!(
            (solution.report.status, solution.report.objective.is_some()),
            (status, status.has_solution())
        );
        assert!(!status.has_solution() || solution.point == start, "{solution:?}");
        assert!(sweeps.get() <= 4, "{}", sweeps.get());
    }
}

/// Runs out of time in its third projection, which then gets nowhere.
struct Tiring(CustomSet<'static>, u32);

impl Set for Tiring {
    fn dim(&self) -> usize {
        2
    }

    fn oracle(&mut self, point: &[f64], context: &mut Context) -> Result<Cut<'_>> {
        self.0.oracle(point, context)
    }

    fn project(&mut self, point: &mut [f64], context: &mut Context) -> Result<Projection> {
        self.1 += 1;
        if self.1 == 3 {
            dawdle();
        }
        if self.1 < 3 {
            self.0.project(point, context)
        } else {
            point[0] = 1.0;
            Ok(Projection::Inexact)
        }
    }
}

#[test]
fn projected_falls_back_on_its_last_projection() {
    let mut observer = |progress: &Progress| {
        if progress.steps < 2 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let (mut set, settings) = (Tiring(side(0.0, || ()), 0), settings(Method::Projected, None, &[5.0, 0.0]));
    let solution = solve(&mut squared_distance(&[9.0, 4.0]), &mut set, &settings, &mut observer).unwrap();
    assert_eq!((solution.report.status, solution.point[0]), (Status::Interrupted, 0.0));
    assert!(solution.point[1] > 0.0);
}

#[test]
fn project_honours_the_time_limit() {
    let mut settings = Settings::default();
    let report = project(&mut wedge(|| ()), &[9.0, 4.0], &settings).unwrap().report;
    assert_eq!((report.status, &report.algorithm[..]), (Status::Converged, "dykstra"));
    settings.max_time = Some(0.0);
    let is_first = Cell::new(true);
    let report = project(&mut wedge(|| is_first.take().then(dawdle).unwrap_or(())), &[9.0, 4.0], &settings)
        .unwrap()
        .report;
    assert_eq!((report.status, report.objective), (Status::TimeLimitUnsolved, None));
    let report = project(&mut side(0.0, dawdle), &[1.0; 6], &settings).unwrap().report;
    assert_eq!((report.status, report.projections), (Status::TimeLimitUnsolved, 1));
}

#[test]
fn an_overdue_correlation_is_feasible_or_says_that_it_is_not() {
    let (matrix, mut settings) = ([1.0, 0.9, 0.3, 0.9, 1.0, -0.9, 0.3, -0.9, 1.0], Settings::default());
    settings.max_time = Some(0.0);
    for (fixed, status) in [(None, Status::TimeLimit), (Some((1, 2, -0.9)), Status::TimeLimitUnsolved)] {
        let mut set = Correlation::new(3).unwrap().with_fixed(fixed).unwrap();
        let observer = &mut |_: &Progress| {
            dawdle();
            ControlFlow::Continue(())
        };
        let report = nearest_correlation(&mut set, &matrix, None, &settings, observer).unwrap().report;
        assert_eq!((report.status, &report.algorithm[..]), (status, "semismooth-newton"));
        assert_eq!(report.violation.map(|violation| violation < 1e-12), fixed.is_none().then_some(true));
    }
}

#[test]
fn the_papers_methods_and_the_projections_name_themselves_and_prove_no_gap() {
    for method in [Method::PrimalDual, Method::Smoothed, Method::Epoch] {
        let settings = settings(method, Some(50), &[0.0; 2]);
        let report = solve(&mut squared_distance(&[9.0, 4.0]), &mut side(0.0, || ()), &settings, &mut ())
            .unwrap()
            .report;
        assert_eq!((report.algorithm, report.gap), (method.to_string(), None));
    }
    let report = project(&mut SpectralBall::new(1, 2, 1.0).unwrap(), &[3.0, 4.0], &Settings::default())
        .unwrap()
        .report;
    assert_eq!((&report.algorithm[..], report.gap), ("eigendecomposition", None));
}

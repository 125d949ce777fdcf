//! `block` without a Hessian or a polytope, and `projected`, against planted optima.

use oneproj::{
    Context, CustomObjective, CustomSet, Linear, Loss, Matrix, Method, Polytope, Psd, Report, Set, Settings,
    Status, solve,
};

use crate::contract::dot;
use crate::planted::{Planted, Shape, mean_error};
use crate::psd::with_eigenvalues;

fn settings(method: Method, every: Option<u64>) -> Settings {
    let mut settings = Settings::default();
    (settings.method, settings.project_every, settings.threads) = (method, every, 1);
    settings
}

/// `1 + <x - optimum, slope> + sum weights (x - optimum)^2 / 2`, with `-slope` normal to the set at the optimum.
struct Bowl {
    optimum: Vec<f64>,
    slope: Vec<f64>,
    weights: Vec<f64>,
}

impl Bowl {
    /// An optimum of this rank, under curvatures from 0.1 to 1 that keep symmetric matrices symmetric.
    fn on_cone(side: usize, rank: usize) -> Self {
        let spectrum = |is_kept: bool| -> Vec<_> {
            (0..side).map(|at| f64::from((at < rank) == is_kept) * (0.1 + at as f64 / side as f64)).collect()
        };
        let weights =
            (0..side * side).map(|at| 0.1 + ((at / side) * (at % side) % 10) as f64 / 10.0).collect();
        Self {
            optimum: with_eigenvalues(&spectrum(true)),
            slope: with_eigenvalues(&spectrum(false)),
            weights,
        }
    }

    fn solve(&self, set: &mut dyn Set, modulus: f64, settings: &Settings) -> Report {
        let terms = || self.optimum.iter().zip(&self.slope).zip(&self.weights);
        let objective = CustomObjective::exact(self.optimum.len(), |point, gradient| {
            for ((out, value), ((optimum, slope), weight)) in gradient.iter_mut().zip(point).zip(terms()) {
                *out = slope + weight * (value - optimum);
            }
        });
        let objective = objective.with_value(|point| {
            let terms = point.iter().zip(terms());
            1.0 + terms
                .map(|(x, ((best, slope), weight))| (x - best) * (slope + weight * (x - best) / 2.0))
                .sum::<f64>()
        });
        let report = solve(&mut objective.with_strong_convexity(modulus).unwrap(), set, settings, &mut ())
            .unwrap()
            .report;
        assert!(report.violation.unwrap() < 1e-9 && report.lower_bound.is_none_or(|bound| bound <= 1.0));
        assert!(report.status != Status::Converged || gap(&report) <= settings.tol, "{report:?}");
        assert_eq!(report.gap.is_some(), report.lower_bound.is_some());
        assert!(report.gap.is_none_or(|proven| proven >= report.objective.unwrap() - 1.0), "{report:?}");
        report
    }
}

fn gap(report: &Report) -> f64 {
    (report.objective.unwrap() - 1.0).abs()
}

/// The cube `|x_i| <= 1`, whose oracle names one face at a time.
fn cube(dim: usize) -> CustomSet<'static> {
    let constraint = |point: &[f64], subgradient: &mut [f64]| {
        let furthest = (0..point.len()).max_by(|&a, &b| point[a].abs().total_cmp(&point[b].abs())).unwrap();
        subgradient[furthest] = point[furthest].signum();
        point[furthest].abs() - 1.0
    };
    CustomSet::new(dim, constraint, |point| {
        point.iter_mut().for_each(|value| *value = value.clamp(-1.0, 1.0))
    })
}

#[test]
fn exact_projections_converge_and_prove_it_where_they_can() {
    for method in [Method::Block, Method::Projected] {
        for modulus in [0.0, 0.1] {
            let report =
                Bowl::on_cone(12, 4).solve(&mut Psd::new(12).unwrap(), modulus, &settings(method, None));
            assert_eq!((report.status, report.lower_bound.is_some()), (Status::Converged, modulus > 0.0));
            assert!(report.steps < 100 && report.gap.is_none_or(|proven| proven <= 1e-6));
            assert_eq!(report.algorithm, "barzilai-borwein");
        }
    }
}

#[test]
fn a_large_cone_takes_few_projections_if_either_side_of_the_optimum_is_small() {
    for rank in [3, 125] {
        let report =
            Bowl::on_cone(128, rank).solve(&mut Psd::new(128).unwrap(), 0.1, &settings(Method::Block, None));
        assert!(report.status == Status::Converged && report.projections <= 2, "{report:?}");
    }
}

#[test]
fn a_half_space_repair_converges_on_one_face_and_comes_near_on_several() {
    for faces in [1, 4] {
        let optimum = (0..8).map(|at| if at < faces { 1.0 } else { 0.1 * f64::from(at) }).collect();
        let slope = (0..8).map(|at| if at < faces { -0.5 } else { 0.0 }).collect();
        let bowl = Bowl { optimum, slope, weights: (1..=8).map(f64::from).collect() };
        let report = bowl.solve(&mut cube(8), 0.0, &settings(Method::Block, None));
        assert!(report.projections == 1 && gap(&report) < 1e-5, "{report:?}");
        assert_eq!(report.status == Status::Converged, faces == 1);
    }
}

/// The second coordinate holds half the objective, behind a gradient that is tiny beside the first's.
#[test]
fn a_badly_scaled_coordinate_is_not_taken_for_convergence() {
    let bowl = Bowl { optimum: vec![1e-5, 1e4], slope: vec![0.0; 2], weights: vec![1e10, 1e-8] };
    let mut set = Polytope::new(Matrix::dense(1, 2, vec![1.0, 0.0]).unwrap(), vec![-1.0], vec![1.0]).unwrap();
    for method in [Method::Block, Method::Projected] {
        let report = bowl.solve(&mut set, 0.0, &settings(method, None));
        assert!(report.status != Status::Converged || gap(&report) < 1e-6);
    }
}

/// `1 + sum curvatures <axis, x - optimum>^2 / 2`, where the last axis holds `hidden` of the value at zero.
/// A reflection in `mirror` turns the axes.
fn valley(curvatures: [f64; 4], hidden: f64, mirror: [f64; 4], method: Method) -> Report {
    let reflect = |vector: &[f64]| -> Vec<f64> {
        let share = 2.0 * dot(&mirror, vector) / dot(&mirror, &mirror);
        vector.iter().zip(mirror).map(|(value, normal)| value - share * normal).collect()
    };
    let optimum = [1.0, -1.0, 0.5, (2.0 * hidden / curvatures[3]).sqrt()];
    let misses =
        |point: &[f64]| reflect(point).into_iter().zip(optimum).map(|(at, best)| at - best).zip(curvatures);
    let mut objective = CustomObjective::exact(4, |point, gradient| {
        gradient
            .copy_from_slice(&reflect(&misses(point).map(|(miss, bend)| bend * miss).collect::<Vec<_>>()));
    })
    .with_value(|point| 1.0 + misses(point).map(|(miss, bend)| bend * miss * miss / 2.0).sum::<f64>());
    let rows = Matrix::dense(1, 4, vec![1.0; 4]).unwrap();
    let mut set = Polytope::new(rows, vec![-1e12], vec![1e12]).unwrap();
    solve(&mut objective, &mut set, &settings(method, None), &mut ()).unwrap().report
}

#[test]
fn a_nearly_flat_direction_is_not_taken_for_convergence() {
    for mirror in [[1.0, 0.0, 0.0, 0.0], [1.0, 2.0, -1.0, 1.5]] {
        for method in [Method::Block, Method::Projected] {
            for (digits, hidden) in (2..=16).flat_map(|digits| [(digits, 1e-5), (digits, 1.0)]) {
                let report = valley([1.0, 0.5, 0.2, 0.1f64.powi(digits)], hidden, mirror, method);
                let is_converged = report.status == Status::Converged;
                assert!(!is_converged || gap(&report) <= 1e-6, "1e-{digits}, {hidden}: {report:?}");
                assert!(is_converged || digits > 5, "1e-{digits}, {hidden}: {report:?}");
                assert_eq!((report.gap, report.lower_bound), (None, None));
            }
        }
    }
}

#[test]
fn a_start_at_the_optimum_converges() {
    for (method, slope) in [(Method::Block, 0.0), (Method::Projected, 0.0), (Method::Block, -2.0)] {
        let bowl = Bowl { optimum: vec![1.0, 0.3], slope: vec![slope, 0.0], weights: vec![1.0, 3.0] };
        let mut settings = settings(method, None);
        settings.start = Some(bowl.optimum.clone());
        assert_eq!(bowl.solve(&mut cube(2), 0.0, &settings).status, Status::Converged);
    }
}

#[test]
fn kinks_are_found_out_and_averaged_over() {
    let target = [0.3, -0.6, 2.0, 0.05];
    for method in [Method::Block, Method::Projected] {
        let mut objective = CustomObjective::exact(4, |point, gradient| {
            (0..4).for_each(|at| gradient[at] = (point[at] - target[at]).signum());
        })
        .with_value(|point| (0..4).map(|at| (point[at] - target[at]).abs()).sum());
        let report = solve(&mut objective, &mut cube(4), &settings(method, None), &mut ()).unwrap().report;
        assert!(report.status == Status::StepLimit && gap(&report) < 1e-4, "{report:?}");
        assert!(report.algorithm.ends_with("accelerated-gradient,averaged-gradient") && report.gap.is_none());
    }
}

/// No method can beat the mean of the draws, whose error is `E |noise|^2 / (2 T)` in the free directions.
#[test]
fn under_noise_the_error_is_near_that_of_the_mean_draw() {
    let (problem, steps) = (Planted::new(Shape::HalfSpace), 10_000);
    for method in [Method::Block, Method::Projected] {
        assert!(mean_error(&problem, method, steps, 8).unwrap() < 4.0 * (0.8 / 3.0) / (2.0 * steps as f64));
    }
}

#[test]
fn projected_agrees_with_the_newton_steps_of_block() {
    let mut random = Context::new(1, 1).unwrap();
    let features: Vec<_> = (0..2000 * 6).map(|at| random.normal() * f64::from(1 + at % 6) / 4.0).collect();
    let scores: Vec<_> =
        features.chunks(6).map(|row| 0.4 * (row[0] - row[2] + row[5]) + 0.3 * random.normal()).collect();
    let links = (0..5).flat_map(|at| [(at, at, 1.0), (at, at + 1, -1.0)]);
    let rows = Matrix::from_triplets(5, 6, links.collect()).unwrap();
    type Link = fn(f64) -> f64;
    let losses: [(Loss, Link); 3] =
        [(Loss::Logistic, f64::signum), (Loss::Poisson, |z| z.exp().round()), (Loss::Hinge, f64::signum)];
    for (loss, link) in losses {
        let targets: Vec<_> = scores.iter().copied().map(link).collect();
        let fit = |mut settings: Settings| {
            let objective =
                Linear::new(Matrix::dense(2000, 6, &features[..]).unwrap(), &targets, loss).unwrap();
            let set = Polytope::new(rows.view(), vec![f64::NEG_INFINITY; 5], vec![0.0; 5]).unwrap();
            settings.steps = Some(2000);
            solve(&mut objective.with_intercept(), &mut set.with_free_coordinates(1), &settings, &mut ())
                .unwrap()
                .report
        };
        let best = fit(settings(Method::Block, None)).objective.unwrap();
        for every in [1, 10] {
            let report = fit(settings(Method::Projected, Some(every)));
            let is_smooth = every == 1 && loss != Loss::Hinge;
            assert_eq!(report.status == Status::Converged, is_smooth, "{loss:?}, {every}");
            assert!(
                (report.objective.unwrap() / best - 1.0).abs() < if is_smooth { 1e-6 } else { 3e-3 },
                "{loss:?}, {every}"
            );
        }
    }
}

#[test]
fn an_objective_with_no_minimum_is_unbounded() {
    let mut objective =
        CustomObjective::exact(2, |_, gradient| gradient[1] = 1.0).with_value(|point| point[1]);
    let mut set = Polytope::new(Matrix::dense(1, 2, vec![1.0, 0.0]).unwrap(), vec![-1.0], vec![1.0]).unwrap();
    for method in [Method::Block, Method::Projected] {
        let solution = solve(&mut objective, &mut set, &settings(method, None), &mut ()).unwrap();
        assert_eq!(solution.report.status, Status::Unbounded, "{solution:?}");
    }
}

#[test]
fn momentum_does_not_circle_a_kink() {
    let mut objective = CustomObjective::exact(2, |point, gradient| {
        gradient.copy_from_slice(&[(point[0] - 0.3).signum(), (point[1] - 4.0).signum()]);
    });
    let rows = Matrix::dense(2, 2, vec![1.0, 0.0, 0.0, 1.0]).unwrap();
    let mut set = Polytope::new(rows, vec![f64::NEG_INFINITY; 2], vec![1.0; 2]).unwrap();
    let mut settings = Settings::default();
    settings.steps = Some(2000);
    let point = solve(&mut objective, &mut set, &settings, &mut ()).unwrap().point;
    assert!((point[0] - 0.3).abs() < 1e-3 && (point[1] - 1.0).abs() < 1e-3, "{point:?}");
}

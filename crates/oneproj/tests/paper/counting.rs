//! The projections that a set is really asked for, and that the report owns up to.

use oneproj::{CustomObjective, Method, Objective, Psd, Set, Settings, solve};

use crate::planted::{Planted, Shape};
use crate::psd::with_eigenvalues;
use crate::record::Watched;

/// Runs with no constant given, so that the pilot run is counted too.
fn count(
    objective: &mut dyn Objective,
    set: &mut dyn Set,
    method: Method,
    steps: u64,
    every: Option<u64>,
) -> u64 {
    let (mut settings, mut set) = (Settings::default(), Watched::new(set));
    (settings.method, settings.steps, settings.project_every) = (method, Some(steps), every);
    let report = solve(objective, &mut set, &settings, &mut ()).unwrap().report;
    assert_eq!((report.projections, report.steps), (set.projected.len() as u64, steps));
    assert!(report.status.has_solution() && report.violation.unwrap() < 1e-9);
    report.projections
}

#[test]
fn on_a_polytope() {
    let problem = Planted::new(Shape::Chain(20));
    let count =
        |method, steps, every| count(&mut problem.objective(), &mut *problem.set(), method, steps, every);
    for method in [Method::PrimalDual, Method::Smoothed, Method::Block] {
        assert_eq!([count(method, 1, None), count(method, 1000, None)], [1, 1], "{method}");
    }
    for steps in [2, 7, 100, 4096, 50_000] {
        assert!(count(Method::Epoch, steps, None) <= steps.ilog2().into());
    }
    assert!(count(Method::Epoch, 50_000, None) > 1);
    // Two trials find the first step.
    assert_eq!([count(Method::Projected, 100, None), count(Method::Projected, 100, Some(30))], [103, 4]);
}

#[test]
fn on_a_large_cone() {
    let target =
        with_eigenvalues(&(0..128).map(|at| if at < 4 { 50.0 } else { -f64::from(at) }).collect::<Vec<_>>());
    let mut objective = CustomObjective::sampled(target.len(), |point, gradient, _| {
        (0..point.len()).for_each(|at| gradient[at] = point[at] - target[at]);
    });
    let mut count = |method| count(&mut objective, &mut Psd::new(128).unwrap(), method, 40, None);
    assert_eq!([Method::PrimalDual, Method::Smoothed, Method::Block].map(&mut count), [1; 3]);
    assert!(count(Method::Epoch) <= 5);
}

#[test]
fn block_projects_freely_on_a_small_cone_and_says_so() {
    let problem = Planted::new(Shape::Cone);
    assert_eq!(count(&mut problem.objective(), &mut *problem.set(), Method::Block, 100, None), 101);
}

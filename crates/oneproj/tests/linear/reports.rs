//! The report names the algorithm that ran, and keeps projections apart from repairs that happened to be exact.

use oneproj::{Context, Loss, Report};

use crate::planted::{Family, Planted, Recipe};

fn report(recipe: Recipe) -> Report {
    Planted::new(recipe, &mut Context::new(4, 1).unwrap()).check().unwrap().0.report
}

#[test]
fn least_squares_is_one_projection_and_no_repair() {
    let report = report(Recipe::simple(Loss::Squared, 200, 10, Family::Monotone));
    assert_eq!(
        (&report.algorithm[..], report.projections, report.exact_repairs),
        ("newton/active-set", 1, 0)
    );
}

/// Nine rows are well within a repair's budget, so the steps before the last are exact without being projections.
#[test]
fn repairs_that_reach_the_projection_are_counted_apart() {
    let report = report(Recipe::simple(Loss::Logistic, 200, 10, Family::Monotone));
    assert_eq!((&report.algorithm[..], report.projections), ("newton/active-set", 1));
    assert!((1..=report.steps).contains(&report.exact_repairs), "{report:?}");
}

#[test]
fn a_problem_too_wide_for_a_factor_names_its_gradient_steps() {
    let report = report(Recipe {
        entries: Some(4),
        l2: 1e-2,
        ..Recipe::simple(Loss::Logistic, 20_000, 3000, Family::Monotone)
    });
    assert!(report.algorithm.starts_with("newton/accelerated-gradient"), "{report:?}");
    assert_eq!(report.projections, 1);
}

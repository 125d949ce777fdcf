//! The solvers for bounds, L1 terms, wide data and the duals of kinks find planted optima, and are the ones that run.

use oneproj::{Context, Loss};

use crate::planted::{Family, Planted, Recipe};
use crate::{assert_all, seeded_losses};

/// Checks `count` problems for each loss that `adapt` keeps, and returns the algorithms that solved them.
fn check(count: u64, adapt: impl Fn(Recipe, &mut Context) -> Option<Recipe>) -> Vec<String> {
    let mut algorithms = Vec::new();
    assert_all(seeded_losses(count).filter_map(|(seed, loss)| {
        let mut random = Context::new(seed, 1).unwrap();
        let recipe = adapt(Recipe::draw(loss, &mut random), &mut random)?;
        let outcome = Planted::new(recipe, &mut random).check().and_then(|(solution, weights, _)| {
            let largest = weights.iter().fold(0f64, |most, weight| most.max(weight.abs()));
            let dust = weights.iter().find(|weight| **weight != 0.0 && weight.abs() < 1e-12 * largest);
            algorithms.push(solution.report.algorithm.clone());
            match dust.filter(|_| recipe.has_l1) {
                Some(dust) => Err(format!("{} left a weight of {dust:e}", solution.report.algorithm)),
                None => Ok(()),
            }
        });
        Some((format!("seed {seed}, {recipe:?}"), outcome))
    }));
    algorithms
}

#[track_caller]
fn assert_mostly(algorithms: &[String], name: &str) {
    let count = algorithms.iter().filter(|algorithm| *algorithm == name).count();
    assert!(4 * count >= 3 * algorithms.len(), "{name} alone solved {count} of {algorithms:?}");
}

fn is_kinked(loss: Loss) -> bool {
    matches!(loss, Loss::Hinge | Loss::Quantile { .. } | Loss::Huber { .. })
}

fn bounds(random: &mut Context) -> Family {
    [Family::Bounds, Family::Budget][random.index(2)]
}

#[test]
fn l1_under_constraints_of_every_kind() {
    check(40, |recipe, _| Some(Recipe { has_l1: true, ..recipe }));
}

#[test]
fn l1_under_bounds_or_none() {
    let algorithms = check(30, |recipe, random| {
        let family = [Family::None, bounds(random)][random.index(2)];
        Some(Recipe { has_l1: true, cols: recipe.cols + 16, is_degenerate: false, family, ..recipe })
    });
    assert_mostly(&algorithms, "newton/coordinate-descent");
}

/// These begin with Hildreth's sweeps, and some go on to an interior point.
#[test]
fn l1_on_long_chains_and_grids() {
    let algorithms = check(2, |recipe, random| {
        let (cols, family) = (600 + random.index(400), [Family::Monotone, Family::Grid][random.index(2)]);
        let recipe = Recipe {
            cols,
            rows: 4 * cols,
            entries: Some(1 + random.index(3)),
            correlation: 0.0,
            family,
            ..recipe
        };
        Some(Recipe { has_l1: true, is_degenerate: false, ..recipe })
    });
    for means in ["hildreth", "interior-point"] {
        assert!(algorithms.iter().any(|algorithm| algorithm.contains(means)), "{algorithms:?}");
    }
}

#[test]
fn bounds_on_tall_wide_and_sparse_data() {
    let algorithms = check(5, |recipe, random| {
        let (rows, cols, entries) =
            [(3000, 130, None), (80, 300, None), (4000, 1000, Some(5))][random.index(3)];
        let recipe = Recipe { rows, cols, entries, family: bounds(random), is_degenerate: false, ..recipe };
        (!is_kinked(recipe.loss)).then_some(recipe)
    });
    assert_mostly(&algorithms, "newton/coordinate-descent");
}

#[test]
fn kinks_under_a_ridge() {
    let algorithms = check(8, |recipe, random| {
        let family = [Family::None, Family::Bounds, Family::Monotone][random.index(3)];
        let recipe =
            Recipe { rows: 1500, cols: 500, entries: Some(6), correlation: 0.0, l2: 1e-2, family, ..recipe };
        is_kinked(recipe.loss).then(|| Recipe {
            has_l1: random.index(3) == 0,
            is_degenerate: false,
            ..recipe
        })
    });
    assert_mostly(&algorithms, "dual/coordinate-descent");
}

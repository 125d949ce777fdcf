//! Long chains of constraints, where the data alone leave most weights open or weigh them very unequally.

use std::f64::consts::PI;

use oneproj::{Context, Loss};

use crate::planted::{Constraint, Family, Planted, Recipe};
use crate::{assert_all, seeded_losses, seeds};

/// A hundred sparse rows under a chain of a thousand weights.
pub fn wide(loss: Loss, has_intercept: bool, seed: u64) -> Planted {
    let recipe =
        Recipe { entries: Some(15), has_intercept, ..Recipe::simple(loss, 100, 1000, Family::Monotone) };
    Planted::wide_chain(recipe, &mut Context::new(seed, 1).unwrap())
}

#[test]
fn a_wide_hinge_fit_reaches_its_optimum() {
    assert_all(seeds(2).map(|seed| (format!("seed {seed}"), wide(Loss::Hinge, seed == 0, seed).check())));
}

#[test]
fn wide_rows_under_a_chain_reach_the_optimum_of_every_loss() {
    assert_all(
        seeded_losses(1)
            .map(|(seed, loss)| (format!("seed {seed}, {loss:?}"), wide(loss, true, seed).check())),
    );
}

/// Its ordinary size is 1e16, which must neither defeat the proof nor be lent to the empty ends of the chain.
#[test]
fn a_column_of_rounding_dust_does_no_harm() {
    for (seed, loss) in [(5, Loss::Logistic), (4, Loss::Gamma)] {
        let (_, weights, _) = wide(loss, true, seed).check().unwrap();
        assert!(weights.iter().all(|weight| weight.abs() < 1e6), "{loss:?}");
    }
}

#[test]
fn rows_that_are_thrown_far_out_on_a_straight_tail_come_back() {
    wide(Loss::NegativeBinomial { theta: 2.5, estimated: false }, true, 3).check().unwrap();
}

/// A convex curve through one row a point, whose sizes span four decades. The optimum is a V.
#[test]
fn the_order_of_a_chains_columns_does_not_matter() {
    let (cols, corner) = (3000, 1000);
    assert_all([1, 1103].into_iter().map(|stride| {
        let mut random = Context::new(0, 1).unwrap();
        let place = |at: usize| at * stride % cols;
        let (mut constraints, mut gradient) = (Vec::new(), vec![0.0; cols]);
        for at in 1..cols - 1 {
            let entries = vec![(place(at - 1), -1.0), (place(at), 2.0), (place(at + 1), -1.0)];
            let arch = (PI * at as f64 / corner as f64).sin().powi(2);
            let multiplier = if at == corner { 0.0 } else { 1e6 * arch + 10.0 * random.uniform() };
            entries.iter().for_each(|&(col, entry)| gradient[col] -= multiplier * entry);
            constraints.push(Constraint::at_most(entries, 0.0));
        }
        let (mut features, mut targets, mut point) = (Vec::new(), Vec::new(), vec![0.0; cols]);
        for at in 0..cols {
            let (col, size) = (place(at), 1e4_f64.powf(random.uniform()));
            point[col] = at.abs_diff(corner) as f64 / 1024.0;
            features.push(vec![(col, size)]);
            targets.push(size * point[col] - gradient[col] / size);
        }
        let problem = Planted {
            constraints,
            has_intercept: false,
            ..Planted::of_rows(Loss::Squared, cols, features, targets)
        };
        (format!("stride {stride}"), Planted { optimum: problem.value(&point, 0.0), ..problem }.check())
    }));
}

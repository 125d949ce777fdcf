//! Each row counts in its own terms: a constraint among far larger weights, and the data beside one huge target.

use oneproj::{Context, Loss, Status};

use crate::planted::{Columns, Constraint, Family, Planted, Recipe, dot, one_thread};
use crate::{assert_all, seeded_losses, seeds};

/// Beyond the kink a row's slope is constant, so moving its target further out leaves the optimum where it is.
#[test]
fn one_huge_target_does_not_loosen_a_robust_fit() {
    let losses = [Loss::Quantile { level: 0.5 }, Loss::Quantile { level: 0.9 }, Loss::Huber { delta: 0.5 }];
    assert_all(seeds(18).map(|seed| {
        let (loss, huge) = (losses[seed as usize % 3], [1e6, 1e12, -1e12][seed as usize / 3 % 3]);
        let near = Planted::new(
            Recipe::simple(loss, 1000, 3, Family::Monotone),
            &mut Context::new(seed, 1).unwrap(),
        );
        let mut far = near.clone();
        // The first row's target is below its score, and the second's above.
        far.targets[usize::from(huge > 0.0)] = huge;
        let (solution, weights, intercept) = far.solve(&one_thread());
        let (status, gap) = (solution.report.status, near.value(&weights, intercept) / near.optimum - 1.0);
        let is_right = status == Status::Converged && gap.abs() <= 2.0 * one_thread().tol;
        (
            format!("seed {seed}, {loss:?}, {huge:e}"),
            is_right.then_some(()).ok_or(format!("{status}, gap {gap:e}")),
        )
    }));
}

/// The data want the first time's weight above the second's, and the chain between them runs through a dummy. So
/// all three weights are equal, near 1e-10, and the fit is that of one column which holds the sum of the three.
#[test]
fn an_order_holds_exactly_among_weights_far_smaller_than_the_rest() {
    assert_all(seeds(40).map(|seed| {
        let mut random = Context::new(seed, 1).unwrap();
        let loss = [Loss::Hinge, Loss::Logistic, Loss::Hinge, Loss::Squared][seed as usize % 4];
        let (mut features, mut merged, mut labels) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..300 {
            let [first, idle, second, strong] =
                [30_000_000_000, 2, 30_000_000_000, 2].map(|span| random.index(span) as f64);
            features.push([1.7e12 + first, idle, 1.7e12 + second, strong].into_iter().enumerate().collect());
            merged.push(vec![(0, (first + idle + second) / 2f64.powi(34)), (1, strong)]);
            labels.push(((first - second) / 8e9 + 3.0 * strong - 1.5 + 1.5 * random.normal()).signum());
        }
        let mut tight = one_thread();
        tight.tol = 1e-10;
        let merged = Planted::of_rows(loss, 2, merged, labels.clone());
        let (_, weights, intercept) = merged.solve(&tight);
        let constraints =
            [0, 1].map(|col| Constraint::at_most(vec![(col, 1.0), (col + 1, -1.0)], 0.0)).into();
        let optimum = merged.value(&weights, intercept);
        (
            format!("seed {seed}, {loss:?}"),
            Planted { constraints, optimum, ..Planted::of_rows(loss, 4, features, labels) }.check(),
        )
    }));
}

/// Non-negative least squares with more columns than rows. A column is orthogonal to the residuals if its weight is
/// positive, and otherwise leans towards them.
#[test]
fn weights_that_a_wide_fit_holds_at_zero_are_zero() {
    let (rows, cols) = (384, 465);
    let mut random = Context::new(0, 1).unwrap();
    let point: Vec<f64> =
        (0..cols).map(|col| if col % 8 == 0 { 0.1 + random.uniform() } else { 0.0 }).collect();
    let residuals: Vec<f64> = (0..rows).map(|_| random.normal()).collect();
    let squares: f64 = residuals.iter().map(|residual| residual * residual).sum();
    let mut features = vec![Vec::new(); rows];
    for (col, &weight) in point.iter().enumerate() {
        let column: Vec<_> = (0..rows).map(|row| (row, random.uniform())).collect();
        let slope = if weight > 0.0 { 0.0 } else { 1.0 + 5.0 * random.uniform() };
        let lean = (slope - dot(&column, &residuals)) / squares;
        column.into_iter().for_each(|(row, entry)| features[row].push((col, entry + lean * residuals[row])));
    }
    let targets =
        features.iter().zip(&residuals).map(|(row, residual)| dot(row, &point) - residual).collect();
    let problem = Planted {
        constraints: (0..cols).map(|col| Constraint::at_most(vec![(col, -1.0)], 0.0)).collect(),
        has_intercept: false,
        optimum: squares / (2 * rows) as f64,
        ..Planted::of_rows(Loss::Squared, cols, features, targets)
    };
    for (found, planted) in problem.check().unwrap().1.into_iter().zip(point) {
        assert_eq!(found == 0.0, planted == 0.0, "{found:e} for {planted}");
    }
}

#[test]
fn a_weight_at_a_bound_equals_it_under_every_loss() {
    let kinds = [Columns::Plain, Columns::Timestamps, Columns::Totals, Columns::Powers, Columns::Mixed];
    let mut held = 0;
    for (seed, loss) in seeded_losses(5) {
        let columns = kinds[seed as usize % kinds.len()];
        let recipe = Recipe { columns, correlation: 1.0, ..Recipe::simple(loss, 300, 30, Family::Bounds) };
        let planted = Planted::new(recipe, &mut Context::new(seed, 1).unwrap());
        let (_, weights, _) = planted.check().unwrap_or_else(|failure| panic!("seed {seed}: {failure}"));
        // Where two raw weights cancel, their twelfth digits still matter, and a bound so near may truly be slack.
        let noise = if matches!(columns, Columns::Plain) { 1e-12 } else { 16.0 * f64::EPSILON };
        for (weight, row) in weights.into_iter().zip(&planted.constraints) {
            let distance = (weight - row.lower).min(row.upper - weight);
            assert!(
                distance == 0.0 || distance > noise * weight.abs(),
                "seed {seed}, {loss:?}: {distance:e} from a bound"
            );
            held += usize::from(distance == 0.0);
        }
    }
    assert!(held > 100, "only {held} weights were at a bound");
}

/// Each row has a column of its own, so the optimum is zero.
fn interpolating(loss: Loss, first_target: Option<f64>, seed: u64) -> Planted {
    let (rows, cols, mut random) = (100, 400, Context::new(seed, 1).unwrap());
    let mut targets: Vec<f64> = (0..rows).map(|_| random.normal()).collect();
    targets[0] = first_target.unwrap_or(targets[0]);
    let features = (0..rows).map(|row| {
        let shared = (0..6).map(|block| (rows + 50 * block + random.index(50), random.uniform()));
        [(row, 1.0)].into_iter().chain(shared).collect()
    });
    Planted { optimum: 0.0, ..Planted::of_rows(loss, cols, features.collect(), targets) }
}

#[test]
fn wide_rows_are_interpolated_at_any_quantile_and_beside_a_huge_target() {
    assert_all(seeds(24).map(|seed| {
        let (level, first) = [(0.99, None), (0.95, None), (0.5, Some(1e3))][seed as usize % 3];
        (format!("seed {seed}"), interpolating(Loss::Quantile { level }, first, seed).check())
    }));
}

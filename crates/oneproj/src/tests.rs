//! Tests that span the solver's layers, and need its private traits.

use crate::glm::family::Kink;
use crate::objective::Evaluation;
use crate::penalty::{Curvature, Penalty};
use crate::{Linear, Loss, Matrix, Polytope, Settings, Status, solve};

/// `strength |w|_1`, with nothing but the trait to tell the solver about it.
struct Lasso(f64);

impl Penalty for Lasso {
    fn is_kinked(&self) -> bool {
        true
    }

    fn evaluate(&self, weights: &[f64], width: f64, gradient: &mut [f64]) -> Evaluation {
        let mut sum = Evaluation::default();
        for (&weight, slope) in weights.iter().zip(gradient) {
            let at = Kink::ABSOLUTE.at(weight, 0.0, width);
            let (value, slack) = (self.0 * at.value, self.0 * at.slack);
            *slope += self.0 * at.slope;
            sum += Evaluation {
                value,
                smoothed: value + self.0 * at.smoothing,
                slack,
                spread: 0.0,
                scale: value,
            };
        }
        sum
    }

    fn curvature(&self, weights: &[f64], width: f64) -> Curvature<'_> {
        let bend = |&weight: &f64| self.0 * Kink::ABSOLUTE.at(weight, 0.0, width).curvature;
        Curvature::Diagonal(
            weights.iter().map(|weight| if width.is_finite() { bend(weight) } else { 0.0 }).collect(),
        )
    }

    fn correct(&self, at: (&[f64], f64), anchor: (&[f64], f64), step: &[f64], residual: &mut [f64]) -> f64 {
        let growths = residual.iter_mut().enumerate().map(|(col, left)| {
            let change = Kink::ABSOLUTE.at(anchor.0[col], 0.0, anchor.1).curvature * step[col];
            let dual = Kink::ABSOLUTE.conjugate(at.0[col], at.1, change);
            *left += self.0 * dual.change;
            self.0 * (dual.gap - Kink::ABSOLUTE.at(at.0[col], 0.0, at.1).slack)
        });
        growths.sum()
    }

    fn modulus(&self) -> f64 {
        0.0
    }

    fn hold(&self, direction: &mut [f64]) {
        direction.fill(0.0);
    }
}

#[test]
fn a_penalty_with_kinks_needs_only_its_trait() {
    // Each weight has a row of its own, so the optimum is its target, soft-thresholded and then capped.
    let (targets, threshold, cap) = ([3.0, 1.2, 0.3, -0.1, -2.0], 0.5, 1.5);
    let best = targets.map(|target: f64| (target - target.clamp(-threshold, threshold)).min(cap));
    let loss = |(weight, target): (&f64, &f64)| 0.5 * (weight - target).powi(2) + threshold * weight.abs();
    let optimum = best.iter().zip(&targets).map(loss).sum::<f64>() / 5.0;

    let identity =
        || Matrix::dense(5, 5, (0..25).map(|at| f64::from(at % 6 == 0)).collect::<Vec<_>>()).unwrap();
    let mut objective = Linear::new(identity(), &targets, Loss::Squared).unwrap();
    objective.glm.set_penalty("l1", Some(Box::new(Lasso(threshold / 5.0))));
    let mut set = Polytope::new(identity(), vec![f64::NEG_INFINITY; 5], vec![cap; 5]).unwrap();
    let report = solve(&mut objective, &mut set, &Settings::default(), &mut ()).unwrap().report;

    assert_eq!(report.status, Status::Converged);
    assert!((optimum..=optimum * (1.0 + 1e-6)).contains(&report.objective.unwrap()), "{report:?}");
    assert!(report.lower_bound.unwrap() <= optimum, "{report:?}");
}

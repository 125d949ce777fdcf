//! A stochastic oracle and a set of one's own, as closures, under every method.
//!
//! The oracle draws one observation of a linear model a call. The set is the l1 ball.
//!
//! ```text
//! cargo run --example closures
//! ```

use oneproj::{CustomObjective, CustomSet, Method, Settings, solve};

const TRUTH: [f64; 4] = [0.9, -0.7, 0.1, 0.0];
/// The features are white, so the optimum is the truth's projection: each magnitude less 0.3, or zero.
const OPTIMUM: [f64; 4] = [0.6, -0.4, 0.0, 0.0];

/// Shrinks every magnitude by the one amount that leaves a sum of one.
fn project_onto_l1_ball(point: &mut [f64]) {
    let mut sizes: Vec<_> = point.iter().map(|value| value.abs()).collect();
    sizes.sort_by(|a, b| b.total_cmp(a));
    let excess = |count: usize| (sizes[..count].iter().sum::<f64>() - 1.0) / count as f64;
    let shrinkage = (1..=sizes.len()).map(excess).fold(0.0, f64::max);
    point.iter_mut().for_each(|value| *value -= value.clamp(-shrinkage, shrinkage));
}

fn main() -> oneproj::Result<()> {
    let mut objective = CustomObjective::sampled(4, |weights, gradient, random| {
        let features: [f64; 4] = std::array::from_fn(|_| random.normal());
        let miss: f64 = (0..4).map(|at| features[at] * (weights[at] - TRUTH[at])).sum();
        let residual = miss - 0.1 * random.normal();
        gradient.copy_from_slice(&features.map(|feature| residual * feature));
    })
    .with_strong_convexity(1.0)?;

    let constraint = |point: &[f64], subgradient: &mut [f64]| {
        subgradient.iter_mut().zip(point).for_each(|(slope, value)| *slope = value.signum());
        point.iter().map(|value| value.abs()).sum::<f64>() - 1.0
    };
    let mut ball = CustomSet::new(4, constraint, project_onto_l1_ball);

    for name in Method::NAMES {
        let mut settings = Settings::default();
        (settings.method, settings.steps) = (name.parse()?, Some(50_000));
        let solution = solve(&mut objective, &mut ball, &settings, &mut ())?;
        let miss = solution.point.iter().zip(OPTIMUM).map(|(found, best)| found - best).fold(0.0, f64::hypot);
        println!("{name:12} {miss:.1e} from the optimum, projections: {}", solution.report.projections);
    }
    Ok(())
}

//! The contract that every loss keeps.

use super::*;

fn negative_binomial(theta: f64) -> Loss {
    Loss::NegativeBinomial { theta, estimated: false }
}

/// Every loss, with targets from its range.
fn cases() -> impl Iterator<Item = (Loss, f64)> {
    let others = [
        Loss::Huber { delta: 0.7 },
        Loss::Quantile { level: 0.8 },
        Loss::Tweedie { power: 1.0 },
        Loss::Tweedie { power: 1.3 },
        Loss::Tweedie { power: 2.0 },
        negative_binomial(0.2),
        negative_binomial(30.0),
    ];
    let pairs = Loss::ALL
        .iter()
        .copied()
        .chain(others)
        .flat_map(|loss| [-1.0, 0.0, 0.25, 1.0, 7.0].map(|target| (loss, target)));
    pairs.filter(|(loss, target)| loss.check(*target).is_ok())
}

fn scores() -> impl Iterator<Item = f64> {
    (-20..20).map(|step| 0.213 * f64::from(step) + 0.01)
}

fn textbook(loss: Loss, z: f64, y: f64) -> f64 {
    let (r, mean) = (y - z, z.exp());
    let relative_entropy = |y: f64, mean: f64| if y == 0.0 { 0.0 } else { y * (y / mean).ln() };
    match loss {
        Loss::Squared => r * r / 2.0,
        Loss::Huber { delta } if r.abs() <= delta => r * r / 2.0,
        Loss::Huber { delta } => delta * (r.abs() - delta / 2.0),
        Loss::Quantile { level } => (level * r).max((level - 1.0) * r),
        Loss::Logistic => (-y * z).exp().ln_1p(),
        Loss::Hinge => (1.0 - y * z).max(0.0),
        Loss::Poisson | Loss::Tweedie { power: 1.0 } if y == 0.0 => mean,
        Loss::Poisson | Loss::Tweedie { power: 1.0 } => y * (y / mean).ln() - y + mean,
        Loss::Gamma | Loss::Tweedie { power: 2.0 } => (mean / y).ln() + y / mean - 1.0,
        Loss::Tweedie { power: p } => {
            y.powf(2.0 - p) / ((1.0 - p) * (2.0 - p)) - y * mean.powf(1.0 - p) / (1.0 - p)
                + mean.powf(2.0 - p) / (2.0 - p)
        }
        Loss::Binomial => {
            relative_entropy(y, mean / (1.0 + mean)) + relative_entropy(1.0 - y, 1.0 / (1.0 + mean))
        }
        Loss::NegativeBinomial { theta, .. } => {
            relative_entropy(y, mean) - relative_entropy(y + theta, mean + theta)
        }
    }
}

#[test]
fn values_are_the_textbook_ones() {
    for (loss, y) in cases() {
        for z in scores() {
            let expected = textbook(loss, z, y);
            assert!((loss.value(z, y) - expected).abs() <= 1e-13 * (1.0 + expected), "{loss:?} at {z}, {y}");
        }
    }
}

#[test]
fn derivatives_match_finite_differences() {
    const STEP: f64 = 1e-6;
    for (loss, y) in cases() {
        for (z, width) in scores().flat_map(|z| [(z, 0.0), (z, 0.3)]) {
            let [below, here, above] = [z - STEP, z, z + STEP].map(|z| loss.at(z, y, width));
            let slope = (above.value + above.smoothing - below.value - below.smoothing) / (2.0 * STEP);
            let curvature = (above.slope - below.slope) / (2.0 * STEP);
            assert!((slope - here.slope).abs() < 1e-6 * (1.0 + slope.abs()), "{loss:?} at {z}, {y}");
            assert!((curvature - here.curvature).abs() < 1e-6 * (1.0 + curvature), "{loss:?} at {z}, {y}");
        }
    }
}

#[test]
fn a_smoothed_slope_less_its_slack_stays_under_the_true_loss() {
    for (loss, y) in cases() {
        for z in scores() {
            let here = loss.at(z, y, 0.3);
            for other in scores().chain([y]) {
                let line = here.value - here.slack + here.slope * (other - z);
                assert!(line <= loss.value(other, y) + 1e-12, "{loss:?} from {z} to {other}, target {y}");
            }
        }
    }
}

#[test]
fn every_dual_slope_less_its_gap_stays_under_the_loss() {
    for (loss, y) in cases() {
        for (z, change) in
            scores().flat_map(|z| [-9.0, -0.2, -1e-3, 1e-3, 0.2, 9.0].map(|change| (z, change)))
        {
            let (here, dual) = (loss.at(z, y, 0.3), loss.conjugate(z, y, 0.3, change));
            assert!((0.0..=1.0 + 1e-12).contains(&(dual.change / change)), "{loss:?} at {z}, {y}");
            for other in scores().chain([y, -50.0, 50.0]) {
                let line = here.value - dual.gap + (here.slope + dual.change) * (other - z);
                assert!(line <= loss.value(other, y) + 1e-11, "{loss:?} from {z} to {other}, target {y}");
            }
        }
    }
}

#[test]
fn a_newton_step_down_a_tail_has_a_dual_slope_of_zero() {
    for (loss, y) in cases().filter(|&(loss, y)| loss.escape(y) != 0.0) {
        let score = 30.0 * loss.escape(y);
        let slope = loss.at(score, y, 0.0).slope;
        assert!((1.0 + loss.conjugate(score, y, 0.0, -slope).change / slope).abs() < 1e-12, "{loss:?}");
    }
}

#[test]
fn extreme_scores_give_no_nan() {
    for (loss, y) in cases() {
        for z in [-1e100, -800.0, -40.0, y, 40.0, 800.0, 1e100] {
            let here = loss.at(z, y, 0.0);
            assert!(
                here.value >= -1e-15 && here.curvature >= 0.0 && !here.slope.is_nan(),
                "{loss:?} at {z}, {y}"
            );
        }
    }
    assert!((Loss::Logistic.value(40.0, 1.0) / (-40f64).exp() - 1.0).abs() < 1e-14);
}

#[test]
fn a_block_agrees_with_single_rows() {
    let scores: Vec<f64> = scores().collect();
    let mut block = Block::new();
    for (loss, y) in cases() {
        loss.at_block(&scores, &vec![y; scores.len()], 0.1, &mut block);
        for (at, &z) in scores.iter().enumerate() {
            let one = loss.at(z, y, 0.1);
            assert_eq!(
                (block.value[at], block.slope[at], block.slack[at]),
                (one.value, one.slope, one.slack)
            );
        }
    }
}

#[test]
fn a_large_theta_gives_the_poisson_loss_and_likelihood() {
    for (z, y) in scores().flat_map(|z| [0.0, 1.0, 7.0].map(|y| (z, y))) {
        let of =
            |loss: Loss| [loss.value(z, y), loss.slope(z, y), loss.log_likelihood(z, y, 1.0, 1.0).unwrap()];
        for (ours, limit) in of(negative_binomial(1e15)).into_iter().zip(of(Loss::Poisson)) {
            assert!((ours - limit).abs() < 1e-11, "{ours} against {limit} at {z}, {y}");
        }
    }
}

#[test]
fn a_log_likelihood_falls_as_the_loss_rises() {
    for (loss, y) in cases() {
        let sum = |z| Some(loss.log_likelihood(z, y, 4.0, 1.0)? + 4.0 * loss.value(z, y));
        assert_eq!(sum(0.0).is_none(), loss.kink().is_some());
        for (here, there) in scores().filter_map(|z| sum(z).zip(sum(0.0))) {
            assert!((here - there).abs() < 1e-10, "{loss:?}, target {y}");
        }
    }
}

#[test]
fn likelihoods_are_distributions_with_the_right_mean_and_variance() {
    const STEP: f64 = 1e-3;
    let (score, weight) = (0.4, 5.0);
    // Targets, each with the measure that it stands for.
    let counts = || (0..400).map(|count| (f64::from(count), 1.0)).collect::<Vec<_>>();
    let line = || (-20_000..20_000).map(|at| (STEP * f64::from(at), STEP));
    let positive = || line().map(|(x, step)| ((3.0 * x).exp(), 3.0 * step * (3.0 * x).exp())).take(23_000);
    let mut all = vec![
        (Loss::Logistic, 1.0, 1.0, vec![(-1.0, 1.0), (1.0, 1.0)]),
        (Loss::Binomial, weight, 1.0, (0..=5).map(|events| (f64::from(events) / weight, 1.0)).collect()),
        (Loss::Poisson, 1.0, 1.0, counts()),
        (negative_binomial(0.7), 1.0, 1.0, counts()),
        (negative_binomial(21.0), 1.0, 1.0, counts()),
        (Loss::Squared, weight, 3.0, line().collect()),
        (Loss::Gamma, weight, 3.0, positive().collect()),
    ];
    for (power, dispersion) in [(1.1, 3.0), (1.5, 30.0), (1.5, 0.01), (1.9, 0.3)] {
        all.push((Loss::Tweedie { power }, weight, dispersion, positive().chain([(0.0, 1.0)]).collect()));
    }
    for (loss, weight, dispersion, targets) in all {
        let expected = |of: &dyn Fn(f64) -> f64| -> f64 {
            let density = |y| loss.log_likelihood(score, y, weight, dispersion).unwrap().exp();
            targets.iter().map(|&(y, measure)| measure * density(y) * of(y)).sum()
        };
        let mut curvature = [loss.at(score, 1.0, 0.0).curvature];
        loss.expect(&[score], &mut curvature);
        let [information] = curvature;
        let pearson = |y| weight / dispersion * loss.slope(score, y).powi(2) / information;
        let misses =
            [expected(&|_| 1.0) - 1.0, expected(&|y| loss.slope(score, y)), expected(&pearson) - 1.0];
        assert!(misses.iter().all(|miss| miss.abs() < 1e-8), "{loss:?}, dispersion {dispersion}: {misses:?}");
    }
}

//! The deviance of some scored rows, that of the null model, and the residuals.

use oneproj::Loss;

use super::figures::Residuals;
use crate::data::Encoded;
use crate::fit::Scored;

/// The null deviance is found to this share of itself.
const TOLERANCE: f64 = 1e-13;
/// Enough doublings to pass any float, or halvings to leave nothing between two.
const MOST_STEPS: usize = 2200;
const LEVELS: [f64; 9] = [0.0, 0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99, 1.0];
const BARS: usize = 40;

pub fn of(rows: &[Scored], loss: Loss) -> f64 {
    2.0 * Scored::sum(rows, |row| row.weight * loss.value(row.score, row.target))
}

/// The least deviance of a constant score beside the offsets, by bisection on its slope.
pub fn of_null(rows: &[Scored], response: &Encoded, loss: Loss) -> f64 {
    let offset = |row: &Scored| response.offsets.as_ref().map_or(0.0, |offsets| offsets[row.row]);
    let sum = |of: fn(Loss, f64, f64) -> f64, constant: f64| {
        2.0 * Scored::sum(rows, |row| row.weight * of(loss, constant + offset(row), row.target))
    };
    let exposure = Scored::sum(rows, |row| row.exposure);
    let mean = match loss.fits_the_mean() {
        true => Scored::sum(rows, |row| row.actual) / exposure,
        false => Scored::sum(rows, |row| row.weight * row.target) / exposure,
    };
    // No constant is best if all counts are zero, or all rows are of one class.
    let Some(start) = Some(loss.link().score(mean)).filter(|start| start.is_finite()) else { return 0.0 };
    let downhill = -sum(Loss::slope, start).signum();
    let descent = |distance: f64| -downhill * sum(Loss::slope, start + downhill * distance);
    let (mut near, mut far, mut steepness) = (0.0, 1.0, descent(0.0));
    for _ in (0..MOST_STEPS).take_while(|_| steepness > 0.0) {
        if descent(far) > 0.0 { far *= 2.0 } else { break }
    }
    // By convexity, the deviance at `near` is within `steepness * (far - near)` of the least.
    let mut least = sum(Loss::value, start);
    for _ in 0..MOST_STEPS {
        let middle = f64::midpoint(near, far);
        if !(steepness * (far - near) > TOLERANCE * least && near < middle && middle < far) {
            break;
        }
        match descent(middle) {
            slope @ 0.0.. => {
                (near, steepness, least) = (middle, slope, sum(Loss::value, start + downhill * middle))
            }
            _ => far = middle,
        }
    }
    least
}

pub fn residuals(rows: &[Scored], loss: Loss) -> Residuals {
    let residual = |row: &Scored| match loss.fits_the_mean() {
        true => (2.0 * row.weight * loss.value(row.score, row.target))
            .max(0.0)
            .sqrt()
            .copysign(row.actual - row.expected),
        false => row.target - row.score,
    };
    let mut all: Vec<f64> = rows.iter().map(residual).collect();
    all.sort_unstable_by(f64::total_cmp);
    let count = all.len() as f64;
    let quantile = |level: f64| {
        let place = level * (count - 1.0);
        let (below, above) = (all[place as usize], all[place.ceil() as usize]);
        below + place.fract() * (above - below)
    };
    let mean = all.iter().sum::<f64>() / count;
    let deviation = (all.iter().map(|residual| (residual - mean).powi(2)).sum::<f64>() / count).sqrt();

    // The outer bars take the farthest thousandths too, which would otherwise squeeze the rest.
    let (least, most) = (quantile(0.001), quantile(0.999));
    let edge = |bar: usize| least + (most - least) * bar as f64 / BARS as f64;
    let before = |bar: usize| match bar {
        0 => 0,
        BARS => all.len(),
        _ => all.partition_point(|&residual| residual < edge(bar)),
    };
    let bars = (0..BARS).filter(|_| (most - least).is_normal());
    let bars = bars.map(|bar| ([edge(bar), edge(bar + 1)], before(bar + 1) - before(bar))).collect();
    Residuals { mean, deviation, quantiles: LEVELS.map(|level| [level, quantile(level)]).into(), bars }
}

//! A large monotone lattice: how many plain gradient passes is a whole solve worth?
//!
//! 612,587 rows of 12 correlated, skewed features are interpolated on the 2^12 corners of a cube.
//! The logistic model must rise along all 24,576 edges. The labels follow a function that does
//! not quite, so that thousands of constraints bind.

use std::time::Instant;

use oneproj::{Context, Linear, Loss, Matrix, Polytope, Report, Result, Settings, solve};

const ROWS: usize = 612_587;
const AXES: usize = 12;
const CORNERS: usize = 1 << AXES;
const L2: f64 = 1e-6;
const REPEATS: usize = 5;

struct Data {
    starts: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<f64>,
    labels: Vec<f64>,
}

fn sigmoid(score: f64) -> f64 {
    1.0 / (1.0 + (-score).exp())
}

fn generate(rows: usize, seed: u64) -> Result<Data> {
    let mut random = Context::new(seed, 1)?;
    let effects: [f64; AXES] = std::array::from_fn(|_| 1.5 * random.uniform());
    let skews: [f64; AXES] = std::array::from_fn(|_| 0.5 * random.normal());
    let entries = rows * (AXES + 1);
    let starts = (0..=rows).map(|row| row * (AXES + 1)).collect();
    let mut data = Data {
        starts,
        indices: Vec::with_capacity(entries),
        values: Vec::with_capacity(entries),
        labels: Vec::new(),
    };
    for _ in 0..rows {
        let shared = 0.7 * random.normal();
        let x = skews.map(|skew| sigmoid(skew + shared + 1.4 * random.normal()));

        let additive: f64 = x.iter().zip(effects).map(|(x, effect)| effect * (x - 0.5)).sum();
        let score = additive + 2.0 * x[0] * x[1] - x[2].max(x[3]) + 0.5 * (6.0 * x[4]).sin();
        data.labels.push(if random.uniform() < sigmoid(score) { 1.0 } else { -1.0 });

        // Simplex interpolation climbs from the bottom corner along the axes, largest feature first.
        let mut axes: [usize; AXES] = std::array::from_fn(|axis| axis);
        axes.sort_by(|&a, &b| x[b].total_cmp(&x[a]));
        let (mut corner, mut level) = (0, 1.0);
        for axis in axes {
            data.indices.push(corner);
            data.values.push(level - x[axis]);
            (corner, level) = (corner | 1 << axis, x[axis]);
        }
        data.indices.push(corner);
        data.values.push(level);
    }
    Ok(data)
}

fn edges() -> impl Iterator<Item = (usize, usize)> {
    let along = |axis: usize| {
        (0..CORNERS).filter(move |low| low >> axis & 1 == 0).map(move |low| (low, low | 1 << axis))
    };
    (0..AXES).flat_map(along)
}

/// The yardstick: the gradient of the loss, in the loop that anyone would write.
fn plain_pass(data: &Data, weights: &[f64], gradient: &mut [f64]) {
    gradient.fill(0.0);
    for (span, label) in data.starts.windows(2).zip(&data.labels) {
        let row = || data.indices[span[0]..span[1]].iter().zip(&data.values[span[0]..span[1]]);
        let score: f64 = row().map(|(&col, value)| value * weights[col as usize]).sum();
        let slope = -label * sigmoid(-label * score) / data.labels.len() as f64;
        row().for_each(|(&col, value)| gradient[col as usize] += slope * value);
    }
}

/// Solves, and returns the weights, the report, and the seconds from arrays to answer.
fn fit(data: &Data, threads: usize) -> Result<(Vec<f64>, Report, f64)> {
    let features = Matrix::sparse(CORNERS, &data.starts[..], &data.indices[..], &data.values[..])?;
    let entries = edges().enumerate().flat_map(|(row, (low, high))| [(row, low, 1.0), (row, high, -1.0)]);
    let rows = Matrix::from_triplets(edges().count(), CORNERS, entries.collect())?;
    let mut settings = Settings::default();
    settings.threads = threads;

    let clock = Instant::now();
    let (lower, upper) = (vec![f64::NEG_INFINITY; rows.rows()], vec![0.0; rows.rows()]);
    let mut objective = Linear::new(features, &data.labels, Loss::Logistic)?.with_l2(L2)?;
    let solution = solve(&mut objective, &mut Polytope::new(rows, lower, upper)?, &settings, &mut ())?;
    Ok((solution.point, solution.report, clock.elapsed().as_secs_f64()))
}

fn objective(data: &Data, weights: &[f64]) -> f64 {
    let loss = |(span, label): (&[usize], &f64)| {
        let score: f64 =
            (span[0]..span[1]).map(|at| data.values[at] * weights[data.indices[at] as usize]).sum();
        (-label * score).exp().ln_1p()
    };
    let total: f64 = data.starts.windows(2).zip(&data.labels).map(loss).sum();
    total / data.labels.len() as f64 + L2 / 2.0 * weights.iter().map(|weight| weight * weight).sum::<f64>()
}

/// The process's peak resident memory, where the system tells it.
fn peak_memory() -> Option<String> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes: f64 = status.split("VmHWM:").nth(1)?.split_whitespace().next()?.parse().ok()?;
    Some(format!("{:.0} MB", kilobytes * 1024.0 / 1e6))
}

fn main() -> Result<()> {
    let is_quick = std::env::args().any(|word| word == "--quick");
    let (data, repeats) = if is_quick { (generate(ROWS / 10, 1)?, 1) } else { (generate(ROWS, 1)?, REPEATS) };
    // The least time of each kind, with the kinds interleaved so that they meet the same machine.
    let (mut pass, mut solves) = (f64::INFINITY, [f64::INFINITY; 2]);
    for repeat in 0..repeats {
        for (threads, least) in (1..).zip(&mut solves) {
            let (weights, report, seconds) = fit(&data, threads)?;
            *least = least.min(seconds);
            let (mut gradient, clock) = (vec![0.0; CORNERS], Instant::now());
            plain_pass(&data, &weights, std::hint::black_box(&mut gradient));
            pass = pass.min(clock.elapsed().as_secs_f64());
            if repeat == 0 {
                let bound = report.lower_bound.unwrap_or(f64::NAN);
                let violation = edges()
                    .map(|(low, high)| (weights[low] - weights[high]) / 2f64.sqrt())
                    .fold(0.0, f64::max);
                let binding = edges().filter(|&(low, high)| weights[high] - weights[low] < 1e-8).count();
                println!(
                    "{threads} thread(s): {}, {} projection(s), proven gap {:.1e}, violation {violation:.1e}, {binding} tight edges",
                    report.status,
                    report.projections,
                    (objective(&data, &weights) - bound) / bound,
                );
            }
        }
    }
    let [one, two] = solves;
    println!("one plain pass: {:.1} ms", 1e3 * pass);
    println!("one thread: {one:.3} s, or {:.1} plain passes", one / pass);
    println!("two threads: {two:.3} s, {:.2} times as fast", one / two);
    println!("peak memory, data included: {}", peak_memory().unwrap_or_else(|| "unknown".into()));
    Ok(())
}

//! Where the time of a metric's steps goes: the repair's share, and the GEMM rate beside faer's peak.
//!
//! A pass over `n` dense rows of `d` features multiplies them by the metric (`2 n d^2` operations) and
//! forms one triangle of the gradient (`n d^2`). Its rate counts only those, over all of its time.

use std::time::Instant;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};
use oneproj::metric::{Distances, Tuples};
use oneproj::{Context, Loss, Matrix, Psd, Result, Settings, solve};

const ROWS: usize = 10_000;
const CLASSES: usize = 100;
const TRIPLETS_PER_ROW: usize = 10;
const L2: f64 = 1e-5;

/// The best rate of a large square product in single precision, on one thread.
fn peak() -> f64 {
    const SIDE: usize = 1024;
    let (square, mut product) = (Mat::<f32>::full(SIDE, SIDE, 0.5), Mat::zeros(SIDE, SIDE));
    let rate = |_| {
        let clock = Instant::now();
        matmul(product.as_mut(), Accum::Replace, &square, &square, 1.0, Par::Seq);
        2.0 * (SIDE as f64).powi(3) / clock.elapsed().as_secs_f64()
    };
    (0..5).map(rate).fold(0.0, f64::max)
}

/// Rows of about unit length around their class's mean, and random triplets of them.
fn generate(cols: usize, random: &mut Context) -> Result<(Matrix<'static>, Tuples)> {
    let scale = (cols as f64).sqrt().recip();
    let means: Vec<_> = (0..CLASSES * cols).map(|_| 0.5 * random.normal()).collect();
    let values: Vec<_> =
        (0..ROWS * cols).map(|at| scale * (means[at % means.len()] + random.normal())).collect();
    let triplet = |at: usize| {
        let mut turn = || CLASSES * (1 + random.index(ROWS / CLASSES - 1));
        let (same, other) = (turn(), turn());
        [0, same, other + 1 + random.index(CLASSES - 1)].map(|step| (at + step) % ROWS)
    };
    let triplets: Vec<_> = (0..ROWS * TRIPLETS_PER_ROW).map(triplet).collect();
    Ok((Matrix::dense(ROWS, cols, values)?, Tuples::triplets(ROWS, &triplets, None)?))
}

fn main() -> Result<()> {
    let (peak, mut context, mut settings) = (peak(), Context::new(0, 1)?, Settings::default());
    (settings.tol, settings.threads, settings.steps) = (1e-3, 1, Some(8));
    println!("faer's peak: {:.1} GFLOPS", peak / 1e9);
    for cols in [384, 768] {
        let (rows, tuples) = generate(cols, &mut context)?;
        let mut objective = Distances::new(&rows, &tuples, Loss::Logistic, L2, &context)?;
        let report = solve(&mut objective, &mut Psd::new(cols)?, &settings, &mut ())?.report;
        let rate = report.passes * (3 * ROWS * cols * cols) as f64 / report.phases.gradient;
        println!(
            "{ROWS} x {cols}: {} steps in {:.2} s; passes at {:.1} GFLOPS, {:.0}% of the peak; repair {:.1}% of the run",
            report.steps,
            report.seconds,
            rate / 1e9,
            100.0 * rate / peak,
            100.0 * report.phases.repair / report.seconds,
        );
    }
    Ok(())
}

//! The rate of each hot kernel on one thread, as a share of this machine's GEMM peak or memory bandwidth.
//!
//! A kernel that streams its data is charged with the bytes that it must read once. One that reuses them is
//! charged with the operations of its textbook form. Everything else that it does counts against it.

use std::hint::black_box;
use std::time::Instant;

use faer::linalg::matmul::matmul;
use faer::traits::RealField;
use faer::{Accum, Mat, Par};
use oneproj::metric::{Distances, Tuples};
use oneproj::{Context, Linear, Loss, Matrix, Objective, Polytope, Psd, Result, Set, Settings, solve};

const REPEATS: usize = 5;
const CLASSES: usize = 100;
const TRIPLETS_PER_ROW: usize = 10;

/// The least time of a few calls.
fn time<R>(mut kernel: impl FnMut() -> R) -> f64 {
    let once = |_| {
        let clock = Instant::now();
        black_box(kernel());
        clock.elapsed().as_secs_f64()
    };
    (0..REPEATS).map(once).fold(f64::INFINITY, f64::min)
}

/// A rate that no kernel of its kind should pass.
struct Roof {
    name: &'static str,
    unit: &'static str,
    rate: f64,
}

impl Roof {
    fn of_products<T: RealField>(name: &'static str, one: T, side: usize) -> Self {
        let (square, mut product) = (Mat::full(side, side, one.clone()), Mat::zeros(side, side));
        let seconds =
            time(|| matmul(product.as_mut(), Accum::Replace, &square, &square, one.clone(), Par::Seq));
        Self { name, unit: "GFLOPS", rate: 2.0 * (side as f64).powi(3) / seconds }
    }

    /// One core reads faster from several places at once.
    fn of_memory(values: &[f64]) -> Self {
        fn read<const STREAMS: usize>(values: &[f64]) -> [[f64; 8]; STREAMS] {
            let (lines, mut sums) = (values.as_chunks::<8>().0, [[0.0; 8]; STREAMS]);
            let length = lines.len() / STREAMS;
            for at in 0..length {
                for (stream, sums) in sums.iter_mut().enumerate() {
                    sums.iter_mut().zip(lines[stream * length + at]).for_each(|(sum, value)| *sum += value);
                }
            }
            sums
        }
        let times = [time(|| read::<1>(values)), time(|| read::<4>(values)), time(|| read::<8>(values))];
        let seconds = times.into_iter().fold(f64::INFINITY, f64::min);
        Self { name: "memory", unit: "GB/s", rate: size_of_val(values) as f64 / seconds }
    }

    fn show(&self, kernel: &str, amount: usize, seconds: f64) {
        let (Self { name, unit, .. }, rate) = (self, amount as f64 / seconds);
        println!("| {kernel} | {:.1} {unit} | {:.0}% of {name} |", rate / 1e9, 100.0 * rate / self.rate);
    }
}

/// The seconds of a logistic model's gradient, and of its Hessian as a dense matrix.
fn derivatives(features: Matrix, context: &mut Context) -> Result<[f64; 2]> {
    let labels: Vec<_> = (0..features.rows()).map(|_| context.normal().signum()).collect();
    let (mut point, mut gradient) = (vec![0.01; features.cols()], vec![0.0; features.cols()]);
    let mut objective = Linear::new(features, &labels, Loss::Logistic)?;
    let oneproj::Structure::SecondOrder(curved) = objective.structure() else { unreachable!() };
    let pass = time(|| {
        // The objective remembers its last point.
        point[0] += 0.01;
        curved.evaluate(&point, 0.0, &mut gradient, context)
    });
    Ok([pass, time(|| curved.hessian(true, None, context))])
}

/// Rows of `length` entries each, spread over `cols` columns.
fn sparse_rows(rows: usize, length: usize, cols: usize, random: &mut Context) -> Result<Matrix<'static>> {
    let gap = cols / length;
    let indices: Vec<_> =
        (0..rows * length).map(|at| (at % length * gap + random.index(gap)) as u32).collect();
    let values: Vec<_> = indices.iter().map(|_| random.uniform()).collect();
    Matrix::sparse(cols, (0..=rows).map(|row| row * length).collect::<Vec<_>>(), indices, values)
}

fn at_most_zero(rows: Matrix) -> Result<Polytope> {
    let (lower, upper) = (vec![f64::NEG_INFINITY; rows.rows()], vec![0.0; rows.rows()]);
    Polytope::new(rows, lower, upper)
}

/// The multiplications and the seconds of a repair on the edges of a cube.
fn sweeps(axes: usize, context: &mut Context) -> Result<(f64, f64)> {
    let corners = 1 << axes;
    let edges = (0..axes).flat_map(|axis| (0..corners).map(move |low| (low, low | 1 << axis)));
    let edges = edges.filter(|(low, high)| low != high).enumerate();
    let entries = edges.flat_map(|(row, (low, high))| [(row, low, 1.0), (row, high, -1.0)]);
    let mut cube = at_most_zero(Matrix::from_triplets(axes * corners / 2, corners, entries.collect())?)?;
    let point: Vec<_> =
        (0..corners).map(|corner| f64::from(corner.count_ones()) - context.normal()).collect();
    let seconds = time(|| cube.repair(&mut point.clone(), context));
    Ok((cube.repair_work(), seconds))
}

/// The seconds of a pass over rows of about unit length around their class's mean, with random triplets.
fn triplets(rows: usize, cols: usize, random: &mut Context) -> Result<f64> {
    let scale = (cols as f64).sqrt().recip();
    let means: Vec<_> = (0..CLASSES * cols).map(|_| 0.5 * random.normal()).collect();
    let values: Vec<_> =
        (0..rows * cols).map(|at| scale * (means[at % means.len()] + random.normal())).collect();
    let triplet = |at: usize| {
        let mut turn = || CLASSES * (1 + random.index(rows / CLASSES - 1));
        let (same, other) = (turn(), turn());
        [0, same, other + 1 + random.index(CLASSES - 1)].map(|step| (at + step) % rows)
    };
    let triplets: Vec<_> = (0..rows * TRIPLETS_PER_ROW).map(triplet).collect();
    let (points, tuples) = (Matrix::dense(rows, cols, values)?, Tuples::triplets(rows, &triplets, None)?);
    let (mut objective, mut settings) =
        (Distances::new(&points, &tuples, Loss::Logistic, 1e-5, random)?, Settings::default());
    (settings.tol, settings.threads, settings.steps) = (1e-3, 1, Some(8));
    let report = solve(&mut objective, &mut Psd::new(cols)?, &settings, &mut ())?.report;
    Ok(report.phases.gradient / report.passes)
}

fn main() -> Result<()> {
    let shrink = if std::env::args().any(|word| word == "--quick") { 8 } else { 1 };
    let (context, side) = (&mut Context::new(0, 1)?, 1024 / shrink);
    // Far more than the caches hold.
    let (rows, cols) = (200_000 / shrink, 256 / shrink);
    let values: Vec<_> = (0..rows * cols).map(|_| context.uniform()).collect();
    let (double, single) =
        (Roof::of_products("f64 GEMM", 1f64, side), Roof::of_products("f32 GEMM", 1f32, side));
    let memory = Roof::of_memory(&values);
    for Roof { name, unit, rate } in [&double, &single, &memory] {
        println!("{name}: {:.1} {unit}", rate / 1e9);
    }
    println!("\n| Kernel | Rate | Share |\n|---|--:|--:|");

    let dense = Matrix::dense(rows, cols, &values)?;
    let [pass, gram] = derivatives(dense.view(), context)?;
    memory.show(&format!("Gradient, dense {rows} x {cols}"), 8 * values.len(), pass);
    double.show("Its Hessian", rows * cols * cols, gram);
    let (mut polytope, point) = (at_most_zero(dense)?, vec![1.0; cols]);
    memory.show(
        "Scan of as many dense constraints",
        8 * values.len(),
        time(|| polytope.violation(&point, context)),
    );

    let (rows, length, cols) = (2_000_000 / shrink.pow(2), 13, 512);
    let [pass, gram] = derivatives(sparse_rows(rows, length, cols, context)?, context)?;
    memory.show(&format!("Gradient, {rows} sparse rows of {length}"), rows * (12 * length + 16), pass);
    double.show(&format!("Its Hessian, of {cols} columns"), rows * length * (length + 1), gram);

    let (work, seconds) = sweeps(12, context)?;
    double.show("Sweeps over the 2^12 lattice", 2 * work as usize, seconds);

    let noise: Vec<_> = (0..side * side).map(|_| context.normal()).collect();
    let mut cone = Psd::new(side)?;
    let seconds = time(|| cone.project(&mut noise.clone(), context));
    double.show(&format!("Projection onto the PSD cone of side {side}"), 6 * side.pow(3), seconds);

    for cols in [384 / shrink, 768 / shrink] {
        let rows = 10_000 / shrink / CLASSES * CLASSES;
        single.show(
            &format!("Pass over triplets, {rows} x {cols}"),
            3 * rows * cols * cols,
            triplets(rows, cols, context)?,
        );
    }
    Ok(())
}

//! Our side of `inequality.py`: `inequality FOLDER METHOD [BATCH]` solves the least-squares problem
//! that the script has written, on one thread, and prints the seconds, the projections and the point.
//!
//! `block` must stop by itself. `projected` is told the optimum, and is stopped at the first
//! projection that brings its iterate, or the running mean of its iterates, within the gap.

use std::cell::RefCell;
use std::error::Error;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Instant;
use std::{env, fs};

use oneproj::{
    Context, Cut, Linear, Loss, Matrix, MatrixInequality, Method, Progress, Projection, Set, Settings, solve,
};

const GAP: f64 = 1e-3;
const MOST_SECONDS: f64 = 25.0;

/// A set that shows each projection to `watch`.
struct Watched<F> {
    set: MatrixInequality,
    watch: F,
}

impl<F: FnMut(&[f64])> Set for Watched<F> {
    fn dim(&self) -> usize {
        self.set.dim()
    }

    fn oracle(&mut self, point: &[f64], context: &mut Context) -> oneproj::Result<Cut<'_>> {
        self.set.oracle(point, context)
    }

    fn project(&mut self, point: &mut [f64], context: &mut Context) -> oneproj::Result<Projection> {
        self.set.project(point, context).inspect(|_| (self.watch)(point))
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [folder, method, batch @ ..] = &arguments[..] else {
        return Err("run benchmarks/inequality.py".into());
    };
    let read = |name| {
        let bytes = fs::read(Path::new(folder).join(name))?;
        std::io::Result::Ok(bytes.as_chunks().0.iter().copied().map(f64::from_le_bytes).collect::<Vec<_>>())
    };
    let (features, targets, matrices) = (read("features")?, read("targets")?, read("matrices")?);
    let dim = features.len() / targets.len();
    let side = (matrices.len() / (dim + 1)).isqrt();
    let mut settings = Settings::default();
    (settings.method, settings.tol, settings.threads) = (method.parse()?, GAP, 1);
    settings.batch = batch.first().map(|batch| batch.parse()).transpose()?;
    // The gap of x is |R (x, 1)|^2 - 1.
    let gauge = Matrix::dense(dim + 1, dim + 1, read("gauge")?)?;

    let clock = Instant::now();
    let mut objective = Linear::new(Matrix::dense(targets.len(), dim, &features)?, &targets, Loss::Squared)?;
    let matrices = matrices.chunks(side * side).map(|values| Matrix::dense(side, side, values));
    let matrices = matrices.collect::<Result<Vec<_>, _>>()?;
    let mut set = MatrixInequality::new(&matrices[0], &matrices[1..])?;
    let (seconds, projections, point) = if settings.method == Method::Block {
        let solution = solve(&mut objective, &mut set, &settings, &mut ())?;
        (clock.elapsed().as_secs_f64(), solution.report.projections, solution.point)
    } else {
        let gap = |point: &[f64]| {
            let point = [point, &[1.0]].concat();
            (0..=dim).map(|row| gauge.row(row).dot(&point).powi(2)).sum::<f64>() - 1.0
        };
        let (last, mut mean, mut count) = (RefCell::new((0.0, 0, vec![0.0; dim])), vec![0.0; dim], 0);
        let is_over = || {
            let (seconds, count, point) = &*last.borrow();
            *count > 0 && (gap(point) <= GAP || *seconds > MOST_SECONDS)
        };
        let watch = |point: &[f64]| {
            count += 1;
            mean.iter_mut()
                .zip(point)
                .for_each(|(mean, value)| *mean += 4.0 / (3 + count) as f64 * (value - *mean));
            let better = if gap(point) < gap(&mean) { point } else { &mean };
            if !is_over() {
                last.replace((clock.elapsed().as_secs_f64(), count, better.to_vec()));
            }
        };
        let mut observer =
            |_: &Progress| if is_over() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        solve(&mut objective, &mut Watched { set, watch }, &settings, &mut observer)?;
        last.take()
    };
    println!("[{seconds}, {projections}, {point:?}]");
    Ok(())
}

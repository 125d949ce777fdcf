//! Projections are checked against the optimality conditions, and proofs of emptiness by their judge.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::*;
use crate::linalg::Hessian;
use crate::linalg::vector::{add_scaled, difference, dot, max_abs};

const NONE: f64 = f64::INFINITY;

/// `(lower, entries, upper)`.
type Limited = (f64, Vec<(usize, f64)>, f64);

fn matrix<'a>(cols: usize, rows: impl ExactSizeIterator<Item = &'a Vec<(usize, f64)>>) -> Matrix<'static> {
    let count = rows.len();
    let entries =
        rows.enumerate().flat_map(|(at, row)| row.iter().map(move |&(col, value)| (at, col, value)));
    Matrix::from_triplets(count, cols, entries.collect()).unwrap()
}

fn polytope(cols: usize, rows: &[Limited]) -> Constraints<'static> {
    let (lower, upper) = rows.iter().map(|row| (row.0, row.2)).unzip();
    Constraints::new(matrix(cols, rows.iter().map(|row| &row.1)), lower, upper)
}

/// The rows that keep a stencil from being negative along the coordinates in this `order`.
fn chain(order: &[usize], stencil: &[f64]) -> Vec<Limited> {
    let row = |cols: &[usize]| (0.0, cols.iter().copied().zip(stencil.iter().copied()).collect(), NONE);
    order.windows(stencil.len()).map(row).collect()
}

fn shuffled(count: usize, random: &mut Context) -> Vec<usize> {
    let mut order: Vec<_> = (0..count).collect();
    random.rng.shuffle(&mut order);
    order
}

/// A square grid that rises along every edge.
fn grid(side: usize) -> Vec<Limited> {
    let across = (0..side * side).filter(|at| at % side > 0).map(|at| (at - 1, at));
    let edges = across.chain((side..side * side).map(|at| (at - side, at)));
    edges.map(|(low, high)| (0.0, vec![(low, -1.0), (high, 1.0)], NONE)).collect()
}

/// Flows that are not negative and balance at every node of a random graph, but for an `excess` at the first.
fn network(nodes: usize, edges: usize, excess: f64, random: &mut Context) -> Vec<Limited> {
    let mut rows = vec![(0.0, Vec::new(), 0.0); nodes];
    rows[0].0 = excess;
    for edge in 0..edges {
        let (tail, flow) = (edge % nodes, random.uniform());
        for (node, sign) in [(tail, 1.0), ((tail + 1 + random.index(nodes - 1)) % nodes, -1.0)] {
            rows[node].0 += sign * flow;
            rows[node].1.push((edge, sign));
        }
    }
    let balances = rows.into_iter().map(|(supply, entries, _)| (supply, entries, supply));
    balances.chain((0..edges).map(|edge| (0.0, vec![(edge, 1.0)], NONE))).collect()
}

struct Subproblem<'a> {
    constraints: &'a Constraints<'a>,
    hessian: Hessian,
    damping: f64,
    start: Vec<f64>,
    gradient: Vec<f64>,
}

impl<'a> Subproblem<'a> {
    fn euclidean(constraints: &'a Constraints<'a>, start: Vec<f64>) -> Self {
        let hessian = Hessian::Root { parts: Vec::new(), shift: vec![1.0; start.len()] };
        Self { constraints, hessian, damping: 0.0, gradient: vec![0.0; start.len()], start }
    }

    /// The Hessian's diagonal, with ones in place of zeros.
    fn diagonal(&self) -> Vec<f64> {
        self.hessian.diagonal().iter().map(|&entry| if entry > 0.0 { entry } else { 1.0 }).collect()
    }

    fn project(&self, multipliers: &mut [f64], context: &Context) -> Result<Vec<f64>, Failure> {
        let Self { constraints, start, gradient, .. } = self;
        let preconditioner =
            &Preconditioner::sparse(&self.hessian, &self.diagonal(), self.damping + crate::linalg::RIDGE);
        let mut point = start.clone();
        project(&mut Step { constraints, preconditioner, start, gradient, multipliers }, &mut point, context)
            .map(|()| point)
    }

    /// Projects, and checks the optimality conditions, each equation against the largest term of its kind.
    fn solve(&self, multipliers: &mut [f64], label: &str) -> Vec<f64> {
        let (Self { constraints, start, gradient, .. }, context) = (self, Context::new(0, 1).unwrap());
        let Ok(point) = self.project(multipliers, &context) else { panic!("{label}: unsolved") };
        let (change, mut residual) = (difference(&point, start), gradient.clone());
        self.hessian.multiply(&change, &mut residual, &mut Vec::new(), &context.threads);
        let size = max_abs(&point).max(max_abs(start));
        let scales: Vec<_> = self.diagonal().iter().map(|entry| entry.sqrt()).collect();
        let length = max_abs(change.iter().zip(&scales).map(|(change, scale)| change * scale));
        let terms = max_abs(gradient) + max_abs(&*multipliers) + length * max_abs(&scales);
        for (at, scale) in scales.iter().enumerate() {
            residual[at] += (self.damping + crate::linalg::RIDGE) * scale * scale * change[at];
        }
        let mut allowed = 1e-9 * (dot(&residual, &change) + dot(gradient, &change).abs());
        add_scaled(&mut residual, 1.0, gradient);
        for (at, &y) in multipliers.iter().enumerate() {
            let row = constraints.rows.row(at);
            row.add_to(y, &mut residual);
            assert!(constraints.excess(at, &point).abs() <= 1e-11 * size, "{label}: row {at}");
            if y != 0.0 {
                allowed += y.abs() * (1e-12 * size - (row.dot(&point) - constraints.limit(at, y)).abs());
            }
        }
        assert!(allowed >= 0.0, "{label}: the multipliers are not complementary");
        // The point was rounded after the move was added to it.
        let (miss, rounding) = (max_abs(&residual), f64::EPSILON * size * max_abs(self.diagonal()));
        assert!(miss <= 3e-12 * terms + rounding, "{label}: dual residual {miss:e} of {terms:e}");
        point
    }

    fn assert_proved_empty(&self, label: &str) {
        let Err(Failure::Unsolved { weights }) =
            self.project(&mut vec![0.0; self.constraints.len()], &Context::new(0, 1).unwrap())
        else {
            panic!("{label}: a point was found")
        };
        assert!(is_farkas_proof(self.constraints, &weights), "{label}");
    }
}

fn noise(count: usize, random: &mut Context) -> Vec<f64> {
    (0..count).map(|_| random.normal()).collect()
}

#[test]
fn networks_and_grids_are_projected_on() {
    for seed in 0..6 {
        let (random, side) = (&mut Context::new(seed, 1).unwrap(), 10 + 4 * seed as usize);
        let cols = side * side;
        // The last is pinned to one line, so that it has no interior.
        let pinned = [grid(side), vec![(0.0, vec![(0, 1.0), (cols - 1, -1.0)], NONE)]].concat();
        for (kind, rows) in [network(cols / 3, cols, 0.0, random), grid(side), pinned].iter().enumerate() {
            let constraints = polytope(cols, rows);
            let subproblem = Subproblem::euclidean(&constraints, noise(cols, random));
            subproblem.solve(&mut vec![0.0; rows.len()], &format!("seed {seed}, kind {kind}"));
        }
    }
}

#[test]
fn chains_are_found_in_any_order() {
    for (seed, stencil) in (0..).zip([&[-1.0, 1.0][..], &[1.0, -2.0, 1.0], &[-1.0, 3.0, -3.0, 1.0]].repeat(8))
    {
        let (random, cols) = (&mut Context::new(seed, 1).unwrap(), 300);
        let order = shuffled(cols, random);
        let mut rows = [chain(&order[1..100], stencil), chain(&order[100..], stencil)].concat();
        if seed % 2 == 1 {
            rows.iter_mut().step_by(3).for_each(|row| row.1.push((order[0], 1.0)));
        }
        random.rng.shuffle(&mut rows);
        let constraints = polytope(cols, &rows);
        assert_eq!(width(&constraints, None, cols), Some(stencil.len()), "seed {seed}");
        Subproblem::euclidean(&constraints, noise(cols, random))
            .solve(&mut vec![0.0; rows.len()], &format!("seed {seed}"));
    }
    assert_eq!(width(&polytope(400, &grid(20)), None, 400), None);
}

/// Two rows that reach across make it no band, and its normal equations have a condition number beyond 1e16.
#[test]
fn a_long_chain_in_unlike_units_is_projected_on_by_a_sparse_factor() {
    for seed in 0..3 {
        let (random, cols) = (&mut Context::new(seed, 1).unwrap(), 3000);
        let mut rows = chain(&shuffled(cols, random), &[1.0, -2.0, 1.0]);
        rows.extend(
            (0..2).map(|first| (-NONE, (first..cols).step_by(100).map(|col| (col, 1.0)).collect(), -1.0)),
        );
        let constraints = polytope(cols, &rows);
        let shift = (0..cols).map(|_| 10f64.powf(8.0 * random.uniform())).collect();
        let hessian = Hessian::Root { parts: Vec::new(), shift };
        Subproblem { hessian, ..Subproblem::euclidean(&constraints, noise(cols, random)) }
            .solve(&mut vec![0.0; rows.len()], &format!("seed {seed}"));
    }
}

#[test]
fn empty_polytopes_end_in_a_proof() {
    for (seed, gap) in (0..).zip([1.0, 1e-3, 1e-6].repeat(2)) {
        let (random, side) = (&mut Context::new(seed, 1).unwrap(), 20 + 6 * seed as usize);
        let (cols, order) = (side * side, shuffled(side * side, random));
        let (first, middle, last) = (order[0], order[cols / 3], order[cols - 1]);
        let bulge = vec![
            (-NONE, vec![(first, 1.0)], 0.0),
            (gap, vec![(middle, 1.0)], NONE),
            (-NONE, vec![(last, 1.0)], 0.0),
        ];
        let cases = [
            network(cols / 4, cols, gap, random),
            [grid(side), vec![(gap, vec![(0, 1.0), (cols - 1, -1.0)], NONE)]].concat(),
            [grid(side), vec![(gap, vec![(side + 3, 1.0), (3 * side + 5, -1.0)], NONE)]].concat(),
            [chain(&order, &[-1.0, 1.0]), vec![(gap, vec![(first, 1.0), (middle, -1.0)], NONE)]].concat(),
            [chain(&order, &[1.0, -2.0, 1.0]), bulge].concat(),
        ];
        for (kind, rows) in cases.iter().enumerate() {
            Subproblem::euclidean(&polytope(cols, rows), noise(cols, random))
                .assert_proved_empty(&format!("seed {seed}, kind {kind}"));
        }
    }
}

/// Newton's steps on the hinge or the absolute loss under a barrier, for few sparse rows whose weights must rise.
/// The seed decides whether the rows form a band instead, or the weights are free. The rows' curvatures end up
/// between `mu` and `1 / mu`, and most directions have none.
fn fit_wide_rows(seed: u64, count: usize, cols: usize, is_warm: bool, damping: f64) {
    let (random, is_hinge) = (&mut Context::new(seed, 1).unwrap(), seed.is_multiple_of(2));
    let (is_band, is_free) = (seed % 5 == 3, seed % 5 == 4);
    let constraints =
        polytope(cols, &chain(&Vec::from_iter(0..if is_free { 0 } else { cols }), &[-1.0, 1.0]));
    let truth: Vec<_> = (0..cols).map(|col| 2.0 * col as f64 / cols as f64 - 1.0).collect();
    let (mut rows, mut targets) = (Vec::new(), Vec::new());
    for _ in 0..count {
        let mut row: Vec<_> =
            (0..5 + random.index(20)).map(|_| (random.index(cols - 1), 0.1 + random.uniform())).collect();
        if is_band {
            row = vec![row[0], (row[0].0.max(1) - 1, row[1].1)];
        }
        let target = row.iter().map(|&(col, value)| value * truth[col]).sum::<f64>() + random.normal();
        row.push((cols, 1.0));
        row.iter_mut().for_each(|entry| entry.1 *= if is_hinge { target.signum() } else { 1.0 });
        rows.push(row);
        targets.push(if is_hinge { 1.0 } else { target });
    }
    // The loss of a residual r is max(u r) over u from `least` to 1.
    let (design, least) = (matrix(cols + 1, rows.iter()), if is_hinge { 0.0 } else { -1.0 });
    let slope = |residual: f64, mu: f64| {
        let (root, half) = (residual.hypot(mu), 0.5 * (1.0 - least));
        (least + half * (1.0 + residual / (mu + root)), half * mu / (root * (mu + root)))
    };
    let (mut point, mut multipliers, mut mu) = (vec![0.0; cols + 1], vec![0.0; constraints.len()], 1.0);
    for step in 0.. {
        let label = format!("seed {seed}, warm {is_warm}, damping {damping}, step {step}, mu {mu:.0e}");
        let residuals: Vec<_> = (0..count).map(|at| targets[at] - design.row(at).dot(&point)).collect();
        let (mut gradient, mut root) = (vec![0.0; cols + 1], rows.clone());
        for (at, &residual) in residuals.iter().enumerate() {
            let (slope, curvature) = slope(residual, mu);
            design.row(at).add_to(-slope, &mut gradient);
            root[at].iter_mut().for_each(|entry| entry.1 *= curvature.sqrt());
        }
        let hessian =
            Hessian::Root { parts: vec![matrix(cols + 1, root.iter())], shift: vec![0.0; cols + 1] };
        let subproblem =
            Subproblem { constraints: &constraints, hessian, damping, start: point.clone(), gradient };
        multipliers.iter_mut().for_each(|y| *y *= f64::from(is_warm));
        let change = difference(&subproblem.solve(&mut multipliers, &label), &point);

        let rates: Vec<_> = (0..count).map(|at| design.row(at).dot(&change)).collect();
        let falls = |length: &f64| {
            residuals.iter().zip(&rates).map(|(r, rate)| rate * slope(r - length * rate, mu).0).sum::<f64>()
                >= 0.0
        };
        add_scaled(
            &mut point,
            (0..60).map(|halvings| 0.5f64.powi(halvings)).find(falls).unwrap_or(0.0),
            &change,
        );
        // No row holds the last weight, so it may rise freely. The smoothed hinge also gains from ever wider margins.
        assert!(step < 100 && point[cols - 1] <= point[cols - 2].max(0.0) + 1e2, "{label}: drifted");
        assert!(is_hinge || max_abs(&point) < 1e2, "{label}: drifted");
        if -dot(&subproblem.gradient, &change) < count as f64 * mu {
            mu *= 0.3;
        }
        if mu < 1e-9 {
            break;
        }
    }
}

#[test]
fn newton_steps_under_a_kinked_loss_succeed_on_wide_rows() {
    for seed in 0..10 {
        fit_wide_rows(seed, 40, 300, seed & 2 == 0, if seed < 6 { 0.0 } else { 1e-10 });
    }
}

#[test]
fn a_preconditioner_of_any_form_is_inverted() {
    let (random, dim) = (&mut Context::new(0, 1).unwrap(), 600);
    let rows: Vec<Vec<_>> =
        (0..200).map(|at| (0..2 + at % 30).map(|_| (random.index(dim), random.normal())).collect()).collect();
    let hessian = Hessian::Root { parts: vec![matrix(dim, rows.iter())], shift: vec![0.1; dim] };
    let (whole, diagonal) = (hessian.to_sparse(usize::MAX).unwrap(), hessian.diagonal());
    let mut lower = faer::Mat::zeros(dim, dim);
    (0..dim).for_each(|col| whole.row(col).add_to(1.0, lower.col_as_slice_mut(col)));
    let (truth, mut image) = (noise(dim, random), vec![0.0; dim]);
    hessian.multiply(&truth, &mut image, &mut Vec::new(), &random.threads);
    image
        .iter_mut()
        .zip(&truth)
        .zip(&diagonal)
        .for_each(|((sum, value), entry)| *sum += 0.01 * entry * value);
    let dense = Preconditioner::factored(&lower, &diagonal, 0.01, random).unwrap();
    let sparse =
        [hessian, Hessian::Sparse(whole)].map(|hessian| Preconditioner::sparse(&hessian, &diagonal, 0.01));
    for preconditioner in sparse.iter().chain([&dense]) {
        let (mut found, mut product) = (image.clone(), vec![0.0; dim]);
        preconditioner.solve(&mut found);
        assert!(max_abs(difference(&found, &truth)) < 1e-9);
        let scaled: Vec<_> =
            truth.iter().zip(&preconditioner.scales).map(|(value, scale)| value * scale).collect();
        preconditioner.scaled(random).unwrap().add_product(&scaled, &mut product);
        assert!((0..dim).all(|at| (product[at] * preconditioner.scales[at] - image[at]).abs() < 1e-9));
    }
}

#[test]
fn an_overdue_run_stops_projections_and_factors() {
    let mut context = Context::new(0, 1).unwrap().with_limits(None, Some(Arc::new(AtomicBool::new(true))));
    while context.check().is_ok() {
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    let constraints = polytope(400, &grid(20));
    let outcome = Subproblem::euclidean(&constraints, noise(400, &mut context))
        .project(&mut vec![0.0; constraints.len()], &context);
    assert!(matches!(outcome, Err(Failure::Stopped)));
    assert!(Preconditioner::factored(&faer::Mat::identity(3, 3), &[1.0; 3], 0.0, &context).is_none());
    let full = Hessian::Root {
        parts: vec![Matrix::dense(300, 300, noise(90_000, &mut context)).unwrap()],
        shift: vec![1.0; 300],
    };
    assert!(Preconditioner::sparse(&full, &full.diagonal(), 0.01).prepare(&context).is_err());
}

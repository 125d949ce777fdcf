//! The system of an interior-point step along *chains*, where `H` and `A` form a narrow band.
//!
//! The last coordinate is a *border* that any row may touch, as an intercept is. The system is that of
//! the weighted least squares `A x = h`, under the rows of `H`'s factor. Gentleman's rotations (Givens's,
//! without the square roots) fold those rows one by one into a triangle `U' D U`. Normal equations
//! would square the condition number, which for `n` second differences is `n^2` already.

use super::path::{Path, System};
use super::{Optimum, Program, TOLERANCE, first_force};
use crate::linalg::{Matrix, RIDGE, Row};

/// The widest band. Beyond it, a general sparse factor does about as well.
const WIDEST: usize = 8;

/// Solves a program of this [`width`].
pub fn solve(program: &Program, width: usize) -> Option<Optimum> {
    let force = first_force(program.linear.len(), width);
    match width {
        ..=2 => Path::new(program, Band::<2>::new(program), force).follow(TOLERANCE),
        3 => Path::new(program, Band::<3>::new(program), force).follow(TOLERANCE),
        _ => Path::new(program, Band::<WIDEST>::new(program), force).follow(TOLERANCE),
    }
}

/// `W` neighbouring entries from column `first` on, and the border's.
#[derive(Clone, Copy)]
struct Strip<const W: usize> {
    first: usize,
    band: [f64; W],
    border: f64,
    weight: f64,
}

impl<const W: usize> Strip<W> {
    /// `entries` rise, and those before column `border` span at most `W` columns.
    fn new(entries: impl Iterator<Item = (usize, f64)> + Clone, first: Option<usize>, border: usize) -> Self {
        let first = first.or(entries.clone().next().map(|entry| entry.0)).unwrap_or(0);
        let mut strip = Self { first, band: [0.0; W], border: 0.0, weight: 0.0 };
        for (col, value) in entries {
            *(if col == border { &mut strip.border } else { &mut strip.band[col - first] }) = value;
        }
        strip
    }

    #[inline(always)]
    fn dot(&self, vector: &[f64]) -> f64 {
        let products = self.band.iter().zip(&vector[self.first..][..W]).map(|(entry, value)| entry * value);
        products.rfold(self.border * vector[vector.len() - 1], |sum, product| sum + product)
    }

    #[inline(always)]
    fn add_to(&self, factor: f64, vector: &mut [f64]) {
        vector[self.first..][..W].iter_mut().zip(self.band).for_each(|(sum, entry)| *sum += factor * entry);
        vector[vector.len() - 1] += factor * self.border;
    }
}

/// Removes the entry `pivot` of a row, by a row of `U` that has a one there.
#[derive(Clone, Copy, Default)]
struct Rotation {
    kept: f64,
    taken: f64,
    pivot: f64,
}

impl Rotation {
    /// Moves weight from the row to the triangle.
    #[inline(always)]
    fn new(pivot: f64, of_triangle: &mut f64, of_row: &mut f64) -> Self {
        let total = *of_triangle + *of_row * pivot * pivot;
        let inverse = total.recip();
        let rotation = Self { kept: *of_triangle * inverse, taken: *of_row * pivot * inverse, pivot };
        (*of_triangle, *of_row) = (total, *of_row * rotation.kept);
        rotation
    }

    #[inline(always)]
    fn apply(self, triangle: &mut f64, row: &mut f64) {
        (*triangle, *row) = (self.kept * *triangle + self.taken * *row, *row - self.pivot * *triangle);
    }

    #[inline(always)]
    fn apply_transposed(self, triangle: &mut f64, row: &mut f64) {
        (*triangle, *row) = (self.kept * *triangle - self.pivot * *row, self.taken * *triangle + *row);
    }
}

/// The weight of a row of the triangle that nothing has been folded into. It only avoids `0 / 0`.
const EMPTY: f64 = 1e-60;

/// Vectors are *padded*: `W` zeros stand before the border, so that no strip overruns.
struct Band<const W: usize> {
    /// The rows of `A`, and then those of `H`'s factor that reach along the band.
    rows: Vec<Strip<W>>,
    constraints: usize,
    /// `rows` by their first column. In this order, a row is used up after `W + 1` rotations.
    order: Vec<usize>,
    /// The other rows of `H`'s factor, which the triangle starts as.
    seed: Vec<Strip<W>>,
    /// `U` without its unit diagonal, weighted by `D`.
    triangle: Vec<Strip<W>>,
    /// For each row in `order`: its rotations, the border's, and the weight that it has left.
    rotations: Vec<([Rotation; W], Rotation, f64)>,
    folded: Vec<f64>,
    rests: Vec<f64>,
}

impl<const W: usize> Band<W> {
    fn new(Program { normals, hessian, .. }: &Program) -> Self {
        let border = hessian.rows() - 1;
        let row = |at| Strip::new(normals.row(at).entries(), None, border);
        let mut rows: Vec<_> = (0..normals.rows()).map(row).collect();
        let mut seed = Self::factor_of(hessian);
        for strip in seed.iter_mut().filter(|strip| strip.band[1..].iter().any(|&entry| entry != 0.0)) {
            strip.band[0] = 1.0;
            rows.push(*strip);
            *strip = Strip { band: [0.0; W], border: 0.0, weight: EMPTY, ..*strip };
        }
        let mut order: Vec<_> = (0..rows.len()).collect();
        order.sort_by_key(|&row| rows[row].first);
        Self {
            constraints: normals.rows(),
            rotations: Vec::with_capacity(rows.len()),
            rests: vec![0.0; rows.len()],
            folded: vec![0.0; seed.len()],
            triangle: seed.clone(),
            rows,
            order,
            seed,
        }
    }

    /// `H = U' D U`, padded, with zeros in place of `U`'s diagonal.
    fn factor_of(hessian: &Matrix) -> Vec<Strip<W>> {
        let border = hessian.rows() - 1;
        let row = |at| Strip::<W>::new(hessian.row(at).entries(), Some(at), border);
        let blank = |first| Strip { first, band: [0.0; W], border: 0.0, weight: 1.0 };
        let mut factor: Vec<_> = (0..border).map(row).chain((border..border + W).map(blank)).collect();
        let mut corner = row(border).border;
        for at in 0..border {
            let Strip { band, border, .. } = factor[at];
            let weight = band[0].max(RIDGE);
            for (ahead, later) in factor[at..][..W].iter_mut().enumerate().skip(1) {
                let share = band[ahead] / weight;
                later.band.iter_mut().zip(&band[ahead..]).for_each(|(entry, above)| *entry -= share * above);
                later.border -= share * border;
            }
            corner -= border * border / weight;
            let band = std::array::from_fn(|ahead| if ahead == 0 { 0.0 } else { band[ahead] / weight });
            factor[at] = Strip { first: at, band, border: border / weight, weight };
        }
        factor.push(Strip { weight: corner.max(RIDGE), ..blank(0) });
        factor
    }
}

impl<const W: usize> System for Band<W> {
    const PADDING: usize = W;
    // The rounding of a dependent row, squared, must vanish beside its inverse, which in turn must
    // vanish beside the `n^-4` of a chain's flattest bend.
    const RIGID: f64 = 1e24;

    fn measure(&self, point: &[f64], values: &mut [f64]) {
        values.iter_mut().zip(&self.rows).for_each(|(value, row)| *value = row.dot(point));
    }

    fn add_forces(&self, point: &[f64], multipliers: &[f64], sum: &mut [f64]) -> f64 {
        let mut curvature = 0.0;
        self.rows.iter().zip(multipliers).for_each(|(row, &multiplier)| row.add_to(multiplier, sum));
        for row in &self.rows[self.constraints..] {
            let value = row.dot(point);
            row.add_to(row.weight * value, sum);
            curvature += row.weight * value * value;
        }
        let last = point.len() - 1;
        for (at, row) in self.seed.iter().enumerate() {
            let value = point[at] + row.border * point[last];
            sum[at] += row.weight * value;
            sum[last] += row.weight * value * row.border;
            curvature += row.weight * value * value;
        }
        curvature
    }

    fn factor(&mut self, weights: impl Iterator<Item = f64>) -> bool {
        self.rows.iter_mut().zip(weights).for_each(|(row, weight)| row.weight = weight);
        self.triangle.copy_from_slice(&self.seed);
        self.rotations.clear();
        let Some((corner, triangle)) = self.triangle.split_last_mut() else { return false };
        for &at in &self.order {
            let (mut row, mut rotations) = (self.rows[at], [Rotation::default(); W]);
            for (ahead, above) in triangle[row.first..][..W].iter_mut().enumerate() {
                let rotation = Rotation::new(row.band[ahead], &mut above.weight, &mut row.weight);
                for col in ahead + 1..W {
                    rotation.apply(&mut above.band[col - ahead], &mut row.band[col]);
                }
                rotation.apply(&mut above.border, &mut row.border);
                rotations[ahead] = rotation;
            }
            let last = Rotation::new(row.border, &mut corner.weight, &mut row.weight);
            self.rotations.push((rotations, last, row.weight));
        }
        true
    }

    fn solve(&mut self, forces: &mut [f64], targets: &mut [f64]) {
        let (last, mut corner) = (forces.len() - 1, 0.0);
        // Rotate h as the rows were. What no x can fit leaves a multiplier on each used-up row.
        self.folded.fill(0.0);
        for ((&at, (rotations, of_border, weight)), rest) in
            self.order.iter().zip(&self.rotations).zip(&mut self.rests)
        {
            let mut target = targets.get(at).copied().unwrap_or(0.0);
            for (rotation, above) in rotations.iter().zip(&mut self.folded[self.rows[at].first..][..W]) {
                rotation.apply(above, &mut target);
            }
            of_border.apply(&mut corner, &mut target);
            *rest = -weight * target;
        }
        self.folded[last] = corner;

        // The triangle's rows have the multipliers z = U'^-1 f, and then U x = folded + z / D.
        for (at, row) in self.triangle[..last - W].iter().enumerate() {
            row.add_to(-forces[at], forces);
        }
        for ((force, folded), row) in forces.iter_mut().zip(&mut self.folded).zip(&self.triangle) {
            (*force, *folded) = (*folded + *force / row.weight, *force);
        }
        for (at, row) in self.triangle[..last - W].iter().enumerate().rev() {
            let ahead = row.band.iter().zip(&forces[at..][..W]).skip(1);
            forces[at] =
                ahead.rfold(forces[at] - row.border * forces[last], |sum, (entry, x)| sum - entry * x);
        }

        // Multipliers go back through the rotations.
        corner = self.folded[last];
        for ((&at, (rotations, of_border, _)), &rest) in
            self.order.iter().zip(&self.rotations).zip(&self.rests).rev()
        {
            let mut multiplier = rest;
            of_border.apply_transposed(&mut corner, &mut multiplier);
            for (rotation, above) in rotations.iter().zip(&mut self.folded[self.rows[at].first..][..W]).rev()
            {
                rotation.apply_transposed(above, &mut multiplier);
            }
            targets.get_mut(at).into_iter().for_each(|target| *target = multiplier);
        }
    }
}

/// The most neighbouring columns that a row spans, without the border, unless that is over [`WIDEST`].
pub fn width<'a>(mut rows: impl Iterator<Item = (Option<usize>, Row<'a>)>, border: usize) -> Option<usize> {
    rows.try_fold(1, |widest, (first, row)| {
        let mut cols = row.entries().filter(|entry| entry.0 != border && entry.1 != 0.0).map(|entry| entry.0);
        let Some(first) = first.or_else(|| cols.next()) else { return Some(widest) };
        cols.try_fold(widest, |widest, col| {
            Some(widest.max((col + 1).saturating_sub(first))).filter(|&width| width <= WIDEST)
        })
    })
}

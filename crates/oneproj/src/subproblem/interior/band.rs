//! The system of an interior-point step along *chains*, where `H` and `A` form a narrow band.
//!
//! One coordinate is a *border* that any row may touch, as an intercept is. The system is that of
//! the weighted least squares `A x = h`, under the rows of `H`'s factor. Gentleman's rotations (Givens's,
//! without the square roots) fold those rows one by one into a triangle `U' D U`. Normal equations
//! would square the condition number, which for `n` second differences is `n^2` already.

use super::ordering::{Ordering, WIDEST};
use super::path::System;
use super::program::{Products, Program};
use crate::context::{Context, Stopped};
use crate::linalg::RIDGE;

/// The system of a program whose coordinates form a band in this `ordering`.
pub fn system(program: &Program, Ordering { places, width }: Ordering) -> Box<dyn System> {
    match width {
        ..=2 => Box::new(Band::<2>::new(program, places)),
        3 => Box::new(Band::<3>::new(program, places)),
        _ => Box::new(Band::<WIDEST>::new(program, places)),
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
    fn blank(first: usize, weight: f64) -> Self {
        Self { first, band: [0.0; W], border: 0.0, weight }
    }

    fn set(&mut self, place: usize, value: f64, border: usize) {
        *(if place == border { &mut self.border } else { &mut self.band[place - self.first] }) = value;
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

/// Vectors are in the band's order, and *padded*: `W` zeros stand before the border, so that no strip overruns.
struct Band<const W: usize> {
    /// Where each of the program's coordinates stands in them.
    places: Vec<usize>,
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
    fn new(program: &Program, mut places: Vec<usize>) -> Self {
        let border = places.len() - 1 + W;
        places.iter_mut().filter(|place| **place == border - W).for_each(|place| *place = border);
        let strip = |at| {
            let entries = program.normals.row(at).entries().map(|(col, value)| (places[col], value));
            let first = entries.clone().map(|entry| entry.0).fold(border - W, usize::min);
            let mut strip = Strip::blank(first, 0.0);
            entries.for_each(|(place, value)| strip.set(place, value, border));
            strip
        };
        let mut rows: Vec<_> = (0..program.normals.rows()).map(strip).collect();
        let mut seed = Self::factor_of(program, &places);
        for strip in seed.iter_mut().filter(|strip| strip.band[1..].iter().any(|&entry| entry != 0.0)) {
            strip.band[0] = 1.0;
            rows.push(*strip);
            // This weight only avoids 0 / 0.
            *strip = Strip::blank(strip.first, f64::EPSILON.powi(4));
        }
        let mut order: Vec<_> = (0..rows.len()).collect();
        order.sort_by_key(|&row| rows[row].first);
        Self {
            places,
            constraints: program.normals.rows(),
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
    fn factor_of(program: &Program, places: &[usize]) -> Vec<Strip<W>> {
        let border = places.len() - 1 + W;
        let mut factor: Vec<_> = (0..=border).map(|first| Strip::<W>::blank(first, 1.0)).collect();
        for (row, &place) in places.iter().enumerate() {
            let entries = program.hessian.upper.row(row);
            // Until its pivot is known, a row's weight is the least that rounding may leave of it.
            factor[place].weight = RIDGE * entries.values[0];
            for (other, value) in entries.entries().map(|(col, value)| (places[col], value)) {
                factor[place.min(other)].set(place.max(other), value, border);
            }
        }
        let mut corner = factor[border].border;
        for at in 0..border - W {
            let Strip { band, border, weight, .. } = factor[at];
            let weight = band[0].max(weight);
            for (ahead, later) in factor[at..][..W].iter_mut().enumerate().skip(1) {
                let share = band[ahead] / weight;
                later.band.iter_mut().zip(&band[ahead..]).for_each(|(entry, above)| *entry -= share * above);
                later.border -= share * border;
            }
            corner -= border * border / weight;
            let band = std::array::from_fn(|ahead| if ahead == 0 { 0.0 } else { band[ahead] / weight });
            factor[at] = Strip { first: at, band, border: border / weight, weight };
        }
        factor[border] = Strip::blank(0, corner.max(factor[border].weight));
        factor
    }
}

impl<const W: usize> Products for Band<W> {
    fn layout(&self) -> (Vec<usize>, usize) {
        (self.places.clone(), self.seed.len())
    }

    fn row_values(&self, point: &[f64], values: &mut [f64]) {
        values.iter_mut().zip(&self.rows).for_each(|(value, row)| *value = row.dot(point));
    }

    fn add_normals(&self, multipliers: &[f64], sum: &mut [f64], terms: &mut [f64]) {
        let (last, mut of_border) = (sum.len() - 1, (0.0, 0.0));
        for (row, multiplier) in self.rows.iter().zip(multipliers) {
            for ((sum, terms), entry) in
                sum[row.first..][..W].iter_mut().zip(&mut terms[row.first..][..W]).zip(row.band)
            {
                (*sum, *terms) = (*sum + multiplier * entry, *terms + (multiplier * entry).abs());
            }
            of_border =
                (of_border.0 + multiplier * row.border, of_border.1 + (multiplier * row.border).abs());
        }
        (sum[last], terms[last]) = (sum[last] + of_border.0, terms[last] + of_border.1);
    }

    fn add_hessian_product(&self, point: &[f64], sum: &mut [f64]) {
        self.rows[self.constraints..].iter().for_each(|row| row.add_to(row.weight * row.dot(point), sum));
        let (last, mut of_border) = (point.len() - 1, 0.0);
        for ((sum, value), row) in sum.iter_mut().zip(point).zip(&self.seed) {
            let term = row.weight * (value + row.border * point[last]);
            *sum += term;
            of_border += term * row.border;
        }
        sum[last] += of_border;
    }
}

impl<const W: usize> System for Band<W> {
    fn products(&self) -> &dyn Products {
        self
    }

    fn factor(&mut self, ridges: &[f64], weights: &[f64], _: &Context) -> Result<bool, Stopped> {
        self.rows.iter_mut().zip(weights).for_each(|(row, &weight)| row.weight = weight);
        for ((row, seed), ridge) in self.triangle.iter_mut().zip(&self.seed).zip(ridges) {
            *row = Strip { weight: seed.weight + ridge, ..*seed };
        }
        self.rotations.clear();
        let Some((corner, triangle)) = self.triangle.split_last_mut() else { return Ok(false) };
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
        Ok(true)
    }

    fn solve(&mut self, dual: &mut [f64], primal: &mut [f64]) {
        let (last, mut corner) = (dual.len() - 1, 0.0);
        // Rotate h as the rows were. What no x can fit leaves a multiplier on each used-up row.
        self.folded.fill(0.0);
        for ((&at, (rotations, of_border, weight)), rest) in
            self.order.iter().zip(&self.rotations).zip(&mut self.rests)
        {
            let mut target = primal.get(at).copied().unwrap_or(0.0);
            for (rotation, above) in rotations.iter().zip(&mut self.folded[self.rows[at].first..][..W]) {
                rotation.apply(above, &mut target);
            }
            of_border.apply(&mut corner, &mut target);
            *rest = -weight * target;
        }
        self.folded[last] = corner;

        // The triangle's rows have the multipliers z = U'^-1 f, and then U x = folded + z / D.
        for (at, row) in self.triangle[..last - W].iter().enumerate() {
            row.add_to(-dual[at], dual);
        }
        for ((value, folded), row) in dual.iter_mut().zip(&mut self.folded).zip(&self.triangle) {
            (*value, *folded) = (*folded + *value / row.weight, *value);
        }
        for (at, row) in self.triangle[..last - W].iter().enumerate().rev() {
            let ahead = row.band.iter().zip(&dual[at..][..W]).skip(1);
            dual[at] = ahead.rfold(dual[at] - row.border * dual[last], |sum, (entry, x)| sum - entry * x);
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
            primal.get_mut(at).into_iter().for_each(|target| *target = multiplier);
        }
    }
}

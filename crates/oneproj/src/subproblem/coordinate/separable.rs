//! Constraints sorted into bounds on single coordinates, in any order and with any repeats, and general rows.

use super::term::Term;
use crate::linalg::{Matrix, SparseRows};
use crate::subproblem::constraints::{Constraints, clamp};
use crate::subproblem::rounding::interval;

pub struct Separable {
    /// One for each coordinate.
    pub terms: Vec<Term>,
    /// The other rows: their places among the constraints, their entries and their limits.
    pub places: Vec<usize>,
    pub rows: Matrix<'static>,
    pub limits: Vec<Term>,
    /// For each coordinate, the rows that give its lower bound, its upper bound and its kink, with their entries.
    sources: Vec<[Option<(usize, f64)>; 3]>,
}

impl Separable {
    /// `None` if there are more than `most` general rows, if one of them is soft, or if two bounds contradict each other.
    pub fn of(constraints: &Constraints, dim: usize, most: usize) -> Option<Self> {
        let (mut terms, mut sources) = (vec![Term::FREE; dim], vec![[None; 3]; dim]);
        let (mut places, mut rows, mut limits) = (Vec::new(), SparseRows::default(), Vec::new());
        for row in (0..constraints.len()).filter(|&row| constraints.restricts(row)) {
            let (lower, upper, cap) = (constraints.lower[row], constraints.upper[row], constraints.cap(row));
            let mut entries = constraints.rows.row(row).nonzeros();
            let (Some((col, entry)), None) = (entries.next(), entries.next()) else {
                if places.len() == most || cap.is_finite() {
                    return None;
                }
                places.push(row);
                rows.push_row(constraints.rows.row(row).nonzeros());
                limits.push(Term::between(lower, upper));
                continue;
            };
            let (term, source, (lower, upper)) =
                (&mut terms[col], Some((row, entry)), interval(entry, lower, upper));
            if lower > term.lower {
                (term.lower, sources[col][0]) = (lower, source);
            }
            if upper < term.upper {
                (term.upper, sources[col][1]) = (upper, source);
            }
            if cap.is_finite() && std::mem::replace(&mut sources[col][2], source).is_some() {
                return None;
            } else if cap.is_finite() {
                term.slopes = [-cap, cap].map(|cap| cap * entry.abs());
            }
        }
        let is_sound =
            terms.iter().all(|term| term.lower <= term.upper) && constraints.impossible_row().is_none();
        is_sound.then(|| Self { terms, places, rows: rows.finish(dim), limits, sources })
    }

    /// How many coordinates of `point` are at neither a bound nor a kink.
    pub fn free(&self, point: &[f64]) -> usize {
        self.terms.iter().zip(point).filter(|(term, x)| term.is_free(**x)).count()
    }

    /// `gradient + B' y`, for multipliers `y` of the general rows.
    pub fn pressed(&self, gradient: &[f64], multipliers: &[f64]) -> Vec<f64> {
        let mut pressed = gradient.to_vec();
        self.rows.add_rows(0..self.places.len(), multipliers, &mut pressed);
        pressed
    }

    /// For each general row, `y (b - <a, point>)` with the limit `b` that its multiplier presses on.
    pub fn slacks(&self, point: &[f64], multipliers: &[f64]) -> impl Iterator<Item = f64> {
        let held = multipliers.iter().zip(&self.limits).enumerate().filter(|(_, (y, _))| **y != 0.0);
        held.map(|(row, (&y, limits))| {
            y * (if y > 0.0 { limits.upper } else { limits.lower } - self.rows.row(row).dot(point))
        })
    }

    /// Writes the multipliers of all rows at `point`: those of the `general` ones, and what then suits each bound best.
    pub fn write_multipliers(&self, point: &[f64], gradient: &[f64], general: &[f64], all: &mut [f64]) {
        all.fill(0.0);
        self.places.iter().zip(general).for_each(|(&row, &multiplier)| all[row] = multiplier);
        for (at, slope) in self.pressed(gradient, general).into_iter().enumerate() {
            let (term, x) = (self.terms[at], point[at]);
            let multiplier = term.multiplier(x, slope);
            let [least, most] = Term { slopes: term.slopes, ..Term::FREE }.subgradients(x);
            let of_kink = clamp(multiplier, least, most);
            let parts = [(multiplier - of_kink).min(0.0), (multiplier - of_kink).max(0.0), of_kink];
            for (source, part) in self.sources[at].into_iter().zip(parts) {
                source.into_iter().for_each(|(row, entry)| all[row] += part / entry);
            }
        }
    }
}

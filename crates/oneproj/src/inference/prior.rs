//! The quadratic penalties of a smooth model, and the constraints that hold it on a face of its polytope.

use crate::linalg::two_level::Side;
use crate::linalg::vector::dot;
use crate::linalg::{Hessian, Matrix, Row, SparseRows};
use crate::subproblem::Constraints;

/// The tension of a smooth curve, over the loss's curvature at a knot. Under a penalty on bends alone, the rougher a curve
/// is, the further it may wander: far enough for two curves to cancel at great height. With this, a slope that rests on
/// no rows dies out within some ten knots, and one that does is shrunk by a thousandth or so.
const TENSION: f64 = 0.03;

/// The penalty `strength |rows * w|^2 / 2`, and for a curve also `tension |steps * w|^2 / 2`.
///
/// The rows must have full rank on the columns that they touch, and no other penalty may touch those.
#[derive(Clone, Debug)]
pub struct Roughness<'a> {
    pub(super) rows: Matrix<'a>,
    pub(super) strength: Option<f64>,
    /// Where the search for it starts, if that is known.
    pub(super) guess: Option<f64>,
    pub(super) steps: Option<Matrix<'a>>,
    pub(super) columns: Vec<usize>,
    /// Of the table that those make up.
    pub(super) sides: Vec<Side>,
    /// Whether it is a ridge, as on the levels of a category.
    pub(super) is_ridge: bool,
}

impl<'a> Roughness<'a> {
    /// A penalty of a given strength, or of one that is to be chosen.
    pub fn new(rows: Matrix<'a>, strength: Option<f64>) -> Self {
        let entries = (0..rows.rows()).flat_map(|row| rows.row(row).nonzeros());
        let mut columns: Vec<usize> = entries.map(|entry| entry.0).collect();
        columns.sort_unstable();
        columns.dedup();
        let is_ridge = (0..rows.rows()).all(|row| rows.row(row).values == [1.0]);
        let sides = vec![Side { nodes: columns.len(), ordered: if is_ridge { 0 } else { columns.len() } }];
        Self { rows, strength, guess: None, steps: None, columns, sides, is_ridge }
    }

    /// The same penalty, whose columns are a table with these `sides`, the last running fastest. That speeds up the search.
    #[must_use]
    pub fn on_table(self, sides: Vec<Side>) -> Self {
        let fits = sides.iter().map(|side| side.nodes).product::<usize>() == self.columns.len();
        if fits { Self { sides, ..self } } else { self }
    }

    /// The same penalty, whose strength is likely to be near a `guess`.
    #[must_use]
    pub fn near(self, guess: Option<f64>) -> Self {
        Self { guess, ..self }
    }

    /// The same penalty, which is on the bends of a curve with these `steps` between its knots.
    #[must_use]
    pub fn of_curve(self, steps: Matrix<'a>) -> Self {
        Self { steps: Some(steps), ..self }
    }

    pub(super) fn table(&self) -> (&[usize], &[Side]) {
        (&self.columns, &self.sides)
    }

    /// What goes with this `strength`, under a loss of this mean `curvature`.
    pub(super) fn tension(&self, strength: f64, curvature: f64) -> f64 {
        let weight = curvature / self.columns.len() as f64;
        // It fades with the strength, so that rows without noise are met exactly.
        self.steps.as_ref().map_or(0.0, |_| TENSION * weight / (1.0 + (weight / strength).sqrt()))
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        rows_of(&self.rows)
    }

    /// `|rows * point|^2`.
    pub(super) fn at(&self, point: &[f64]) -> f64 {
        self.rows().map(|row| row.dot(point).powi(2)).sum()
    }

    /// Its rows and its steps, at this `strength`.
    pub(super) fn springs(&self, strength: f64, curvature: f64) -> impl Iterator<Item = Spring<'_>> {
        let tension = self.tension(strength, curvature);
        let steps = self.steps.iter().flat_map(rows_of).map(move |row| Spring {
            row,
            strength: tension,
            target: 0.0,
        });
        self.rows().map(move |row| Spring { row, strength, target: 0.0 }).chain(steps)
    }

    /// The strength at which the penalty has the trace that the loss has on its columns.
    pub(super) fn par(&self, diagonal: &[f64]) -> f64 {
        let of_loss: f64 = self.columns.iter().map(|&col| diagonal[col]).sum();
        let own: f64 = self.rows().map(|row| dot(row.values, row.values)).sum();
        Some(of_loss / own).filter(|par| par.is_normal()).unwrap_or(1.0)
    }
}

fn rows_of<'m>(matrix: &'m Matrix) -> impl Iterator<Item = Row<'m>> {
    (0..matrix.rows()).map(|row| matrix.row(row))
}

/// The penalty `strength (row * w - target)^2 / 2`.
#[derive(Clone, Copy)]
pub struct Spring<'a> {
    pub row: Row<'a>,
    pub strength: f64,
    pub target: f64,
}

impl<'a> Spring<'a> {
    /// Holds a constraint at the limit on this `side`, with so many times the curvature that `diagonal` has along it.
    pub fn holding(
        constraints: &'a Constraints,
        at: usize,
        side: f64,
        stiffness: f64,
        diagonal: &[f64],
    ) -> Self {
        let row = constraints.rows.row(at);
        let curved = row.nonzeros().filter(|entry| diagonal[entry.0] > 0.0);
        let slack: f64 = curved.map(|(col, value)| value * value / diagonal[col]).sum();
        let strength = if slack > 0.0 { stiffness / slack } else { 0.0 };
        Self { row, strength, target: constraints.limit(at, side) }
    }
}

/// All that is added to the loss.
#[derive(Clone)]
pub struct Prior<'a> {
    pub penalties: &'a [Roughness<'a>],
    pub strengths: Vec<f64>,
    /// The loss's mean second derivative.
    pub curvature: f64,
    /// The constraints that are held.
    pub face: Vec<Spring<'a>>,
}

impl Prior<'_> {
    pub fn springs(&self) -> impl Iterator<Item = Spring<'_>> {
        let penalties = self.penalties.iter().zip(&self.strengths);
        let rows = penalties.flat_map(|(penalty, &strength)| penalty.springs(strength, self.curvature));
        rows.chain(self.face.iter().copied())
    }

    /// The value at `point`. The gradient there, times `factor`, is added to `gradient`.
    pub fn evaluate(&self, point: &[f64], factor: f64, gradient: &mut [f64]) -> f64 {
        self.springs().fold(0.0, |sum, Spring { row, strength, target }| {
            let stretch = row.dot(point) - target;
            row.add_to(factor * strength * stretch, gradient);
            sum + 0.5 * strength * stretch * stretch
        })
    }

    /// Both triangles of the Hessian, over `dim` coordinates.
    pub fn hessian(&self, dim: usize) -> Matrix<'static> {
        let mut rows = SparseRows::default();
        for Spring { row, strength, .. } in self.springs() {
            let root = strength.sqrt();
            rows.push_row(row.nonzeros().map(|(col, value)| (col, root * value)));
        }
        let root = Hessian::Root { parts: vec![rows.finish(dim)], shift: vec![0.0; dim] };
        root.to_sparse(usize::MAX).expect("the rows are compressed")
    }

    /// Adds the Hessian times `vector` to `sum`.
    pub fn multiply(&self, vector: &[f64], sum: &mut [f64]) {
        self.springs().for_each(|Spring { row, strength, .. }| row.add_to(strength * row.dot(vector), sum));
    }

    /// The loss's `diagonal` plus that of the penalties, without the face.
    pub fn diagonal(&self, diagonal: &[f64]) -> Vec<f64> {
        let mut sum = diagonal.to_vec();
        for (penalty, strength) in self.penalties.iter().zip(&self.strengths) {
            penalty
                .rows()
                .flat_map(Row::entries)
                .for_each(|(col, value)| sum[col] += strength * value * value);
        }
        sum
    }

    /// The penalty that holds each of `dim` coordinates.
    pub fn owners(&self, dim: usize) -> Vec<Option<usize>> {
        let mut owners = vec![None; dim];
        for (at, penalty) in self.penalties.iter().enumerate() {
            penalty.columns.iter().for_each(|&col| owners[col] = Some(at));
        }
        owners
    }

    /// What [`Inquiry::levels`](crate::glm::moments::Inquiry::levels) asks for, given the mean loss's `diagonal` and the rows' total `weight`.
    pub fn levels(&self, diagonal: &[f64], weight: f64) -> Vec<Option<[f64; 2]>> {
        let mut levels = Vec::new();
        for (penalty, &strength) in self.penalties.iter().zip(&self.strengths).filter(|pair| pair.0.is_ridge)
        {
            levels.resize(diagonal.len(), None);
            penalty
                .columns
                .iter()
                .for_each(|&col| levels[col] = Some([weight * diagonal[col], weight * strength]));
        }
        levels
    }
}

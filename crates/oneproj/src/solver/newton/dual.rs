//! A loss with kinks under a ridge, through its dual, which needs no smoothing.
//!
//! Each row of data has a slope `a_i` between those on either side of its kink, and each constraint a multiplier `y`:
//!
//! ```text
//! minimise  |X' a + A' y|^2 / (2 l2) + sum_i l_i*(a_i) + <y, b>    where  sum_i a_i = 0  if there is an intercept
//! ```
//!
//! That is a quadratic under bounds, for [coordinate descent](crate::subproblem::coordinate). Its value is a lower
//! bound, the weights are `-(X' a + A' y) / l2`, and the intercept is the multiplier of the sum.

use crate::context::{Context, Stopped};
use crate::linalg::SparseRows;
use crate::linalg::vector::dot;
use crate::objective::Kinks;
use crate::subproblem::Constraints;
use crate::subproblem::coordinate::{Block, CoordinateDescent, Effort, Term};

/// The passes that the sweeps may cost between two looks at the gap.
const MOST_PASSES: f64 = 20.0;
/// The share by which the penalty on the sum stiffens a typical slope. So many slopes make a small one do.
const STIFFENING: f64 = 0.05;

pub struct Dual {
    descent: CoordinateDescent,
    terms: Vec<Term>,
    /// Of the rows of data, which come first.
    kinks: Vec<f64>,
    bowls: Vec<f64>,
    /// The factor on the sum of the slopes, if there is an intercept.
    root: Option<f64>,
    /// The ridge on each weight.
    pub moduli: Vec<f64>,
    /// The progress of a sweep at which the next look at the gap is due.
    pub goal: f64,
}

impl Dual {
    pub fn new(
        Kinks { rows, slopes, places, bowls }: Kinks,
        constraints: &Constraints,
        moduli: &[f64],
    ) -> Self {
        let (mut columns, mut normals, count) = (rows, SparseRows::default(), slopes.len());
        let mut terms: Vec<Term> = slopes.iter().map(|&[least, most]| Term::between(least, most)).collect();
        for row in 0..constraints.len() {
            normals.push_row(
                constraints.rows.row(row).nonzeros().map(|(col, value)| (col, value / moduli[col].sqrt())),
            );
            terms.push(match constraints.cap(row) {
                f64::INFINITY => Term::of_multiplier(constraints.lower[row], constraints.upper[row]),
                cap => Term::between(-cap, cap),
            });
        }
        let normals = normals.finish(columns.cols());
        // Rows of either kind go in the layout of those that are most of the entries.
        let is_minor = !columns.is_sparse() && normals.rows() * columns.cols() <= columns.stored();
        columns.append(&if is_minor { normals.densified() } else { normals });

        let square = |row| dot(columns.row(row).values, columns.row(row).values);
        let typical = (0..count).map(square).sum::<f64>() / count as f64;
        let root = (columns.cols() < moduli.len()).then(|| (STIFFENING * typical).sqrt().max(1.0));
        let mut links = SparseRows::default();
        (0..terms.len())
            .for_each(|at| links.push_row(root.filter(|_| at < count).map(|root| (0, root)).into_iter()));
        let (mut shift, moduli) = (bowls.clone(), moduli[..columns.cols()].to_vec());
        shift.resize(terms.len(), 0.0);
        let mut descent =
            CoordinateDescent::new(Block::of_columns(columns, shift), links.finish(root.iter().len()));

        let slope = |at: usize| places.get(at).map_or(0.0, |place| place - bowls[at] * middle(terms[at]));
        let coordinates = terms.iter().enumerate().map(|(at, &term)| (term, 0.0, slope(at)));
        descent.pose(coordinates, root.map(|_| (Term::between(0.0, 0.0), 0.0, 0.0)).into_iter());
        Self { descent, terms, kinks: places, bowls, root, moduli, goal: f64::INFINITY }
    }

    /// The weights and any intercept, and a lower bound on the objective.
    pub fn primal(&self) -> (Vec<f64>, f64) {
        let (mut duals, count) = (self.descent.point().to_vec(), self.kinks.len());
        let weights = self
            .descent
            .product(&duals)
            .into_iter()
            .zip(&self.moduli)
            .map(|(sum, modulus)| -sum / modulus.sqrt());
        let intercept = self.descent.multipliers().zip(self.root).map(|(y, root)| -y * root);
        let point: Vec<f64> = weights.chain(intercept).collect();
        let mut square =
            point.iter().zip(&self.moduli).map(|(weight, modulus)| modulus * weight * weight).sum();
        if self.root.is_some() {
            // The slopes sum to zero once those of the stronger sign have shrunk.
            let pulls = [-1.0, 1.0]
                .map(|sign| duals[..count].iter().map(|slope| f64::max(sign * slope, 0.0)).sum::<f64>());
            let shrink =
                |slope: &mut f64| *slope *= pulls[0].min(pulls[1]) / pulls[usize::from(*slope > 0.0)];
            duals[..count].iter_mut().filter(|slope| **slope != 0.0).for_each(shrink);
            let product = self.descent.product(&duals);
            square = dot(&product, &product);
        }
        let conjugate = |at: usize| match self.kinks.get(at) {
            Some(kink) => {
                kink * duals[at] + 0.5 * self.bowls[at] * (duals[at] - middle(self.terms[at])).powi(2)
            }
            None => self.terms[at].value(duals[at]),
        };
        let (sum, size) =
            (0..duals.len()).map(conjugate).fold((0.0, 0.0), |(sum, size), it| (sum + it, size + it.abs()));
        (point, -0.5 * square - sum - f64::EPSILON * (duals.len() as f64).sqrt() * size)
    }

    /// Those of the constraints.
    pub fn multipliers(&self) -> &[f64] {
        &self.descent.point()[self.kinks.len()..]
    }

    /// Sweeps until the goal is met or the next look is due, and returns the work.
    pub fn ascend(&mut self, pass: f64, context: &mut Context) -> Result<f64, Stopped> {
        let (effort, before) =
            (Effort { goal: self.goal, noise: 0.0, spare: 0.0, most: MOST_PASSES * pass }, self.descent.work);
        self.goal = self.descent.minimise(&effort, context)?;
        Ok(self.descent.work - before)
    }
}

fn middle(term: Term) -> f64 {
    0.5 * (term.lower + term.upper)
}

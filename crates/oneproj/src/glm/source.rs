//! What a fit asks of its rows, wherever they are.

use faer::Mat;

use super::conditioning::Screening;
use super::family::Loss;
use super::moments::{Inquiry, Moments};
use super::targets::Targets;
use crate::context::{Context, Stopped};
use crate::linalg::{Basis, Hessian, Matrix};
use crate::objective::{Correction, Evaluation, Kinks, Profile};

/// The weighted mean loss of some rows. Methods that [`SecondOrder`](crate::objective::SecondOrder) has too mean the same.
pub trait Source {
    fn loss(&self) -> Loss;

    /// The number of features, and the length of a point.
    fn shape(&self) -> (usize, usize);

    /// With an intercept, the row whose score is the last coordinate.
    fn centre(&self) -> Option<&[f64]>;

    fn targets(&self) -> Targets;

    fn profile(&mut self, context: &Context) -> Profile;

    fn evaluate(
        &mut self,
        point: &[f64],
        width: f64,
        gradient: &mut [f64],
        context: &mut Context,
    ) -> Result<Evaluation, Stopped>;

    /// Evaluates `point` for its moments alone, unless that has just been done.
    fn revisit(&mut self, point: &[f64], width: f64, context: &mut Context) -> Result<Evaluation, Stopped> {
        self.evaluate(point, width, &mut vec![0.0; point.len()], context)
    }

    fn hessian(
        &mut self,
        dense: bool,
        rows: Option<usize>,
        context: &mut Context,
    ) -> Result<Hessian, Stopped>;

    fn damp(&mut self, _share: f64) -> bool {
        false
    }

    fn correct(
        &mut self,
        step: &[f64],
        residual: &mut [f64],
        context: &mut Context,
    ) -> Result<Correction, Stopped>;

    /// Whether every row's loss falls for ever along `direction`. `is_lone` if only an intercept can be free of penalties.
    fn escapes(&mut self, direction: &[f64], is_lone: bool, context: &mut Context) -> Result<bool, Stopped>;

    /// Says what the evaluations from now on will be asked, if their [moments](Self::moments) are wanted.
    fn inquire(&mut self, inquiry: Option<Inquiry>);

    /// At the point last evaluated.
    fn moments(&self) -> Moments;

    /// What a sample of the rows shows of their columns, under penalties with this `diagonal`.
    fn screen(&mut self, diagonal: &[f64], context: &Context) -> &Screening;

    /// The ordinary size of each column's entries, or zero if it is not known.
    fn magnitudes(&mut self, diagonal: &[f64], context: &Context) -> Vec<f64> {
        self.screen(diagonal, context).magnitudes.clone()
    }

    /// A basis without the intercept's near dependence on [shares](super::shares), if there are such.
    fn shares(&self, _constraints: &Matrix) -> Option<Basis> {
        None
    }

    /// The mean products of these `columns` of the rows in `basis`.
    fn gram(&mut self, basis: &Basis, columns: &[usize], context: &mut Context) -> Result<Mat<f64>, Stopped>;

    fn rebase(&mut self, basis: Option<&Basis>);

    fn passes(&self) -> f64;

    fn columnar(&mut self) -> Option<&mut dyn Columnar> {
        None
    }
}

/// Rows that are at hand in any order.
pub trait Columnar {
    fn diagonal(&mut self, rows: Option<usize>, context: &mut Context) -> Vec<f64>;

    fn columns(&mut self, which: &[usize], context: &Context) -> Matrix<'static>;

    /// Under ridges of these `moduli`.
    fn kinks(&mut self, moduli: &[f64]) -> Option<Kinks>;
}

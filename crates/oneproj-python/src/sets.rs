//! The sets. A new one is one constructor here, and one class in `python/oneproj/sets.py`.

use numpy::PyArray1;
use oneproj::{
    Bounds, Context, Correlation, Ellipsoid, Intersection, L1Ball, Matrix, MatrixInequality, NuclearBall,
    Polytope, Projection, Psd, Result, Set, Simplex, SpectralBall,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Rows, Values, Vector};
use crate::boundary::detached;
use crate::callbacks::{self, PySet};

/// How to make a set. Each use makes its own, because a set keeps warm starts and cannot change threads.
#[pyclass(frozen, module = "oneproj._core")]
pub struct Recipe(Box<dyn Fn() -> Result<Box<dyn Set>> + Send + Sync>);

impl Recipe {
    fn of<S: Set + 'static>(make: impl Fn() -> Result<S> + Send + Sync + 'static) -> Self {
        Self(Box::new(move || Ok(Box::new(make()?))))
    }

    pub fn build(&self) -> Result<Box<dyn Set>> {
        (self.0)()
    }

    /// Asks a new set about a copy of `point`, and returns that copy too.
    fn ask<'py, T: Send>(
        &self,
        point: &Vector<'py>,
        threads: usize,
        question: impl FnOnce(&mut dyn Set, &mut [f64], &mut Context) -> Result<T> + Send,
    ) -> PyResult<(Values<'py>, T)> {
        let (py, mut point) = (point.py(), point.as_slice()?.to_vec());
        let answer =
            detached(py, || Ok(question(&mut *self.build()?, &mut point, &mut Context::new(0, threads)?)?))?;
        Ok((PyArray1::from_vec(py, point), answer))
    }
}

#[pymethods]
impl Recipe {
    #[staticmethod]
    fn custom(owner: Py<PyAny>, dim: usize) -> Self {
        Self::of(move || Ok(PySet::new(&owner, dim)))
    }

    #[staticmethod]
    fn sublevel(owner: Py<PyAny>, dim: usize, is_sampled: Option<bool>) -> Self {
        Self::of(move || Ok(callbacks::sublevel(&owner, dim, is_sampled)))
    }

    #[staticmethod]
    fn lazy(owner: Py<PyAny>, dim: usize) -> Self {
        Self::of(move || Ok(callbacks::lazy(&owner, dim)))
    }

    #[staticmethod]
    fn polytope(rows: Rows, lower: Vector, upper: Vector) -> PyResult<Self> {
        let rows = rows.copied()?.compact();
        let (lower, upper) = (limits(&lower, &rows)?, limits(&upper, &rows)?);
        Ok(Self::of(move || Polytope::new(rows.clone(), lower.clone(), upper.clone())))
    }

    #[staticmethod]
    fn bounds(lower: Vector, upper: Vector) -> PyResult<Self> {
        let (lower, upper) = (lower.as_slice()?.to_vec(), upper.as_slice()?.to_vec());
        Ok(Self::of(move || Bounds::new(lower.clone(), upper.clone())))
    }

    #[staticmethod]
    fn simplex(dim: usize, total: f64) -> Self {
        Self::of(move || Simplex::new(dim, total))
    }

    #[staticmethod]
    fn l1_ball(dim: usize, radius: f64) -> Self {
        Self::of(move || L1Ball::new(dim, radius))
    }

    #[staticmethod]
    fn psd(
        side: usize,
        floor: f64,
        ceiling: Option<f64>,
        max_trace: Option<f64>,
        exact_trace: Option<f64>,
    ) -> Self {
        Self::of(move || {
            let set = ceiling.into_iter().try_fold(Psd::new(side)?.with_floor(floor)?, Psd::with_ceiling)?;
            let set = max_trace.into_iter().try_fold(set, Psd::with_max_trace)?;
            exact_trace.into_iter().try_fold(set, Psd::with_exact_trace)
        })
    }

    #[staticmethod]
    fn correlation(side: usize, floor: f64, fixed: Vec<(usize, usize, f64)>) -> Self {
        Self::of(move || Correlation::new(side)?.with_floor(floor)?.with_fixed(fixed.iter().copied()))
    }

    #[staticmethod]
    fn spectral_ball(rows: usize, cols: usize, radius: f64) -> Self {
        Self::of(move || SpectralBall::new(rows, cols, radius))
    }

    #[staticmethod]
    fn nuclear_ball(rows: usize, cols: usize, radius: f64) -> Self {
        Self::of(move || NuclearBall::new(rows, cols, radius))
    }

    #[staticmethod]
    fn ellipsoid(rows: Rows, target: Vector, radius: f64) -> PyResult<Self> {
        let (rows, target) = (rows.copied()?, target.as_slice()?.to_vec());
        Ok(Self::of(move || Ellipsoid::new(&rows, &target, radius)))
    }

    /// Each block is a constant and its coefficients.
    #[staticmethod]
    fn matrix_inequality(blocks: Vec<(Rows, Vec<Rows>)>) -> PyResult<Self> {
        let mut blocks = blocks.iter().map(|(constant, coefficients)| {
            Ok((constant.copied()?, coefficients.iter().map(Rows::copied).collect::<PyResult<Vec<_>>>()?))
        });
        let first = blocks.next().unwrap_or_else(|| Err(PyValueError::new_err("there are no blocks")))?;
        let rest = blocks.collect::<PyResult<Vec<_>>>()?;
        Ok(Self::of(move || {
            let set = MatrixInequality::new(&first.0, &first.1)?;
            rest.iter().try_fold(set, |set, (constant, coefficients)| set.with_block(constant, coefficients))
        }))
    }

    #[staticmethod]
    fn intersection(members: Vec<Py<Self>>) -> Self {
        Self::of(move || {
            Intersection::new(members.iter().map(|member| member.get().build()).collect::<Result<_>>()?)
        })
    }

    /// A subgradient of `g`, and `g`.
    fn oracle<'py>(&self, point: Vector<'py>) -> PyResult<(Values<'py>, f64)> {
        self.ask(&point, 0, |set, point, context| {
            let cut = set.oracle(point, context)?;
            point.fill(0.0);
            cut.subgradient.add_to(1.0, point);
            Ok(cut.value)
        })
    }

    fn violation(&self, point: Vector) -> PyResult<f64> {
        Ok(self.ask(&point, 0, |set, point, context| set.violation(point, context))?.1)
    }

    /// The nearest point, and how its projection ended.
    fn project<'py>(&self, point: Vector<'py>, threads: usize) -> PyResult<(Values<'py>, Ending)> {
        self.ask(&point, threads, project)
    }
}

/// One limit for each of `rows`, from as many or from one for all.
fn limits(given: &Vector, rows: &Matrix) -> PyResult<Vec<f64>> {
    Ok(match given.as_slice()? {
        &[all] => vec![all; rows.rows()],
        each => each.to_vec(),
    })
}

/// Whether a projection is exact, and the rows in conflict if the set is empty.
type Ending = (bool, Option<Vec<usize>>);

fn project(set: &mut dyn Set, point: &mut [f64], context: &mut Context) -> Result<Ending> {
    Ok(match set.project(point, context)? {
        Projection::Empty { conflict } => (false, Some(conflict)),
        ending => (ending == Projection::Exact, None),
    })
}

/// [`Recipe::project`] on rows that are only borrowed. To copy a chain takes longer than to project on it.
#[pyfunction]
pub fn project_on_polytope<'py>(
    rows: Rows,
    lower: Vector,
    upper: Vector,
    point: Vector<'py>,
    threads: usize,
) -> PyResult<(Values<'py>, Ending)> {
    let rows = rows.borrowed()?;
    let (lower, upper) = (limits(&lower, &rows)?, limits(&upper, &rows)?);
    let (py, mut point) = (point.py(), point.as_slice()?.to_vec());
    let ending = detached(py, || {
        let mut set = Polytope::new(rows.compact(), lower, upper)?;
        Ok(project(&mut set, &mut point, &mut Context::new(0, threads)?)?)
    })?;
    Ok((PyArray1::from_vec(py, point), ending))
}

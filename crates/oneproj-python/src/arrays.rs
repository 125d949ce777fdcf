//! NumPy's memory as the solver's matrices, and back.
//!
//! Every array arrives flat. `as_slice` would also accept a matrix in Fortran order, and misread it.

use std::borrow::Cow;

use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use oneproj::Matrix;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// An argument.
pub type Vector<'py> = PyReadonlyArray1<'py, f64>;
/// A result.
pub type Values<'py> = Bound<'py, PyArray1<f64>>;

/// `oneproj._arrays.Rows`.
#[derive(FromPyObject)]
pub struct Rows<'py> {
    name: String,
    shape: (usize, usize),
    values: Vector<'py>,
    /// The row starts and column indices of a compressed matrix.
    pattern: Option<(PyReadonlyArray1<'py, usize>, PyReadonlyArray1<'py, u32>)>,
}

impl Rows<'_> {
    pub fn borrowed(&self) -> PyResult<Matrix<'_>> {
        let pattern = self.pattern()?.map(|(starts, indices)| (starts.into(), indices.into()));
        self.matrix(self.values.as_slice()?.into(), pattern)
    }

    pub fn copied(&self) -> PyResult<Matrix<'static>> {
        let pattern =
            self.pattern()?.map(|(starts, indices)| (starts.to_vec().into(), indices.to_vec().into()));
        self.matrix(self.values.as_slice()?.to_vec().into(), pattern)
    }

    fn pattern(&self) -> PyResult<Option<(&[usize], &[u32])>> {
        self.pattern
            .as_ref()
            .map(|(starts, indices)| Ok((starts.as_slice()?, indices.as_slice()?)))
            .transpose()
    }

    fn matrix<'a>(&self, values: Cow<'a, [f64]>, pattern: Option<Pattern<'a>>) -> PyResult<Matrix<'a>> {
        let (rows, cols) = self.shape;
        let matrix = match pattern {
            None => Matrix::dense(rows, cols, values),
            Some((starts, indices)) => Matrix::sparse(cols, starts, indices, values),
        };
        matrix.map_err(|cause| PyValueError::new_err(format!("{}: {cause}", self.name)))
    }
}

type Pattern<'a> = (Cow<'a, [usize]>, Cow<'a, [u32]>);

pub fn slice<'a>(vector: &'a Option<Vector>) -> PyResult<Option<&'a [f64]>> {
    Ok(vector.as_ref().map(Vector::as_slice).transpose()?)
}

pub fn to_numpy<'py>(py: Python<'py>, matrix: &Matrix) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (rows, cols) = (matrix.rows(), matrix.cols());
    let mut values = vec![0.0; rows * cols];
    (0..rows)
        .for_each(|row| matrix.row(row).entries().for_each(|(col, value)| values[row * cols + col] = value));
    PyArray1::from_vec(py, values).reshape([rows, cols])
}

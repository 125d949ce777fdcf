//! The columns of a data frame, typed as those of a file are.

use numpy::PyArray1;
use oneproj_table::{Cells, Column as Values, Declared, Dialect, Flaw, Type, finish};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::boundary::{Json, detached, to_python};
use crate::data::Column;

/// The values and the type of a column whose cells are `stored` as a type, unless they have none.
#[pyfunction]
pub fn typed<'py>(
    py: Python<'py>,
    name: &str,
    column: Column,
    stored: Json<Option<Type>>,
    declared: Json<Option<Declared>>,
    missing: Vec<String>,
) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
    let mut cells = Cells::default();
    (cells.stored, cells.declared) = (stored.0, declared.0);
    match &column {
        Column::Numbers(numbers) => numbers.as_slice()?.iter().for_each(|&number| cells.push_number(number)),
        Column::Text(levels, codes) => {
            let text =
                |&code: &u32| levels.get(code as usize).map_or(&[][..], |text| text.as_bytes().trim_ascii());
            codes.as_slice()?.iter().for_each(|code| cells.push(text(code)));
        }
    }
    let dialect = Dialect { missing, points_are_decimal: true, ..Dialect::default() };
    let typed = detached(py, || Ok(finish(&mut [cells], &dialect).remove(0)))?;
    let values = match typed.values {
        Ok(Values::Numbers(numbers)) => PyArray1::from_vec(py, numbers).into_any(),
        Ok(Values::Text { levels, codes }) => {
            let codes = PyArray1::from_iter(py, codes.iter().map(|code| code.unwrap_or(levels.len() as u32)));
            (levels, codes).into_bound_py_any(py)?
        }
        Err(Flaw { row, cause }) => {
            return Err(PyValueError::new_err(format!(
                "row {row} (counted from 0) of the column {name:?}: {cause}"
            )));
        }
    };
    Ok((values, to_python(py, &typed.kind)?))
}

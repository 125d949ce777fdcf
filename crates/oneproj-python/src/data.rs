//! The parts of a data set, borrowed from the named tuples that Python fills.

use numpy::PyReadonlyArray1;
use oneproj_models::linear::Features;
use oneproj_models::metric::Tuples;
use oneproj_models::shape::{Frame, Values};
use oneproj_models::stream::Chunk;
use oneproj_models::{Columns, Constraints, Inequalities, Offsets, Response, Series, Targets, Type};
use pyo3::prelude::*;

use crate::arrays::{Rows, Vector, slice};
use crate::boundary::{Json, exception};

/// Numbers, or distinct texts and each row's position among them. A position beyond them is a missing value.
#[derive(FromPyObject)]
pub enum Column<'py> {
    Numbers(Vector<'py>),
    Text(Vec<String>, PyReadonlyArray1<'py, u32>),
}

impl Column<'_> {
    fn values(&self) -> PyResult<Values<'_>> {
        Ok(match self {
            Self::Numbers(numbers) => Values::Numbers(numbers.as_slice()?.into()),
            Self::Text(levels, codes) => {
                let known = |&code: &u32| ((code as usize) < levels.len()).then_some(code);
                Values::Text { levels: levels.into(), codes: codes.as_slice()?.iter().map(known).collect() }
            }
        })
    }
}

/// `oneproj._tables.Features`.
#[derive(FromPyObject)]
pub struct PyFeatures<'py> {
    columns: Json<Columns>,
    rows: Rows<'py>,
    types: Json<Vec<Type>>,
}

impl PyFeatures<'_> {
    pub fn borrowed(&self) -> PyResult<Features<'_>> {
        let features = Features::new(self.rows.borrowed()?, self.columns.0.clone()).map_err(exception)?;
        Ok(features.with_types(self.types.0.iter().copied().collect()))
    }
}

/// `oneproj._tables.Frame`.
#[derive(FromPyObject)]
pub struct PyFrame<'py> {
    columns: Json<Columns>,
    values: Vec<Column<'py>>,
    types: Json<Vec<Type>>,
}

impl PyFrame<'_> {
    pub fn borrowed(&self) -> PyResult<Frame<'_>> {
        let values = self.values.iter().map(Column::values);
        let frame =
            Frame::new(self.columns.0.clone(), values.collect::<PyResult<_>>()?).map_err(exception)?;
        Ok(frame.with_types(self.types.0.iter().copied().collect()))
    }
}

/// Features in either form.
#[derive(FromPyObject)]
pub enum Inputs<'py> {
    Numbers(PyFeatures<'py>),
    Frame(PyFrame<'py>),
}

impl Inputs<'_> {
    pub fn chunk<'a>(&'a self, response: Response<'a>) -> PyResult<Chunk<'a>> {
        Ok(match self {
            Self::Numbers(features) => Chunk::new(features.borrowed()?, response),
            Self::Frame(frame) => Chunk::of_frame(frame.borrowed()?, response),
        })
    }
}

/// `oneproj._response.Offsets`.
#[derive(FromPyObject)]
pub struct PyOffsets<'py> {
    offset: Option<(String, Vector<'py>)>,
    exposure: Option<(String, Vector<'py>)>,
}

impl PyOffsets<'_> {
    pub fn borrowed(&self) -> PyResult<Offsets<'_>> {
        let mut offsets = Offsets::default();
        (offsets.offset, offsets.exposure) = (series(&self.offset)?, series(&self.exposure)?);
        Ok(offsets)
    }
}

fn series<'a>(named: &'a Option<(String, Vector)>) -> PyResult<Option<Series<'a>>> {
    named.as_ref().map(|(name, values)| Ok(Series::new(name, values.as_slice()?))).transpose()
}

/// `oneproj._response.Response`.
#[derive(FromPyObject)]
pub struct PyResponse<'py> {
    targets: Column<'py>,
    name: Option<String>,
    weights: Option<(String, Vector<'py>)>,
    offsets: PyOffsets<'py>,
    class_order: Option<Vec<String>>,
    row_lower: Option<(String, Vector<'py>)>,
    row_upper: Option<(String, Vector<'py>)>,
    parity: Option<(String, Column<'py>)>,
}

impl PyResponse<'_> {
    pub fn borrowed(&self) -> PyResult<Response<'_>> {
        let mut response = Response::new(match &self.targets {
            Column::Numbers(numbers) => Targets::Numbers(numbers.as_slice()?.into()),
            Column::Text(levels, codes) => {
                Targets::Text { levels: levels.into(), codes: codes.as_slice()?.into() }
            }
        });
        response.target_name.clone_from(&self.name);
        response.class_order.clone_from(&self.class_order);
        (response.weights, response.offsets) = (series(&self.weights)?, self.offsets.borrowed()?);
        for (limits, given) in response.rules.limits.iter_mut().zip([&self.row_lower, &self.row_upper]) {
            *limits = given.as_ref().map(|(_, values)| values.as_slice()).transpose()?.map(Into::into);
        }
        response.rules.groups = self.parity.as_ref().map(|(_, groups)| groups.values()).transpose()?;
        Ok(response)
    }
}

/// `oneproj._constraints.Constraints`.
#[derive(FromPyObject)]
pub struct PyConstraints<'py> {
    inequalities: Option<(Rows<'py>, Vector<'py>, Vector<'py>)>,
    column_names: Option<Vec<String>>,
    row_names: Option<Vec<String>>,
    requirements: Vec<String>,
    bounds: (Option<PyBound<'py>>, Option<PyBound<'py>>),
}

/// Values, and perhaps the names of the weights that they bound.
type PyBound<'py> = (Vector<'py>, Option<Vec<String>>);

impl PyConstraints<'_> {
    pub fn borrowed(&self) -> PyResult<Constraints<'_>> {
        let mut constraints = Constraints::default();
        if let Some((rows, lower, upper)) = &self.inequalities {
            let mut all =
                Inequalities::new(rows.borrowed()?, lower.as_slice()?.to_vec(), upper.as_slice()?.to_vec());
            (all.column_names, all.row_names) = (self.column_names.clone(), self.row_names.clone());
            constraints = all.into();
        }
        let bound = |(values, names): &PyBound| {
            PyResult::Ok(oneproj_models::Bound::new(values.as_slice()?.to_vec(), names.clone()))
        };
        let [least, most] = [&self.bounds.0, &self.bounds.1].map(|side| side.as_ref().map(bound).transpose());
        Ok(self.requirements.iter().fold(constraints, Constraints::require).with_bounds(least?, most?))
    }
}

/// `oneproj._tuples.Tuples`: pairs if there are labels, and else triplets.
#[derive(FromPyObject)]
pub struct PyTuples<'py> {
    indices: PyReadonlyArray1<'py, usize>,
    similar: Option<PyReadonlyArray1<'py, bool>>,
    weights: Option<Vector<'py>>,
    rows: usize,
}

/// Two rows, and whether they are similar.
type Pair = ([usize; 2], bool);

impl PyTuples<'_> {
    fn pairs(&self) -> PyResult<Option<Vec<Pair>>> {
        let Some(similar) = &self.similar else { return Ok(None) };
        Ok(Some(
            self.indices
                .as_slice()?
                .as_chunks()
                .0
                .iter()
                .copied()
                .zip(similar.as_slice()?.iter().copied())
                .collect(),
        ))
    }

    pub fn chunk<'a>(&'a self, features: Features<'a>) -> PyResult<Chunk<'a>> {
        let (indices, weights) = (self.indices.as_slice()?, slice(&self.weights)?);
        let chunk = match self.pairs()? {
            None => Chunk::of_triplets(features, indices.as_chunks().0, weights),
            Some(pairs) => Chunk::of_pairs(features, &pairs, weights),
        };
        chunk.map_err(exception)
    }

    pub fn checked(&self) -> PyResult<Tuples> {
        let (indices, weights) = (self.indices.as_slice()?, slice(&self.weights)?);
        let tuples = match self.pairs()? {
            None => Tuples::triplets(self.rows, indices.as_chunks().0, weights),
            Some(pairs) => Tuples::pairs(self.rows, &pairs, weights),
        };
        tuples.map_err(exception)
    }
}

//! Some rows of a stream, and how their columns line up with those of the whole.

use std::borrow::Cow;

use oneproj::{Loss, Matrix};

use super::Stock;
use crate::columns::Columns;
use crate::error::{Error, Result, ensure};
use crate::fit::Fit;
use crate::linear::Features;
use crate::metric::Source;
#[cfg(doc)]
use crate::metric::Tuples;
use crate::model::Model;
use crate::record::Recorded;
use crate::response::{Encoded, Response, Series, Targets};
use crate::shape::Frame;

/// Some rows, with all that a fit needs of them.
///
/// The chunks of one fit have the same columns. Only those of a LIBSVM file may differ in their first and last.
#[derive(Clone, Debug)]
pub struct Chunk<'a> {
    pub(crate) inputs: Inputs<'a>,
    pub(crate) response: Response<'a>,
    /// The rows of each pair or triplet in turn. The response is then that of the tuples.
    pub(crate) tuples: Option<(Source, Vec<usize>)>,
}

#[derive(Clone, Debug)]
pub(crate) enum Inputs<'a> {
    Numbers(Features<'a>),
    Frame(Frame<'a>),
}

impl<'a> Chunk<'a> {
    /// Rows of numbers, for any kind of model.
    pub fn new(features: Features<'a>, response: Response<'a>) -> Self {
        Self { inputs: Inputs::Numbers(features), response, tuples: None }
    }

    /// Rows that may hold categories and missing values, for a shape model.
    pub fn of_frame(frame: Frame<'a>, response: Response<'a>) -> Self {
        Self { inputs: Inputs::Frame(frame), response, tuples: None }
    }

    /// For a metric: triplets of these rows, as [`Tuples::triplets`] takes them.
    pub fn of_triplets(
        features: Features<'a>,
        triplets: &[[usize; 3]],
        weights: Option<&'a [f64]>,
    ) -> Result<Self> {
        Self::of_tuples(features, (Source::Triplets, triplets.concat()), vec![1.0; triplets.len()], weights)
    }

    /// For a metric: pairs of these rows, as [`Tuples::pairs`] takes them, though all may be of one kind.
    pub fn of_pairs(
        features: Features<'a>,
        pairs: &[([usize; 2], bool)],
        weights: Option<&'a [f64]>,
    ) -> Result<Self> {
        let (members, kinds) =
            (pairs.iter().flat_map(|pair| pair.0), pairs.iter().map(|pair| f64::from(pair.1)));
        Self::of_tuples(features, (Source::Pairs, members.collect()), kinds.collect(), weights)
    }

    fn of_tuples(
        features: Features<'a>,
        (source, members): (Source, Vec<usize>),
        kinds: Vec<f64>,
        weights: Option<&'a [f64]>,
    ) -> Result<Self> {
        let rows = features.values.rows();
        if let Some(at) = members.iter().position(|&row| row >= rows) {
            let cause =
                format!("index {} is out of range: the chunk has {rows} rows, counted from 0", members[at]);
            return Err(Error::Row { row: at / source.arity(), cause });
        }
        let mut response = Response::new(Targets::Numbers(kinds.into()));
        response.weights = weights.map(|weights| Series::new("weight", weights));
        Ok(Self { tuples: Some((source, members)), ..Self::new(features, response) })
    }

    /// Measures the quality of a fit's model on these rows, which it has not seen.
    pub fn judge(&self, fit: &mut Fit<Model>) -> Result<()> {
        let Some(model) = &mut fit.model else { return Ok(()) };
        let encode = |loss| self.response.view().encode(self.rows(), loss, model.roles(), model.classes());
        let (scores, response, loss) = match &*model {
            Model::Linear(linear) => {
                let (features, loss) = (self.matrix(linear.columns())?, linear.options().loss);
                (linear.scores(&features, &self.response.offsets)?, encode(loss)?, loss)
            }
            Model::Shape(shape) => {
                let (frame, loss) = (self.frame(shape.columns())?, shape.options().loss);
                fit.warnings.extend(shape.held_out_warnings(&frame)?);
                (shape.scores(&frame, &self.response.offsets)?, encode(loss)?, loss)
            }
            _ => return Err(Error::Invalid("only a model that predicts can be judged on a chunk".into())),
        };
        let history = &mut model.record_mut().history;
        history.judge(&scores, &response, loss);
        fit.held_out.clone_from(&history.held_out);
        Ok(())
    }

    pub(crate) fn rows(&self) -> usize {
        match &self.inputs {
            Inputs::Numbers(features) => features.values.rows(),
            Inputs::Frame(frame) => frame.rows,
        }
    }

    pub(crate) fn columns(&self) -> &Columns {
        match &self.inputs {
            Inputs::Numbers(features) => features.columns(),
            Inputs::Frame(frame) => frame.columns(),
        }
    }

    /// Whether no row counts. That is an error in a whole data set, but not in a part of one.
    pub(crate) fn is_weightless(&self) -> bool {
        let weights = self.response.weights.as_ref().map(|weights| &weights.values);
        let count = self.tuples.as_ref().map_or(self.rows(), |_| self.response.targets.rows());
        count == 0
            || weights.is_some_and(|weights| weights.len() == count && weights.iter().all(|&it| it == 0.0))
    }

    /// The response, checked and in the terms of the whole data set.
    pub(crate) fn encoded(&self, loss: Loss, stock: &Stock) -> Result<Encoded<'_>> {
        self.response.view().encode(self.rows(), loss, &stock.roles, stock.classes.as_ref())
    }

    /// The rows as numbers, under these `columns`.
    pub(crate) fn matrix(&self, columns: &Columns) -> Result<Matrix<'_>> {
        let Inputs::Numbers(Features { values, columns: own }) = &self.inputs else {
            return Err(Error::Invalid("this model needs a matrix of numbers, not a frame".into()));
        };
        match own.offset_in(columns)? {
            0 => Ok(values.view().widen(columns.count())?),
            offset => {
                let row = |row| values.row(row).entries().map(move |(col, value)| (row, col + offset, value));
                let entries = (0..values.rows()).flat_map(row).collect();
                Ok(Matrix::from_triplets(values.rows(), columns.count(), entries)?)
            }
        }
    }

    /// The rows column by column, under these `columns`.
    pub(crate) fn frame(&self, columns: &Columns) -> Result<Cow<'_, Frame<'a>>> {
        match &self.inputs {
            Inputs::Frame(frame) => frame.columns().offset_in(columns).map(|_| Cow::Borrowed(frame)),
            Inputs::Numbers(_) => Frame::from_matrix(columns.clone(), &self.matrix(columns)?).map(Cow::Owned),
        }
    }
}

impl Columns {
    /// The indices of a LIBSVM file's columns.
    fn indices(&self) -> Option<std::ops::Range<usize>> {
        let Self::Numbered { first: Some(first), count } = *self else { return None };
        Some(first..first + count)
    }

    /// Where these columns start among those of the `whole`.
    pub(crate) fn offset_in(&self, whole: &Self) -> Result<usize> {
        let Some((own, all)) = self.indices().zip(whole.indices()) else {
            let (own, all) = (self.excerpt(), whole.excerpt());
            ensure!(self == whole, "these rows have the features {own}, but others have {all}");
            return Ok(0);
        };
        ensure!(
            own.start >= all.start,
            "index 0 occurs, but the first rows counted from 1; put a row with it first"
        );
        ensure!(
            own.end <= all.end,
            "index {} is beyond the {} features of the model; give a larger --width, or correct the constraint matrix",
            own.end - 1,
            all.len()
        );
        Ok(own.start - all.start)
    }

    /// The fewest columns that hold these and the `other`.
    pub(crate) fn union(&self, other: &Self) -> Result<Self> {
        let Some((own, other)) = self.indices().zip(other.indices()) else {
            return other.offset_in(self).map(|_| self.clone());
        };
        let first = own.start.min(other.start);
        Ok(Self::Numbered { first: Some(first), count: own.end.max(other.end) - first })
    }

    /// The columns of a LIBSVM file at this `width`. Others know their own.
    pub(crate) fn closed(&self, width: Option<usize>) -> Result<Self> {
        let Some((own, count)) = self.indices().zip(width) else { return Ok(self.clone()) };
        let closed = Self::Numbered { first: Some(own.start), count };
        self.offset_in(&closed).map(|_| closed)
    }
}

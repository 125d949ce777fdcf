//! Some rows, and their features under the columns of the whole data set.

use std::borrow::Cow;

use oneproj::{Loss, Matrix};
use oneproj_table::Type;

use super::frame::Frame;
use super::response::{Encoded, Response, Series};
use super::targets::Targets;
use crate::error::{Error, Result, ensure};
use crate::wire::{Classes, Columns, Roles, Source, Types};

/// A matrix of features, and what its columns are called.
#[derive(Clone, Debug)]
pub struct Features<'a> {
    pub(crate) values: Matrix<'a>,
    pub(crate) columns: Columns,
    pub(crate) types: Types,
}

impl<'a> Features<'a> {
    /// Fails unless `columns` counts those of `values`.
    pub fn new(values: Matrix<'a>, columns: Columns) -> Result<Self> {
        ensure!(values.cols() == columns.count(), "{} names for {} columns", columns.count(), values.cols());
        Ok(Self { values, columns, types: Types::default() })
    }

    /// The same, where some columns hold dates or times. In a matrix, booleans are plain numbers.
    #[must_use]
    pub fn with_types(self, types: Types) -> Self {
        let plain = |&kind: &Type| if kind.is_temporal() { kind } else { Type::Number };
        Self { types: types.0.iter().map(plain).collect(), ..self }
    }

    /// What the columns hold.
    pub fn types(&self) -> &Types {
        &self.types
    }

    /// What the columns are called.
    pub fn columns(&self) -> &Columns {
        &self.columns
    }
}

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

    /// For a metric: triplets of these rows, as `Tuples::triplets` takes them.
    pub fn of_triplets(
        features: Features<'a>,
        triplets: &[[usize; 3]],
        weights: Option<&'a [f64]>,
    ) -> Result<Self> {
        Self::of_tuples(features, (Source::Triplets, triplets.concat()), vec![1.0; triplets.len()], weights)
    }

    /// For a metric: pairs of these rows, as `Tuples::pairs` takes them, though all may be of one kind.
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

    pub(crate) fn weights(&self) -> Option<Cow<'_, [f64]>> {
        self.response.counts()
    }

    /// Whether no row counts. That is an error in a whole data set, but not in a part of one.
    pub(crate) fn is_weightless(&self) -> bool {
        let count = self.tuples.as_ref().map_or(self.rows(), |_| self.response.targets.rows());
        count == 0
            || self
                .weights()
                .is_some_and(|weights| weights.len() == count && weights.iter().all(|&it| it == 0.0))
    }

    /// The response, checked and in the terms of the whole data set.
    pub(crate) fn encoded(
        &self,
        loss: Loss,
        roles: &Roles,
        classes: Option<&Classes>,
    ) -> Result<Encoded<'_>> {
        self.response.view().encode(self.rows(), loss, roles, classes)
    }

    /// The rows as numbers, under these `columns`.
    pub(crate) fn matrix(&self, columns: &Columns) -> Result<Matrix<'_>> {
        let Inputs::Numbers(Features { values, columns: own, .. }) = &self.inputs else {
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

impl Source {
    /// The rows of one example.
    pub(crate) fn arity(self) -> usize {
        match self {
            Self::Labels => 1,
            Self::Pairs => 2,
            Self::Triplets => 3,
        }
    }
}

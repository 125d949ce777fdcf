//! A model of any kind. A new kind is one module, and one variant here.

use std::path::Path;

use crate::archive::Archive;
use crate::error::{Error, Result};
use crate::linear::LinearModel;
use crate::metric::MetricModel;
use crate::shape::ShapeModel;

/// What a model file can hold.
///
/// Exhaustive on purpose: a front end must not compile until it handles every kind.
#[derive(Clone, Debug)]
pub enum Model {
    /// A linear model under linear constraints.
    Linear(LinearModel),
    /// An additive model under shape constraints.
    Shape(Box<ShapeModel>),
    /// A Mahalanobis metric.
    Metric(MetricModel),
}

impl Model {
    /// Reads a model file.
    pub fn load(path: &Path) -> Result<Self> {
        let archive = Archive::read(path)?;
        let model = archive.kind().and_then(|kind| match kind {
            LinearModel::KIND => LinearModel::from_archive(&archive).map(Self::Linear),
            ShapeModel::KIND => ShapeModel::from_archive(&archive).map(Self::from),
            MetricModel::KIND => MetricModel::from_archive(&archive).map(Self::Metric),
            other => Err(format!("this oneproj knows no \"{other}\" model; upgrade oneproj")),
        });
        model.map_err(|cause| Error::Format { path: path.to_owned(), cause })
    }

    /// Writes a model file, [atomically](crate::write_atomically).
    pub fn save(&self, path: &Path) -> Result<()> {
        let archive = match self {
            Self::Linear(model) => model.to_archive(),
            Self::Shape(model) => model.to_archive(),
            Self::Metric(model) => model.to_archive(),
        };
        archive.write(path)
    }
}

impl From<LinearModel> for Model {
    fn from(model: LinearModel) -> Self {
        Self::Linear(model)
    }
}

impl From<ShapeModel> for Model {
    fn from(model: ShapeModel) -> Self {
        Self::Shape(Box::new(model))
    }
}

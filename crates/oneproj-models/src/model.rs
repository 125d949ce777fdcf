//! A model of any kind. A new kind is one module, and one variant here.

use std::path::Path;

use oneproj_table::{Declared, Type};

use crate::data::Chunk;
use crate::error::{Error, Result};
use crate::files::{read_if, write_atomically};
use crate::fit::{Fit, Predictor, Record, Recorded, accessors};
use crate::linear::LinearModel;
use crate::metric::MetricModel;
use crate::shape::ShapeModel;
use crate::wire::{Archive, opens_as_safetensors};

/// What a model file can hold.
///
/// Exhaustive on purpose: a front end must not compile until it handles every kind.
#[derive(Clone, Debug)]
pub enum Model {
    /// A linear model under linear constraints.
    Linear(Box<LinearModel>),
    /// An additive model under shape constraints.
    Shape(Box<ShapeModel>),
    /// A Mahalanobis metric.
    Metric(Box<MetricModel>),
}

accessors!(Model);

impl Model {
    /// Reads a model file.
    pub fn load(path: &Path) -> Result<Self> {
        let bytes = read_if(path, opens_as_safetensors)?;
        Self::parse(&bytes).map_err(|cause| Error::Format { path: path.to_owned(), cause })
    }

    /// Writes a model file, [atomically](crate::write_atomically).
    pub fn save(&self, path: &Path) -> Result<()> {
        let bytes = self.to_bytes()?;
        write_atomically(path, |file| file.write_all(&bytes))
    }

    /// The model that a file of these `bytes` holds.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::parse(bytes).map_err(Error::Invalid)
    }

    /// The contents of the model's file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let archive = match self {
            Self::Linear(model) => model.to_archive(),
            Self::Shape(model) => model.to_archive(),
            Self::Metric(model) => model.to_archive(),
        };
        archive.into_bytes()
    }

    /// How the cells of new rows are to be read for the column at this position.
    pub fn declared(&self, column: usize) -> Declared {
        match self {
            Self::Shape(model) => model.terms()[column].axes[0].declared(),
            Self::Linear(model) => model.declared(column),
            Self::Metric(_) => Declared::As(Type::Number),
        }
    }

    /// The further marks of a missing value with which its training rows were read, and new rows are to be.
    pub fn missing_marks(&self) -> &[String] {
        &self.record().missing
    }

    /// The same, with those [marks](Self::missing_marks).
    #[must_use]
    pub fn with_missing_marks(mut self, marks: &[String]) -> Self {
        self.record_mut().missing = marks.to_vec();
        self
    }

    fn parse(bytes: &[u8]) -> Result<Self, String> {
        let archive = Archive::parse(bytes)?;
        match archive.kind()? {
            LinearModel::KIND => LinearModel::from_archive(&archive).map(Self::from),
            ShapeModel::KIND => ShapeModel::from_archive(&archive).map(Self::from),
            MetricModel::KIND => MetricModel::from_archive(&archive).map(Self::from),
            other => Err(format!("this oneproj knows no \"{other}\" model; upgrade oneproj")),
        }
    }
}

impl Fit<Model> {
    /// Measures the quality of the model, if there is one, on `rows` that it has not seen.
    pub fn judge(&mut self, rows: &Chunk) -> Result<()> {
        let model: &mut dyn Predictor = match &mut self.model {
            Some(Model::Linear(model)) => &mut **model,
            Some(Model::Shape(model)) => &mut **model,
            Some(Model::Metric(_)) => {
                return Err(Error::Invalid("a metric cannot be judged on a chunk".into()));
            }
            None => return Ok(()),
        };
        self.warnings.extend(model.judge(rows)?);
        self.held_out.clone_from(&model.record().history.held_out);
        Ok(())
    }
}

impl Recorded for Model {
    fn record_mut(&mut self) -> &mut Record {
        match self {
            Self::Linear(model) => model.record_mut(),
            Self::Shape(model) => model.record_mut(),
            Self::Metric(model) => model.record_mut(),
        }
    }

    fn record(&self) -> &Record {
        match self {
            Self::Linear(model) => model.record(),
            Self::Shape(model) => model.record(),
            Self::Metric(model) => model.record(),
        }
    }
}

impl From<LinearModel> for Model {
    fn from(model: LinearModel) -> Self {
        Self::Linear(Box::new(model))
    }
}

impl From<ShapeModel> for Model {
    fn from(model: ShapeModel) -> Self {
        Self::Shape(Box::new(model))
    }
}

impl From<MetricModel> for Model {
    fn from(model: MetricModel) -> Self {
        Self::Metric(Box::new(model))
    }
}

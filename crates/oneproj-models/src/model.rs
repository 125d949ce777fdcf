//! A model of any kind. A new kind is one module, and one variant here.

use std::path::Path;

use oneproj::{Loss, Observer, Settings};
use oneproj_table::{Declared, Type};

use crate::data::Chunk;
use crate::error::{Error, Result};
use crate::files::{read_if, write_atomically};
use crate::fit::{Fit, Joint, Predictor, Record, Recorded, Scores, accessors};
use crate::linear::{LinearModel, LinearProblem};
use crate::metric::MetricModel;
use crate::shape::{ShapeModel, ShapeProblem};
use crate::wire::{Archive, History, Joining, Term, damaged, opens_as_safetensors};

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
    /// Several classes or quantiles, with a linear or a shape model for each score.
    Joint(Box<Joint<Model>>),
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
        self.to_archive().into_bytes()
    }

    fn to_archive(&self) -> Archive {
        match self {
            Self::Linear(model) => model.to_archive(),
            Self::Shape(model) => model.to_archive(),
            Self::Metric(model) => model.to_archive(),
            Self::Joint(joint) => joint.to_archive(),
        }
    }

    /// The model of each of its scores, with that score's name if it has several.
    pub fn scores(&self) -> Vec<(Option<String>, &Self)> {
        match self {
            Self::Joint(joint) => joint.names().into_iter().map(Some).zip(&joint.parts).collect(),
            _ => vec![(None, self)],
        }
    }

    /// Whether new rows must come as a frame, and not as a matrix.
    pub fn needs_frame(&self) -> bool {
        match self {
            Self::Linear(model) => !model.categories().is_empty(),
            Self::Shape(_) => true,
            Self::Metric(_) => false,
            Self::Joint(joint) => joint.parts[0].needs_frame(),
        }
    }

    /// How the cells of new rows are to be read for the column at this position.
    pub fn declared(&self, column: usize) -> Declared {
        match self {
            Self::Shape(model) => model.terms()[column].axes[0].declared(),
            Self::Linear(model) => model.declared(column),
            Self::Metric(_) => Declared::As(Type::Number),
            Self::Joint(joint) => joint.parts[0].declared(column),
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
        if let Self::Joint(joint) = &mut self {
            joint.parts.iter_mut().for_each(|part| part.record_mut().missing = marks.to_vec());
        }
        self
    }

    fn parse(bytes: &[u8]) -> Result<Self, String> {
        let archive = Archive::parse(bytes)?;
        let model = match archive.get_or_default("joining")? {
            Some(joining) => return Joint::from_archive(&archive, joining).map(Self::from),
            None => Self::from_archive(&archive)?,
        };
        match model.classes().is_some_and(|classes| classes.count() > 2) {
            true => Err(damaged("it has one score for more than two classes")),
            false => Ok(model),
        }
    }

    fn from_archive(archive: &Archive) -> Result<Self, String> {
        match archive.kind()? {
            LinearModel::KIND => LinearModel::from_archive(archive).map(Self::from),
            ShapeModel::KIND => ShapeModel::from_archive(archive).map(Self::from),
            MetricModel::KIND => MetricModel::from_archive(archive).map(Self::from),
            other => Err(format!("this oneproj knows no \"{other}\" model; upgrade oneproj")),
        }
    }

    /// Whether both are linear or both shape models, with the same columns and the same nodes on each.
    fn is_like(&self, other: &Self) -> bool {
        let are_alike =
            |one: &[Term], other: &[Term]| one.iter().map(|it| &it.axes).eq(other.iter().map(|it| &it.axes));
        (self.columns(), self.roles(), self.classes()) == (other.columns(), other.roles(), other.classes())
            && match (self, other) {
                (Self::Linear(one), Self::Linear(other)) => {
                    one.categories() == other.categories() && one.names() == other.names()
                }
                (Self::Shape(one), Self::Shape(other)) => are_alike(one.terms(), other.terms()),
                _ => false,
            }
    }
}

impl Joint<Model> {
    /// Of `rows` that have the model's columns, and the offsets that its fit had. Their targets are not read.
    pub fn scores(&self, rows: &Chunk) -> Result<Scores> {
        self.scores_from(rows, rows.response.offsets.total(rows.rows(), &self.record.roles)?.as_deref())
    }

    /// The parts keep the record of the whole, but for the aggregates of their training rows.
    fn to_archive(&self) -> Archive {
        let part = |part: &Model| {
            let history = History { training: part.history().training.clone(), ..History::default() };
            let mut part = part.clone();
            *part.record_mut() = Record { history, ..self.record.clone() };
            part.to_archive()
        };
        let kind =
            if matches!(self.parts[0], Model::Linear(_)) { LinearModel::KIND } else { ShapeModel::KIND };
        let whole = Archive::new(kind).with("joining", &self.joining).with("links", &self.links);
        whole.with("history", &self.record.history).with_scores(self.parts.iter().map(part).collect())
    }

    fn from_archive(archive: &Archive, joining: Joining) -> Result<Self, String> {
        let first = Model::from_archive(&archive.score(0))?;
        joining.validate(first.loss(), first.classes()).map_err(damaged)?;
        let (record, mut parts) =
            (Record { history: archive.get("history")?, ..first.record().clone() }, Vec::new());
        for (at, view) in joining.views(first.classes()).iter().enumerate() {
            parts.push(Model::from_archive(&archive.score(at))?);
            if !(parts[at].is_like(&first) && parts[at].loss() == view.loss) {
                return Err(damaged("its scores do not fit together"));
            }
        }
        Ok(Self { joining, parts, links: archive.get("links")?, record })
    }
}

impl LinearProblem<'_> {
    /// Runs the solver, for one score or for several.
    pub fn fit_any(mut self, settings: &Settings, observer: &mut dyn Observer) -> Result<Fit<Model>> {
        match self.fit_joint(settings, observer)? {
            Some(fit) => Ok(fit.map(Model::from)),
            None => Ok(self.fit(settings, observer)?.map(Model::from)),
        }
    }
}

impl ShapeProblem<'_> {
    /// Runs the fit, for one score or for several.
    pub fn fit_any(mut self, settings: &Settings, observer: &mut dyn Observer) -> Result<Fit<Model>> {
        match self.fit_joint(settings, observer)? {
            Some(fit) => Ok(fit.map(Model::from)),
            None => Ok(self.fit(settings, observer)?.map(Model::from)),
        }
    }
}

impl Fit<Model> {
    /// Measures the quality of the model, if there is one, on `rows` that it has not seen.
    pub fn judge(&mut self, rows: &Chunk) -> Result<()> {
        let Some(model) = &mut self.model else { return Ok(()) };
        self.warnings.extend(if let Model::Joint(joint) = model {
            joint.judge(rows)?
        } else {
            model.judge(rows)?
        });
        self.held_out.clone_from(&model.history().held_out);
        Ok(())
    }
}

impl Predictor for Model {
    fn loss(&self) -> Loss {
        match self {
            Self::Linear(model) => model.loss(),
            Self::Shape(model) => model.loss(),
            Self::Metric(model) => model.options().loss,
            Self::Joint(joint) => joint.parts[0].loss(),
        }
    }

    fn assess(&self, rows: &Chunk) -> Result<(Vec<f64>, Vec<String>)> {
        match self {
            Self::Linear(model) => model.assess(rows),
            Self::Shape(model) => model.assess(rows),
            Self::Metric(_) => Err(Error::Invalid("a metric cannot be judged on a chunk".into())),
            Self::Joint(_) => Err(Error::Invalid("this model has several scores a row".into())),
        }
    }

    fn terms_mut(&mut self) -> &mut [Term] {
        if let Self::Shape(model) = self { model.terms_mut() } else { &mut [] }
    }
}

impl Recorded for Model {
    fn record_mut(&mut self) -> &mut Record {
        match self {
            Self::Linear(model) => model.record_mut(),
            Self::Shape(model) => model.record_mut(),
            Self::Metric(model) => model.record_mut(),
            Self::Joint(joint) => joint.record_mut(),
        }
    }

    fn record(&self) -> &Record {
        match self {
            Self::Linear(model) => model.record(),
            Self::Shape(model) => model.record(),
            Self::Metric(model) => model.record(),
            Self::Joint(joint) => joint.record(),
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

impl<M: Into<Model>> From<Joint<M>> for Model {
    fn from(joint: Joint<M>) -> Self {
        Self::Joint(Box::new(joint.map(M::into)))
    }
}

//! A fitted shape-constrained model: its predictions and its file.

use oneproj::Loss;

use super::axis::Spot;
use super::layout::own_axes;
use super::term::are_sound;
use super::uncertainty::Uncertainty;
use crate::data::{Chunk, Frame, Offsets};
use crate::error::Result;
use crate::fit::{Binding, Predictor, Record, Recorded, recorded, without_nan};
use crate::wire::{Archive, Axis, Multipliers, ShapeOptions, Summary, Tariff, Term, damaged};

/// Effects that obey their shapes, with all that is needed to use them and to explain them.
#[derive(Clone, Debug)]
pub struct ShapeModel {
    pub(super) terms: Vec<Term>,
    pub(super) intercept: f64,
    pub(super) multipliers: Multipliers,
    pub(super) summary: Summary,
    pub(super) uncertainty: Option<Uncertainty>,
    pub(super) options: ShapeOptions,
    pub(super) record: Record,
}

recorded!(ShapeModel);

impl ShapeModel {
    pub(crate) const KIND: &str = "shape";

    /// First one term for each of the [`columns`](Self::columns), in order, and then the lattices.
    ///
    /// Along each of its axes, a term's effects average zero under that axis's shares, unless it has a base.
    pub fn terms(&self) -> &[Term] {
        &self.terms
    }

    /// The score without any term or offset.
    pub fn intercept(&self) -> f64 {
        self.intercept
    }

    /// One for each generated constraint: positive at an upper limit, negative at a lower, and else zero.
    pub fn multipliers(&self) -> &[f64] {
        &self.multipliers.values
    }

    /// The generated constraints that bind, the largest multiplier first.
    pub fn binding(&self) -> Vec<Binding> {
        self.multipliers.binding()
    }

    /// The fit to the training rows, and where each shape binds.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// What the fit was asked for.
    pub fn options(&self) -> &ShapeOptions {
        &self.options
    }

    /// For a later fit that is to stay [near](ShapeOptions::near) this one.
    pub fn tariff(&self) -> Tariff {
        let bare = |term: &Term| (Term { effects: Vec::new(), ..term.clone() }, term.effects.clone());
        Tariff {
            loss: self.options.loss,
            columns: self.columns().clone(),
            types: own_axes(&self.terms).map(|axis| axis.kind).collect(),
            event: self.classes().map(|classes| classes.positive.clone()),
            terms: self.terms.iter().map(bare).collect(),
        }
    }

    /// The score of each row. `frame` must have the model's columns in their order, and `offsets` the
    /// parts that the fit had.
    pub fn scores(&self, frame: &Frame, offsets: &Offsets) -> Result<Vec<f64>> {
        without_nan(self.scores_from(frame, offsets.total(frame.rows, self.roles())?)?)
    }

    /// For each column of `frame` that holds what the fit never saw, a sentence that counts those rows.
    pub fn warnings(&self, frame: &Frame) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for (axis, cells) in own_axes(&self.terms).zip(frame.cells(self.columns(), own_axes(&self.terms))?) {
            for spot in [Spot::Unseen].into_iter().chain((!axis.has_missing).then_some(Spot::Missing)) {
                let mut rows = (0..frame.rows).filter(|&row| cells.spot(row) == spot);
                let Some(first) = rows.next() else { continue };
                let what = match frame.values[axis.column].label(first) {
                    Some(level) => format!("an unseen category, such as \"{level}\","),
                    None => "missing, as in no training row,".into(),
                };
                let (name, count) = (self.columns().name(axis.column), 1 + rows.count());
                let rows = if count == 1 { "row" } else { "rows" };
                warnings.push(format!("\"{name}\" is {what} in {count} {rows}; the average effect is used"));
            }
        }
        Ok(warnings)
    }

    /// The joint effect of two columns at each pair of their nodes on the axes `across` and `down`, row
    /// after row, with all other columns averaged. This, not a lattice alone, is what has the shapes.
    pub fn surface(&self, across: &Axis, down: &Axis) -> Vec<f64> {
        let holds = |term: &&Term| term.axis(across.column).or(term.axis(down.column)).is_some();
        let terms: Vec<&Term> = self.terms.iter().filter(holds).collect();
        let effect = |index: usize| {
            let along = |axis: &Axis| match axis.column {
                column if column == across.column => {
                    axis.combine(&[(across.spot(index % across.size()), 1.0)])
                }
                column if column == down.column => axis.combine(&[(down.spot(index / across.size()), 1.0)]),
                _ => axis.average(),
            };
            terms.iter().map(|term| term.contract(along)).sum()
        };
        (0..across.size() * down.size()).map(effect).collect()
    }

    pub(super) fn scores_from(&self, frame: &Frame, offsets: Option<Vec<f64>>) -> Result<Vec<f64>> {
        let cells = frame.cells(self.columns(), own_axes(&self.terms))?;
        let mut scores = offsets.unwrap_or_else(|| vec![0.0; frame.rows]);
        scores.iter_mut().for_each(|score| *score += self.intercept);
        self.terms.iter().for_each(|term| term.add_effects(&cells, &mut scores));
        Ok(scores)
    }

    pub(crate) fn to_archive(&self) -> Archive {
        let archive = self
            .record
            .to_archive(Self::KIND, &self.options)
            .with("terms", &self.terms)
            .with("summary", &self.summary)
            .with_tensor("intercept", &[1], &[self.intercept]);
        let archive =
            self.uncertainty.iter().fold(archive, |archive, uncertainty| uncertainty.store(archive));
        self.terms.iter().enumerate().fold(self.multipliers.store(archive), |archive, (at, term)| {
            archive.with_tensor(&tensor_name(at), &term.sizes(), &term.effects)
        })
    }

    pub(crate) fn from_archive(archive: &Archive) -> Result<Self, String> {
        let (record, options): (_, ShapeOptions) = Record::from_archive(archive)?;
        options.validate().map_err(damaged)?;
        record.check_classes(options.loss)?;
        let mut model = Self {
            terms: archive.get("terms")?,
            intercept: archive.tensor("intercept", &[1])?[0],
            multipliers: Multipliers::load(archive)?,
            summary: archive.get("summary")?,
            uncertainty: None,
            options,
            record,
        };
        if !model.is_sound() {
            return Err(damaged("its terms, shapes and columns do not fit together"));
        }
        for (at, term) in model.terms.iter_mut().enumerate() {
            term.effects = archive.tensor(&tensor_name(at), &term.sizes())?;
            term.axes.iter_mut().for_each(|axis| axis.kind = model.record.types.of(axis.column));
        }
        model.uncertainty = Uncertainty::load(archive, model.terms.iter().map(Term::width).sum())?;
        Ok(model)
    }

    /// Whether every position in a model from a file points at something.
    fn is_sound(&self) -> bool {
        let own: Vec<&Axis> = own_axes(&self.terms).collect();
        let spans_fit = self.summary.shapes.iter().all(|shape| {
            let nodes = shape.column.map_or(Some(0), |column| Some(own.get(column)?.count()));
            nodes.is_some_and(|nodes| shape.spans.iter().all(|&[from, to]| from <= to && to < nodes))
        });
        are_sound(&self.terms, self.columns().count()) && spans_fit
    }
}

impl Predictor for ShapeModel {
    fn loss(&self) -> Loss {
        self.options.loss
    }

    fn terms_mut(&mut self) -> &mut [Term] {
        &mut self.terms
    }

    fn assess(&self, rows: &Chunk) -> Result<(Vec<f64>, Vec<String>)> {
        let frame = rows.frame(self.columns())?;
        Ok((self.scores_from(&frame, None)?, self.warnings(&frame)?))
    }
}

fn tensor_name(term: usize) -> String {
    format!("effects.{term}")
}

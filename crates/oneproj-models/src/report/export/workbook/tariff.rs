//! The sheet `Tariff`: one line for each effect, beside what the training rows held there.

use oneproj_table::Type;
use oneproj_table::sheet::{Cell, Sheet, column_letters};

use crate::error::Result;
use crate::report::additive::Additive;
use crate::report::export::lines::{self, Place};
use crate::report::points::Points;
use crate::report::text::exact;
use crate::shape::Node;
use crate::wire::{Axis, Profile, Term, Totals};

const NAME: &str = "Tariff";
/// The spreadsheets' number of the first day of 1970.
const EPOCH: f64 = 25_569.0;

pub struct Tariff {
    pub sheet: Sheet,
    /// The letter of the column of effects.
    effects: String,
    /// For each score, the row of its intercept, and the first and the last row of each term.
    places: Vec<(usize, Vec<[usize; 2]>)>,
}

/// A value of a column as spreadsheets count it.
pub fn serial(axis: &Axis, value: f64) -> f64 {
    if axis.kind == Type::Date { value + EPOCH } else { value }
}

impl Tariff {
    /// Several scores follow each other, with their names in a first column.
    pub fn new(each: &[Additive], points: Option<Points>) -> Result<Self> {
        let mut tariff = Self::of_score(&each[0], 2, points)?;
        for additive in &each[1..] {
            let later = Self::of_score(additive, tariff.sheet.rows.len() + 1, points)?;
            tariff.sheet.rows.extend(later.sheet.rows.into_iter().skip(1));
            tariff.places.extend(later.places);
        }
        Ok(tariff)
    }

    /// The lines of one score, which are to start in the row `top`.
    fn of_score(additive: &Additive, top: usize, points: Option<Points>) -> Result<Self> {
        let score = additive.score.as_deref();
        let widest = additive.terms.iter().map(|term| term.axes.len()).fold(1, usize::max);
        let (effects, is_log) =
            (column_letters(usize::from(score.is_some()) + 1 + 3 * widest), additive.loss.has_log_link());
        let bands = (0..additive.terms.len()).map(|term| additive.band(term)).collect::<Result<Vec<_>>>()?;
        let has_bands = bands.iter().any(Option::is_some);

        let suffixes = (1..=widest).map(|at| if at == 1 { String::new() } else { at.to_string() });
        let places =
            suffixes.flat_map(|suffix| ["column", "kind", "at"].map(|name| name.to_owned() + &suffix));
        let figures = [
            ("effect", true),
            ("relativity", is_log),
            ("points", points.is_some()),
            (if is_log { "relativity_lower" } else { "lower" }, has_bands),
            (if is_log { "relativity_upper" } else { "upper" }, has_bands),
        ];
        let figures = figures.into_iter().filter(|figure| figure.1).map(|figure| figure.0);
        let figures = figures.chain(["share", "rows", "exposure", "actual"]).map(String::from);
        let header = score
            .map(|_| "score".into())
            .into_iter()
            .chain(["term".into()])
            .chain(places)
            .chain(figures)
            .map(Cell::text)
            .collect();

        // All of a line up to its share.
        let line =
            |row: usize, name: &str, mut cells: Vec<Cell>, effect: Option<f64>, band: Option<[f64; 2]>| {
                cells.insert(0, Cell::text(name));
                cells.resize(1 + 3 * widest, Cell::Empty);
                cells.splice(..0, score.map(Cell::text));
                let derived = |formula: String, value: Option<f64>| {
                    value.map_or(Cell::Empty, |_| Cell::Formula(formula, value))
                };
                cells.push(effect.into());
                cells.extend(is_log.then(|| derived(format!("EXP({effects}{row})"), effect.map(f64::exp))));
                cells.extend(points.map(|points| {
                    let (origin, factor) =
                        (if row == top { points.of_score(0.0) } else { 0.0 }, points.of_effect(1.0));
                    derived(
                        format!("{}{}*{effects}{row}", exact(origin), exact(factor)),
                        effect.map(|it| origin + factor * it),
                    )
                }));
                let limit =
                    |side: usize| band.map(|band| if is_log { band[side].exp() } else { band[side] }).into();
                cells.extend((0..2).filter(|_| has_bands).map(limit));
                cells
            };
        let (mut rows, mut spans) =
            (vec![line(top, "(intercept)", Vec::new(), Some(additive.intercept), None)], Vec::new());
        for (term, band) in additive.terms.iter().zip(&bands) {
            let (name, first) = (additive.name(term), rows.len() + top);
            let own = |kind: &str| vec![Cell::text(&name), Cell::text(kind)];
            if let Some(weight) = additive.weight(term) {
                rows.push(line(first, &name, own("weight"), Some(weight), None));
                spans.push([first; 2]);
                continue;
            }
            let profile = additive.profile(term.axes[0].column).filter(|_| term.axes.len() == 1);
            for (index, places) in lines::of(term, false) {
                let cells = places.iter().flat_map(|place| cells(additive, place)).collect();
                let mut cells = line(
                    first + index,
                    &name,
                    cells,
                    Some(term.effects[index]),
                    band.as_ref().map(|it| it[index]),
                );
                cells.extend(experience(term, profile, index));
                rows.push(cells);
            }
            spans.push([first, rows.len() + top - 1]);
            if let Some(pooled) = profile.and_then(|profile| profile.pooled) {
                let mut cells = line(rows.len() + top, &name, own("pooled"), None, None);
                cells.extend([Cell::Empty].into_iter().chain(totals(pooled)));
                rows.push(cells);
            }
        }
        Ok(Self { sheet: Sheet::new(NAME, header, rows), effects, places: vec![(top, spans)] })
    }

    /// The cell of a score's intercept.
    pub fn intercept(&self, score: usize) -> String {
        format!("{NAME}!${}${}", self.effects, self.places[score].0)
    }

    /// The range of a score's effects for the term at this position.
    pub fn effects(&self, score: usize, term: usize) -> String {
        let (letter, [first, last]) = (&self.effects, self.places[score].1[term]);
        format!("{NAME}!${letter}${first}:${letter}${last}")
    }
}

fn cells(additive: &Additive, &Place { axis, node, kind }: &Place) -> [Cell; 3] {
    let at = match node {
        Node::Knot(value, Type::Number) | Node::Special(value, Type::Number) => Cell::Number(value),
        Node::Missing | Node::Unseen => Cell::Empty,
        _ => Cell::text(node.to_string()),
    };
    [Cell::text(additive.model.columns().name(axis.column)), Cell::text(kind), at]
}

/// The share and the totals of the training rows at a node of a column's own term.
fn experience(term: &Term, profile: Option<&Profile>, node: usize) -> impl Iterator<Item = Cell> {
    let share = (term.axes.len() == 1).then(|| term.axes[0].shares.get(node).copied().unwrap_or(0.0));
    let own = profile.and_then(|profile| *profile.totals.get(node)?);
    [share.into()].into_iter().chain(own.into_iter().flat_map(totals))
}

fn totals(Totals { rows, exposure, actual }: Totals) -> [Cell; 3] {
    [rows as f64, exposure, actual].map(Cell::Number)
}

//! The sheets `Scoring` and `Lookups`: formulas that take a row's values to its prediction.
//!
//! From left to right come the inputs, the results, each term's effect, and the working: each input as a number, and for
//! each axis the row's node, the next one, and the way between them. Nodes count from 0. The functions are those of Excel 2007.

use oneproj::Link;
use oneproj_table::Type;
use oneproj_table::sheet::{Cell, Sheet, column_letters};

use super::tariff::{Tariff, serial};
use crate::fit::Joint;
use crate::model::Model;
use crate::report::additive::Additive;
use crate::report::export::spellings;
use crate::report::points::Points;
use crate::report::text::{exact, heading};
use crate::shape::Node;
use crate::wire::{Axis, Classes, Joining, Scale, Term};

/// The rows that come with examples and formulas.
const EXAMPLES: usize = 10;
/// Stands for the number of the row in a formula. No text of the user's is in one.
const ROW: char = '@';

/// Columns of formulas, each with its heading.
struct Formulas {
    first: usize,
    columns: Vec<(String, String)>,
}

/// Columns of constants, each with its heading.
#[derive(Default)]
struct Lookups(Vec<(String, Vec<Cell>)>);

/// The cells that say where a row lies on an axis: its node, and if it may lie between two, the next and the way there.
type Position = (String, Option<[String; 2]>);

struct Working<'a> {
    additive: &'a Additive<'a>,
    formulas: Formulas,
    lookups: Lookups,
    /// For each column, the cell of its number or its level's node.
    values: Vec<String>,
}

fn cell(column: usize) -> String {
    format!("{}{ROW}", column_letters(column))
}

fn number(value: f64) -> String {
    if value < 0.0 { format!("({})", exact(value)) } else { exact(value) }
}

impl Formulas {
    /// Returns its cell.
    fn add(&mut self, heading: impl Into<String>, formula: String) -> String {
        self.columns.push((heading.into(), formula));
        cell(self.first + self.columns.len() - 1)
    }
}

impl Lookups {
    /// Returns its range.
    fn add(&mut self, heading: String, cells: impl Iterator<Item = Cell>) -> String {
        let (letter, cells) = (column_letters(self.0.len()), Vec::from_iter(cells));
        let range = format!("Lookups!${letter}$2:${letter}${}", cells.len() + 1);
        self.0.push((heading, cells));
        range
    }

    fn sheet(self) -> Sheet {
        let (mut header, mut rows) = (Vec::new(), Vec::<Vec<Cell>>::new());
        for (column, (heading, cells)) in self.0.into_iter().enumerate() {
            header.push(Cell::text(heading));
            rows.resize(rows.len().max(cells.len()), Vec::new());
            for (row, cell) in rows.iter_mut().zip(cells) {
                row.resize(column, Cell::Empty);
                row.push(cell);
            }
        }
        Sheet::new("Lookups", header, rows)
    }
}

impl Working<'_> {
    /// Adds each column's value. One that is missing is empty text, and text that is no number is an error.
    fn read_inputs(&mut self) {
        let (additive, marks) = (self.additive, self.additive.model.missing_marks());
        let (words, numbers) = spellings::of_gaps(marks);
        let words = self.lookups.add("missing".into(), words.into_iter().map(Cell::text));
        for axis in additive.axes() {
            let (name, input) = (additive.model.columns().name(axis.column), cell(axis.column));
            let formula = if let Scale::Levels { levels, .. } = &axis.scale {
                // `MATCH` would ignore letter case, and take `*` and `?` for wildcards.
                let (texts, nodes): (Vec<_>, Vec<_>) =
                    spellings::of_levels(axis, levels, marks).into_iter().unzip();
                let texts = self.lookups.add(format!("{name}: spelling"), texts.into_iter().map(Cell::text));
                let nodes = self
                    .lookups
                    .add(format!("{name}: node"), nodes.into_iter().map(|node| Cell::Number(node as f64)));
                [format!("TRIM({input})"), format!("{input}&\"\"")].iter().fold(
                    (axis.size() - 1).to_string(),
                    |otherwise, text| {
                        let matches = format!("--EXACT({texts},{text})");
                        format!("IF(SUMPRODUCT({matches})>0,SUMPRODUCT({matches},{nodes}),{otherwise})")
                    },
                )
            } else {
                let is_word = format!("SUMPRODUCT(--EXACT({words},LOWER(TRIM({input}))))>0");
                let marked = numbers.iter().map(|&mark| format!(",TRIM({input})=\"{}\"", exact(mark)));
                format!("IF(OR({is_word}{}),\"\",1*{input})", String::from_iter(marked))
            };
            let heading = format!("{name}: {}", if axis.is_numeric() { "value" } else { "node" });
            self.values.push(self.formulas.add(heading, formula));
        }
    }

    /// Adds the working for an axis, whose columns are headed by `name`.
    fn locate(&mut self, axis: &Axis, name: &str) -> Position {
        let (value, count) = (self.values[axis.column].clone(), axis.count());
        let mut list = |what: &str, values: &[f64]| {
            self.lookups
                .add(format!("{name}: {what}"), values.iter().map(|&value| Cell::Number(serial(axis, value))))
        };
        let (node, segments) = match &axis.scale {
            Scale::Levels { .. } => return (value, None),
            Scale::Bins { edges } if !edges.is_empty() => {
                (format!("IFERROR(MATCH({value},{},1),0)", list("edges", edges)), None)
            }
            Scale::Knots { knots, straight } if count > 1 => {
                let knots = list("knots", knots);
                let node = format!("MIN(IFERROR(MATCH({value},{knots},1),1),{})-1", count - 1);
                (node, Some((value.clone(), knots, *straight)))
            }
            Scale::Cycle { knots, end } => {
                let (start, period) = (number(serial(axis, knots[0])), number(end - knots[0]));
                let (value, knots) = (
                    format!("{start}+MOD({value}-{start},{period})"),
                    list("knots", &[knots, &[*end][..]].concat()),
                );
                (format!("MIN(MATCH({value},{knots},1),{count})-1"), Some((value, knots, [true; 2])))
            }
            Scale::Bins { .. } | Scale::Knots { .. } => ("0".into(), None),
        };
        let node = match &axis.specials[..] {
            [] => node,
            codes => format!("IFERROR(MATCH({value},{},0)+{},{node})", list("codes", codes), count - 1),
        };
        let node =
            self.formulas.add(format!("{name}: node"), format!("IF({value}=\"\",{},{node})", axis.missing()));
        let Some((value, knots, [below, above])) = segments else { return (node, None) };
        let along =
            format!("({value}-INDEX({knots},{node}+1))/(INDEX({knots},{node}+2)-INDEX({knots},{node}+1))");
        let along = if below { along } else { format!("MAX(0,{along})") };
        let along = if above { along } else { format!("MIN(1,{along})") };
        let next = self
            .formulas
            .add(format!("{name}: next"), format!("IF({node}<{count},MOD({node}+1,{count}),{node})"));
        let along = self.formulas.add(format!("{name}: along"), format!("IF({node}<{count},{along},0)"));
        (node, Some([next, along]))
    }
}

/// The effect in the range `effects`, at `index` plus the row's positions on the remaining `axes`.
fn interpolate(effects: &str, index: &str, axes: &[Axis], positions: &[Position]) -> String {
    let Some(((node, between), others)) = positions.split_first() else {
        return format!("INDEX({effects},{index})");
    };
    let stride: usize = axes[1..].iter().map(Axis::size).product();
    let at = |node: &str| {
        let step = if stride == 1 { node.into() } else { format!("{stride}*{node}") };
        interpolate(effects, &format!("{index}+{step}"), &axes[1..], others)
    };
    match between {
        Some([next, along]) => format!("((1-{along})*{}+{along}*{})", at(node), at(next)),
        None => at(node),
    }
}

impl Working<'_> {
    /// The results of a model of one score, which is in the cell `score`.
    fn results(
        &mut self,
        score: &str,
        exposure: Option<&str>,
        points: Option<Points>,
    ) -> Vec<(String, String)> {
        let (classes, link) = (self.additive.model.classes(), self.additive.loss.link());
        let mean = match link {
            Link::Identity | Link::Sign => score.into(),
            Link::Log => {
                format!("{}EXP({score})", exposure.map_or(String::new(), |exposure| format!("{exposure}*")))
            }
            Link::Logit => format!("IF({score}<0,EXP({score})/(1+EXP({score})),1/(1+EXP(-{score})))"),
        };
        let label = classes.map(|classes| format!("INDEX({},IF({score}>0,2,1))", self.labels(classes)));
        let scaled = |points: Points| {
            format!("{}+{}*{score}", number(points.of_score(0.0)), number(points.of_effect(1.0)))
        };
        let results = [
            ("prediction", label.or(Some(mean.clone()))),
            ("probability", (classes.is_some() && link == Link::Logit).then_some(mean)),
            ("points", points.map(scaled)),
        ];
        results.into_iter().filter_map(|(heading, formula)| Some((heading.into(), formula?))).collect()
    }

    /// Those of a model whose several scores lie side by side, from the column `first` on.
    fn joint_results(&mut self, joint: &Joint<Model>, mut first: usize) -> Vec<(String, String)> {
        let Some(classes) = self.additive.model.classes() else {
            let mut values: Vec<String> = (first..).take(joint.parts().len()).map(cell).collect();
            let (pairs, from_above) = joint.joining().carries();
            for [from, to] in pairs {
                values[to] = format!("{},{}", values[from], values[to]);
            }
            let join = if from_above { "MIN" } else { "MAX" };
            let result = |(name, cells): (String, String)| {
                (heading("prediction", Some(&name)), format!("{join}({cells})"))
            };
            return joint.names().into_iter().zip(values).map(result).collect();
        };
        if *joint.joining() == Joining::OrderedClasses {
            let steps = std::mem::replace(&mut first, self.formulas.first + self.formulas.columns.len());
            for (at, label) in classes.labels().iter().enumerate() {
                let total = if at == 0 {
                    "0".into()
                } else {
                    format!("SUM({}:{})", cell(steps), cell(steps + at - 1))
                };
                self.formulas.add(format!("{label}: score"), total);
            }
        }
        let all = format!("{}:{}", cell(first), cell(first + classes.count() - 1));
        let probability = |(column, label): (usize, String)| {
            let share = format!("EXP({}-MAX({all}))/SUMPRODUCT(EXP({all}-MAX({all})))", cell(column));
            (heading("probability", Some(&label)), share)
        };
        let prediction =
            ("prediction".into(), format!("INDEX({},MATCH(MAX({all}),{all},0))", self.labels(classes)));
        [prediction].into_iter().chain((first..).zip(classes.labels()).map(probability)).collect()
    }

    /// Lists the labels, and returns their range.
    fn labels(&mut self, classes: &Classes) -> String {
        self.lookups.add("classes".into(), classes.labels().into_iter().map(Cell::text))
    }
}

/// Of a `model`, and `each` of its scores.
pub fn sheets(model: &Model, each: &[Additive], tariff: &Tariff, points: Option<Points>) -> [Sheet; 2] {
    let additive = &each[0];
    let (roles, features) = (model.roles(), model.columns().count());
    let mut header: Vec<Cell> =
        (0..features).map(|column| Cell::text(model.columns().name(column))).collect();
    let [offset, exposure] = [&roles.offset, &roles.exposure].map(|name| {
        header.push(Cell::text(name.as_ref()?));
        Some(format!("IF({input}=\"\",NA(),{input})", input = cell(header.len() - 1)))
    });
    let outputs = match (model.classes(), additive.loss.link()) {
        (Some(classes), Link::Logit) if classes.count() > 2 => 1 + classes.count(),
        (Some(_), Link::Logit) => 2,
        _ => each.len(),
    };
    let (first_score, terms) = (header.len() + outputs + usize::from(points.is_some()), additive.terms.len());
    let first_effect = |score: usize| first_score + each.len() + score * terms;
    let formulas = Formulas { first: first_effect(each.len()), columns: Vec::new() };
    let mut working = Working { additive, formulas, lookups: Lookups::default(), values: Vec::new() };
    working.read_inputs();

    let columns = match model {
        Model::Joint(joint) => working.joint_results(joint, first_score),
        _ => working.results(&cell(first_score), exposure.as_deref(), points),
    };
    let mut results = Formulas { first: header.len(), columns };
    for (score, own) in each.iter().enumerate() {
        let effects = (features > 0)
            .then(|| format!("SUM({}:{})", cell(first_effect(score)), cell(first_effect(score + 1) - 1)));
        let parts = [Some(tariff.intercept(score)), effects, offset.clone()];
        results.add(own.heading("score"), Vec::from_iter(parts.into_iter().flatten()).join("+"));
    }
    let mut locate = |term: &Term| {
        let name = additive.name(term);
        let heading = |axis: &Axis| match term.axes.len() {
            1 => name.clone(),
            _ => format!("{} in {name}", model.columns().name(axis.column)),
        };
        let axes = term.axes.iter().filter(|_| additive.weight(term).is_none());
        axes.map(|axis| working.locate(axis, &heading(axis))).collect()
    };
    let positions: Vec<Vec<Position>> = additive.terms.iter().map(&mut locate).collect();
    for (score, own) in each.iter().enumerate() {
        for (at, term) in own.terms.iter().enumerate() {
            let effect = if own.weight(term).is_some() {
                format!(
                    "IF({value}=\"\",NA(),{value}-{})*INDEX({},1)",
                    serial(&term.axes[0], 0.0),
                    tariff.effects(score, at),
                    value = working.values[at]
                )
            } else {
                interpolate(&tariff.effects(score, at), "1", &term.axes, &positions[at])
            };
            results.add(own.heading(&format!("effect_{}", own.name(term))), effect);
        }
    }

    let (inputs, formulas) = (header.len(), [results.columns, working.formulas.columns].concat());
    header.extend(formulas.iter().map(|column| Cell::text(&column.0)));
    let row = |at: usize| {
        let offsets =
            [roles.offset.as_ref().map(|_| 0.0), exposure.as_ref().map(|_| 1.0)].into_iter().flatten();
        let filled =
            formulas.iter().map(|column| Cell::Formula(column.1.replace(ROW, &(at + 2).to_string()), None));
        additive
            .axes()
            .map(|axis| example(additive, axis, at))
            .chain(offsets.map(Cell::Number))
            .chain(filled)
            .collect()
    };
    let mut sheet = Sheet::new("Scoring", header, (0..EXAMPLES).map(row).collect());
    sheet.inputs =
        additive.axes().map(|axis| if axis.is_numeric() { axis.kind } else { Type::Text }).collect();
    sheet.inputs.resize(inputs, Type::Number);
    [sheet, working.lookups.sheet()]
}

/// The examples step through each column's nodes, and are no training rows.
fn example(additive: &Additive, axis: &Axis, at: usize) -> Cell {
    let edges = additive.histogram(axis.column).map_or(&[][..], |histogram| &histogram.edges);
    match axis.node(at * axis.count() / EXAMPLES) {
        Node::Level(level) => Cell::text(level),
        Node::Knot(..) if !edges.is_empty() => Cell::Number(serial(axis, edges[at * edges.len() / EXAMPLES])),
        Node::Knot(value, _) => Cell::Number(serial(axis, value)),
        Node::Bin([from, to], _) => {
            Cell::Number(serial(axis, [from, to - 1.0].into_iter().find(|it| it.is_finite()).unwrap_or(0.0)))
        }
        Node::Special(..) | Node::Missing | Node::Unseen => Cell::Empty,
    }
}

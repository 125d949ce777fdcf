//! The terms of a model, from the options and the training rows.

use std::collections::{BTreeSet, HashSet};

use oneproj::Context;
use oneproj_table::{Type, look_alike};

use super::axis::Node;
use super::cells::{Cells, Locator};
use super::design::LOCATING;
use super::plan::{Form, Plan};
use super::rule::{Kind, Rule};
pub use super::term::own_axes;
use super::term::unravel;
use super::{bins, knots, specials};
use crate::data::{Frame, Values};
use crate::error::{Error, Result, ensure};
use crate::memory;
use crate::wire::{Axis, Columns, Layout, Scale, ShapeOptions, Tally, Term};

/// The bytes that a fit holds for each coordinate, constraints included, and for each entry of the design or the Hessian.
const PER_COORDINATE: f64 = 2000.0;
const PER_ENTRY: f64 = 12.0;
/// Up to so many nodes of a column are taken to meet every node of the others. Of many levels, most are too rare to.
const MEETING_NODES: usize = 64;
/// With more levels than this, and than half of the rows, a column looks like an identifier.
const MANY_LEVELS: usize = 50;

/// Rows that are not in memory.
#[derive(Clone, Copy)]
pub struct Tallied<'a> {
    pub tallies: &'a [Tally],
    pub rows: usize,
    /// Whether they come in a single pass, and the layout in which that has summed them so far.
    pub are_fleeting: bool,
    pub earlier: Option<&'a Layout>,
}

struct Builder<'a> {
    frame: &'a Frame<'a>,
    options: &'a ShapeOptions,
    weights: Option<&'a [f64]>,
    /// The rows that have any weight. The others shape nothing.
    rows: &'a [usize],
    /// How many rows those stand for, and the tallies of them if the frame only lists their values.
    count: usize,
    tallied: Option<Tallied<'a>>,
    rules: &'a [Rule],
    is_bounded: bool,
    /// The columns that hold numbers.
    curves: usize,
    plans: &'a [Plan<'a>],
    warnings: Vec<String>,
}

impl Layout {
    /// The layout, its rules and warnings. Rows that are not in memory are `tallied` and counted, and `frame` then
    /// [lists their values](Tally::frame), so the shares of the axes are yet to be [set](Self::weigh).
    pub fn new(
        frame: &Frame,
        weights: Option<&[f64]>,
        tallied: Option<Tallied>,
        options: &ShapeOptions,
        context: &Context,
    ) -> Result<(Self, Vec<Rule>, Vec<String>)> {
        let rows: Vec<_> =
            (0..frame.rows).filter(|&row| weights.is_none_or(|weights| weights[row] > 0.0)).collect();
        let (columns, bounds) = (&frame.columns, options.score_bounds()?);
        let (rules, plans) = (Rule::all(options, columns)?, Plan::all(options, columns)?);
        let mut builder = Builder {
            frame,
            options,
            weights,
            count: tallied.map_or(rows.len(), |tallied| tallied.rows),
            tallied,
            rows: &rows,
            rules: &rules,
            is_bounded: bounds.iter().any(|bound| bound.is_finite()),
            curves: (0..columns.count()).filter(|&column| is_curve(frame, column, options)).count(),
            plans: &plans,
            warnings: Vec::new(),
        };
        let groups = groups(options, columns)?;
        let axes = builder.axes(context)?;
        let meeting: f64 = axes.iter().map(|axis| axis.count().min(MEETING_NODES) as f64).sum();
        let lattices = builder.lattices(&groups, &axes);
        let terms: Vec<Term> =
            axes.into_iter().map(|axis| vec![axis]).chain(lattices).map(Term::over).collect();

        let total = |of: fn(&Axis) -> usize| -> f64 {
            terms.iter().map(|term| term.axes.iter().map(|axis| of(axis) as f64).product::<f64>()).sum()
        };
        let row_length = 1.0 + total(touched);
        let effects = total(Axis::size);
        // A Hessian is assembled only while that is no larger than a few copies of the rows behind it.
        let hessian = f64::min(meeting.powi(2), 4.0 * builder.count as f64 * row_length);
        memory::check(
            PER_COORDINATE * effects + PER_ENTRY * (row_length * frame.rows as f64 + hessian),
            format_args!("a model of {effects:.3e} effects, of which a row touches {row_length},"),
        )?;
        ensure!(effects < f64::from(u32::MAX / 2), "{effects:.3e} effects are too many: the limit is 2^31");

        let starts = starts(&terms);
        let smoothness =
            each_or_all(&options.smoothness, terms.len(), |name| find_term(name, columns, &groups))?;
        let Builder { warnings, .. } = builder;
        let row_length = row_length as usize;
        Ok((Self { terms, starts, smoothness, bounds, row_length, is_approximate: false }, rules, warnings))
    }

    /// The axis of each column's own term, which has all the knots that the column has anywhere.
    pub fn axes(&self) -> impl Iterator<Item = &Axis> {
        own_axes(&self.terms)
    }

    /// The same without its lattices.
    pub fn additive(&self) -> Self {
        let terms: Vec<Term> = self.axes().map(|axis| Term::over(vec![axis.clone()])).collect();
        Self { starts: starts(&terms), smoothness: self.smoothness[..terms.len()].to_vec(), terms, ..*self }
    }

    /// Appends lattices over these axes, for a fit of so many `rows`.
    pub fn add(&mut self, lattices: Vec<Vec<Axis>>, options: &ShapeOptions, rows: usize) -> Result<()> {
        let smoothness = options.smoothness.iter().rfind(|it| it.0.is_none()).map(|it| it.1);
        for axes in lattices {
            self.row_length += axes.iter().map(touched).product::<usize>();
            self.terms.push(Term::over(axes));
            self.smoothness.push(smoothness);
        }
        self.starts = starts(&self.terms);
        let (effects, row_length) = (self.starts[self.terms.len()], self.row_length);
        memory::check(
            PER_COORDINATE * effects as f64 + PER_ENTRY * row_length as f64 * rows as f64,
            format_args!("a model of {effects} effects, of which a row touches {row_length},"),
        )
    }

    /// Gives their columns these `axes`, in every term.
    pub fn replace(&mut self, axes: &[Axis]) -> Result<()> {
        for axis in self.terms.iter_mut().flat_map(|term| &mut term.axes) {
            if let Some(new) = axes.iter().find(|new| new.column == axis.column) {
                *axis = Axis { base: axis.base.take(), ..new.clone() };
            }
        }
        let size = |term: &Term| term.axes.iter().map(|axis| axis.size() as f64).product::<f64>();
        let effects: f64 = self.terms.iter().map(size).sum();
        memory::check(PER_COORDINATE * effects, format_args!("a model of {effects:.3e} effects"))?;
        self.starts = starts(&self.terms);
        Ok(())
    }

    /// Gives each axis its exact shares, which are the margins of the `means` of the design's columns.
    pub fn weigh(&mut self, means: &[f64]) {
        for (term, &start) in self.terms.iter_mut().zip(&self.starts) {
            let (sizes, width) = (term.fitted_sizes(), term.width());
            term.axes.iter_mut().for_each(|axis| axis.shares.fill(0.0));
            for (index, mean) in means[start..start + width].iter().enumerate() {
                term.axes
                    .iter_mut()
                    .zip(unravel(index, &sizes))
                    .for_each(|(axis, node)| axis.shares[node] += mean);
            }
        }
    }
}

/// The most nodes of an axis that one row has weight on.
fn touched(axis: &Axis) -> usize {
    axis.knots().map_or(1, |knots| knots.len().min(2))
}

impl Axis {
    /// For a lattice: without a base, and with at most `count` of its knots.
    pub(super) fn thinned(&self, count: usize) -> Self {
        let scale = match self.scale {
            Scale::Knots { ref knots, straight } => {
                Scale::Knots { knots: knots::thin(knots, count), straight }
            }
            Scale::Cycle { ref knots, end } => {
                let mut knots = knots::thin(&[knots, &[end][..]].concat(), count.saturating_add(1));
                knots.pop();
                Scale::Cycle { knots, end }
            }
            Scale::Bins { .. } | Scale::Levels { .. } => return Self { base: None, ..self.clone() },
        };
        let mut axis = Self { scale, base: None, ..self.clone() };
        let spread: Vec<_> = self.average().iter().map(|&(node, share)| (self.spot(node), share)).collect();
        axis.shares = vec![0.0; axis.fitted()];
        axis.combine(&spread).into_iter().for_each(|(node, share)| axis.shares[node] = share);
        axis
    }
}

fn is_curve(frame: &Frame, column: usize, options: &ShapeOptions) -> bool {
    !matches!(frame.types.of(column), Type::Text | Type::Boolean)
        && !options.declares_categories(&frame.columns.name(column))
}

pub fn starts(terms: &[Term]) -> Vec<usize> {
    let mut starts = vec![0];
    terms.iter().enumerate().for_each(|(at, term)| starts.push(starts[at] + term.width()));
    starts
}

/// The setting of each of `count` things: its own, or else the one that has no name.
fn each_or_all<T: Copy>(
    settings: &[(Option<String>, T)],
    count: usize,
    find: impl Fn(&str) -> Result<usize>,
) -> Result<Vec<Option<T>>> {
    let mut each = vec![settings.iter().rfind(|setting| setting.0.is_none()).map(|setting| setting.1); count];
    for (name, value) in settings {
        if let Some(name) = name {
            each[find(name.trim())?] = Some(*value);
        }
    }
    Ok(each)
}

fn as_set(group: &[usize]) -> BTreeSet<usize> {
    group.iter().copied().collect()
}

/// The columns of each lattice.
fn groups(options: &ShapeOptions, columns: &Columns) -> Result<Vec<Vec<usize>>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for names in &options.interactions {
        let group = names.iter().map(|name| columns.find(name.trim())).collect::<Result<Vec<_>>>()?;
        ensure!(
            group.len() > 1 && as_set(&group).len() == group.len(),
            "the interaction \"{}\" must name two or more different columns",
            names.join(",")
        );
        if !groups.iter().any(|known| as_set(known) == as_set(&group)) {
            groups.push(group);
        }
    }
    Ok(groups)
}

fn find_term(name: &str, columns: &Columns, groups: &[Vec<usize>]) -> Result<usize> {
    if !name.contains(':') || columns.find(name).is_ok() {
        return columns.find(name);
    }
    let wanted = name.split(':').map(|name| columns.find(name.trim())).collect::<Result<BTreeSet<_>>>()?;
    let lattice = groups.iter().position(|group| as_set(group) == wanted);
    lattice
        .map(|at| columns.count() + at)
        .ok_or_else(|| Error::Invalid(format!("\"{name}\" is not an interaction")))
}

impl Builder<'_> {
    fn axes(&mut self, context: &Context) -> Result<Vec<Axis>> {
        let Frame { columns, values, .. } = self.frame;
        let (mut orders, mut is_categorical) = (vec![None; values.len()], vec![false; values.len()]);
        for (name, levels) in &self.options.orders {
            let earlier = orders[columns.find(name.trim())?].replace(levels);
            ensure!(earlier.is_none(), "\"{name}\" is given two orders");
        }
        for name in &self.options.categorical {
            is_categorical[columns.find(name.trim())?] = true;
        }
        let axis = |column: usize| {
            let mut own = Builder { warnings: Vec::new(), ..*self };
            own.axis(column, orders[column], is_categorical[column]).map(|axis| (axis, own.warnings))
        };
        let axes = context.map(values.len(), LOCATING * (self.rows.len() * values.len()) as f64, axis);
        let (axes, warnings): (_, Vec<_>) = axes.into_iter().collect::<Result<_>>()?;
        self.warnings = warnings.concat();
        Ok(axes)
    }

    fn axis(&mut self, column: usize, order: Option<&Vec<String>>, is_categorical: bool) -> Result<Axis> {
        let scale = match (&self.frame.values[column], order) {
            (_, Some(order)) => Scale::Levels { levels: self.ordered(column, order)?, ordered: true },
            // False comes before true, if a shape needs an order.
            _ if self.frame.types.of(column) == Type::Boolean => {
                let ordered = self.rules.iter().any(|rule| rule.column == column);
                let both = [0.0, 1.0].map(|truth| Type::Boolean.spell(truth)).into();
                Scale::Levels { levels: if ordered { both } else { self.levels(column) }, ordered }
            }
            (Values::Numbers(numbers), _) if !is_categorical => return self.numeric(column, numbers),
            _ => Scale::Levels { levels: self.levels(column), ordered: false },
        };
        let axis = self.weigh(column, scale, Vec::new())?;
        self.check(&axis)?;
        Ok(axis)
    }

    fn numeric(&mut self, column: usize, numbers: &[f64]) -> Result<Axis> {
        let own = || Tally::of(self.rows.iter().map(|&row| numbers[row]));
        let all = self.tallied.map_or_else(own, |tallied| tallied.tallies[column].clone());
        let specials = self.specials(column, &all);
        let (Plan { form, most, breaks, .. }, values) = (self.plans[column].clone(), all.without(&specials));
        let usual = knots::of_curve(self.count, self.curves);
        let scale = match form {
            Form::Curve | Form::Line => self.knots(column, &values, most.unwrap_or(usual))?,
            Form::Cycle(cycle) => self.cycle(column, &values, cycle, usual)?,
            Form::Bins => {
                let fine = || bins::fine(&values, usual.max(most.unwrap_or(0)));
                Scale::Bins { edges: breaks.map_or_else(fine, <[f64]>::to_vec) }
            }
        };
        let axis = self.weigh(column, scale, specials)?;
        let is_empty = |&node: &usize| match axis.node(node) {
            Node::Special(code, _) => !all.may_hold(code),
            Node::Bin(..) => breaks.is_some() && axis.shares[node] == 0.0,
            _ => false,
        };
        let name = self.frame.columns.name(column);
        let warning = |node| format!("no training row has \"{name}\" at {}", axis.node(node));
        self.warnings.extend((0..axis.missing()).filter(is_empty).map(warning));
        Ok(axis)
    }

    /// The codes of a column: those that are given, or those that would distort its shape or its line.
    fn specials(&mut self, column: usize, values: &Tally) -> Vec<f64> {
        let Plan { form, specials, .. } = self.plans[column];
        let mut codes: Vec<f64> = specials.unwrap_or_default().iter().map(|code| code + 0.0).collect();
        let is_rigid = form == Form::Line || self.rules.iter().any(|rule| rule.column == column);
        if specials.is_none() && is_rigid {
            let earlier = self.tallied.and_then(|tallied| tallied.earlier?.axes().nth(column));
            let (name, kind) = (self.frame.columns.name(column), self.frame.types.of(column));
            codes = earlier.map_or(Vec::new(), |earlier| earlier.specials.clone());
            for code in specials::detect(values, self.count) {
                // Rows that a single pass has summed on the curve cannot be taken off it.
                let is_new = |knots: &[f64]| code < knots[0] || knots[knots.len() - 1] < code;
                if earlier.is_none_or(|earlier| earlier.knots().is_some_and(is_new)) {
                    codes.push(code);
                } else if !codes.contains(&code) {
                    let code = kind.spell(code);
                    self.warnings.push(format!(
                        "{code} looks like a code in \"{name}\", but a single pass saw that too late; if it is one, \
                         give --special \"{name}={code}\" (special= in Python)"
                    ));
                }
            }
            codes.sort_by(f64::total_cmp);
            codes.dedup();
            self.warnings.extend(codes.iter().map(|&code| {
                format!(
                    "\"{name}\" is {} in many rows, far from its other values, so that is taken for a special code, \
                     outside the curve and its shapes; --special \"{name}=\" (special= in Python) keeps it a number",
                    kind.spell(code)
                )
            }));
        }
        codes.sort_by(f64::total_cmp);
        codes.dedup();
        codes
    }

    fn cycle(&self, column: usize, values: &Tally, cycle: [f64; 2], usual: usize) -> Result<Scale> {
        let (Plan { most, breaks, .. }, [start, end]) = (&self.plans[column], cycle);
        let rules = || self.rules.iter().filter(|rule| rule.column == column);
        for Rule { text, range, .. } in rules() {
            ensure!(
                range.iter().all(|at| at.is_infinite() || (start..=end).contains(at))
                    && (start < range[0] || range[1] < end),
                "\"{text}\" cannot hold all round a cycle; give it a range within {start} to {end}, as in x[6:9]"
            );
        }
        let values = Some(values).filter(|_| self.tallied.is_none_or(|tallied| !tallied.are_fleeting));
        let count = breaks.map(|_| 1).or(*most).unwrap_or(values.map_or(knots::OF_FIXED_CYCLE, |_| usual));
        let wanted = rules().flat_map(|rule| rule.range).chain(breaks.unwrap_or_default().iter().copied());
        let knots = knots::place_in_cycle(values, cycle, count, wanted);
        ensure!(knots.len() > 2, "the cycle from {start} to {end} is too short to hold a curve");
        Ok(Scale::Cycle { knots, end })
    }

    fn knots(&mut self, column: usize, values: &Tally, count: usize) -> Result<Scale> {
        let rules = || self.rules.iter().filter(|rule| rule.column == column);
        let is_line = self.plans[column].form == Form::Line;
        let (count, breaks) = self.plans[column].breaks.map_or((count, &[][..]), |breaks| (2, breaks));
        let wanted = rules().flat_map(|rule| rule.range).chain(breaks.iter().copied());
        let mut knots = if is_line {
            knots::place(values, 2, [].into_iter())
        } else {
            knots::place(values, count, wanted)
        };
        // Even a constant column must have the slope that it is given.
        if knots.len() == 1 && rules().any(|rule| rule.kind == Kind::Slope) {
            knots.push(knots[0] + knots[0].abs().max(1.0));
        }
        let (least, most, name) = (knots[0], knots[knots.len() - 1], self.frame.columns.name(column));
        ensure!((most - least).is_finite(), "\"{name}\" spans more than a number can hold; rescale it");
        if let Some(&beyond) = breaks.iter().find(|point| !(least..=most).contains(*point)) {
            let [least, most, beyond] =
                [least, most, beyond].map(|value| self.frame.types.of(column).spell(value));
            self.warnings.push(format!(
                "\"{name}\" runs from {least} to {most} in the training rows, so breaks beyond that, such as {beyond}, \
                 are not used"
            ));
        }

        let mut straight = [is_line && !self.is_bounded && knots.len() > 1; 2];
        for rule in rules().filter(|rule| rule.kind != Kind::Direction && knots.len() > 1) {
            let reaches = [rule.range[0] <= least, rule.range[1] >= most];
            if !self.is_bounded {
                straight = [straight[0] || reaches[0], straight[1] || reaches[1]];
            } else if reaches.contains(&true) {
                self.warnings.push(format!(
                    "with bounds every curve is flat beyond its data, so \"{}\" holds on the training range only, \
                     from {} to {}",
                    rule.text,
                    self.frame.types.of(column).spell(least),
                    self.frame.types.of(column).spell(most)
                ));
            }
        }
        Ok(Scale::Knots { knots, straight })
    }

    /// The distinct values of a column, sorted so that the order of the rows does not matter.
    fn levels(&self, column: usize) -> Vec<String> {
        match &self.frame.values[column] {
            Values::Numbers(numbers) => {
                let mut present: Vec<f64> = self.rows.iter().map(|&row| numbers[row] + 0.0).collect();
                present.retain(|number| !number.is_nan());
                present.sort_unstable_by(f64::total_cmp);
                present.dedup();
                present.iter().map(|&number| self.frame.types.of(column).spell(number)).collect()
            }
            Values::Text { levels, codes } => {
                let mut is_used = vec![false; levels.len()];
                self.rows.iter().filter_map(|&row| codes[row]).for_each(|code| is_used[code as usize] = true);
                let used = levels.iter().zip(is_used).filter(|pair| pair.1).map(|pair| pair.0.clone());
                let mut sorted: Vec<String> = used.collect::<BTreeSet<_>>().into_iter().collect();
                // Codes have one order, whether they come as numbers or as text.
                let number = |text: &String| text.parse::<f64>().unwrap_or(f64::NAN);
                if sorted.iter().all(|text| number(text).is_finite()) {
                    sorted.sort_by(|a, b| number(a).total_cmp(&number(b)));
                }
                sorted
            }
        }
    }

    /// The levels of `order`, as the table spells them.
    fn ordered(&self, column: usize, order: &[String]) -> Result<Vec<String>> {
        let present = Columns::Named(self.levels(column));
        let spelt = |level: &String| match present.find(level.trim()) {
            Ok(found) if !order.iter().any(|other| other != level && *other == present.name(found)) => {
                present.name(found).into_owned()
            }
            _ => level.trim().to_owned(),
        };
        let (levels, mut seen): (Vec<String>, _) = (order.iter().map(spelt).collect(), HashSet::new());
        let name = self.frame.columns.name(column);
        ensure!(!levels.is_empty(), "the order of \"{name}\" has no levels");
        for level in &levels {
            ensure!(!level.is_empty(), "the order of \"{name}\" has an empty level");
            ensure!(seen.insert(level), "the order of \"{name}\" names \"{level}\" twice");
        }
        Ok(levels)
    }

    /// The axis of `scale`, with the spread of the training rows over it.
    fn weigh(&self, column: usize, scale: Scale, specials: Vec<f64>) -> Result<Axis> {
        let (values, name) = (&self.frame.values[column], self.frame.columns.name(column));
        let kind = self.frame.types.of(column);
        let (is_line, base) =
            (self.plans[column].form == Form::Line, self.plans[column].base.map(Into::into));
        let mut axis =
            Axis { column, kind, scale, is_line, specials, base, has_missing: false, shares: Vec::new() };
        let cells = Cells::new(values, &axis, &name)?;
        let mut shares = vec![0.0; axis.size()];
        let largest = self.weights.map_or(1.0, |weights| weights.iter().copied().fold(0.0, f64::max));
        let (locator, missing, mut has_missing) = (Locator::new(&cells, &axis), axis.missing(), false);
        for &row in self.rows {
            let ((node, along), weight) =
                (locator.locate(row), self.weights.map_or(1.0, |weights| weights[row] / largest));
            if node > missing {
                let level = values.label(row).unwrap_or_default();
                let cause = format!("\"{name}\" is \"{level}\", which its order leaves out; add it there");
                return Err(Error::Row { row, cause });
            }
            has_missing |= node == missing;
            shares[node] += weight * (1.0 - along);
            if along != 0.0 {
                shares[axis.after(node)] += weight * along;
            }
        }
        let total: f64 = shares.iter().sum();
        axis.has_missing = has_missing;
        axis.shares = shares[..axis.fitted()].iter().map(|share| share / total).collect();
        Ok(axis)
    }

    /// Refuses the shapes that mean nothing on categories, and warns of levels that look like slips.
    fn check(&mut self, axis: &Axis) -> Result<()> {
        let Scale::Levels { levels, ordered } = &axis.scale else { return Ok(()) };
        let name = self.frame.columns.name(axis.column);
        for rule in self.rules.iter().filter(|rule| rule.column == axis.column) {
            ensure!(
                *ordered,
                "\"{}\" needs an order of the categories of \"{name}\", which are {}",
                rule.text,
                Columns::Named(levels.clone()).excerpt()
            );
            ensure!(!rule.has_range(), "\"{}\" has a range, but \"{name}\" holds categories", rule.text);
        }
        if let Some(asked) = self.plans[axis.column].numeric {
            return Err(Error::Invalid(format!("\"{name}\" holds categories, so it has no {asked}")));
        }
        for (level, _) in levels.iter().zip(&axis.shares).filter(|pair| *pair.1 == 0.0) {
            self.warnings.push(format!("no training row has the level \"{level}\" of \"{name}\""));
        }
        self.warnings.extend(look_alike(&name, levels));
        if levels.len() > MANY_LEVELS.max(self.count / 2) {
            self.warnings.push(format!(
                "\"{name}\" has {} categories in {} rows; if it is an identifier, leave it out, and if it is \
                 a date or a number, convert it",
                levels.len(),
                self.count
            ));
        }
        Ok(())
    }

    /// A column has the same knots in all its lattices, and they are among those of its curve. So
    /// between two neighbouring knots of the curve, every term is linear in it.
    fn lattices(&self, groups: &[Vec<usize>], axes: &[Axis]) -> Vec<Vec<Axis>> {
        let is_open = |&column: &usize| {
            let Plan { most, breaks, .. } = self.plans[column];
            axes[column].knots().is_some_and(|knots| knots.len() > 2) && most.is_none() && breaks.is_none()
        };
        let size =
            |column: usize| if self.plans[column].is_open() { bins::USUAL } else { axes[column].count() };
        let mut counts = vec![usize::MAX; axes.len()];
        for group in groups {
            let (open, given): (Vec<usize>, Vec<usize>) = group.iter().copied().partition(is_open);
            let given = given.iter().map(|&column| size(column) as f64).product();
            let count = knots::of_lattice(self.count, given, open.len());
            open.iter().for_each(|&column| counts[column] = counts[column].min(count));
        }
        let coarse = |&column: &usize| {
            let fine = &axes[column];
            if !self.plans[column].is_open() {
                return fine.thinned(counts[column]);
            }
            // It stands in until the edges are chosen.
            let shares = [&[1.0], &fine.shares[fine.count()..]].concat();
            Axis { scale: Scale::Bins { edges: Vec::new() }, base: None, shares, ..fine.clone() }
        };
        groups.iter().map(|group| group.iter().map(coarse).collect()).collect()
    }
}

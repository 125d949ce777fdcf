//! The pass that holds a point against the rules on the training rows: their limits, their total and their groups.
//!
//! Its answer does not grow with the rows, so those rules work wherever the rows are.

use std::collections::BTreeMap;

use oneproj::{Link, Matrix};
use serde::{Deserialize, Serialize};

use crate::data::{Encoded, RuleColumns, Series, Values, counted};
use crate::error::{Error, Result, ensure};
use crate::wire::ShapeOptions;

/// The limits that one pass reports for each coordinate and side. More take fewer rounds, each with a dearer projection.
const PER_COORDINATE: usize = 4;
/// Each pair of groups is a constraint.
const MOST_GROUPS: usize = 64;

/// Answers an audit of all the rows. `None` if they refuse the pass.
pub(crate) type Auditor<'a> = dyn FnMut(&Audit) -> Result<Option<Findings>> + 'a;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Audit {
    pub options: ShapeOptions,
    pub point: Vec<f64>,
    /// Only the first finds the groups and the reach, which are the same at any point.
    pub is_first: bool,
}

/// Sums are over the rows, by their weights.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Findings {
    pub rows: usize,
    pub weight: f64,
    pub targets: f64,
    pub predictions: f64,
    /// The predictions if every row were at its lower limit, or at its upper, and whether any row is free to be infinite.
    pub reach: [(f64, bool); 2],
    /// The gradient of the predictions' sum.
    pub gradient: Vec<f64>,
    /// For each coordinate, some of the limits that are most broken, or least slack, among the rows that touch it.
    pub limits: Vec<Limit>,
    pub groups: BTreeMap<Option<String>, Group>,
}

/// One side of one row's limits.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Limit {
    pub row: usize,
    /// 0 for the lower, and 1 for the upper.
    pub side: usize,
    /// The limit on `entries . point`.
    pub score: f64,
    pub entries: Vec<(usize, f64)>,
    pub excess: f64,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Group {
    pub weight: f64,
    pub offsets: f64,
    pub design: Vec<f64>,
}

/// Some rows, but for their design.
pub(crate) struct Audited<'a> {
    pub response: &'a Encoded<'a>,
    pub columns: &'a RuleColumns<'a>,
    /// Without the exposure.
    pub offset: Option<&'a Series<'a>>,
}

/// For each coordinate and side, the greatest excess among each of a few shares of the rows, and whose that is.
struct Worst(Vec<(f64, Option<usize>)>);

impl Worst {
    fn new(dim: usize) -> Self {
        Self(vec![(f64::NEG_INFINITY, None); 2 * PER_COORDINATE * dim])
    }

    #[inline]
    fn offer(
        &mut self,
        owner: usize,
        (row, side): (usize, usize),
        cols: impl Iterator<Item = usize>,
        excess: f64,
    ) {
        for col in cols {
            let slot = &mut self.0[(2 * col + side) * PER_COORDINATE + row % PER_COORDINATE];
            if excess > slot.0 {
                *slot = (excess, Some(owner));
            }
        }
    }

    fn owners(self) -> BTreeMap<usize, f64> {
        self.0.into_iter().filter_map(|(excess, owner)| Some((owner?, excess))).collect()
    }
}

impl Audited<'_> {
    /// Fails unless it has the columns that the `options` name, with limits that some prediction could keep.
    pub fn check(&self, options: &ShapeOptions) -> Result<()> {
        let (rows, link) = (self.response.targets.len(), options.loss.link());
        let [lower, upper] = self.columns.limits.each_ref().map(|limits| limits.as_ref().map(|it| it.len()));
        let groups = self.columns.groups.as_ref().map(Values::rows);
        for (name, length) in
            [(&options.row_lower, lower), (&options.row_upper, upper), (&options.parity, groups)]
        {
            ensure!(name.is_some() || length.is_none(), "the rows have limits or groups that no rule names");
            let (name, length) = (name.as_deref(), length.unwrap_or(0));
            ensure!(
                name.is_none() || length == rows,
                "\"{}\" has {length} values for {rows} rows",
                name.unwrap_or("")
            );
        }
        let ([floor, ceiling], range) = predictions(link);
        for (side, name) in [&options.row_lower, &options.row_upper].into_iter().enumerate() {
            let Some((name, limits)) = name.as_ref().zip(self.columns.limits[side].as_ref()) else {
                continue;
            };
            let is_hopeless =
                |&row: &usize| if side == 0 { limits[row] >= ceiling } else { limits[row] <= floor };
            if let Some(row) = self.counted().find(is_hopeless) {
                let (limit, loss) = (limits[row], options.loss.name());
                let cause = format!(
                    "the limit \"{name}\" is {limit}, but the predictions of the {loss} loss {range}; leave it missing \
                     for no limit"
                );
                return Err(Error::Row { row, cause });
            }
        }
        Ok(())
    }

    fn counted(&self) -> impl Iterator<Item = usize> {
        counted(self.response.targets.len(), self.response.weights.as_deref())
    }

    fn offset(&self, row: usize) -> f64 {
        self.offset.map_or(0.0, |offset| offset.values[row])
    }
}

/// The open range of a link's predictions, and that in words.
pub(crate) fn predictions(link: Link) -> ([f64; 2], &'static str) {
    match link {
        Link::Identity | Link::Sign => ([f64::NEG_INFINITY, f64::INFINITY], "are finite"),
        Link::Log => ([0.0, f64::INFINITY], "are positive"),
        Link::Logit => ([0.0, 1.0], "lie between 0 and 1"),
    }
}

/// The derivative of a prediction by its score.
pub(crate) fn slope(link: Link, prediction: f64) -> f64 {
    match link {
        Link::Identity | Link::Sign => 1.0,
        Link::Log => prediction,
        Link::Logit => prediction * (1.0 - prediction),
    }
}

impl Audit {
    /// Of some `rows` with this `design`.
    pub fn findings(&self, design: &Matrix, rows: &Audited) -> Result<Findings> {
        rows.check(&self.options)?;
        let (Audited { response, columns, .. }, dim) = (rows, self.point.len());
        let (link, has_labels) = (self.options.loss.link(), self.options.loss.is_classification());
        let ([floor, ceiling], _) = predictions(link);
        let limit = |row: usize, side: usize| {
            let prediction = columns.limits[side].as_ref()?[row];
            (floor < prediction && prediction < ceiling).then(|| link.score(prediction) - rows.offset(row))
        };
        let mut found = Findings { rows: design.rows(), gradient: vec![0.0; dim], ..Findings::default() };
        let mut worst = Worst::new(dim);
        for row in rows.counted() {
            let (entries, weight) = (design.row(row).entries(), response.weight(row));
            let score = design.row(row).dot(&self.point);
            found.weight += weight;
            if self.options.balance {
                let offset = response.offsets.as_ref().map_or(0.0, |offsets| offsets[row]);
                let mean = link.mean(score + offset);
                for (side, (sum, is_open)) in found.reach.iter_mut().enumerate().filter(|_| self.is_first) {
                    let end =
                        limit(row, side).map_or([floor, ceiling][side], |limit| link.mean(limit + offset));
                    if end.is_finite() { *sum += weight * end } else { *is_open = true }
                }
                let target = response.targets[row];
                found.targets += weight * if has_labels { target.max(0.0) } else { target };
                found.predictions += weight * mean;
                add(&mut found.gradient, weight * slope(link, mean), entries.clone());
            }
            for (side, sign) in [-1.0, 1.0].into_iter().enumerate() {
                let Some(limit) = limit(row, side) else { continue };
                worst.offer(
                    2 * row + side,
                    (row, side),
                    entries.clone().map(|it| it.0),
                    sign * (score - limit),
                );
            }
            if let Some(groups) = columns.groups.as_ref().filter(|_| self.is_first) {
                let group = found.groups.entry(groups.label(row)).or_default();
                group.design.resize(dim, 0.0);
                (group.weight, group.offsets) =
                    (group.weight + weight, group.offsets + weight * rows.offset(row));
                add(&mut group.design, weight, entries);
                self.check_groups(&found)?;
            }
        }
        let described = |(owner, excess): (usize, f64)| {
            let (row, side) = (owner / 2, owner % 2);
            let score = limit(row, side)?;
            Some(Limit { row, side, score, entries: design.row(row).entries().collect(), excess })
        };
        found.limits = worst.owners().into_iter().filter_map(described).collect();
        Ok(found)
    }

    /// Adds the findings of the rows that come next.
    pub fn merge(&self, found: &mut Findings, later: Findings) -> Result<()> {
        let (dim, earlier_rows) = (self.point.len(), found.rows);
        found.rows += later.rows;
        found.weight += later.weight;
        found.targets += later.targets;
        found.predictions += later.predictions;
        for (reach, later) in found.reach.iter_mut().zip(later.reach) {
            *reach = (reach.0 + later.0, reach.1 || later.1);
        }
        found.gradient.resize(dim, 0.0);
        add(&mut found.gradient, 1.0, later.gradient.into_iter().enumerate());
        for (label, later) in later.groups {
            let group = found.groups.entry(label).or_default();
            group.design.resize(dim, 0.0);
            (group.weight, group.offsets) = (group.weight + later.weight, group.offsets + later.offsets);
            add(&mut group.design, 1.0, later.design.into_iter().enumerate());
        }
        found
            .limits
            .extend(later.limits.into_iter().map(|limit| Limit { row: earlier_rows + limit.row, ..limit }));
        let mut worst = Worst::new(dim);
        for (at, Limit { row, side, entries, excess, .. }) in found.limits.iter().enumerate() {
            worst.offer(at, (*row, *side), entries.iter().map(|entry| entry.0), *excess);
        }
        let (owners, limits) = (worst.owners(), std::mem::take(&mut found.limits).into_iter().enumerate());
        found.limits = limits.filter(|pair| owners.contains_key(&pair.0)).map(|pair| pair.1).collect();
        self.check_groups(found)
    }

    fn check_groups(&self, found: &Findings) -> Result<()> {
        ensure!(
            found.groups.len() <= MOST_GROUPS,
            "\"{}\" has over {MOST_GROUPS} groups, which is the limit for parity; merge them, or cut a number into bands",
            self.options.parity.as_deref().unwrap_or_default()
        );
        Ok(())
    }
}

#[inline]
fn add(sums: &mut [f64], factor: f64, entries: impl Iterator<Item = (usize, f64)>) {
    entries.for_each(|(col, value)| sums[col] += factor * value);
}

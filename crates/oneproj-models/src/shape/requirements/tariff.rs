//! Rules on the effects that a tariff shows: requirements in words, and the change from an earlier tariff.
//!
//! Those effects are the coordinates after each term has [handed over its means](crate::shape::effects), so each is a
//! linear combination of them.

use super::stack::Requirements;
use crate::error::{Error, Result, ensure};
use crate::fit::Record;
use crate::memory;
use crate::require::{self, Effect, Requirement};
use crate::shape::axis::{Combination, Node, Spot, collected};
use crate::shape::term::{product, unravel};
use crate::wire::{Axis, Columns, Layout, RuleKind, Scale, ShapeOptions, Tariff, Term};

/// The bytes of one entry of a row, in all its copies.
const PER_ENTRY: f64 = 64.0;

/// A value of a column in words, and where it lies in the new tariff and in the earlier one.
type Place = (String, Spot, Spot);

impl Requirements {
    /// Unless the layout `is_final`, a requirement may name a level that is yet to come, and is then left out.
    pub fn of_tariff(
        options: &ShapeOptions,
        layout: &Layout,
        record: &Record,
        is_final: bool,
    ) -> Result<Self> {
        let mut all = Self::default();
        for text in &options.require {
            all.require(text, layout, &record.columns)
                .or_else(|error| if is_final { Err(error) } else { Ok(()) })?;
        }
        if let Some((earlier, change)) = options.near.as_ref().zip(options.max_change) {
            let event = record.classes.as_ref().map(|classes| &classes.negative);
            if let Some(label) = event.filter(|&label| is_final && earlier.event.as_ref() == Some(label)) {
                return Err(Error::Invalid(format!(
                    "the earlier model's effects are on the chance of \"{label}\"; put that last in --class-order \
                     (class_order in Python)"
                )));
            }
            all.stay_near(earlier, change, layout, &record.columns)?;
        }
        Ok(all)
    }

    fn require(&mut self, text: &str, layout: &Layout, columns: &Columns) -> Result<()> {
        let (rows, effects) = require::parse_effects(text, true)?;
        let shown = |Effect { column: name, level }: &Effect| {
            let column = columns.find(name).map_err(|error| error.to_string())?;
            let spot = layout.terms[column].axes[0]
                .find(level)
                .map_err(|cause| format!("of \"{name}\", {cause}"))?;
            Ok(own_effect(layout, column, spot, layout.terms[column].axes[0].base_spot()))
        };
        let effects = effects.iter().map(shown).collect::<Result<Vec<_>, String>>();
        let effects = effects.map_err(|cause| Error::Requirement { text: text.into(), cause })?;
        let rule = self.open(RuleKind::Requirement, text.trim().into());
        for row in rows {
            let terms =
                row.terms.iter().flat_map(|&(effect, factor)| scaled(effects[effect].clone(), factor));
            self.rows.push((rule, Requirement { terms: collected(terms.collect()), ..row }));
        }
        Ok(())
    }

    fn stay_near(&mut self, earlier: &Tariff, change: f64, layout: &Layout, columns: &Columns) -> Result<()> {
        let old_terms = earlier.terms()?;
        let old_column = |axis: &Axis| earlier.columns.find(&columns.name(axis.column)).ok();
        let mut is_matched = vec![false; old_terms.len()];
        for (at, term) in layout.terms.iter().enumerate() {
            let is_same = |old: &Term| {
                let holds = |axis| old_column(axis).is_some_and(|column| old.axis(column).is_some());
                old.axes.len() == term.axes.len() && term.axes.iter().all(holds)
            };
            let name = term.name(columns);
            let Some(found) = old_terms.iter().position(is_same) else {
                self.warnings
                    .push(format!("the earlier model has no term \"{name}\", so its relativities are free"));
                continue;
            };
            let old = &old_terms[found];
            let old_axes: Vec<&Axis> =
                term.axes.iter().filter_map(|axis| old.axis(old_column(axis)?)).collect();
            is_matched[found] = true;
            self.hold_term((layout, at, columns), (old, &old_axes), change)?;
        }
        ensure!(
            is_matched.contains(&true),
            "the earlier model has none of these columns: it has {}",
            earlier.columns.excerpt()
        );
        for (old, _) in old_terms.iter().zip(is_matched).filter(|pair| !pair.1) {
            let name = old.name(&earlier.columns);
            self.warnings
                .push(format!("the earlier model's term \"{name}\" is dropped, whatever change that makes"));
        }
        Ok(())
    }

    /// `old_axes` are those of the `old` term, in the order of the new one's.
    fn hold_term(
        &mut self,
        (layout, at, columns): (&Layout, usize, &Columns),
        (old, old_axes): (&Term, &[&Axis]),
        change: f64,
    ) -> Result<()> {
        let (term, name) = (&layout.terms[at], layout.terms[at].name(columns));
        let mut each = Vec::new();
        for (new, old) in term.axes.iter().zip(old_axes) {
            let (places, lost) = places(new, old, &columns.name(new.column))?;
            self.warnings.extend(lost.filter(|_| term.axes.len() == 1));
            each.push(places);
        }
        let sizes: Vec<usize> = each.iter().map(Vec::len).collect();
        let length = if term.axes[0].base.is_some() { 4 } else { term.width() };
        let entries = sizes.iter().fold(length as f64, |entries, &size| entries * size as f64);
        memory::check(PER_ENTRY * entries, format_args!("limiting the change of \"{name}\" without a base"))?;

        let base = term.axes[0].base_spot();
        let at_base = match base.and(term.axes[0].base.as_ref()) {
            Some(base) => {
                let wrong =
                    |cause| Error::Invalid(format!("the base of \"{name}\" in the earlier model: {cause}"));
                let spot = old_axes[0].find(base).map_err(wrong)?;
                old.at(|_| spot)
            }
            None => 0.0,
        };
        let within = format!("within {}% of the earlier model", (100.0 * change) as f32);
        let rule = self.open(RuleKind::Change, format!("{name} {within}"));
        for index in 0..sizes.iter().product() {
            let place: Vec<&Place> =
                each.iter().zip(unravel(index, &sizes)).map(|(places, at)| &places[at]).collect();
            let spots: Vec<Spot> = place.iter().map(|place| place.1).collect();
            let old_spot = |column| place[old_axes.iter().take_while(|axis| axis.column != column).count()].2;
            let terms = if let [spot] = spots[..] {
                own_effect(layout, at, spot, base)
            } else {
                cell(layout, at, &spots)
            };
            let [lower, upper] = [-change, change].map(|share| old.at(old_spot) - at_base + share.ln_1p());
            let words: Vec<&str> = place.iter().map(|place| &place.0[..]).collect();
            let text = format!("{name} at {} {within}", words.join(", "));
            self.rows.push((rule, Requirement { text, terms, lower, upper }));
        }
        Ok(())
    }
}

/// The values at which two tariffs must be close for them to be so at all that both know, and a warning of any that the
/// `new` one has lost.
fn places(new: &Axis, old: &Axis, name: &str) -> Result<(Vec<Place>, Option<String>)> {
    let cycle =
        |axis: &Axis| if let Scale::Cycle { knots, end } = &axis.scale { Some(end - knots[0]) } else { None };
    ensure!(
        new.is_numeric() == old.is_numeric()
            && cycle(new).zip(cycle(old)).is_none_or(|(new, old)| new == old),
        "\"{name}\" cannot be compared with the earlier model's: it must hold numbers in both or categories in both, \
         and keep the length of any cycle"
    );
    // Between neighbouring corners, the difference of the two is linear.
    let corners = |axis: &Axis| match &axis.scale {
        Scale::Bins { edges } => edges.iter().flat_map(|&edge| [edge.next_down(), edge]).collect(),
        _ => axis.knots().unwrap_or_default().to_vec(),
    };
    let reaches = |axis: &Axis, number: f64| {
        corners(axis).iter().any(|&it| it <= number) && corners(axis).iter().any(|&it| it >= number)
    };
    // The outer bins are open, so they may have held the rows of any code.
    let rates = |axis: &Axis, code: f64| axis.knots().is_none() || reaches(axis, code);
    let mut numbers = [corners(new), corners(old)].concat();
    // A code beyond a curve's range is no value of that curve.
    numbers.retain(|&number| {
        ![new, old].into_iter().any(|axis| axis.specials.contains(&number) && !reaches(axis, number))
    });
    // A single bin has no corner.
    numbers.extend((numbers.is_empty() && new.is_numeric()).then_some(0.0));
    numbers.sort_unstable_by(f64::total_cmp);
    numbers.dedup_by(|a, b| {
        [new, old].iter().all(|axis| axis.locate(Spot::Number(*a)) == axis.locate(Spot::Number(*b)))
    });
    let on_curve = |number: f64| {
        let spot = Spot::Number(number);
        let node =
            if new.knots().is_some() { Node::Knot(number, new.kind) } else { new.node(new.locate(spot).0) };
        (node.to_string(), spot, spot)
    };
    let mut places: Vec<Place> = numbers.into_iter().map(on_curve).collect();

    for (at, &code) in new.specials.iter().enumerate() {
        if !old.specials.contains(&code) && rates(old, code) {
            places.push((new.node(new.count() + at).to_string(), Spot::Special(at), Spot::Number(code)));
        }
    }

    let (spots, mut lost) = (old.spots_on(new), Vec::new());
    for (node, spot) in spots.into_iter().enumerate().skip(if old.is_numeric() { old.count() } else { 0 }) {
        match spot {
            spot @ (Spot::Level(_) | Spot::Special(_) | Spot::Missing)
                if new.locate(spot).0 < new.fitted() =>
            {
                places.push((old.node(node).to_string(), spot, old.spot(node)));
            }
            Spot::Number(code) if reaches(new, code) => {
                places.push((old.node(node).to_string(), spot, old.spot(node)));
            }
            _ => lost.push(old.node(node).to_string()),
        }
    }
    let warning = (!lost.is_empty()).then(|| {
        let lost = Columns::Named(lost).excerpt();
        format!("\"{name}\" no longer has an effect of its own at {lost}, so the change there is not limited")
    });
    Ok((places, warning))
}

fn scaled(combination: Combination, factor: f64) -> impl Iterator<Item = (usize, f64)> {
    combination.into_iter().map(move |(col, value)| (col, factor * value))
}

/// A term under one combination for each axis that `along` gives one for, and averaged over the others.
fn margin(layout: &Layout, at: usize, along: impl Fn(usize, &Axis) -> Option<Combination>) -> Combination {
    let term = &layout.terms[at];
    let each = term
        .axes
        .iter()
        .enumerate()
        .map(|(place, axis)| along(place, axis).unwrap_or_else(|| axis.average()));
    product(&term.fitted_sizes(), each)
        .into_iter()
        .map(|(index, share)| (layout.starts[at] + index, share))
        .collect()
}

/// The effect of a column's own term at `spot`: the model there less that at any `base`, averaged over the other columns.
fn own_effect(layout: &Layout, column: usize, spot: Spot, base: Option<Spot>) -> Combination {
    let mut entries = Vec::new();
    for at in (0..layout.terms.len()).filter(|&at| layout.terms[at].axis(column).is_some()) {
        for (spot, sign) in [(Some(spot), 1.0), (base, -1.0)] {
            let along = |_, axis: &Axis| {
                spot.filter(|_| axis.column == column).map(|spot| axis.combine(&[(spot, 1.0)]))
            };
            entries.extend(scaled(margin(layout, at, along), sign));
        }
    }
    collected(entries)
}

/// The effect of a lattice at one spot of each axis, which is what its margins leave.
fn cell(layout: &Layout, at: usize, spots: &[Spot]) -> Combination {
    let at_spots = |is_held: &dyn Fn(usize) -> bool| {
        margin(layout, at, |place, axis| is_held(place).then(|| axis.combine(&[(spots[place], 1.0)])))
    };
    let margins = (0..spots.len()).flat_map(|own| scaled(at_spots(&|place| place == own), -1.0));
    let mean = scaled(at_spots(&|_| false), spots.len() as f64 - 1.0);
    collected(at_spots(&|_| true).into_iter().chain(margins).chain(mean).collect())
}

//! What the options ask of each column's term.

use crate::error::{Result, ensure};
use crate::wire::{Columns, Scale, ShapeOptions};

/// The kind of a numeric column's term.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Form {
    #[default]
    Curve,
    Line,
    Cycle([f64; 2]),
    Bins,
}

#[derive(Clone, Debug, Default)]
pub struct Plan<'a> {
    pub form: Form,
    /// The most knots or bins.
    pub most: Option<usize>,
    /// The inner knots or edges.
    pub breaks: Option<&'a [f64]>,
    /// Without them, codes are detected.
    pub specials: Option<&'a [f64]>,
    pub base: Option<&'a str>,
    /// What it is asked for that only numbers can have.
    pub numeric: Option<&'static str>,
}

impl<'a> Plan<'a> {
    pub fn all(options: &'a ShapeOptions, columns: &Columns) -> Result<Vec<Self>> {
        let most = options.knots.iter().rfind(|knots| knots.0.is_none()).map(|knots| knots.1);
        let mut plans = vec![Self { most, ..Self::default() }; columns.count()];
        let lines = options.linear.iter().map(|name| (name, Form::Line, "line"));
        let cycles = options.cyclic.iter().map(|(name, ends)| (name, Form::Cycle(*ends), "cycle"));
        let bins = options.binned.iter().map(|name| (name, Form::Bins, "bins"));
        for (name, form, word) in lines.chain(cycles).chain(bins) {
            let plan = &mut plans[columns.find(name.trim())?];
            ensure!(
                [Form::Curve, form].contains(&plan.form),
                "\"{name}\" can be only one of linear, cyclic and binned"
            );
            (plan.form, plan.numeric) = (form, Some(word));
        }
        for (name, breaks) in &options.breaks {
            let plan = &mut plans[columns.find(name.trim())?];
            ensure!(plan.breaks.replace(breaks).is_none(), "\"{name}\" is given breaks twice");
            ensure!(plan.form != Form::Line, "\"{name}\" is linear, so it has no breaks");
            if let Form::Cycle([start, end]) = plan.form {
                let are_inside = breaks.iter().all(|point| (start..=end).contains(point));
                ensure!(are_inside, "the breaks of \"{name}\" must lie in its cycle, from {start} to {end}");
            }
            plan.numeric = plan.numeric.or(Some("knots or breaks"));
        }
        for (name, count) in options.knots.iter().filter_map(|knots| Some((knots.0.as_ref()?, knots.1))) {
            let plan = &mut plans[columns.find(name.trim())?];
            ensure!(
                plan.breaks.is_none(),
                "\"{name}\" is given both breaks and a number of knots; leave one out"
            );
            ensure!(plan.form != Form::Line, "\"{name}\" is linear, so it has no knots");
            (plan.most, plan.numeric) = (Some(count), plan.numeric.or(Some("knots or breaks")));
        }
        for (name, codes) in &options.special {
            let plan = &mut plans[columns.find(name.trim())?];
            ensure!(plan.specials.replace(codes).is_none(), "\"{name}\" is given special codes twice");
            plan.numeric = plan.numeric.or(Some("special codes"));
        }
        for (name, base) in &options.base {
            ensure!(
                plans[columns.find(name.trim())?].base.replace(base).is_none(),
                "\"{name}\" is given two bases"
            );
        }
        // Relativities compare only from the same base and codes, and steps only at the same edges.
        for earlier in options.near.iter() {
            for axis in earlier.terms.iter().take(earlier.columns.count()).flat_map(|(term, _)| &term.axes) {
                let Ok(column) = columns.find(&earlier.columns.name(axis.column)) else { continue };
                let plan = &mut plans[column];
                plan.base = plan.base.or(axis.base.as_deref());
                plan.specials = plan.specials.or(Some(&axis.specials[..]).filter(|codes| !codes.is_empty()));
                if let Scale::Bins { edges } = &axis.scale
                    && plan.is_open()
                {
                    plan.breaks = Some(edges);
                }
            }
        }
        Ok(plans)
    }

    /// Whether it has bins whose edges are yet to be chosen.
    pub fn is_open(&self) -> bool {
        self.form == Form::Bins && self.breaks.is_none()
    }
}

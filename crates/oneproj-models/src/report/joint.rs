//! A model of several scores as text.

use std::io::{self, Write};

use super::parts::{role_facts, write_binding};
use super::text::{counted, exact, printable, rounded, write_pairs};
use super::{linear, run, shape};
use crate::fit::{Joint, Recorded};
use crate::model::Model;
use crate::wire::{Joining, Links};

/// What the model is.
pub fn facts(joint: &Joint<Model>) -> Vec<(&'static str, String)> {
    let (record, Links { constraints, binding }) = (joint.record(), joint.links);
    let mut facts = match &joint.parts()[0] {
        Model::Linear(first) => linear::facts(first),
        Model::Shape(first) => shape::facts(first),
        Model::Metric(_) | Model::Joint(_) => Vec::new(),
    };
    facts.retain(|fact| ["model", "l2", "rows"].contains(&fact.0));
    if let Model::Linear(first) = &joint.parts()[0] {
        facts.extend(Some(first.options().l1).filter(|&l1| l1 > 0.0).map(|l1| ("l1", exact(l1))));
    }
    let (loss, scores) = match joint.joining() {
        Joining::Quantiles { .. } => {
            (format!("quantile {}", joint.names().join(", ")), "one for each quantile")
        }
        Joining::Classes => ("logistic".into(), "one for each class; the probabilities are their softmax"),
        Joining::OrderedClasses => {
            ("logistic".into(), "the log-odds of each class against the one before it")
        }
    };
    facts.extend([("loss", loss), ("scores", format!("{}, {scores}", joint.parts().len()))]);
    if let (&Joining::Quantiles { everywhere, .. }, 1..) = (joint.joining(), constraints) {
        let place = if everywhere { "at every input" } else { "within the ranges of the training columns" };
        let pairs = counted(joint.parts().len() - 1, "pair");
        facts.push(("order", format!("holds {place}; binds for {binding} of {pairs} of neighbours")));
    }
    facts.extend(role_facts(&record.roles, record.classes.as_ref()));
    facts
}

pub(super) fn write(out: &mut dyn Write, joint: &Joint<Model>, listed: usize) -> io::Result<()> {
    write_pairs(
        out,
        "",
        &[facts(joint), run::of_model(&joint.record().report, &joint.record().history)].concat(),
    )?;
    for (name, part) in joint.names().iter().zip(joint.parts()).take(listed) {
        writeln!(out, "\n== Score {}", printable(name))?;
        let (binding, rows) = match part {
            Model::Linear(model) => {
                linear::write_weights(out, model, listed)?;
                (model.binding(), model.multipliers().len())
            }
            Model::Shape(model) => {
                writeln!(out, "\nIntercept: {}", rounded(model.intercept(), 6))?;
                shape::write_terms(out, model, listed)?;
                (model.binding(), model.multipliers().len())
            }
            Model::Metric(_) | Model::Joint(_) => continue,
        };
        if rows > 0 {
            write_binding(out, binding, rows, listed)?;
        }
    }
    match joint.parts().len().saturating_sub(listed) {
        0 => Ok(()),
        more => writeln!(out, "\nAnd {}, which --all lists.", counted(more, "more score")),
    }
}

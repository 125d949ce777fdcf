//! What the rules of a tariff cost, in words.

use std::io::{self, Write};

use oneproj::Link;

use super::parts::write_list;
use super::text::{counted, rounded};
use crate::shape::{RuleCost, RuleKind, ShapeModel};

/// A deviance below this is the solver's tolerance, and no cost.
const NOTHING: f64 = 5e-3;

/// Each rule with what it costs, and then the cost of all together.
pub fn lines(model: &ShapeModel) -> Vec<(String, String)> {
    let (summary, link) = (model.summary(), model.options().loss.link());
    let each = summary.rules.iter().map(|rule| (rule.text.clone(), describe(rule, link)));
    let total = summary.cost_of_rules.map(|cost| {
        let cost = if cost < NOTHING && link != Link::Identity { "nothing".into() } else { rounded(cost, 3) };
        ("all rules together".into(), format!("add {cost} to the penalised deviance"))
    });
    each.chain(total).collect()
}

pub(super) fn write(out: &mut dyn Write, model: &ShapeModel, listed: usize) -> io::Result<()> {
    if model.summary().rules.is_empty() {
        return Ok(());
    }
    writeln!(out, "\nRules:")?;
    write_list(out, lines(model).into_iter(), listed)
}

fn describe(&RuleCost { kind, binding, price, .. }: &RuleCost, link: Link) -> String {
    let (room, rate) = match link {
        Link::Log => ("1%", 0.01 * price.abs()),
        Link::Logit => ("1% in the odds", 0.01 * price.abs()),
        Link::Identity | Link::Sign => ("unit", price.abs()),
    };
    let saving = format!("saves deviance at a rate of {}", rounded(rate, 3));
    let place = match kind {
        RuleKind::Balance if binding == 0 || (rate < NOTHING && link != Link::Identity) => {
            return "holds at no cost".into();
        }
        RuleKind::Balance => {
            let way = if price > 0.0 { "higher" } else { "lower" };
            return format!("binds; a {way} total {saving} per {room}");
        }
        _ if binding == 0 => return "does not bind, and costs nothing".into(),
        RuleKind::Requirement => String::new(),
        RuleKind::Change => format!(" at {binding} of its relativities"),
        RuleKind::Rows => format!(" in {}", counted(binding, "row")),
        RuleKind::Parity => format!(" for {} of groups", counted(binding, "pair")),
    };
    format!("binds{place}; loosening it {saving} per {room}")
}

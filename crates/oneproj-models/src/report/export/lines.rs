//! A tariff as one line for each effect, which the CSV file and the workbook share.

use crate::shape::Node;
use crate::wire::{Axis, Scale, Term};

/// Where a line lies along one axis.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub axis: &'a Axis,
    pub node: Node<'a>,
    /// How a row comes to this node, in one word.
    pub kind: &'static str,
}

/// For each line of a term, the position of its effect and its places. If cycles are to be `closed`, the end of each
/// repeats the effects of its start.
pub fn of(term: &Term, closed: bool) -> Vec<(usize, Vec<Place<'_>>)> {
    term.axes.iter().fold(vec![(0, Vec::new())], |outer, axis| {
        let mut own: Vec<_> = (0..axis.size()).map(|node| (node, place(axis, node))).collect();
        if let (&Scale::Cycle { end, .. }, true) = (&axis.scale, closed) {
            own.insert(axis.count(), (0, Place { axis, node: Node::Knot(end, axis.kind), kind: "end" }));
        }
        let extend = |(index, places): &(usize, Vec<_>)| {
            Vec::from_iter(
                own.iter()
                    .map(|&(node, place)| (index * axis.size() + node, [places, &[place][..]].concat())),
            )
        };
        outer.iter().flat_map(extend).collect()
    })
}

fn place(axis: &Axis, index: usize) -> Place<'_> {
    let node = axis.node(index);
    let kind = match (node, &axis.scale) {
        (Node::Knot(..), &Scale::Knots { straight: [below, above], .. })
            if (below && index == 0) || (above && index + 1 == axis.count()) =>
        {
            "straight"
        }
        (Node::Knot(..), Scale::Cycle { .. }) => "cyclic",
        (Node::Knot(..), _) => "knot",
        (Node::Bin(..), _) => "bin",
        (Node::Special(..), _) => "special",
        (Node::Level(_), _) => "level",
        (Node::Missing, _) => "missing",
        (Node::Unseen, _) => "unseen",
    };
    Place { axis, node, kind }
}

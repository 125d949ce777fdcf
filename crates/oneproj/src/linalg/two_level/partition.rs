//! The coordinates of each term, and the coarse functions through which other terms see it.

use crate::linalg::{Matrix, SparseRows};

/// The coarse functions of all terms. Their dense factor then takes a few milliseconds. A large model, whose steps take
/// longer too, may have one for so many coordinates, within the range.
const BUDGET: [usize; 2] = [500, 1000];
const COORDINATES_EACH: usize = 4;
/// Lattices overlap their columns' own terms, which takes this width to resolve, and is worth this larger budget.
const WITH_LATTICES: [usize; 2] = [24, 2000];
/// The widths up to which a term may keep all its coordinates. The first that meets the budget is taken.
const WIDTHS: [usize; 12] = [256, 128, 64, 48, 32, 24, 16, 8, 6, 4, 2, 1];
/// The most coarse functions along one side of a term that is wider.
const MOST_ALONG: usize = 64;
/// The coarse grid of a lattice has a node for each so much of that width.
const WIDTH_PER_CELL: f64 = 4.0;

/// One side of a term's table.
#[derive(Clone, Copy, Debug)]
pub struct Side {
    /// The number of nodes.
    pub nodes: usize,
    /// So many of the first are in order, and neighbours among them are alike.
    pub ordered: usize,
}

pub struct Block {
    pub columns: Vec<usize>,
    /// A row for each of those, and a column for each coarse function. They need not be independent.
    pub coarse: Matrix<'static>,
}

pub struct Partition {
    pub(super) blocks: Vec<Block>,
    /// The block of each coordinate, and its place in that.
    pub(super) places: Vec<(usize, usize)>,
}

impl Partition {
    /// For `terms` with these columns and sides, among `dim` coordinates. Any other coordinate is a term by itself.
    pub fn new<'t>(terms: impl Iterator<Item = (&'t [usize], &'t [Side])> + Clone, dim: usize) -> Self {
        let count = |width: usize| -> usize {
            terms
                .clone()
                .map(|(_, sides)| products(sides, width).iter().map(|it| size(it)).sum::<usize>())
                .sum()
        };
        let budget = (dim / COORDINATES_EACH).clamp(BUDGET[0], BUDGET[1]);
        let has_lattices = terms.clone().any(|(_, sides)| sides.len() > 1);
        let fits = |&width: &usize| {
            count(width) <= if has_lattices && width <= WITH_LATTICES[0] { WITH_LATTICES[1] } else { budget }
        };
        let width = WIDTHS.into_iter().find(fits).unwrap_or(1);
        let block =
            |columns: &[usize], sides| Block { columns: columns.to_vec(), coarse: coarse(sides, width) };
        let mut blocks: Vec<Block> = terms.map(|(columns, sides)| block(columns, sides)).collect();
        let mut is_free = vec![true; dim];
        blocks.iter().flat_map(|block| &block.columns).for_each(|&col| is_free[col] = false);
        blocks.extend((0..dim).filter(|&col| is_free[col]).map(|col| block(&[col], &[])));
        let mut places = vec![(0, 0); dim];
        for (at, block) in blocks.iter().enumerate() {
            block.columns.iter().enumerate().for_each(|(place, &col)| places[col] = (at, place));
        }
        Self { blocks, places }
    }
}

/// Functions along one side: hats on some of its ordered nodes and one for each other node, or else a constant.
#[derive(Clone, Copy)]
struct Hats {
    side: Side,
    /// `None` for the constant.
    knots: Option<usize>,
}

impl Hats {
    /// With so many `knots`, unless the nodes that have no order are more than `most`.
    fn new(side: Side, knots: usize, most: usize) -> Self {
        let fits = side.nodes - side.ordered <= most && knots > 1;
        Self { side, knots: fits.then_some(knots.min(side.ordered)) }
    }

    fn count(self) -> usize {
        self.knots.map_or(1, |knots| knots + self.side.nodes - self.side.ordered)
    }

    /// The functions that are not zero at a node, with their values there.
    fn at(self, node: usize) -> Vec<(usize, f64)> {
        match self.knots {
            None => vec![(0, 1.0)],
            Some(knots) if node >= self.side.ordered => vec![(knots + node - self.side.ordered, 1.0)],
            Some(knots) => {
                let span = (self.side.ordered - 1).max(1);
                let (below, rest) = (node * (knots - 1) / span, node * (knots - 1) % span);
                let along = rest as f64 / span as f64;
                [(below, 1.0 - along), (below + 1, along)][..1 + usize::from(rest > 0)].to_vec()
            }
        }
    }
}

fn size(product: &[Hats]) -> usize {
    product.iter().map(|hats| hats.count()).product()
}

/// The coarse functions of a term, as some products of one set for each side.
///
/// A lattice has its margins, which the columns' own terms can stand in for, and a coarse grid.
fn products(sides: &[Side], width: usize) -> Vec<Vec<Hats>> {
    let each = |hats: &dyn Fn(usize, Side) -> Hats| -> Vec<Hats> {
        sides.iter().enumerate().map(|(at, &side)| hats(at, side)).collect()
    };
    let (whole, along) = (each(&|_, side| Hats::new(side, usize::MAX, usize::MAX)), width.min(MOST_ALONG));
    let margin = |own: usize| each(&|at, side| Hats::new(side, if at == own { along } else { 1 }, along));
    let mut parts: Vec<_> = (0..sides.len()).map(margin).collect();
    if sides.len() > 1 {
        let knots =
            ((width as f64 / WIDTH_PER_CELL).powf((sides.len() as f64).recip()).round() as usize).max(2);
        parts.push(each(&|_, side| Hats::new(side, knots, 2 * knots)));
    }
    let is_narrow = size(&whole) <= width.max(parts.iter().map(|it| size(it)).sum());
    if is_narrow || sides.is_empty() { vec![whole] } else { parts }
}

fn coarse(sides: &[Side], width: usize) -> Matrix<'static> {
    let (products, mut rows) = (products(sides, width), SparseRows::default());
    let along = |hats: &Hats| Vec::from_iter((0..hats.side.nodes).map(|node| hats.at(node)));
    let values: Vec<Vec<_>> = products.iter().map(|product| product.iter().map(along).collect()).collect();
    let (nodes, mut entries, mut next) =
        (sides.iter().map(|side| side.nodes).product(), Vec::new(), Vec::new());
    for index in 0..nodes {
        let mut first = 0;
        for (product, values) in products.iter().zip(&values) {
            let mut stride: usize = nodes;
            entries.push((0, 1.0));
            for (hats, values) in product.iter().zip(values) {
                stride /= hats.side.nodes;
                for (col, value) in entries.drain(..) {
                    let own = values[index / stride % hats.side.nodes].iter();
                    next.extend(own.map(|&(at, share)| (col * hats.count() + at, value * share)));
                }
                std::mem::swap(&mut entries, &mut next);
            }
            entries.drain(..).for_each(|(col, value)| rows.push(first + col, value));
            first += size(product);
        }
        rows.end_rows(index + 1);
    }
    rows.finish(products.iter().map(|it| size(it)).sum())
}

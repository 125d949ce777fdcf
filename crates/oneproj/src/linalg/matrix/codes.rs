//! A design of interpolated tables, stored as small integer codes (after Wood, Li, Shaddick and Augustin 2017).
//!
//! A row has a node on each axis, and lies some fraction of the way to the next. That takes 1 to 9 bytes for an axis that
//! any number of tables share, where compressed rows take 12 for each corner of each table. Nothing is rounded.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use faer::Mat;

use super::{Matrix, SparseRows};
use crate::error::{Result, ensure};
use crate::linalg::vector::{is_finite, vectorised};

/// The rows that are expanded at once.
const BLOCK: usize = 64;
/// The edges of all tables that the cross-products hold at once: 5 MB.
const PANEL_EDGES: usize = 1 << 18;
/// More sums than this of two tables would not stay in any cache.
const MOST_SUMS: usize = 1 << 18;
/// An addition to memory waits for the last one to the same place. So rows take turns among copies of the sums, if each sum
/// then still has this many.
const COPIES: usize = 4;
const ROWS_PER_SUM: usize = 4;

/// Where each row lies on one axis.
#[derive(Debug, PartialEq)]
pub struct Positions {
    nodes: Nodes,
    /// Empty if every row lies on its node.
    fractions: Vec<f64>,
    size: usize,
    knots: usize,
}

#[derive(Debug, PartialEq)]
enum Nodes {
    Few(Vec<u8>),
    Many(Vec<u32>),
}

/// The columns from `start` on, one for each combination of its axes' nodes. The last axis runs fastest.
///
/// A row lies in a cell of the table. That is seen as parallel *edges* along the inner axis, each with two columns.
#[derive(Clone, Debug, PartialEq)]
struct Table {
    start: usize,
    width: usize,
    /// Each with its stride. The inner one is the last that has fractions, and a constant has none at all.
    inner: Option<(usize, usize)>,
    outer: Vec<(usize, usize)>,
    edges: usize,
    /// For each of its columns, the two of the edge that begins there.
    ends: Vec<[usize; 2]>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Codes {
    rows: usize,
    cols: usize,
    axes: Vec<Positions>,
    tables: Arc<[Table]>,
    /// For the methods that read single rows.
    expanded: OnceLock<Matrix<'static>>,
}

/// The edges of some rows in one table: the first column of each, within the table, and the entries at both its ends.
#[derive(Default)]
struct Edges {
    firsts: Vec<u32>,
    entries: Vec<[f64; 2]>,
}

/// Of the ends of one edge with those of another. They never straddle a line of the cache.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Products([f64; 4]);

impl Positions {
    /// From each row's node and fraction, on an axis of `size` nodes. The first of those are so many `knots`, and the last
    /// knot is followed by the first. Fails with the first row that has no such node.
    pub fn new(
        size: usize,
        knots: usize,
        rows: impl ExactSizeIterator<Item = (usize, f64)>,
    ) -> Result<Self, usize> {
        let (count, mut stray) = (rows.len(), None);
        let mut fractions = Vec::new();
        let nodes = rows.enumerate().map(|(row, (node, fraction))| {
            if fraction != 0.0 {
                if fractions.is_empty() {
                    fractions = vec![0.0; count];
                }
                fractions[row] = fraction;
            }
            if node >= size {
                stray.get_or_insert(row);
            }
            node
        });
        let nodes = match size <= 1 << u8::BITS {
            true => Nodes::Few(nodes.map(|node| node as u8).collect()),
            false => Nodes::Many(nodes.map(|node| node as u32).collect()),
        };
        stray.map_or(Ok(Self { nodes, fractions, size, knots: knots.min(size) }), Err)
    }

    fn len(&self) -> usize {
        match &self.nodes {
            Nodes::Few(nodes) => nodes.len(),
            Nodes::Many(nodes) => nodes.len(),
        }
    }

    fn is_interpolated(&self) -> bool {
        !self.fractions.is_empty()
    }

    #[inline(always)]
    fn after(&self, node: usize) -> usize {
        if node + 1 < self.knots { node + 1 } else { 0 }
    }

    fn select(&self, rows: impl Iterator<Item = usize> + Clone) -> Self {
        let nodes = match &self.nodes {
            Nodes::Few(nodes) => Nodes::Few(rows.clone().map(|row| nodes[row]).collect()),
            Nodes::Many(nodes) => Nodes::Many(rows.clone().map(|row| nodes[row]).collect()),
        };
        let fractions =
            if self.is_interpolated() { rows.map(|row| self.fractions[row]).collect() } else { Vec::new() };
        Self { nodes, fractions, ..*self }
    }

    /// Visits the place of each of `rows` among them, with the one or two nodes around it and their shares.
    #[inline(always)]
    fn for_each(&self, rows: Range<usize>, mut visit: impl FnMut(usize, &[(usize, f64)])) {
        macro_rules! over {
            ($nodes:expr) => {{
                let nodes = $nodes[rows.clone()].iter().map(|&node| node as usize).enumerate();
                if self.is_interpolated() {
                    for ((at, node), &fraction) in nodes.zip(&self.fractions[rows]) {
                        visit(at, &[(node, 1.0 - fraction), (self.after(node), fraction)]);
                    }
                } else {
                    for (at, node) in nodes {
                        visit(at, &[(node, 1.0)]);
                    }
                }
            }};
        }
        match &self.nodes {
            Nodes::Few(nodes) => over!(nodes),
            Nodes::Many(nodes) => over!(nodes),
        }
    }
}

impl Codes {
    pub fn new(
        (rows, cols): (usize, usize),
        axes: Vec<Positions>,
        tables: &[(usize, Vec<usize>)],
    ) -> Result<Self> {
        let are_sound = axes.iter().all(|axis| axis.len() == rows && is_finite(&axis.fractions));
        ensure!(are_sound, "each axis of a design needs a finite position for each of its {rows} rows");
        let (mut laid, mut end) = (Vec::new(), 0);
        for &(start, ref own) in tables {
            let (mut outer, mut width) = (Vec::new(), 1);
            for &axis in own.iter().rev() {
                outer.push((axis, width));
                width *= axes[axis].size;
            }
            ensure!(end <= start && start + width <= cols, "a design's tables must follow each other");
            let inner = outer.iter().position(|&(axis, _)| axes[axis].is_interpolated());
            let inner = (!outer.is_empty()).then(|| outer.remove(inner.unwrap_or(0)));
            let edges = 1 << outer.iter().filter(|&&(axis, _)| axes[axis].is_interpolated()).count();
            let far = |col: usize| {
                inner.map_or(col, |(axis, stride)| {
                    let node = col / stride % axes[axis].size;
                    col + axes[axis].after(node) * stride - node * stride
                })
            };
            let ends = (0..width).map(|col| [start + col, start + far(col)]).collect();
            laid.push(Table { start, width, inner, outer, edges, ends });
            end = start + width;
        }
        Ok(Self { rows, cols, axes, tables: laid.into(), expanded: OnceLock::new() })
    }

    /// The most entries of a row.
    pub fn row_length(&self) -> usize {
        let is_paired =
            |table: &Table| table.inner.is_some_and(|(axis, _)| self.axes[axis].is_interpolated());
        self.tables.iter().map(|table| table.edges << usize::from(is_paired(table))).sum()
    }

    /// The edges of a row. Its cross-products take one update for each pair of them.
    pub fn edges(&self) -> usize {
        self.tables.iter().map(|table| table.edges).sum()
    }

    /// The columns that a row can have entries in.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.tables.iter().flat_map(|table| table.start..table.start + table.width)
    }

    fn select(&self, rows: impl ExactSizeIterator<Item = usize> + Clone) -> Self {
        let axes = self.axes.iter().map(|axis| axis.select(rows.clone())).collect();
        Self {
            rows: rows.len(),
            cols: self.cols,
            axes,
            tables: self.tables.clone(),
            expanded: OnceLock::new(),
        }
    }

    /// Some of its `rows`, still as codes.
    pub fn gathered(&self, rows: impl ExactSizeIterator<Item = usize> + Clone) -> Matrix<'static> {
        let empty = Matrix::empty(rows.len());
        Matrix { cols: self.cols, codes: Some(self.select(rows).into()), ..empty }
    }

    /// Visits each edge of `rows` in a table: the row's place among them, and its columns within the table with their entries.
    #[inline(always)]
    fn for_each_edge(
        &self,
        table: &Table,
        rows: Range<usize>,
        mut visit: impl FnMut(usize, &[(usize, f64)]),
    ) {
        let Some((inner, stride)) = table.inner else {
            return (0..rows.len()).for_each(|at| visit(at, &[(0, 1.0)]));
        };
        if table.outer.is_empty() {
            return self.axes[inner].for_each(rows, visit);
        }
        for edge in 0..table.edges {
            for first in (0..rows.len()).step_by(BLOCK) {
                let block = rows.start + first..rows.end.min(rows.start + first + BLOCK);
                let (mut bases, mut sides) = ([(0, 1.0); BLOCK], edge);
                for &(axis, stride) in &table.outer {
                    let axis = &self.axes[axis];
                    axis.for_each(
                        block.clone(),
                        #[inline(always)]
                        |at, ends| {
                            let (node, share) = if sides % 2 == 0 { ends[0] } else { ends[ends.len() - 1] };
                            bases[at] = (bases[at].0 + node * stride, bases[at].1 * share);
                        },
                    );
                    sides >>= usize::from(axis.is_interpolated());
                }
                self.axes[inner].for_each(
                    block,
                    #[inline(always)]
                    |at, ends| {
                        let end = |(node, share)| (bases[at].0 + node * stride, bases[at].1 * share);
                        visit(first + at, &[end(ends[0]), end(ends[ends.len() - 1])][..ends.len()]);
                    },
                );
            }
        }
    }

    /// Visits each entry of `rows`, with the row's place among them and the column. Some entries are zero.
    #[inline(always)]
    pub fn for_each_entry(&self, rows: Range<usize>, mut visit: impl FnMut(usize, usize, f64)) {
        for table in &*self.tables {
            self.for_each_edge(
                table,
                rows.clone(),
                #[inline(always)]
                |at, ends| ends.iter().for_each(|&(col, value)| visit(at, table.start + col, value)),
            );
        }
    }

    /// As [`Matrix::dot_rows`].
    pub fn dot_rows(&self, rows: Range<usize>, vector: &[f64], out: &mut [f64]) {
        let out = &mut out[..rows.len()];
        out.fill(0.0);
        for table in &*self.tables {
            let own = &vector[table.start..][..table.width];
            self.for_each_edge(
                table,
                rows.clone(),
                #[inline(always)]
                |at, ends| out[at] += ends.iter().map(|&(col, value)| value * own[col]).sum::<f64>(),
            );
        }
    }

    /// As [`Matrix::add_rows`].
    pub fn add_rows(&self, rows: Range<usize>, factors: &[f64], sum: &mut [f64]) {
        let (factors, mut sums) = (&factors[..rows.len()], Vec::new());
        for table in &*self.tables {
            if COPIES * ROWS_PER_SUM * table.width > rows.len() {
                let own = &mut sum[table.start..][..table.width];
                self.for_each_edge(
                    table,
                    rows.clone(),
                    #[inline(always)]
                    |at, ends| ends.iter().for_each(|&(col, value)| own[col] += factors[at] * value),
                );
                continue;
            }
            sums.clear();
            sums.resize(table.width, [[0.0; 2]; COPIES]);
            let own = &mut sums[..];
            self.for_each_edge(
                table,
                rows.clone(),
                #[inline(always)]
                |at, ends| {
                    let (factor, sums) = (factors[at], &mut own[ends[0].0][at % COPIES]);
                    sums.iter_mut().zip(ends).for_each(|(sum, end)| *sum += factor * end.1);
                },
            );
            for (copies, ends) in sums.iter().zip(&table.ends) {
                (0..2).for_each(|end| sum[ends[end]] += copies.iter().map(|copy| copy[end]).sum::<f64>());
            }
        }
    }

    /// All rows, compressed.
    pub fn expanded(&self) -> &Matrix<'static> {
        self.expanded.get_or_init(|| self.scaled(|_| 1.0))
    }

    /// The chosen `rows`, each times its factor, compressed.
    pub fn compressed(&self, rows: &[(usize, f64)]) -> Matrix<'static> {
        self.select(rows.iter().map(|row| row.0)).scaled(|at| rows[at].1)
    }

    fn scaled(&self, factor: impl Fn(usize) -> f64) -> Matrix<'static> {
        let length = self.row_length();
        let (mut matrix, mut entries) =
            (SparseRows::with_capacity(self.rows, self.rows * length), vec![(0, 0.0); BLOCK * length]);
        for first in (0..self.rows).step_by(BLOCK) {
            let (rows, mut counts) = (first..self.rows.min(first + BLOCK), [0; BLOCK]);
            self.for_each_entry(rows.clone(), |at, col, value| {
                entries[at * length + counts[at]] = (col, value);
                counts[at] += usize::from(value != 0.0);
            });
            for (at, row) in rows.enumerate() {
                let (entries, factor) = (&mut entries[at * length..][..counts[at]], factor(row));
                // Only the last segment of a cycle leaves them out of order.
                entries.sort_by_key(|entry| entry.0);
                matrix.push_row(entries.iter().map(|&(col, value)| (col, factor * value)));
            }
        }
        matrix.finish(self.cols)
    }

    /// Adds the lower triangle of `R' R` to `lower`, where `R` has the chosen `rows`, each times its factor. It ends early
    /// unless it may `proceed`.
    ///
    /// For each pair of tables, the four products of two edges are summed by their first columns, in one vector
    /// instruction and within the first cache. Only those sums are then spread over the matrix.
    pub fn add_gram(&self, rows: &[(usize, f64)], lower: &mut Mat<f64>, proceed: impl Fn() -> bool) {
        let panels = (rows.len() * self.edges()).div_ceil(PANEL_EDGES).max(1);
        let mut tables: Vec<_> = self.tables.iter().map(|table| (Edges::default(), &table.ends)).collect();
        let mut sums = Vec::new();
        for rows in rows.chunks(rows.len().div_ceil(panels).max(1)).take_while(|_| proceed()) {
            let chosen = self.select(rows.iter().map(|row| row.0));
            for (table, (Edges { firsts, entries }, _)) in self.tables.iter().zip(&mut tables) {
                firsts.resize(table.edges * rows.len(), 0);
                entries.resize(firsts.len(), [0.0; 2]);
                let mut slots = firsts.iter_mut().zip(entries);
                chosen.for_each_edge(
                    table,
                    0..rows.len(),
                    #[inline(always)]
                    |at, ends| {
                        if let Some((first, entries)) = slots.next() {
                            let far = ends.get(1).map_or(0.0, |end| end.1);
                            (*first, *entries) =
                                (ends[0].0 as u32, [rows[at].1 * ends[0].1, rows[at].1 * far]);
                        }
                    },
                );
            }
            for (at, (one, one_ends)) in tables.iter().enumerate() {
                for (other, other_ends) in &tables[at..] {
                    let (width, cells) = (other_ends.len(), one_ends.len() * other_ends.len());
                    let updates = one.firsts.len() * other.firsts.len() / rows.len();
                    if cells > updates.min(MOST_SUMS) {
                        let place = |_, first, second| (first as usize, second as usize);
                        one.for_each_product(other, rows.len(), place, |(first, second), products| {
                            spread(lower, one_ends[first], &other_ends[second..=second], &[products]);
                        });
                        continue;
                    }
                    let copies = if COPIES * ROWS_PER_SUM * cells <= updates { COPIES } else { 1 };
                    sums.clear();
                    sums.resize(copies * cells, Products::default());
                    one.sum_products(
                        other,
                        rows.len(),
                        [width as u32, cells as u32 * u32::from(copies > 1)],
                        &mut sums,
                    );
                    for (sums, &ends) in sums.chunks_exact(width).zip(one_ends.iter().cycle()) {
                        spread(lower, ends, other_ends, sums);
                    }
                }
            }
        }
    }
}

/// Adds the `sums` of the products of one edge with `others`, as far as they lie in the `lower` triangle.
#[inline(always)]
fn spread(lower: &mut Mat<f64>, one: [usize; 2], others: &[[usize; 2]], sums: &[Products]) {
    for (end, col) in one.into_iter().enumerate() {
        let column = lower.col_as_slice_mut(col);
        for (other, Products(sums)) in others.iter().zip(sums) {
            for (&row, &sum) in other.iter().zip(&sums[2 * end..]).filter(|pair| *pair.0 >= col) {
                column[row] += sum;
            }
        }
    }
}

impl Edges {
    /// Visits the products of each pair of edges that share one of so many `rows`, with the `place` that follows from that
    /// row and their first columns. Places are found a block at a time, which vectorises.
    #[inline(always)]
    fn for_each_product<P: Copy + Default>(
        &self,
        other: &Self,
        rows: usize,
        place: impl Fn(u32, u32, u32) -> P,
        mut visit: impl FnMut(P, Products),
    ) {
        let mut places = [P::default(); BLOCK];
        for one in (0..self.firsts.len()).step_by(rows) {
            for two in (0..other.firsts.len()).step_by(rows) {
                for first in (0..rows).step_by(BLOCK) {
                    let [own, others] = [one, two].map(|edge| edge + first..edge + rows.min(first + BLOCK));
                    let firsts = self.firsts[own.clone()].iter().zip(&other.firsts[others.clone()]);
                    for (row, (slot, (&first, &second))) in places.iter_mut().zip(firsts).enumerate() {
                        *slot = place(row as u32, first, second);
                    }
                    for ((&place, &[a, b]), &[c, d]) in
                        places.iter().zip(&self.entries[own]).zip(&other.entries[others])
                    {
                        visit(place, Products([a * c, a * d, b * c, b * d]));
                    }
                }
            }
        }
    }

    /// The `strides` are those of this table's columns among the `sums`, and of the copies.
    fn sum_products(&self, other: &Self, rows: usize, strides: [u32; 2], sums: &mut [Products]) {
        vectorised(
            #[inline(always)]
            move || {
                self.for_each_product(
                    other,
                    rows,
                    #[inline(always)]
                    move |row, first, second| row % COPIES as u32 * strides[1] + first * strides[0] + second,
                    #[inline(always)]
                    move |place, Products(products)| {
                        let Products(sum) = &mut sums[place as usize];
                        *sum = std::array::from_fn(|at| sum[at] + products[at]);
                    },
                );
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::context::Context;
    use crate::linalg::vector::{difference, max_abs};

    /// A curve with a missing value, a cycle, a few levels and many, in tables of up to three axes.
    #[test]
    fn codes_act_as_the_matrix_that_they_stand_for() {
        let sides = [(6, 5, true), (4, 4, true), (3, 0, false), (300, 0, false)];
        let own =
            [vec![0], vec![1], vec![2], vec![3], vec![0, 1], vec![1, 2], vec![2, 0], vec![1, 2, 0], vec![]];
        for rows in [1, 70, 700] {
            let mut random = Context::new(rows as u64, 1).unwrap();
            let places = sides.map(|(size, knots, has_fractions)| {
                let place = |_| {
                    let node = random.index(size);
                    (node, if has_fractions && node < knots { random.uniform() } else { 0.0 })
                };
                (0..rows).map(place).collect::<Vec<_>>()
            });
            let (mut tables, mut entries, mut cols) = (Vec::new(), Vec::new(), 0);
            for axes in &own {
                for (row, places) in (0..rows).map(|row| (row, places.each_ref().map(|axis| axis[row]))) {
                    let corners = axes.iter().fold(vec![(0, 1.0)], |corners, &axis| {
                        let ((size, knots, _), (node, along)) = (sides[axis], places[axis]);
                        let ends = [(node, 1.0 - along), ((node + 1) % knots.max(1), along)];
                        let split =
                            |(col, share): (usize, f64)| ends.map(|end| (col * size + end.0, share * end.1));
                        corners.into_iter().flat_map(split).collect()
                    });
                    entries.extend(corners.into_iter().map(|(col, share)| (row, cols + col, share)));
                }
                tables.push((cols, axes.clone()));
                cols += axes.iter().map(|&axis| sides[axis].0).product::<usize>();
            }
            let axes = sides.iter().zip(&places);
            let axes =
                axes.map(|(side, places)| Positions::new(side.0, side.1, places.iter().copied()).unwrap());
            let codes = Codes::new((rows, cols), axes.collect(), &tables).unwrap();
            let plain = Matrix::from_triplets(rows, cols, entries).unwrap();

            let vector: Vec<f64> = (0..cols.max(rows)).map(|_| random.normal()).collect();
            let terms: Vec<_> = (0..rows).step_by(2).map(|row| (row, vector[row])).collect();
            let (mut found, mut wanted) = (vec![0.0; vector.len()], vec![0.0; vector.len()]);
            codes.dot_rows(0..rows, &vector, &mut found);
            plain.dot_rows(0..rows, &vector, &mut wanted);
            codes.add_rows(rows / 2..rows, &vector, &mut found);
            plain.add_rows(rows / 2..rows, &vector, &mut wanted);
            codes.expanded().add_gram_product(&vector, &mut found);
            plain.add_gram_product(&vector, &mut wanted);
            assert!(max_abs(difference(&found, &wanted)) < 1e-10);

            let (mut found, mut wanted) = (Mat::zeros(cols, cols), Mat::zeros(cols, cols));
            codes.add_gram(&terms, &mut found, || true);
            plain.scaled_rows(&terms).add_gram(&mut wanted);
            assert!((found - wanted).norm_max() < 1e-10);
        }
    }

    #[test]
    fn a_row_beyond_the_nodes_is_named() {
        assert_eq!(Positions::new(2, 0, [(1, 0.0), (2, 0.0)].into_iter()), Err(1));
    }
}

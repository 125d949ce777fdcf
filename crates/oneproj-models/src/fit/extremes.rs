//! The constraints that keep one score above another at all inputs.
//!
//! The difference of two scores is itself a model, and a sum of parts that vary independently. Its least value is the
//! sum of theirs. So each part gets an auxiliary coordinate that lies below it at each of its vertices, and those
//! coordinates and the intercept add up to zero or more.

use oneproj::Matrix;

use crate::error::Result;

/// A linear combination of a score's coordinates.
type Combination = Vec<(usize, f64)>;

/// The inputs at which a score can be least.
#[derive(Default)]
pub(crate) struct Extremes {
    /// For each part of the score, its value at each of its vertices.
    pub parts: Vec<Vec<Combination>>,
    /// The slope of the score along each direction in which it runs on for ever.
    pub rays: Vec<Combination>,
    /// The coordinate of any intercept.
    pub intercept: Option<usize>,
}

/// The least and the greatest entry of each column, among the rows that have any weight.
pub(crate) fn ranges(design: &Matrix, rows: impl Iterator<Item = usize>) -> Vec<[f64; 2]> {
    let (mut ranges, mut stored) =
        (vec![[f64::INFINITY, f64::NEG_INFINITY]; design.cols()], vec![0; design.cols()]);
    let mut count = 0;
    for row in rows {
        count += 1;
        for (col, value) in design.row(row).entries() {
            (ranges[col], stored[col]) = (widest(ranges[col], [value; 2]), stored[col] + 1);
        }
    }
    let each = ranges.into_iter().zip(stored);
    each.map(|(range, stored)| if stored < count { widest(range, [0.0; 2]) } else { range }).collect()
}

pub(crate) fn widest(one: [f64; 2], other: [f64; 2]) -> [f64; 2] {
    [one[0].min(other[0]), one[1].max(other[1])]
}

impl Extremes {
    /// Rows that are not negative where the upper of each two `neighbours` is nowhere below the lower, over so many
    /// scores of this `width` and then the auxiliary coordinates. The last of each pair's rows is its total.
    ///
    /// With a `centre`, the intercept's coordinate is the score there.
    pub fn links(
        &self,
        neighbours: &[[usize; 2]],
        (scores, width): (usize, usize),
        centre: Option<&[f64]>,
    ) -> Result<Matrix<'static>> {
        let (mut entries, mut row, mut floor) = (Vec::new(), 0, scores * width);
        for &[lower, upper] in neighbours {
            let mut push = |own: &[(usize, f64)], floors: Combination| {
                for &(col, value) in own {
                    entries.extend([(row, upper * width + col, value), (row, lower * width + col, -value)]);
                }
                entries.extend(floors.into_iter().map(|(col, value)| (row, col, value)));
                row += 1;
            };
            let first = floor;
            for vertices in &self.parts {
                let shift = centre.map_or(Vec::new(), |centre| shift(vertices, centre));
                vertices.iter().for_each(|vertex| push(&[&vertex[..], &shift].concat(), vec![(floor, -1.0)]));
                floor += 1;
            }
            self.rays.iter().for_each(|ray| push(ray, Vec::new()));
            push(
                self.intercept.map(|col| (col, 1.0)).as_slice(),
                (first..floor).map(|col| (col, 1.0)).collect(),
            );
        }
        Ok(Matrix::from_triplets(row, floor, entries)?)
    }

    /// How far the `upper` score must rise for no rounding of either to put it below the `lower`.
    pub fn shortfall(&self, lower: &[f64], upper: &[f64]) -> f64 {
        let slight = (self.parts.len() + 2) as f64 * f64::EPSILON;
        let margin = |vertex: &Combination| {
            let each = vertex.iter().map(|&(col, value)| (value * lower[col], value * upper[col]));
            each.map(|(lower, upper)| upper - lower - slight * (upper.abs() + lower.abs())).sum::<f64>()
        };
        let parts =
            self.parts.iter().map(|vertices| vertices.iter().map(margin).fold(f64::INFINITY, f64::min));
        (-parts.chain(self.intercept.map(|col| margin(&vec![(col, 1.0)]))).sum::<f64>()).max(0.0)
    }
}

/// Minus a part's value at `centre`.
fn shift(vertices: &[Combination], centre: &[f64]) -> Combination {
    let mut columns: Vec<usize> = vertices.iter().flatten().map(|entry| entry.0).collect();
    columns.dedup();
    columns.into_iter().filter(|&col| centre[col] != 0.0).map(|col| (col, -centre[col])).collect()
}

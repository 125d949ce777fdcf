//! What is known of the distances between rows: comparisons of two, or of one with a threshold.

use crate::error::{Error, Result, ensure};
use crate::linalg::Matrix;

/// Two rows, the lower first.
pub(super) type Edge = [u32; 2];

/// Stands for [`Tuples::THRESHOLD`] in a comparison, and sorts after every real edge.
pub(super) const FIXED: Edge = [u32::MAX; 2];

/// The distance along `near` should be less than that along `far`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Comparison {
    pub near: Edge,
    pub far: Edge,
    pub weight: f64,
}

/// Weighted triplets or labelled pairs of rows. Each has a *margin*, which should be large.
#[derive(Clone, Debug)]
pub struct Tuples {
    /// Their weights are positive and sum to one.
    pub(super) comparisons: Vec<Comparison>,
    /// The rows of the data that they index.
    pub(super) rows: usize,
}

impl Tuples {
    /// The squared distance that parts similar pairs from the others. The loss of a similar pair
    /// can fall no further than that of this margin, so it must be several times the losses' bend.
    pub const THRESHOLD: f64 = 8.0;

    /// `[anchor, positive, negative]`, with the margin `d(anchor, negative) - d(anchor, positive)`.
    /// An [`Error::Row`] counts tuples.
    pub fn triplets(rows: usize, triplets: &[[usize; 3]], weights: Option<&[f64]>) -> Result<Self> {
        Self::new(rows, triplets.len(), weights, |at| {
            let [anchor, positive, negative] = triplets[at];
            Ok((edge(rows, anchor, positive)?, edge(rows, anchor, negative)?))
        })
    }

    /// Two rows and whether they are similar. The margin is `THRESHOLD - d` if so, and else its negative.
    pub fn pairs(rows: usize, pairs: &[([usize; 2], bool)], weights: Option<&[f64]>) -> Result<Self> {
        let tuples = Self::new(rows, pairs.len(), weights, |at| {
            let ([first, second], is_similar) = pairs[at];
            let edge = edge(rows, first, second)?;
            Ok(if is_similar { (edge, FIXED) } else { (FIXED, edge) })
        })?;
        let has = |is_similar| tuples.comparisons.iter().any(|pair| (pair.far == FIXED) == is_similar);
        ensure!(has(true), "no pair is similar; a metric needs both similar and dissimilar pairs");
        ensure!(has(false), "every pair is similar; a metric needs both similar and dissimilar pairs");
        Ok(tuples)
    }

    fn new(
        rows: usize,
        count: usize,
        weights: Option<&[f64]>,
        edges: impl Fn(usize) -> Result<(Edge, Edge), String>,
    ) -> Result<Self> {
        ensure!(count > 0, "there are no tuples");
        ensure!(rows.max(2 * count) < u32::MAX as usize, "the limits are 2^32 rows and 2^31 tuples");
        let given = weights.map_or(count, <[f64]>::len);
        ensure!(given == count, "there are {given} weights for {count} tuples");
        let mut comparisons = Vec::with_capacity(count);
        for row in 0..count {
            let (near, far) = edges(row).map_err(|cause| Error::Row { row, cause })?;
            let weight = weights.map_or(1.0, |weights| weights[row]);
            if !(weight >= 0.0 && weight.is_finite()) {
                let cause = format!("the weight is {weight}; it must be finite and not negative");
                return Err(Error::Row { row, cause });
            }
            comparisons.push(Comparison { near, far, weight });
        }
        Self::weighed(rows, comparisons).ok_or_else(|| Error::Invalid("every weight is zero".into()))
    }

    fn weighed(rows: usize, mut comparisons: Vec<Comparison>) -> Option<Self> {
        comparisons.retain(|comparison| comparison.weight > 0.0);
        let most = comparisons.iter().map(|comparison| comparison.weight).reduce(f64::max)?;
        let total: f64 = comparisons.iter().map(|comparison| comparison.weight / most).sum();
        comparisons.iter_mut().for_each(|comparison| comparison.weight = comparison.weight / most / total);
        Some(Self { comparisons, rows })
    }

    /// Fails unless they were made for as many rows as `features` has.
    pub fn check(&self, features: &Matrix) -> Result<()> {
        ensure!(
            self.rows == features.rows(),
            "the tuples are for {} rows, but there are {}",
            self.rows,
            features.rows()
        );
        Ok(())
    }

    /// How many have any weight.
    pub fn count(&self) -> usize {
        self.comparisons.len()
    }

    /// How many hold two identical rows of `features`, and so cannot mean what they say under any metric.
    pub fn degenerate(&self, features: &Matrix) -> usize {
        let entries = |row: u32| features.row(row as usize).nonzeros();
        let are_same = |[first, second]: Edge| [first, second] != FIXED && entries(first).eq(entries(second));
        let others = |near: Edge, far: Edge| match (near, far) {
            ([a, p], [b, n]) | ([a, p], [n, b]) | ([p, a], [b, n]) | ([p, a], [n, b]) if a == b => [p, n],
            _ => FIXED,
        };
        let is_degenerate =
            |&&Comparison { near, far, .. }: &&_| [near, far, others(near, far)].into_iter().any(are_same);
        self.comparisons.iter().filter(is_degenerate).count()
    }

    /// The rows that occur, in order.
    pub(crate) fn used_rows(&self) -> Vec<usize> {
        let edges = self.comparisons.iter().flat_map(|comparison| [comparison.near, comparison.far]);
        let mut is_used = vec![false; self.rows];
        edges.filter(|&edge| edge != FIXED).flatten().for_each(|row| is_used[row as usize] = true);
        (0..self.rows).filter(|&row| is_used[row]).collect()
    }

    /// The weighted mean of the squared distances that should be small, and of those that should be large.
    pub(crate) fn mean_distances(&self, points: &Matrix) -> [f64; 2] {
        const MOST_READ: usize = 20_000;
        let (mut sums, mut difference) = ([[0.0; 2]; 2], vec![0.0; points.cols()]);
        for comparison in self.spread(MOST_READ) {
            for (sums, edge) in
                sums.iter_mut().zip([comparison.near, comparison.far]).filter(|side| side.1 != FIXED)
            {
                let distance = squared_length(edge, points, &mut difference);
                *sums = [sums[0] + comparison.weight * distance, sums[1] + comparison.weight];
            }
        }
        sums.map(|[distance, weight]| if weight > 0.0 { distance / weight } else { 0.0 })
    }

    /// The distance between `points` that calls the greatest weight of these pairs rightly, halfway between two
    /// of their own or else clear of them all. `None` for triplets, or if all pairs are equally far apart.
    pub fn best_threshold(&self, points: &Matrix) -> Option<f64> {
        let mut difference = vec![0.0; points.cols()];
        let measure = |&Comparison { near, far, weight }| {
            let (edge, gain) = match (near, far) {
                (edge, FIXED) => (edge, weight),
                (FIXED, edge) => (edge, -weight),
                _ => return None,
            };
            Some((squared_length(edge, points, &mut difference).sqrt(), gain))
        };
        let mut pairs: Vec<_> = self.comparisons.iter().map(measure).collect::<Option<_>>()?;
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (mut best, mut most, mut gained) = (None, f64::NEG_INFINITY, 0.0);
        for &[(distance, gain), (next, _)] in pairs.array_windows() {
            gained += gain;
            if distance < next && next.is_finite() && gained > most {
                (best, most) = (Some(distance.midpoint(next)), gained);
            }
        }
        let (mut best, first, last) = (best?, pairs.first()?, pairs.last()?);
        for (threshold, gained) in [(first.0 / 2.0, 0.0), (last.0 * 2.0, gained + last.1)] {
            if threshold.is_normal() && gained > most {
                (best, most) = (threshold, gained);
            }
        }
        Some(best)
    }

    /// At most `most` of them, from all over the list. The golden ratio keeps out of step with any pattern in it.
    pub(super) fn spread(&self, most: usize) -> impl Iterator<Item = Comparison> {
        const GOLDEN: f64 = 0.618_033_988_749_895;
        let count = self.count();
        let place = move |at: usize| {
            if count <= most { at } else { ((at as f64 * GOLDEN).fract() * count as f64) as usize }
        };
        (0..count.min(most)).map(move |at| self.comparisons[place(at)])
    }

    /// Those that touch no row with `is_held_out`, and those that are about such a row. `None` if either is empty.
    pub(crate) fn split(&self, is_held_out: &[bool]) -> Option<(Self, Self)> {
        let touches = |edge: Edge| edge != FIXED && edge.iter().any(|&row| is_held_out[row as usize]);
        let part = |keep: &dyn Fn(&Comparison) -> bool| {
            Self::weighed(self.rows, self.comparisons.iter().copied().filter(keep).collect())
        };
        let fitted = part(&|tuple| !touches(tuple.near) && !touches(tuple.far))?;
        // A triplet's two edges meet in its anchor, and a pair has only one.
        let is_new =
            |tuple: &Comparison| [tuple.near, tuple.far].iter().all(|&edge| edge == FIXED || touches(edge));
        Some((fitted, part(&is_new)?))
    }

    /// Whether these are pairs.
    pub fn are_pairs(&self) -> bool {
        self.comparisons[0].near.max(self.comparisons[0].far) == FIXED
    }
}

/// `zeros` has one for each column, and is left so.
pub(crate) fn squared_length(edge: [u32; 2], points: &Matrix, zeros: &mut [f64]) -> f64 {
    let [first, second] = edge.map(|row| points.row(row as usize));
    first.add_to(1.0, zeros);
    second.add_to(-1.0, zeros);
    first.entries().chain(second.entries()).map(|(col, _)| std::mem::take(&mut zeros[col]).powi(2)).sum()
}

fn edge(rows: usize, first: usize, second: usize) -> Result<Edge, String> {
    match first.max(second) {
        beyond if beyond >= rows => {
            Err(format!("index {beyond} is out of range: the data has {rows} rows, counted from 0"))
        }
        higher => Ok([first.min(second) as u32, higher as u32]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_threshold_may_lie_clear_of_every_pair() {
        let points = Matrix::dense(4, 1, vec![0.0, 1.0, 2.0, 3.0]).unwrap();
        let threshold = |similar: [bool; 3]| {
            let pairs = [1, 2, 3].map(|row| ([0, row], similar[row - 1]));
            Tuples::pairs(4, &pairs, Some(&[2.0, 1.0, 2.0])).unwrap().best_threshold(&points)
        };
        assert_eq!(threshold([true, true, false]), Some(2.5));
        assert_eq!(threshold([true, false, true]), Some(6.0));
        assert_eq!(threshold([false, true, false]), Some(0.5));
    }
}

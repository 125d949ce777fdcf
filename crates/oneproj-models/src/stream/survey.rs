//! The first pass: what must be known of the rows before a problem can be posed.

use oneproj::stream::Scoring;
use oneproj::{Context, Loss};
use serde::{Deserialize, Serialize};

use super::chunk::Chunk;
use super::question::Question;
use crate::classes::Classes;
use crate::columns::Columns;
use crate::error::{Error, Result, ensure};
use crate::linear::check_memory;
use crate::response::{Roles, Targets};
use crate::shape::{ShapeOptions, Tally};

#[derive(Serialize, Deserialize)]
pub(crate) struct Survey {
    /// What the response is checked against. Without one it is not looked at.
    pub loss: Option<Loss>,
    /// The number of columns of a LIBSVM file, if that is known.
    pub width: Option<usize>,
    /// Of a shape model, which needs to know the values of each column.
    pub shapes: Option<ShapeOptions>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Stock {
    /// The rows that have any weight.
    pub rows: usize,
    pub columns: Option<Columns>,
    pub roles: Roles,
    /// While only one label has been seen, it is both.
    pub classes: Option<Classes>,
    /// A typical row of the first chunk, under the columns of that.
    pub centre: Option<(Columns, Vec<f64>)>,
    pub tallies: Vec<Tally>,
}

impl Question for Survey {
    const NAME: &str = "survey";
    type Answer = Stock;

    fn add(&self, chunk: &Chunk, stock: &mut Stock, _: &mut Context) -> Result<()> {
        let (own, targets) = (chunk.columns(), &chunk.response.targets);
        own.closed(self.width)?;
        let (earlier, earlier_rows) = (stock.columns.clone(), stock.rows);
        stock.meet(own, &chunk.response.roles())?;
        if let Some(loss) = self.loss {
            targets.check(chunk.rows())?;
            if loss.is_classification() {
                stock.meet_labels(
                    Classes::of(targets, None).map_or([targets.label(0)].into(), Classes::labels),
                );
            }
            chunk.encoded(loss, stock)?;
        }
        let weights = chunk.response.weights.as_ref().map(|weights| &*weights.values);
        stock.rows +=
            weights.map_or(chunk.rows(), |weights| weights.iter().filter(|&&weight| weight > 0.0).count());
        if let Some(options) = &self.shapes {
            // The rows so far hold zeros in any LIBSVM column that is new.
            let columns = stock.columns()?.closed(self.width)?;
            let frame = chunk.frame(&columns)?;
            let mut tallies = vec![Tally::of_zeros(earlier_rows); columns.count()];
            let offset = earlier.map_or(Ok(0), |earlier| earlier.offset_in(&columns))?;
            tallies.iter_mut().skip(offset).zip(stock.tallies.drain(..)).for_each(|(new, old)| *new = old);
            Tally::add_frame(&mut tallies, &frame, weights, options)?;
            stock.tallies = tallies;
            return Ok(());
        }
        if stock.centre.is_none() {
            // The centre is as long as the weights, and is made before any problem is posed.
            check_memory(own.count())?;
            stock.centre = Some((own.clone(), Scoring::centre_of(&chunk.matrix(own)?)?));
        }
        Ok(())
    }

    fn merge(&self, stock: &mut Stock, later: Stock) -> Result<()> {
        let Some(columns) = &later.columns else { return Ok(()) };
        stock.meet(columns, &later.roles)?;
        later.classes.into_iter().try_for_each(|classes| stock.expect(classes.labels()))?;
        stock.rows += later.rows;
        stock.centre = stock.centre.take().or(later.centre);
        Tally::merge_each(&mut stock.tallies, later.tallies, columns)
    }
}

impl Stock {
    pub fn columns(&self) -> Result<&Columns> {
        self.columns
            .as_ref()
            .ok_or_else(|| Error::Invalid("there are no rows, or every weight is zero".into()))
    }

    /// The label of all rows so far, if a classifier has seen no other.
    pub fn lone_label(&self) -> Option<&String> {
        self.classes
            .as_ref()
            .filter(|classes| classes.negative == classes.positive)
            .map(|classes| &classes.positive)
    }

    /// Fails unless a classifier has both its labels.
    pub fn check_classes(&self) -> Result<()> {
        self.lone_label().map_or(Ok(()), |label| Classes::of(&targets(vec![label.clone()]), None).map(drop))
    }

    /// Just the rows, and what [encoding](Chunk::encoded) needs.
    pub fn terms(&self) -> Self {
        Self { rows: self.rows, roles: self.roles.clone(), classes: self.classes.clone(), ..Self::default() }
    }

    /// Takes note of `labels`, and fails if that makes three.
    pub fn expect(&mut self, labels: Vec<String>) -> Result<()> {
        self.meet_labels(labels.clone());
        let encoded = self.classes.as_ref().map(|classes| classes.encode(&targets(labels)));
        encoded.transpose().map(drop).map_err(Error::without_row)
    }

    /// Keeps the first two labels. Encoding finds any third.
    fn meet_labels(&mut self, labels: Vec<String>) {
        let all = [self.classes.take().map(Classes::labels).unwrap_or_default(), labels].concat();
        let lone = all.first().map(|label| Classes { negative: label.clone(), positive: label.clone() });
        self.classes = lone.map(|lone| Classes::of(&targets(all), None).unwrap_or(lone));
    }

    fn meet(&mut self, columns: &Columns, roles: &Roles) -> Result<()> {
        let Some(known) = &self.columns else {
            (self.columns, self.roles) = (Some(columns.clone()), roles.clone());
            return Ok(());
        };
        let parts = |roles: &Roles| [roles.offset.is_some(), roles.exposure.is_some()];
        ensure!(
            parts(roles) == parts(&self.roles),
            "an offset or an exposure must come with all rows or with none"
        );
        self.columns = Some(known.union(columns)?);
        Ok(())
    }
}

fn targets(labels: Vec<String>) -> Targets<'static> {
    Targets::Text { codes: (0..labels.len() as u32).collect(), levels: labels.into() }
}

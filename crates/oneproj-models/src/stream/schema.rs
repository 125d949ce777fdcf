//! The first pass: what must be known of the rows before a problem can be posed.

use oneproj::stream::Scoring;
use oneproj::{Context, Loss};

use super::source::MapReduce;
use crate::data::{Chunk, Inputs, Targets, counted, merge_types};
use crate::error::{Error, Result, ensure};
use crate::linear::check_memory;
use crate::wire::{Classes, Columns, InferSchema, LevelCounts, Moments, Roles, Schema, Tally};

impl MapReduce for InferSchema {
    type Answer = Schema;

    fn add(&self, chunk: &Chunk, schema: &mut Schema, _: &mut Context) -> Result<()> {
        let (own, targets) = (chunk.columns(), &chunk.response.targets);
        own.closed(self.width)?;
        let (earlier, earlier_rows) = (schema.columns.clone(), schema.rows);
        schema.meet(own, &chunk.response.roles())?;
        merge_types(&mut schema.types, &chunk.shown_types(), own)?;
        schema.meet_order(&chunk.response.class_order)?;
        let counts = chunk.response.checked_counts(chunk.rows())?;
        let weights = counts.as_deref();
        if self.loss.is_classification() {
            let lone = counted(chunk.rows(), weights).take(1).map(|row| targets.label(row)).collect();
            let own = Classes::of(targets, weights, None, self.loss).map_or(lone, |classes| classes.labels());
            schema.meet_labels(own, self.loss);
        }
        chunk.encoded(self.loss, &schema.roles, schema.classes.as_ref())?;
        schema.rows += counted(chunk.rows(), weights).count();
        if let Some(options) = &self.shapes {
            // The rows so far hold zeros in any LIBSVM column that is new.
            let columns = schema.columns()?.closed(self.width)?;
            let frame = chunk.frame(&columns)?;
            let mut tallies = vec![Tally::of_zeros(earlier_rows); columns.count()];
            let offset = earlier.map_or(Ok(0), |earlier| earlier.offset_in(&columns))?;
            tallies.iter_mut().skip(offset).zip(schema.tallies.drain(..)).for_each(|(new, old)| *new = old);
            Tally::add_frame(&mut tallies, &frame, weights, options)?;
            schema.tallies = tallies;
            return Ok(());
        }
        // These are as long as the weights, and are made before any problem is posed.
        check_memory(own.count())?;
        let mut levels = LevelCounts::default();
        let is_frame = matches!(chunk.inputs, Inputs::Frame(_));
        let numbers = if is_frame || !self.categorical.is_empty() || !schema.levels.is_empty() {
            ensure!(own.first_index().is_none(), "the columns of a LIBSVM file cannot be categorical");
            let frame = chunk.frame(own)?;
            levels = LevelCounts::of(&frame, weights, &self.categorical, &schema.levels)?;
            levels.without_categories(&frame)?
        } else {
            chunk.matrix(own)?
        };
        schema.levels.merge(levels, earlier.is_none(), own)?;
        if schema.centre.is_none() {
            schema.centre = Some((own.clone(), Scoring::centre_of(&numbers)?));
        }
        if self.wants_moments {
            schema.moments.get_or_insert_default().merge(Moments::of(&numbers, own, weights));
        }
        Ok(())
    }

    fn merge(&self, schema: &mut Schema, later: Schema) -> Result<()> {
        let Some(columns) = &later.columns else { return Ok(()) };
        let is_first = schema.columns.is_none();
        schema.meet(columns, &later.roles)?;
        schema.levels.merge(later.levels, is_first, columns)?;
        merge_types(&mut schema.types, &later.types, columns)?;
        schema.meet_order(&later.class_order)?;
        later.classes.into_iter().try_for_each(|classes| schema.expect(classes.labels(), self.loss))?;
        schema.rows += later.rows;
        schema.centre = schema.centre.take().or(later.centre);
        later.moments.into_iter().for_each(|later| schema.moments.get_or_insert_default().merge(later));
        Tally::merge_each(&mut schema.tallies, later.tallies, columns)
    }
}

impl Schema {
    pub fn columns(&self) -> Result<&Columns> {
        self.columns.as_ref().ok_or_else(no_rows)
    }

    /// The label of all rows so far, if a classifier has seen no other.
    pub fn lone_label(&self) -> Option<&String> {
        self.classes
            .as_ref()
            .filter(|classes| classes.negative == classes.positive)
            .map(|classes| &classes.positive)
    }

    /// Fails unless a classifier has at least two labels.
    pub fn check_classes(&self) -> Result<()> {
        self.lone_label().map_or(Ok(()), |label| {
            Classes::of(&targets(vec![label.clone()]), None, None, Loss::Logistic).map(drop)
        })
    }

    /// Just the rows, and what [encoding](Chunk::encoded) needs.
    pub fn response(&self) -> Self {
        Self { rows: self.rows, roles: self.roles.clone(), classes: self.classes.clone(), ..Self::default() }
    }

    /// Whether there are more than two labels.
    pub fn has_several_classes(&self) -> bool {
        self.classes.as_ref().is_some_and(|classes| classes.count() > 2)
    }

    /// Takes note of `labels`, and fails if that makes more than `loss` can take.
    pub fn expect(&mut self, labels: Vec<String>, loss: Loss) -> Result<()> {
        self.meet_labels(labels.clone(), loss);
        let encoded = self.classes.as_ref().map(|classes| classes.encode(&targets(labels), None));
        encoded.transpose().map(drop).map_err(Error::without_row)
    }

    /// Keeps the first labels, as many as `loss` can take. Encoding finds the next.
    fn meet_labels(&mut self, labels: Vec<String>, loss: Loss) {
        let all = [self.classes.as_ref().map(Classes::labels).unwrap_or_default(), labels].concat();
        let lone = |label: &String| Classes {
            negative: label.clone(),
            between: Vec::new(),
            positive: label.clone(),
        };
        let (lone, order) = (all.first().map(lone), self.class_order.as_deref());
        self.classes = lone.map(|lone| Classes::of(&targets(all), None, order, loss).unwrap_or(lone));
    }

    fn meet_order(&mut self, order: &Option<Vec<String>>) -> Result<()> {
        ensure!(
            self.rows == 0 || self.class_order == *order,
            "the class order cannot change once rows have been learned; start afresh"
        );
        self.class_order.clone_from(order);
        Ok(())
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

pub(super) fn no_rows() -> Error {
    Error::Invalid("there are no rows, or every weight is zero".into())
}

fn targets(labels: Vec<String>) -> Targets<'static> {
    Targets::Text { codes: (0..labels.len() as u32).collect(), levels: labels.into() }
}

//! A run as its oracles see it. Nothing here trusts what the solver reports of itself.

use std::ops::ControlFlow;

use oneproj::{
    Context, Cut, Direction, Objective, Progress, Projection, Result, Set, Settings, Solution, solve,
};

/// A set that notes what it is asked.
pub struct Watched<'a> {
    set: &'a mut dyn Set,
    /// `g` and `s` at each call of the oracle.
    pub cuts: Vec<(f64, Vec<f64>)>,
    /// The point given to each projection.
    pub projected: Vec<Vec<f64>>,
}

impl<'a> Watched<'a> {
    pub fn new(set: &'a mut dyn Set) -> Self {
        Self { set, cuts: Vec::new(), projected: Vec::new() }
    }
}

fn written_out(direction: Direction, dim: usize) -> Vec<f64> {
    let mut vector = vec![0.0; dim];
    direction.add_to(1.0, &mut vector);
    vector
}

impl Set for Watched<'_> {
    fn dim(&self) -> usize {
        self.set.dim()
    }

    fn oracle(&mut self, point: &[f64], context: &mut Context) -> Result<Cut<'_>> {
        let cut = self.set.oracle(point, context)?;
        self.cuts.push((cut.value, written_out(cut.subgradient, point.len())));
        Ok(cut)
    }

    fn project(&mut self, point: &mut [f64], context: &mut Context) -> Result<Projection> {
        self.projected.push(point.to_vec());
        self.set.project(point, context)
    }

    fn repair(&mut self, point: &mut [f64], context: &mut Context) -> Result<()> {
        self.set.repair(point, context)
    }

    fn violation(&mut self, point: &[f64], context: &mut Context) -> Result<f64> {
        self.set.violation(point, context)
    }

    fn is_cheap_to_project(&self) -> bool {
        self.set.is_cheap_to_project()
    }
}

/// An objective that notes `x` and `h` at each call.
struct Noted<'a>(&'a mut dyn Objective, Vec<(Vec<f64>, Vec<f64>)>);

impl Objective for Noted<'_> {
    fn dim(&self) -> usize {
        self.0.dim()
    }

    fn sample_gradient(
        &mut self,
        point: &[f64],
        batch: usize,
        context: &mut Context,
    ) -> Result<Direction<'_>> {
        let gradient = self.0.sample_gradient(point, batch, context)?;
        self.1.push((point.to_vec(), written_out(gradient, point.len())));
        Ok(gradient)
    }
}

/// Step `t`, in the paper's symbols.
pub struct Step {
    pub x: Vec<f64>,
    pub h: Vec<f64>,
    pub g: f64,
    pub s: Vec<f64>,
    /// The multiplier that the observer saw after the step.
    pub multiplier: f64,
}

pub struct Record {
    pub steps: Vec<Step>,
    pub projected: Vec<Vec<f64>>,
    pub solution: Solution,
}

impl Record {
    /// Every constant must be given, so that no pilot run calls the oracles.
    pub fn of(objective: &mut dyn Objective, set: &mut dyn Set, settings: &Settings) -> Self {
        let (mut objective, mut set, mut multipliers) =
            (Noted(objective, Vec::new()), Watched::new(set), Vec::new());
        let mut observer = |progress: &Progress| {
            multipliers.push(progress.multiplier.unwrap_or(f64::NAN));
            ControlFlow::Continue(())
        };
        let solution = solve(&mut objective, &mut set, settings, &mut observer).unwrap();
        assert_eq!([objective.1.len(), set.cuts.len()], [settings.steps.unwrap() as usize; 2]);
        let steps = objective.1.into_iter().zip(set.cuts).zip(multipliers);
        let steps = steps.map(|(((x, h), (g, s)), multiplier)| Step { x, h, g, s, multiplier }).collect();
        Self { steps, projected: set.projected, solution }
    }
}

/// The mean of the points that these steps started from.
pub fn mean(steps: &[Step]) -> Vec<f64> {
    let coordinate = |at: usize| steps.iter().map(|step| step.x[at]).sum::<f64>() / steps.len() as f64;
    (0..steps[0].x.len()).map(coordinate).collect()
}

#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], within: f64) {
    let is_close =
        found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= within);
    assert!(is_close, "{found:?} is not {expected:?}");
}

//! Runs on objectives of several scores a row: by Newton's method, after any [first-order steps](super::first_order).

use super::answer::OVERFLOW;
use super::first_order::FirstOrder;
use super::region::Region;
use super::state::Newton;
use super::trial::Halt;
use crate::context::Stopped;
use crate::error::{Result, ensure};
use crate::glm::joint::{Multinomial, Stack};
use crate::linalg::SparseRows;
use crate::objective::SecondOrder;
use crate::report::{Observer, Progress, Solution, Status};
use crate::run::{Answer, Outcome, Run, Solver};
use crate::set::Polytope;
use crate::settings::{Method, Settings};
use crate::subproblem::Constraints;

enum Phase<'a, 'o> {
    FirstOrder(Box<FirstOrder<'a>>, &'a mut Multinomial<'o>),
    Newton(Box<Newton<'a>>),
    /// The run was stopped as Newton's method began. It has the answer of any steps before that.
    Stopped(Option<Box<FirstOrder<'a>>>),
}

struct Joint<'a, 'o> {
    phase: Phase<'a, 'o>,
    constraints: &'a Constraints<'a>,
    settings: &'a Settings,
    /// The algorithm that gave way to Newton's.
    earlier: Option<&'static str>,
}

impl Stack<'_> {
    /// Minimises it over `set`, from the point `start`.
    pub fn solve(
        &mut self,
        set: &Polytope,
        start: Vec<f64>,
        settings: &Settings,
        observer: &mut dyn Observer,
    ) -> Result<Solution> {
        let (constraints, mut run) = (set.constraints().with_l1(&self.l1()), begin(settings, observer)?);
        let phase = newton(self, &constraints, settings, start, &mut run).unwrap_or(Phase::Stopped(None));
        run.drive(
            &mut Joint { phase, constraints: &constraints, settings, earlier: None },
            settings.steps,
            observer,
        )
    }
}

impl Multinomial<'_> {
    /// Minimises it from zero, with each score in `set`. The multipliers are those of each score in turn.
    pub fn solve(
        &mut self,
        set: &Polytope,
        settings: &Settings,
        observer: &mut dyn Observer,
    ) -> Result<Solution> {
        let (dim, count, l1, mut run) = (self.dim(), self.count(), self.l1(), begin(settings, observer)?);
        let whole = set.for_scores(count, dim / count, &SparseRows::default().finish(dim))?;
        let (constraints, each) =
            (whole.constraints().with_l1(&l1), set.constraints().with_l1(&l1[..l1.len() / count]));
        let phase = FirstOrder::new(self, &each, settings.tol, &mut run).and_then(|steps| match steps {
            Some(steps) => Ok(Phase::FirstOrder(steps.into(), self)),
            None => newton(self, &constraints, settings, vec![0.0; dim], &mut run),
        });
        let phase = phase.unwrap_or(Phase::Stopped(None));
        run.drive(
            &mut Joint { phase, constraints: &constraints, settings, earlier: None },
            settings.steps,
            observer,
        )
    }
}

fn begin(settings: &Settings, observer: &dyn Observer) -> Result<Run> {
    let method = settings.method;
    ensure!(method == Method::Block, "several classes or quantiles need the method block, not {method}");
    Run::new(settings, observer)
}

fn newton<'a, 'o>(
    objective: &'a mut dyn SecondOrder,
    constraints: &'a Constraints<'a>,
    settings: &Settings,
    start: Vec<f64>,
    run: &mut Run,
) -> Result<Phase<'a, 'o>, Stopped> {
    Ok(Phase::Newton(
        Newton::new(objective, Region::polytope(constraints), settings, start, false, run)?.into(),
    ))
}

impl Solver for Joint<'_, '_> {
    fn step(&mut self, run: &mut Run) -> Result<Outcome> {
        let (step, can_yield) = match &mut self.phase {
            Phase::Newton(newton) => return newton.step(run),
            Phase::FirstOrder(steps, objective) => (steps.step(objective, run), steps.can_yield()),
            Phase::Stopped(_) => (Err(Halt::Stopped), false),
        };
        Ok(match step {
            Ok(()) => Outcome::Continue,
            Err(Halt::With(status)) => Outcome::Stop(status),
            Err(Halt::Stopped) => Outcome::Stop(run.context.reason_to_stop().unwrap_or(Status::Interrupted)),
            Err(Halt::Overflow) if !can_yield => run.give_up(Status::StepLimit, OVERFLOW),
            Err(Halt::Stalled) if !can_yield => run.stall(),
            Err(Halt::Overflow | Halt::Stalled) => {
                if let Phase::FirstOrder(steps, objective) =
                    std::mem::replace(&mut self.phase, Phase::Stopped(None))
                {
                    self.earlier = Some(steps.name());
                    self.phase =
                        newton(objective, self.constraints, self.settings, steps.iterate.point.clone(), run)
                            .unwrap_or(Phase::Stopped(Some(steps)));
                }
                Outcome::Continue
            }
        })
    }

    fn progress(&self) -> Progress {
        match &self.phase {
            Phase::Newton(newton) => newton.progress(),
            Phase::FirstOrder(steps, objective) => {
                Progress { passes: objective.passes(), ..steps.progress() }
            }
            Phase::Stopped(_) => Progress::default(),
        }
    }

    fn finish(&mut self, status: Status, run: &mut Run) -> Result<Answer> {
        match &mut self.phase {
            Phase::Newton(newton) => {
                let answer = newton.finish(status, run)?;
                let names =
                    self.earlier.into_iter().chain(Some(&*answer.algorithm).filter(|name| !name.is_empty()));
                Ok(Answer { algorithm: names.collect::<Vec<_>>().join(","), ..answer })
            }
            Phase::FirstOrder(steps, _) | Phase::Stopped(Some(steps)) => Ok(steps.answer(status, run)),
            Phase::Stopped(None) => Ok(Answer::new(status.unsolved(), "newton", Vec::new())),
        }
    }
}

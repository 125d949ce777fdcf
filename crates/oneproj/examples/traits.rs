//! An objective and a set as trait objects, with a sparse subgradient, and the theorem's error bound.
//!
//! The objective is the mean of `|x_i - target_i|`, sampled a coordinate at a time. The set is `x >= 0`.
//!
//! ```text
//! cargo run --example traits
//! ```

use oneproj::{Context, Cut, Direction, Method, Objective, Projection, Result, Set, Settings, solve};

const TARGET: [f64; 3] = [0.5, -0.3, 0.2];

#[derive(Default)]
struct Deviation {
    slopes: [f64; 3],
}

impl Objective for Deviation {
    fn dim(&self) -> usize {
        TARGET.len()
    }

    fn sample_gradient(
        &mut self,
        point: &[f64],
        batch: usize,
        context: &mut Context,
    ) -> Result<Direction<'_>> {
        self.slopes.fill(0.0);
        for _ in 0..batch {
            let at = context.index(TARGET.len());
            self.slopes[at] += (point[at] - TARGET[at]).signum() / batch as f64;
        }
        Ok(Direction::Dense(&self.slopes))
    }

    fn value(&mut self, point: &[f64], _: &mut Context) -> Result<Option<f64>> {
        let total: f64 = point.iter().zip(TARGET).map(|(value, target)| (value - target).abs()).sum();
        Ok(Some(total / TARGET.len() as f64))
    }
}

/// `g(x) = -min x_i`. Its subgradient has one entry, and borrows its place from here.
#[derive(Default)]
struct Orthant {
    lowest: [u32; 1],
}

impl Set for Orthant {
    fn dim(&self) -> usize {
        TARGET.len()
    }

    fn oracle(&mut self, point: &[f64], _: &mut Context) -> Result<Cut<'_>> {
        let lowest = (0..point.len()).min_by(|&a, &b| point[a].total_cmp(&point[b])).unwrap_or(0);
        self.lowest = [lowest as u32];
        Ok(Cut::new(-point[lowest], Direction::Sparse { indices: &self.lowest, values: &[-1.0] }))
    }

    fn project(&mut self, point: &mut [f64], _: &mut Context) -> Result<Projection> {
        point.iter_mut().for_each(|value| *value = value.max(0.0));
        Ok(Projection::Exact)
    }
}

fn main() -> Result<()> {
    let mut settings = Settings::default();
    (settings.method, settings.steps, settings.radius) = (Method::PrimalDual, Some(1_000_000), Some(1.0));
    let constants = &mut settings.constants;
    constants.gradient_bound = Some(3f64.sqrt().recip());
    constants.noise = Some((2f64 / 3.0).sqrt());
    (constants.subgradient_bound, constants.constraint_bound) = (Some(1.0), Some(1.0));
    constants.sharpness = Some(3f64.sqrt().recip());

    let report = solve(&mut Deviation::default(), &mut Orthant::default(), &settings, &mut ())?.report;
    if let (Some(value), Some(bound)) =
        (report.objective, report.parameters.and_then(|used| used.error_bound))
    {
        println!("the error is {:.1e}, and the theorem allows {bound:.1e}", value - 0.1);
    }
    Ok(())
}

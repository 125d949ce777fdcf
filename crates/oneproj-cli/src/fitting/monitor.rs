//! The observer of a run: the progress bar, the trace, and Ctrl-C.

use std::io::{self, IsTerminal, Write};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use oneproj::{Observer, Progress, Report};

use super::INTERRUPTED;
use crate::failure::Result;
use crate::output::say;
use crate::text::{exact, rounded};

/// The seconds between drawings. Most fits end before the first, and show no bar at all.
const REDRAW: f64 = 0.1;

/// The bar's resolution.
const TICKS: u64 = 1000;

/// The most steps that a trace keeps, so that a run of any length traces in bounded memory.
const LONGEST_TRACE: usize = 100_000;

pub struct Monitor {
    is_interrupted: Arc<AtomicBool>,
    bar: Option<ProgressBar>,
    next_drawing: f64,
    tol: f64,
    trace: Option<Trace>,
}

/// Every `stride`-th step so far.
struct Trace {
    steps: Vec<Progress>,
    stride: u64,
}

impl Monitor {
    /// Takes over Ctrl-C for the rest of the process. Until now there was nothing to save.
    pub fn start(tol: f64, shows_bar: bool, keeps_trace: bool) -> Result<Self> {
        let is_interrupted = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&is_interrupted);
        ctrlc::set_handler(move || {
            if flag.swap(true, Ordering::Relaxed) {
                std::process::exit(INTERRUPTED.into());
            }
            say("\nStopping: the best feasible point will be saved. Press Ctrl-C again to abort.");
        })?;
        let style = ProgressStyle::with_template("{elapsed:>3} [{bar:24}] {wide_msg}")?.progress_chars("=> ");
        let bar =
            (shows_bar && io::stderr().is_terminal()).then(|| ProgressBar::new(TICKS).with_style(style));
        let trace = keeps_trace.then(|| Trace { steps: Vec::new(), stride: 1 });
        Ok(Self { is_interrupted, bar, next_drawing: REDRAW, tol, trace })
    }

    pub fn hide(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }

    fn draw(&mut self, progress: &Progress) {
        let Some(bar) = self.bar.as_ref().filter(|_| progress.seconds >= self.next_drawing) else { return };
        if self.next_drawing == REDRAW {
            // Keeps the clock going through a long step or projection.
            bar.enable_steady_tick(Duration::from_secs(1));
        }
        self.next_drawing = progress.seconds + REDRAW;
        // With no plan, the measure is the share of the wanted digits that have been won.
        let done = match progress.planned_steps {
            Some(planned) => progress.steps as f64 / planned as f64,
            None => progress.gap.map_or(0.0, |gap| gap.ln() / self.tol.ln()),
        };
        let mut message = format!("step {}", progress.steps);
        for (name, value, digits) in [("objective", progress.objective, 7), ("gap", progress.gap, 2)] {
            message.extend(value.map(|value| format!(", {name} {}", rounded(value, digits))));
        }
        bar.set_position(bar.position().max((done.min(1.0) * TICKS as f64) as u64));
        bar.set_message(message);
    }

    /// One line for each step that was kept, and a last one for the point that `report` describes.
    pub fn write_trace(&self, out: &mut dyn Write, report: &Report) -> io::Result<()> {
        let mut last = Progress::default();
        (last.steps, last.passes, last.seconds) = (report.steps, report.passes, report.seconds);
        (last.objective, last.gap, last.violation, last.projections) =
            (report.objective, report.gap, report.violation, report.projections);

        writeln!(out, "step,passes,seconds,objective,gap,violation,projections")?;
        for line in self.trace.iter().flat_map(|trace| &trace.steps).chain([&last]) {
            let figures = [Some(line.passes), Some(line.seconds), line.objective, line.gap, line.violation];
            let figures = figures.map(|figure| figure.map(exact).unwrap_or_default()).join(",");
            writeln!(out, "{},{figures},{}", line.steps, line.projections)?;
        }
        Ok(())
    }
}

impl Trace {
    fn record(&mut self, progress: &Progress) {
        // A stream reports between chunks, many times a step.
        self.steps.pop_if(|last| last.steps == progress.steps);
        if self.steps.len() == LONGEST_TRACE {
            self.stride *= 2;
            self.steps.retain(|kept| kept.steps.is_multiple_of(self.stride));
        }
        if progress.steps > 0 && progress.steps.is_multiple_of(self.stride) {
            self.steps.push(*progress);
        }
    }
}

impl Observer for Monitor {
    fn observe(&mut self, progress: &Progress) -> ControlFlow<()> {
        if let Some(trace) = &mut self.trace {
            trace.record(progress);
        }
        self.draw(progress);
        if self.is_interrupted.load(Ordering::Relaxed) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    fn interrupt(&self) -> Option<Arc<AtomicBool>> {
        Some(Arc::clone(&self.is_interrupted))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_trace_is_thinned_evenly() {
        let (mut trace, mut progress) = (Trace { steps: Vec::new(), stride: 1 }, Progress::default());
        for step in 1..=300_000 {
            progress.steps = step;
            trace.record(&progress);
        }
        assert!(trace.steps.iter().map(|kept| kept.steps).eq((4..=300_000).step_by(4)));
    }
}

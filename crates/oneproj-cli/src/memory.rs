//! Running out of memory is a refusal like any other, at whatever point of a job it happens.

use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{panic, process, thread};

use oneproj_models::memory::{Limit, Size, resident};

use crate::failure::BAD_INPUT;

/// They are found at the start, since finding them takes memory.
static LIMITS: OnceLock<Vec<Limit>> = OnceLock::new();

/// The bytes that a thread is taken to be able to fill in a second. It sets how often the room is looked at.
const FILL_RATE: f64 = 4e9;
/// A limit counts as reached this far before it, which is also more than a thread's stack.
const MARGIN: f64 = 8e6;

/// For the program's allocator to call. It ends the process if a command is running, and otherwise returns.
pub fn on_failed_allocation(bytes: usize) {
    if LIMITS.get().is_some() {
        refuse(bytes as f64);
    }
}

pub fn guard() {
    let limits = LIMITS.get_or_init(Limit::all);
    // A thread that gets no stack panics.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| match Limit::tightest(limits) {
        Some((_, ..MARGIN)) => refuse(MARGIN),
        _ => report(panic),
    }));
    if Limit::tightest(limits).is_some_and(|(limit, _)| limit.kills) {
        // A job can do without its watch.
        let _ = thread::Builder::new().spawn(|| watch(limits));
    }
}

/// Ends a growing job just before the system would kill it. Pages count once they are touched, which no allocator sees.
fn watch(limits: &[Limit]) {
    let (threads, mut before) = (thread::available_parallelism().map_or(1, usize::from), 0.0);
    while let Some(((_, room), held)) = Limit::tightest(limits).zip(resident()) {
        // A small or steady job is not the cause, and may well outlast the shortage.
        if room < MARGIN && held > MARGIN && held > before {
            refuse(MARGIN);
        }
        before = held;
        thread::sleep(Duration::from_secs_f64((room / (FILL_RATE * threads as f64)).clamp(5e-4, 1.0)));
    }
}

/// Says that the job needs at least `more` bytes, and ends the process. It allocates nothing.
fn refuse(more: f64) -> ! {
    static IS_SAID: AtomicBool = AtomicBool::new(false);
    while IS_SAID.swap(true, Ordering::Relaxed) {
        thread::sleep(Duration::MAX);
    }
    let mut out = io::stderr().lock();
    let _ = match Limit::tightest(LIMITS.get().into_iter().flatten()) {
        Some((Limit { name, bytes, .. }, room)) if more > room - MARGIN => write!(
            out,
            "error: the job needs over {} of memory, which exceeds {name} of {}",
            Size(bytes - room + more.max(room)),
            Size(*bytes)
        ),
        _ => write!(out, "error: the job needs {} more memory than the system gives it", Size(more)),
    };
    let _ = writeln!(out, "; give it more, use fewer rows or columns, or fit with --stream");
    process::exit(BAD_INPUT.into())
}

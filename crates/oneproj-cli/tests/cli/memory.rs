//! A job that runs out of memory is refused, whichever limit it meets and wherever.

use crate::support::{Folder, gzip, npy};

const LIMITS: [(&str, &str); 2] = [("-v 200000", "ulimit -v"), ("-d 30000", "ulimit -d")];

#[test]
fn an_estimate_names_the_tightest_limit() {
    for (limit, name) in LIMITS {
        let folder = Folder::with("1 1:1\n2 2000000:1\n").with_ulimit(limit);
        folder.refuse("linear data.csv --threads 1 -o model", &["2000000 features", "0.51 GB", name]);
    }
}

#[test]
fn rows_that_outgrow_the_limit_while_they_are_read() {
    let rows = gzip("1,2,3,4,5,6,7,8\n".repeat(1 << 14)).repeat(64);
    let folder = Folder::with([gzip("a,b,c,d,e,f,g,y\n"), rows].concat()).with_ulimit(LIMITS[1].0);
    folder.refuse("linear data.csv --target y --threads 1 -o model", &["MB of memory", LIMITS[1].1]);
}

/// Each limit runs out at another point: in the reader, in starting threads, or in the solver.
#[test]
fn no_limit_ends_a_job_by_a_signal_or_a_panic() {
    let mut random = fastrand::Rng::with_seed(2);
    let values: Vec<f64> = (0..400 * 2000).map(|_| random.f64()).collect();
    for limit in ["-d 6000", "-d 9000", "-d 12000", "-d 16000", "-d 24000"] {
        let folder = Folder::with("").with_ulimit(limit);
        let arrays = [("X", npy("(2000, 400)", &values)), ("y", npy("(2000,)", &values[..2000]))];
        folder.write_npz("data.npz", &arrays);
        let run = folder.run("linear data.npz --require x0<=x1 --threads 4 -o model");
        let is_refused = run.code == Some(2) && run.stderr.contains("memory") && folder.contents().len() == 2;
        assert!(run.code == Some(0) || is_refused, "{limit}: {run:?}");
    }
}

//! Runs the binary, and reads what it wrote without its help.

use std::collections::HashMap;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::thread;
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use safetensors::{Dtype, SafeTensors};
use serde_json::Value;
use tempfile::TempDir;

/// Least squares without an intercept gives the weights (3, 1, -2), and the Hessian is a third of the identity.
pub const UNIT: &str = "a,b,c,y\n1,0,0,3\n0,1,0,1\n0,0,1,-2\n";

pub struct Folder {
    root: TempDir,
    /// What each command may use. Only Linux holds it to these.
    megabytes: Option<usize>,
    ulimit: Option<&'static str>,
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// A model file, as the safetensors library reads it.
pub struct Saved {
    pub weights: Vec<f64>,
    pub intercept: f64,
    pub multipliers: Vec<f64>,
    pub metadata: HashMap<String, String>,
}

impl Folder {
    /// A folder whose `data.csv` holds `table`.
    pub fn with(table: impl AsRef<[u8]>) -> Self {
        let folder = Self { root: tempfile::tempdir().unwrap(), megabytes: None, ulimit: None };
        folder.write("data.csv", table);
        folder
    }

    /// The same, where a [`run`](Self::run) fails if it holds more memory. That grows with `--threads`, so give those.
    pub fn within_megabytes(self, megabytes: usize) -> Self {
        Self { megabytes: Some(megabytes), ..self }
    }

    /// The same, where each command runs under `ulimit` with these `arguments`.
    pub fn with_ulimit(self, arguments: &'static str) -> Self {
        Self { ulimit: Some(arguments), ..self }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn write_npz(&self, name: &str, arrays: &[(&str, Vec<u8>)]) {
        let mut archive = zip::ZipWriter::new(fs::File::create(self.path(name)).unwrap());
        for (name, bytes) in arrays {
            archive.start_file(format!("{name}.npy"), zip::write::SimpleFileOptions::default()).unwrap();
            archive.write_all(bytes).unwrap();
        }
        archive.finish().unwrap();
    }

    /// A sparse matrix, as SciPy saves it.
    pub fn write_csr(&self, name: &str, shape: [u8; 2], starts: &[u8], indices: &[u8], values: &[f64]) {
        let list = |bytes: &[u8]| npy_of("|u1", &format!("({},)", bytes.len()), bytes);
        let (format, data) = (npy_of("|S3", "()", b"csr"), npy(&format!("({},)", values.len()), values));
        let [shape, starts, indices] = [&shape, starts, indices].map(list);
        self.write_npz(
            name,
            &[("format", format), ("shape", shape), ("indptr", starts), ("indices", indices), ("data", data)],
        );
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// Every file's name and contents.
    pub fn contents(&self) -> HashMap<PathBuf, Option<Vec<u8>>> {
        let paths = fs::read_dir(&self.root).unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| (path.clone(), fs::read(path).ok())).collect()
    }

    /// `line` is split at spaces, except between single quotes.
    pub fn command(&self, line: &str) -> Command {
        let binary = env!("CARGO_BIN_EXE_oneproj");
        let mut command = Command::new(binary);
        if let Some(arguments) = self.ulimit.filter(|_| cfg!(target_os = "linux")) {
            command = Command::new("sh");
            command.args(["-c", &format!("ulimit {arguments} && exec \"$@\""), "sh", binary]);
        }
        for (part, is_quoted) in line.split('\'').zip([false, true].into_iter().cycle()) {
            if is_quoted {
                command.arg(part)
            } else {
                command.args(part.split_whitespace())
            };
        }
        command.current_dir(&self.root);
        command
    }

    pub fn run(&self, line: &str) -> Run {
        let mut command = self.command(line);
        let Some(most) = self.megabytes else { return command.output().unwrap().into() };
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let id = child.id();
        let watcher = thread::spawn(move || peak_megabytes(id));
        let (run, peak) = (child.wait_with_output().unwrap().into(), watcher.join().unwrap());
        assert!(peak <= most, "{line} held {peak} MB");
        run
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn succeed(&self, line: &str) -> String {
        let run = self.run(line);
        assert_eq!(run.code, Some(0), "{line}: {run:?}");
        run.stdout
    }

    /// The cells that such a command prints, row after row, less those that are no numbers.
    #[track_caller]
    pub fn numbers(&self, line: &str) -> Vec<f64> {
        self.succeed(line).split([',', '\n']).filter_map(|cell| cell.parse().ok()).collect()
    }

    /// Fits the file `model`, which must converge.
    #[track_caller]
    pub fn fit(&self, arguments: &str) -> Saved {
        let report: Value = self.succeed(&format!("linear {arguments} -o model --json")).parse().unwrap();
        assert_eq!(report["status"], "converged", "{arguments}: {report}");
        self.saved("model")
    }

    /// Asserts that a command ends with `code`, says all of `words`, and creates or changes no file.
    #[track_caller]
    pub fn fail(&self, line: &str, code: i32, words: &[&str]) -> Run {
        let before = self.contents();
        let run = self.run(line);
        assert_eq!(run.code, Some(code), "{line}: {run:?}");
        assert!(
            words.iter().all(|word| run.stderr.contains(word)),
            "{line}: not all of {words:?} in {run:?}"
        );
        assert!(before == self.contents(), "{line} changed a file");
        run
    }

    /// As [`fail`](Self::fail), for bad usage or input.
    #[track_caller]
    pub fn refuse(&self, line: &str, words: &[&str]) {
        assert_eq!(self.fail(line, 2, words).stdout, "");
    }

    pub fn saved(&self, name: &str) -> Saved {
        let bytes = self.read(name);
        let tensors = SafeTensors::deserialize(&bytes).unwrap();
        let values = |name| {
            let tensor = tensors.tensor(name).unwrap();
            assert_eq!((tensor.dtype(), tensor.shape().len()), (Dtype::F64, 1));
            doubles(tensor.data())
        };
        Saved {
            weights: values("weights"),
            intercept: values("intercept")[0],
            multipliers: values("multipliers"),
            metadata: SafeTensors::read_metadata(&bytes).unwrap().1.metadata().clone().unwrap(),
        }
    }
}

/// Watches a process until it ends. A limit on its allocations would not do, since matrix products reserve far more
/// than they touch, by the size of the processor's cache.
fn peak_megabytes(process: u32) -> usize {
    let so_far = || {
        thread::sleep(Duration::from_millis(2));
        let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        status.split("VmHWM:").nth(1)?.split_whitespace().next()?.parse::<usize>().ok()
    };
    std::iter::from_fn(so_far).last().unwrap_or(0) / 1000
}

impl From<Output> for Run {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: status.code(), stdout, stderr }
    }
}

impl Run {
    /// Fails unless standard output is exactly one JSON value.
    pub fn json(&self) -> Value {
        self.stdout.parse().unwrap()
    }
}

impl Saved {
    pub fn json(&self, key: &str) -> Value {
        self.metadata[key].parse().unwrap()
    }

    pub fn objective(&self) -> f64 {
        self.json("report")["objective"].as_f64().unwrap()
    }
}

pub fn doubles(bytes: &[u8]) -> Vec<f64> {
    bytes.as_chunks().0.iter().copied().map(f64::from_le_bytes).collect()
}

#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let is_close = found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() <= tolerance);
    assert!(found.len() == expected.len() && is_close, "{found:?} is not within {tolerance} of {expected:?}");
}

pub fn csv<Row: AsRef<[f64]>>(header: &str, rows: impl IntoIterator<Item = Row>) -> String {
    let line = |row: Row| row.as_ref().iter().map(f64::to_string).collect::<Vec<_>>().join(",") + "\n";
    format!("{header}\n{}", rows.into_iter().map(line).collect::<String>())
}

/// Rows of `a,b,c,y`, with `y` near `2a - b + c/2 + 1`.
pub fn sample(rows: usize) -> Vec<[f64; 4]> {
    let mut random = fastrand::Rng::with_seed(1);
    let row = |_| {
        let [a, b, c, noise] = [(); 4].map(|()| 2.0 * random.f64() - 1.0);
        [a, b, c, 2.0 * a - b + c / 2.0 + 1.0 + 2.0 * noise]
    };
    (0..rows).map(row).collect()
}

pub fn gzip(text: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(text.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// A NumPy file of doubles. `shape` is a Python tuple.
pub fn npy(shape: &str, values: &[f64]) -> Vec<u8> {
    npy_of("<f8", shape, &values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>())
}

pub fn npy_of(dtype: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header =
        format!("{:117}\n", format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': {shape}, }}"));
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), data].concat()
}

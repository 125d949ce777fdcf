//! Where results go: the standard streams, which may close early, and files, which must harm no input.

use std::fmt::Display;
use std::fs;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::failure::{Result, bail};
use crate::text::printable;

/// How numbers are written.
#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Csv,
    Npy,
}

impl Format {
    /// By the extension. A name without one, such as a pipe's, gets CSV.
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension() {
            None => Ok(Self::Csv),
            Some(extension) if extension.eq_ignore_ascii_case("csv") => Ok(Self::Csv),
            Some(extension) if extension.eq_ignore_ascii_case("npy") => Ok(Self::Npy),
            Some(_) => bail!("cannot write {}: name a .csv or .npy file", path.display()),
        }
    }
}

/// Writes to standard output. A reader that has gone, as `head` does, is no failure.
pub fn print(fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match fill(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => bail!("cannot write standard output: {error}"),
        _ => Ok(()),
    }
}

/// Writes a line to standard error. If that fails, there is nowhere left to say so.
///
/// Messages quote files, so control characters are shown, not sent to the terminal.
pub fn say(message: impl Display) {
    let lines: Vec<_> = message.to_string().split('\n').map(printable).collect();
    let _ = writeln!(io::stderr(), "{}", lines.join("\n"));
}

/// Fails unless each of `outputs` can be written, and is neither an input nor another output.
pub fn check_paths(outputs: &[&Path], inputs: &[&Path]) -> Result<()> {
    if inputs.iter().filter(|input| input.as_os_str() == "-").count() > 1 {
        bail!("standard input (-) can be read only once; put the others in files");
    }
    let mut taken = Vec::new();
    for &output in outputs {
        if output.as_os_str() == "-" {
            bail!("- is not a file name; to write a file of that name, say ./-");
        }
        let Some(place) = place(&oneproj_models::check_writable(output)?) else { continue };
        if let Some(input) = inputs.iter().find(|input| self::place(input).as_ref() == Some(&place)) {
            bail!(
                "writing {} would overwrite the input {}; choose another name",
                output.display(),
                input.display()
            );
        }
        if taken.contains(&place) {
            bail!("{} is named for two outputs; choose another name for one", output.display());
        }
        taken.push(place);
    }
    Ok(())
}

/// The one name of a file that may not exist yet. None for a pipe or a device, which holds nothing to lose.
///
/// Hard links may differ: an output replaces its own name only, and leaves the others their contents.
fn place(path: &Path) -> Option<PathBuf> {
    // Where the system tells, this leads to the file that standard input was redirected from.
    let path = if path.as_os_str() == "-" { Path::new("/dev/stdin") } else { path };
    if let Ok(metadata) = fs::metadata(path) {
        return fs::canonicalize(path).ok().filter(|_| metadata.is_file());
    }
    let path = std::path::absolute(path).ok()?;
    Some(fs::canonicalize(path.parent()?).ok()?.join(path.file_name()?))
}

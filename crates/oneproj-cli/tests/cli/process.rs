//! The binary as one process among others: pipes, signals and terminals.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::process::{Child, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::sys::stat::Mode;
use nix::unistd::{Pid, mkfifo};

use crate::support::{Folder, UNIT, csv, sample};

/// Runs until it is stopped. The time limit only ends a process that a failed test has left behind.
const ENDLESS: &str = "linear data.csv --target y --require 'b >= 0' --l2 0.1 --json \
                       --method primal-dual --steps 1000000000000 --max-time 60";

/// Starts an endless fit, and returns once its progress bar shows on the terminal that it was given.
fn start_on_terminal(folder: &Folder, output: &str) -> (Child, BufReader<File>) {
    let terminal = nix::pty::openpty(None, None).unwrap();
    let mut command = folder.command(&format!("{ENDLESS} -o {output}"));
    let child = command.env("TERM", "xterm").stdout(Stdio::piped()).stderr(terminal.slave).spawn().unwrap();
    // Its copy of the terminal would keep a read waiting after the child had died.
    drop(command);
    let mut screen = BufReader::new(File::from(terminal.master));
    await_words(&mut screen, "] step");
    (child, screen)
}

fn await_words(screen: &mut impl BufRead, words: &str) {
    let mut seen = Vec::new();
    while !seen.ends_with(words.as_bytes()) {
        let read = screen.read_until(*words.as_bytes().last().unwrap(), &mut seen);
        assert!(matches!(read, Ok(1..)), "no {words:?} in {:?}", String::from_utf8_lossy(&seen));
    }
}

fn interrupt(child: &Child) {
    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
}

#[test]
fn ctrl_c_still_projects_and_saves() {
    let folder = Folder::with(csv("a,b,c,y", sample(100)));
    let (child, _screen) = start_on_terminal(&folder, "model");
    interrupt(&child);
    let run = crate::support::Run::from(child.wait_with_output().unwrap());
    assert_eq!(run.code, Some(130));
    assert_eq!(
        (run.json()["status"].as_str(), run.json()["projections"].as_u64()),
        (Some("interrupted"), Some(1))
    );
    assert!(folder.saved("model").weights[1] >= -1e-12);
}

#[test]
fn a_second_ctrl_c_aborts() {
    // Nobody reads this pipe, so the save after the first Ctrl-C never ends.
    let folder = Folder::with(csv("a,b,c,y", sample(100)));
    mkfifo(&folder.path("pipe"), Mode::S_IRWXU).unwrap();
    let (child, mut screen) = start_on_terminal(&folder, "pipe");
    interrupt(&child);
    await_words(&mut screen, "again to abort");
    interrupt(&child);
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stdout.len()), (Some(130), 0));
}

#[test]
fn there_is_no_bar_when_quiet_or_off_a_terminal() {
    let folder = Folder::with(csv("a,b,c,y", sample(100)));
    let line = format!("{} -o model", ENDLESS.replace("--max-time 60", "--max-time 0.3"));
    assert!(!folder.run(&line).stderr.contains("] step"));

    let terminal = nix::pty::openpty(None, None).unwrap();
    let run =
        folder.command(&line).arg("--quiet").env("TERM", "xterm").stderr(terminal.slave).output().unwrap();
    assert!(run.status.success());
    let mut screen = String::new();
    // A terminal that its last writer has closed ends with an error on Linux.
    let _ = File::from(terminal.master).read_to_string(&mut screen);
    assert!(screen.contains("time_limit") && !screen.contains("] step"), "{screen}");
}

#[test]
fn a_closed_pipe_changes_no_exit_code() {
    let folder = Folder::with(UNIT);
    for (line, code) in [
        ("linear data.csv --target y -o model --json", 0),
        ("linear data.csv --target y -o model --require '1 <= a <= 0'", 3),
        ("apply model data.csv", 0),
        ("show model", 0),
        ("show absent", 2),
        ("demo", 0),
        ("--help", 0),
    ] {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let status =
            folder.command(line).stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert_eq!(status.code(), Some(code), "{line}");
    }
}

#[test]
fn a_named_pipe_is_written_through_and_not_replaced() {
    let folder = Folder::with(UNIT);
    mkfifo(&folder.path("pipe"), Mode::S_IRWXU).unwrap();
    let pipe = folder.path("pipe");
    let reader = std::thread::spawn(|| fs::read(pipe).unwrap());
    folder.succeed("linear data.csv --target y -o pipe");
    assert!(!folder.path("pipe").is_file());
    folder.write("model", reader.join().unwrap());
    assert_eq!(folder.saved("model").weights.len(), 3);
}

#[test]
fn standard_output_by_name_is_added_to_its_file() {
    let folder = Folder::with(UNIT);
    folder.fit("data.csv --target y");
    std::os::unix::fs::symlink("/dev/fd/1", folder.path("stdout")).unwrap();
    folder.write("log", "earlier\n");
    let log = File::options().append(true).open(folder.path("log")).unwrap();
    assert!(folder.command("apply model data.csv -o stdout").stdout(log).status().unwrap().success());
    assert_eq!(folder.text("log"), format!("earlier\n{}", folder.succeed("apply model data.csv")));
    assert!(folder.path("stdout").is_symlink());
}

#[test]
fn a_link_to_another_output_is_refused() {
    let folder = Folder::with(UNIT);
    std::os::unix::fs::symlink("model", folder.path("link")).unwrap();
    folder.refuse("linear data.csv --target y -o model --trace link", &["two outputs"]);
}

#[test]
fn help_lists_the_loss_under_the_model() {
    for command in ["linear", "shape", "metric"] {
        let help = Folder::with(UNIT).succeed(&format!("{command} -h"));
        let section = help.split("\n\n").find(|section| section.contains("--loss <"));
        assert!(section.is_some_and(|section| section.starts_with("Model:")), "{help}");
    }
}

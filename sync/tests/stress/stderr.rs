//! Reads back the failures that the executor prints to standard error.
//!
//! A second process filters the stream, so that the report of a crash still gets through.

use std::env;
use std::io::{self, BufRead, BufReader};
use std::os::fd::{AsFd, OwnedFd};
use std::process::{Child, ChildStdout, Command, Stdio};

use rustix::stdio::dup2_stderr;

/// This variable is set in the environment of the filter process.
const IS_FILTER: &str = "STRESS_IS_FILTER";
/// The filter answers this line with the failures so far, on one line.
const REQUEST: &str = "stress: what was printed?";

pub struct Capture {
    original: OwnedFd,
    filter: Child,
    answers: BufReader<ChildStdout>,
}

impl Capture {
    pub fn start() -> io::Result<Self> {
        let original = io::stderr().as_fd().try_clone_to_owned()?;
        let mut filter = Command::new(env::current_exe()?)
            .env(IS_FILTER, "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        dup2_stderr(filter.stdin.take().unwrap())?;
        let answers = BufReader::new(filter.stdout.take().unwrap());
        Ok(Self {
            original,
            filter,
            answers,
        })
    }

    /// What the executor has printed since the last call.
    pub fn take(&mut self) -> String {
        eprintln!("{REQUEST}");
        let mut printed = String::new();
        self.answers.read_line(&mut printed).unwrap();
        printed
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        dup2_stderr(&self.original).unwrap();
        self.filter.wait().unwrap();
    }
}

pub fn is_filter_process() -> bool {
    env::var_os(IS_FILTER).is_some()
}

pub fn run_filter() {
    let mut printed = String::new();
    for line in io::stdin().lock().split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        if line == REQUEST {
            println!("{}", std::mem::take(&mut printed));
        } else if line.starts_with("fred-executor: ") || line.starts_with("also, ") {
            printed += &line;
        } else {
            eprintln!("{line}");
        }
    }
}

//! A server in a child process, under `strace` if its system calls are to be counted.

use std::env;
use std::io::{BufRead, BufReader, Read};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};

use super::{Server, missing};
use crate::workload::Fault;

pub struct Running {
    process: Child,
    pub address: SocketAddr,
}

impl Running {
    pub fn start(server: Server, is_traced: bool) -> Result<Self, Fault> {
        let program = env::current_exe().expect("this program has a path");
        let mut command = Command::new(&program);
        if is_traced {
            command = Command::new("strace");
            command.args([
                "--follow-forks",
                "--summary-only",
                "--summary-columns=calls,name",
            ]);
            command.arg(&program).stderr(Stdio::piped());
        }
        let mut process = (command.arg("serve").args(server.arguments()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(|error| missing(&command.get_program().to_string_lossy(), error))?;
        let output = BufReader::new(process.stdout.take().expect("it is piped"));
        let address = output.lines().find_map(|line| line.ok()?.parse().ok());
        let address = address.expect("the server did not start");
        Ok(Self { process, address })
    }

    /// All the calls of the server's life. Those of its start are about a hundred.
    pub fn stop_and_count_calls(mut self) -> u64 {
        drop(self.process.stdin.take());
        let (mut errors, mut summary) = (self.process.stderr.take(), String::new());
        let errors = errors.as_mut().expect("the server is traced");
        errors
            .read_to_string(&mut summary)
            .expect("strace writes text");
        let mut lines = summary.lines();
        let total = lines.find_map(|line| line.strip_suffix("total")?.trim().parse().ok());
        total.unwrap_or_else(|| panic!("strace gave no total:\n{summary}"))
    }
}

impl Drop for Running {
    /// Waiting closes the server's input, which ends it.
    fn drop(&mut self) {
        _ = self.process.wait();
    }
}

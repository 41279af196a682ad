//! Starts the server by running this test program again, and talks to it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{self, Child, Command, ExitCode, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use clap::Parser;
use rustix::process::{Pid, Signal, kill_process};

const OPTIONS_VARIABLE: &str = "HTTP_SERVER_OPTIONS";
/// Only a test that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

#[test]
#[ignore = "the child process of the other tests"]
fn child() {
    let options = env::var(OPTIONS_VARIABLE).expect("only `Server::start` runs this");
    // Its input closes when the tests end, however they do.
    thread::spawn(|| {
        _ = io::stdin().read(&mut [0]);
        process::abort();
    });
    let args = format!("http_server 127.0.0.1:0 {options}");
    let code = crate::run(crate::Args::parse_from(args.split_whitespace()));
    process::exit((code != ExitCode::SUCCESS).into());
}

pub struct Server {
    pub process: Child,
    pub address: SocketAddr,
}

impl Server {
    pub fn start(options: &str) -> Self {
        let mut process = Command::new(env::current_exe().unwrap())
            .args([
                "tests::harness::child",
                "--exact",
                "--ignored",
                "--nocapture",
            ])
            .env(OPTIONS_VARIABLE, options)
            .env("RUST_BACKTRACE", "0")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let address = BufReader::new(process.stdout.as_mut().unwrap())
            .lines()
            .find_map(|line| line.unwrap().split_once("http://")?.1.parse().ok());
        let address = address.expect("the server says where it listens");
        Self { process, address }
    }

    pub fn connect(&self) -> Client {
        let stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        Client(BufReader::with_capacity(512, stream))
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    pub fn wait(&mut self) -> ExitStatus {
        wait_until("the server exits", || {
            self.process.try_wait().unwrap().is_some()
        });
        self.process.wait().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

pub struct Client(BufReader<TcpStream>);

impl Client {
    pub fn socket(&self) -> &TcpStream {
        self.0.get_ref()
    }

    pub fn send(&mut self, text: &str) {
        self.socket().write_all(text.as_bytes()).unwrap();
    }

    pub fn get(&mut self, path: &str) -> (u16, String) {
        self.send(&format!("GET {path} HTTP/1.1\r\n\r\n"));
        self.reply().expect("a reply")
    }

    /// Returns once a handler waits for the body, which is when the server says to continue.
    pub fn begin_echo(&mut self, len: usize) {
        let headers = format!("content-length: {len}\r\nexpect: 100-continue");
        self.send(&format!("POST /echo HTTP/1.1\r\n{headers}\r\n\r\n"));
        assert_eq!(self.reply(), Some((100, String::new())));
    }

    /// The next reply's status and body, or `None` if the server has closed the connection.
    pub fn reply(&mut self) -> Option<(u16, String)> {
        let lines = self.0.by_ref().lines().map(Result::unwrap);
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        let status = head.first()?.split(' ').nth(1).unwrap().parse().unwrap();
        let len = head.iter().find_map(|h| h.strip_prefix("content-length: "));
        let mut body = vec![0; len.map_or(0, |len| len.parse().unwrap())];
        self.0.read_exact(&mut body).unwrap();
        Some((status, String::from_utf8(body).unwrap()))
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

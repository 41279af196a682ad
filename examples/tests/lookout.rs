//! Plays the sessions of the book's chapters on sockets and shutdown against the real programs, on
//! loopback. `UPDATE_EXPECT=1` rewrites what the book shows of them.

#![cfg(unix)]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};

use expect_test::expect_file;
use rustix::net::{AddressFamily, SocketType};
use rustix::process::{Pid, Signal, kill_process};

const PATIENCE: Duration = Duration::from_secs(60);

/// A running lookout, and the one service that it watches.
struct Session {
    process: Child,
    lines: mpsc::Receiver<String>,
    transcript: String,
    page: String,
    /// It holds its port from the start, and refuses connections until `start_service`.
    service: TcpListener,
}

impl Session {
    /// Returns once lookout has found the service down.
    fn start(program: &str) -> Self {
        let socket = rustix::net::socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
        rustix::net::bind(&socket, &SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
        let service = TcpListener::from(socket);
        let mut process = Command::new(program)
            .args(["127.0.0.1:0", &service.local_addr().unwrap().to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            output
                .lines()
                .try_for_each(|line| sender.send(line.unwrap()))
        });

        let mut session = Self {
            process,
            lines,
            transcript: String::new(),
            page: String::new(),
            service,
        };
        let first = session.wait_for("status page");
        session.page = first.split_once("http://").unwrap().1.into();
        session.wait_for("is down");
        session
    }

    fn wait_for(&mut self, text: &str) -> String {
        loop {
            let Ok(line) = self.lines.recv_timeout(PATIENCE) else {
                panic!("no {text:?} after:\n{}", self.transcript);
            };
            self.transcript += &format!("{line}\n");
            if line.contains(text) {
                return line;
            }
        }
    }

    fn start_service(&self) {
        rustix::net::listen(&self.service, 16).unwrap();
    }

    /// Sends all of a request but its last line.
    fn begin_visit(&self) -> TcpStream {
        let mut stream = TcpStream::connect(&self.page).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(b"GET / HTTP/1.1\r\n").unwrap();
        stream
    }

    /// Presses Ctrl-C in the middle of a visit.
    fn interrupt_a_visit(&mut self) -> TcpStream {
        let slow = self.begin_visit();
        // Visitors are accepted in order, so after this the slow one is in.
        end_visit(self.begin_visit());
        self.ctrl_c();
        self.wait_for("no new visitors");
        slow
    }

    fn ctrl_c(&self) {
        kill_process(Pid::from_child(&self.process), Signal::INT).unwrap();
    }

    /// Compares `text` with a file of the book, which has fixed ports. The seconds may differ.
    fn compare(&self, name: &str, text: &str) {
        let service = self.service.local_addr().unwrap().to_string();
        let text = text
            .replace(&self.page, "127.0.0.1:7700")
            .replace(&service, "127.0.0.1:7701");
        let path = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join(format!("../book/src/output/lookout/{name}.txt"));
        let shown = fs::read_to_string(&path).unwrap_or_default();
        fn untimed(line: &str) -> &str {
            line.split_once("s] ").map_or(line, |(_, rest)| rest)
        }
        if !text.lines().map(untimed).eq(shown.lines().map(untimed)) {
            expect_file![path].assert_eq(&text);
        }
    }

    /// Presses Enter, and expects the program to end well, having printed what the book shows.
    fn finish(mut self, name: &str) {
        drop(self.process.stdin.take());
        loop {
            match self.lines.recv_timeout(PATIENCE) {
                Ok(line) => self.transcript += &format!("{line}\n"),
                Err(mpsc::RecvTimeoutError::Disconnected) => break,
                Err(_) => panic!("it runs on after:\n{}", self.transcript),
            }
        }
        assert!(self.process.wait().unwrap().success());
        self.compare(name, &self.transcript);
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// Completes the request, and returns the body of the reply.
fn end_visit(mut stream: TcpStream) -> String {
    stream.write_all(b"\r\n").unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    assert!(reply.starts_with("HTTP/1.0 200 OK\r\n"), "{reply:?}");
    reply.split_once("\r\n\r\n").unwrap().1.into()
}

#[test]
fn it_sees_a_service_come_up_and_serves_the_board_past_a_silent_visitor() {
    let mut session = Session::start(env!("CARGO_BIN_EXE_lookout-sockets"));
    session.start_service();
    session.wait_for("is up");
    let _silent = session.begin_visit();
    session.compare("page", &end_visit(session.begin_visit()));
    session.finish("sockets");
}

#[test]
fn the_http_probe_reads_the_status_line() {
    let mut session = Session::start(env!("CARGO_BIN_EXE_lookout-sockets-solution"));
    session.start_service();
    for (status, alert) in [("503 Service Unavailable", "it said"), ("200 OK", "is up")] {
        let (mut stream, _) = session.service.accept().unwrap();
        stream.read_exact(&mut [0; 18]).unwrap();
        write!(stream, "HTTP/1.0 {status}\r\n\r\n").unwrap();
        session.wait_for(alert);
    }
    session.finish("sockets_solution");
}

#[test]
fn ctrl_c_lets_a_visitor_finish() {
    let mut session = Session::start(env!("CARGO_BIN_EXE_lookout"));
    let slow = session.interrupt_a_visit();
    assert!(end_visit(slow).contains("is down"));
    session.finish("shutdown");
}

#[test]
fn a_visitor_who_never_finishes_is_dropped_after_the_grace() {
    let mut session = Session::start(env!("CARGO_BIN_EXE_lookout"));
    let _silent = session.interrupt_a_visit();
    session.finish("shutdown_late");
}

#[test]
fn a_second_ctrl_c_ends_the_wait() {
    let mut session = Session::start(env!("CARGO_BIN_EXE_lookout-solution"));
    let _silent = session.interrupt_a_visit();
    session.ctrl_c();
    session.finish("shutdown_solution");
}

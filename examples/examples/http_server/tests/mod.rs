//! The server as a child process, with plain sockets for clients.

#[cfg(target_os = "linux")]
mod footprint;
mod harness;

use std::net::TcpStream;

use rustix::process::Signal;

use self::harness::{Server, wait_until};
use super::MAX_BODY_BYTES;

#[test]
fn connections_share_the_state_and_stay_open() {
    let server = Server::start("");
    let (mut first, mut second) = (server.connect(), server.connect());
    assert_eq!(first.get("/"), (200, "hello, visitor 1\n".into()));
    assert_eq!(second.get("/").1, "hello, visitor 2\n");
    assert_eq!(first.get("/").1, "hello, visitor 3\n");
    assert_eq!(first.get("/nowhere").0, 404);
    assert_eq!(first.get("/sleep/soon").0, 400);
}

#[test]
fn a_body_comes_back_unless_it_is_too_large() {
    let server = Server::start("");
    let (mut client, body) = (server.connect(), "x".repeat(MAX_BODY_BYTES));
    client.begin_echo(body.len());
    client.send(&body);
    assert_eq!(client.reply(), Some((200, body.clone())));
    client.begin_echo(body.len() + 1);
    client.send(&(body + "x"));
    assert_eq!(client.reply().unwrap().0, 413);
}

#[test]
fn a_slow_handler_times_out() {
    let server = Server::start("--timeout 500ms");
    assert_eq!(server.connect().get("/sleep/1h").0, 408);
}

#[test]
fn a_handlers_panic_costs_one_connection() {
    let mut server = Server::start("");
    let (mut victim, mut bystander) = (server.connect(), server.connect());
    bystander.begin_echo(2);
    victim.send("GET /panic HTTP/1.1\r\n\r\n");
    assert_eq!(victim.reply(), None);
    bystander.send("ok");
    assert_eq!(bystander.reply(), Some((200, "ok".into())));
    assert_eq!(server.connect().get("/").0, 200);
    server.signal(Signal::TERM);
    assert!(server.wait().success());
}

#[test]
fn on_a_signal_it_stops_accepting_and_finishes_the_requests_in_flight() {
    for signal in [Signal::INT, Signal::TERM] {
        let mut server = Server::start("--grace 1h --timeout 1h");
        let (mut idle, mut busy) = (server.connect(), server.connect());
        assert_eq!(idle.get("/").0, 200);
        busy.begin_echo(4);

        server.signal(signal);
        assert_eq!(idle.reply(), None);
        assert!(TcpStream::connect(server.address).is_err());
        busy.send("late");
        assert_eq!(busy.reply(), Some((200, "late".into())));
        assert_eq!(busy.reply(), None);
        assert!(server.wait().success());
    }
}

#[test]
fn on_a_signal_it_exits_by_its_deadline_whatever_is_in_flight() {
    for signal in [Signal::INT, Signal::TERM] {
        let mut server = Server::start("--grace 50ms --timeout 1h");
        let mut stalled = server.connect();
        stalled.begin_echo(4);
        server.signal(signal);
        assert_eq!(server.wait().code(), Some(1));
        assert_eq!(stalled.reply(), None);
    }
}

#[test]
fn a_second_signal_ends_it_at_once() {
    for signal in [Signal::INT, Signal::TERM] {
        let mut server = Server::start("--grace 1h --timeout 1h");
        let mut stalled = server.connect();
        stalled.begin_echo(4);
        server.signal(signal);
        wait_until("the port closes", || {
            TcpStream::connect(server.address).is_err()
        });
        server.signal(signal);
        assert_eq!(server.wait().code(), Some(128 + signal.as_raw()));
    }
}

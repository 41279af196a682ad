//! What the server survives.

use std::cell::Cell;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;

use fred_executor::net::{TcpListener, TcpStream};
use fred_executor::time::{Clock, sleep};
use fred_hyper::ErrorKind::{Accept, Client, Panic, Service};
use fred_hyper::Listener;
use futures::join;

use crate::support::*;

#[test]
fn a_failing_handler_costs_one_connection_and_is_reported_once() {
    run(async || {
        let server = Server::start(site().await);
        let mut bystander = server.request("/10s").await;
        for (path, report) in [
            ("/panic", (Panic, "on purpose")),
            ("/panic-in-call", (Panic, "too soon")),
            ("/error", (Service, "out of order")),
        ] {
            assert_eq!(closed(&mut server.request(path).await).await, 0);
            server.has_reported(&[report]);
        }
        assert!(is_answered(&mut bystander).await);
    });
}

#[test]
fn under_http2_it_costs_one_stream() {
    run(async || {
        let server = Server::start(site().await);
        let (client, _) = server.http2().await;
        for (path, report) in [
            ("/panic", (Panic, "on purpose")),
            ("/panic-in-call", (Panic, "too soon")),
            ("/error", (Service, "out of order")),
        ] {
            let (bystander, victim) = join!(client.get("/10s"), client.get(path));
            assert!(victim.is_err());
            assert_eq!(bystander.unwrap(), "done");
            server.has_reported(&[report]);
        }
    });
}

#[test]
fn nonsense_is_the_clients_fault() {
    run(async || {
        let server = Server::start(site().await);
        closed(&mut server.send("\0\r\n\r\n").await).await;
        sleep(SECOND).await;
        server.has_reported(&[(Client, "invalid")]);
    });
}

#[test]
fn a_handshake_may_fail_or_panic() {
    run(async || {
        let turn = Cell::new(0);
        let server = Server::start(site().await.with_handshake(move |stream| {
            std::future::ready(match turn.replace(turn.get() + 1) {
                0 => Err(io::Error::other("no common cipher")),
                1 => panic!("no certificate"),
                _ => Ok(stream),
            })
        }));
        for report in [(Client, "no common cipher"), (Panic, "no certificate")] {
            closed(&mut server.send("").await).await;
            server.has_reported(&[report]);
        }
        assert!(is_answered(&mut server.request("/").await).await);
    });
}

/// Fails as often as it is told to.
struct Faulty(TcpListener, Rc<Cell<u32>>);

impl Listener for Faulty {
    type Stream = TcpStream;
    type Addr = SocketAddr;

    async fn accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
        let Some(left) = self.1.get().checked_sub(1) else {
            return self.0.accept().await;
        };
        self.1.set(left);
        Err(io::Error::other("too many open files"))
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

#[test]
fn accept_errors_are_waited_out() {
    run(async || {
        let failures = Rc::new(Cell::new(20));
        let listener = Faulty(listen().await, failures.clone());
        let server = Server::start(fred_hyper::serve(listener, Site));
        let mut client = server.request("/").await;
        // The first seven pauses take 1.27 s, and each later one a second.
        sleep(10 * SECOND).await;
        assert_eq!(failures.get(), 20 - 16);
        assert!(is_answered(&mut client).await);
        server.has_reported(&[(Accept, "too many open files"); 20]);
    });
}

#[test]
fn at_the_executors_limit_on_tasks_a_client_is_turned_away() {
    let builder = fred_executor::Executor::builder().clock(Clock::Virtual);
    builder.max_tasks(2).build().run(async {
        let server = Server::start(site().await);
        let mut first = server.request("/").await;
        assert!(is_answered(&mut first).await);
        assert!(!is_answered(&mut server.request("/").await).await);
        server.has_reported(&[(Accept, "max_tasks")]);
        closed(&mut first).await;
        assert!(is_answered(&mut server.request("/").await).await);
    });
}

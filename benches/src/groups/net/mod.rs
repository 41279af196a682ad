//! Servers under load on loopback, beside tokio's local runtime, and monoio and compio on io_uring.
//!
//! Each sample starts its server as a child process. Throughput is shown as nanoseconds a request,
//! so requests a second are 1e9 over it. The call counts need `strace`.

mod broker;
mod echo;
mod http;
mod load;
mod process;
mod servers;

use std::time::Duration;

use fred_executor::net::Driver;

use self::process::Running;
pub use self::servers::Server;
use self::servers::{Host, Protocol, on_io_uring};
use crate::row::{Entry, Group, Row, Target, Unit};
use crate::workload::{Fault, Outcome, Scale, Work};

/// What a load generator saw.
struct Load {
    requests: u64,
    failures: u64,
    elapsed: Duration,
    p99: Duration,
}

#[derive(Clone, Copy, PartialEq)]
enum Figure {
    Throughput,
    P99,
    Calls,
}

const ECHO: &str =
    "`size` connections each send 128 bytes, `repeats` times, to a server that works 2 us on each";
const BROKER: &str = "`size` connections each publish a line to a topic of eight and read all eight, `repeats` times";
const P99: &str = "the time that 99% of that server's answers stay within, with `size` connections";
const CALLS: &str = "that server's system calls for one request, with `size` connections";
const HTTP: &str = "`size` connections each ask hyper for a short page, `repeats` times";

/// A row with tokio and both of our drivers, and with any other peers that are named.
macro_rules! row {
    ($name:literal, $about:expr, $scale:expr, $protocol:ident, $figure:ident $(, $peer:literal $host:ident)*) => {{
        let figure = Figure::$figure;
        let gain = if figure == Figure::Throughput { 1.3 } else { 1.0 };
        Row::new($name, $about, $scale)
            .unit(if figure == Figure::Calls { Unit::Calls } else { Unit::Nanoseconds })
            .ours(vec![entry!("fred", Fred, $protocol, $figure)], Target::RatioTo("tokio", 1.0))
            .ours(vec![entry!("fred-uring", FredUring, $protocol, $figure)], Target::RatioTo("tokio", gain))
            .peers([entry!("tokio", Tokio, $protocol, $figure) $(, entry!($peer, $host, $protocol, $figure))*])
    }};
}

macro_rules! entry {
    ($name:literal, $host:ident, $protocol:ident, $figure:ident) => {
        Entry::new($name, "spawned", |scale| {
            let (host, protocol) = (Host::$host, Protocol::$protocol);
            measure(Server { host, protocol }, Figure::$figure, scale)
        })
    };
}

pub fn group() -> Group {
    let (busy, traced) = (Scale::new(64, 1000), Scale::new(64, 200));
    let level_with_rings = |mut row: Row| {
        row.targets.push(("fred-uring", Target::Ratio(0.95)));
        row
    };
    let lone = Row::new(
        "echo-lone",
        "the same echo server with one connection, under io_uring against mio",
        Scale::new(1, 10_000),
    )
    .ours(
        vec![entry!("fred-uring", FredUring, Echo, Throughput)],
        Target::Ratio(1.0),
    )
    .peers([entry!("fred-mio", Fred, Echo, Throughput)]);
    Group {
        name: "net",
        rows: vec![
            level_with_rings(
                row!("echo-request", ECHO, busy, Echo, Throughput, "monoio" Monoio, "compio" Compio),
            ),
            level_with_rings(
                row!("echo-900", ECHO, Scale::new(900, 70), Echo, Throughput, "monoio" Monoio, "compio" Compio),
            ),
            row!("echo-p99", P99, busy, Echo, P99),
            row!("echo-calls", CALLS, traced, Echo, Calls),
            lone,
            row!("broker-request", BROKER, busy, Broker, Throughput),
            row!("broker-p99", P99, busy, Broker, P99),
            row!("http-request", HTTP, busy, Http, Throughput),
            row!("http-p99", P99, busy, Http, P99),
            row!("http-calls", CALLS, traced, Http, Calls),
        ],
        summaries: Vec::new(),
    }
}

fn measure(server: Server, figure: Figure, scale: Scale) -> Outcome {
    if server.host.needs_io_uring() && on_io_uring().driver() != Driver::IoUring {
        return Err(Fault::MissingTool("io_uring".into()));
    }
    let running = Running::start(server, figure == Figure::Calls)?;
    let load = load::run(running.address, server.protocol, scale);
    let work = Work::checked(load.requests, load.failures, 0)?;
    Ok(work.costing(match figure {
        Figure::Throughput => load.elapsed.as_nanos() as f64 / load.requests as f64,
        Figure::P99 => load.p99.as_nanos() as f64,
        Figure::Calls => running.stop_and_count_calls() as f64 / load.requests as f64,
    }))
}

/// The fault for a `tool` that did not start.
fn missing(tool: &str, error: std::io::Error) -> Fault {
    assert!(
        error.kind() == std::io::ErrorKind::NotFound,
        "`{tool}` did not start: {error}"
    );
    Fault::MissingTool(tool.to_owned())
}

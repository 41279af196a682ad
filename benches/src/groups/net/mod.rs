//! Servers under load on loopback, beside tokio's current-thread runtime.
//!
//! Each sample starts its server as a child process. Throughput is shown as nanoseconds a request,
//! so requests a second are 1e9 over it. The HTTP rows need `wrk`, and the call counts `strace`.

mod load;
mod process;
mod servers;

use std::time::Duration;

use self::process::Running;
pub use self::servers::Server;
use self::servers::{Host, Protocol};
use crate::row::{Entry, Group, Row, Target, Unit};
use crate::runtimes::{Fred, Runtime, Tokio};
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

pub fn group() -> Group {
    macro_rules! row {
        ($name:literal, $protocol:ident, $figure:ident) => {
            describe($name, Protocol::$protocol, Figure::$figure)
                .ours(vec![row!(Fred, $protocol, $figure)], Target::Ratio(1.0))
                .peers([row!(Tokio, $protocol, $figure)])
        };
        ($host:ident, $protocol:ident, $figure:ident) => {
            Entry::new(<$host as Runtime>::NAME, "spawned", |scale| {
                let (host, protocol) = (Host::$host, Protocol::$protocol);
                measure(Server { host, protocol }, Figure::$figure, scale)
            })
        };
    }
    Group {
        name: "net",
        rows: vec![
            row!("echo-request", Echo, Throughput),
            row!("echo-p99", Echo, P99),
            row!("echo-calls", Echo, Calls),
            row!("http-request", Http, Throughput),
            row!("http-p99", Http, P99),
            row!("http-calls", Http, Calls),
        ],
        summaries: Vec::new(),
    }
}

fn describe(name: &'static str, protocol: Protocol, figure: Figure) -> Row {
    let (about, scale) = match protocol {
        Protocol::Echo => (
            "`size` connections each send 64 bytes and wait for them, `repeats` times",
            Scale::new(64, if figure == Figure::Calls { 300 } else { 1000 }),
        ),
        Protocol::Http => (
            "wrk keeps `size` connections to hyper busy for `repeats` seconds",
            Scale::new(64, 1),
        ),
    };
    let row = Row::new(name, about, scale);
    match figure {
        Figure::Calls => row.unit(Unit::Calls),
        Figure::Throughput | Figure::P99 => row,
    }
}

fn measure(server: Server, figure: Figure, scale: Scale) -> Outcome {
    let running = Running::start(server, figure == Figure::Calls)?;
    let load = match server.protocol {
        Protocol::Echo => load::echo(running.address, scale),
        Protocol::Http => load::wrk(running.address, scale)?,
    };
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

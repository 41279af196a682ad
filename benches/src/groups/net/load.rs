//! The clients. They are the same for every server, and stop by count or by time.

use std::net::SocketAddr;
use std::process::Command;
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use super::servers::on_tokio;
use super::{Load, missing};
use crate::workload::{Fault, Scale, percentile};

const MESSAGE_LEN: usize = 64;

pub fn echo(server: SocketAddr, scale: Scale) -> Load {
    on_tokio(async move {
        let mut streams = Vec::new();
        for _ in 0..scale.size {
            streams.push(
                TcpStream::connect(server)
                    .await
                    .expect("the server accepts"),
            );
        }
        let start = Instant::now();
        let converse = |stream| converse(stream, scale.repeats);
        let clients: JoinSet<_> = streams.into_iter().map(converse).collect();
        let mut round_trips = clients.join_all().await.concat();
        Load {
            elapsed: start.elapsed(),
            requests: scale.total(),
            failures: scale.total() - round_trips.len() as u64,
            p99: percentile(&mut round_trips, 99),
        }
    })
}

/// The time of each round trip that brought the right bytes back.
async fn converse(mut stream: TcpStream, rounds: u64) -> Vec<Duration> {
    stream.set_nodelay(true).expect("the connection is open");
    let mut round_trips = Vec::with_capacity(rounds as usize);
    for round in 0..rounds {
        let (sent, mut echoed) = ([round as u8; MESSAGE_LEN], [0; MESSAGE_LEN]);
        let start = Instant::now();
        stream.write_all(&sent).await.expect("the server reads");
        stream.read_exact(&mut echoed).await.expect("it answers");
        round_trips.extend((echoed == sent).then(|| start.elapsed()));
    }
    round_trips
}

pub fn wrk(server: SocketAddr, scale: Scale) -> Result<Load, Fault> {
    let output = Command::new("wrk")
        .args(["--latency", "--threads=1"])
        .arg(format!("--connections={}", scale.size))
        .arg(format!("--duration={}s", scale.repeats))
        .arg(format!("http://{server}/"))
        .output()
        .map_err(|error| missing("wrk", error))?;
    let report = String::from_utf8_lossy(&output.stdout);
    Ok(read_report(&report).unwrap_or_else(|| panic!("wrk gave no figures: {output:?}")))
}

fn read_report(report: &str) -> Option<Load> {
    let lines = || report.lines().map(str::trim);
    let after = |label| lines().find_map(|line| Some(line.strip_prefix(label)?.trim()));
    let requests = lines().find_map(|line| line.split_once(" requests in ")?.0.parse().ok())?;
    let rate: f64 = after("Requests/sec:")?.parse().ok()?;
    // wrk prints these lines only if something failed.
    let complaints = ["Socket errors:", "Non-2xx or 3xx responses:"].map(after);
    let counts = complaints
        .iter()
        .flatten()
        .flat_map(|line| line.split([' ', ',']));
    Some(Load {
        requests,
        failures: counts.filter_map(|word| word.parse::<u64>().ok()).sum(),
        elapsed: Duration::try_from_secs_f64(requests as f64 / rate).ok()?,
        p99: humantime::parse_duration(after("99%")?).ok()?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_of_wrk_is_read_with_its_failures() {
        let report = "  Latency Distribution\n     90%  700.00us\n     99%    1.25ms\n\
                      5000 requests in 2.00s, 1.00MB read\n\
                      Socket errors: connect 0, read 3, write 0, timeout 1\n\
                      Non-2xx or 3xx responses: 2\n\
                      Requests/sec:   2500.00\n";
        let load = read_report(report).unwrap();
        assert_eq!((load.requests, load.failures), (5000, 6));
        assert_eq!((load.elapsed.as_secs(), load.p99.as_micros()), (2, 1250));
        assert!(read_report("unable to connect").is_none());
    }
}

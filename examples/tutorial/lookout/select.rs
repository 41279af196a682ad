// ANCHOR: all
use std::sync::LazyLock;
use std::{fmt, io};

use fred_executor::task::JoinSet;
use fred_executor::time::{Clock, Duration, Instant, interval, sleep, timeout};
use fred_sync::CancellationToken;
use futures::{FutureExt, select_biased};

/// How often each service is checked.
const PERIOD: Duration = Duration::from_secs(10);
/// How long a service may take to answer.
const PATIENCE: Duration = Duration::from_secs(3);

static START: LazyLock<Instant> = LazyLock::new(Instant::now);

/// Prints a line, after the seconds since the first line.
fn log(line: &str) {
    println!("[{:>2}s] {line}", START.elapsed().as_secs());
}

/// Pretends to ask a service whether it is alive.
async fn probe(service: &str) -> io::Result<()> {
    let seconds = match (service, START.elapsed().as_secs()) {
        ("db", 0) => return Err(io::Error::other("connection refused")),
        ("mail", 10..20) => 3600,
        ("web", _) => 2,
        _ => 1,
    };
    sleep(Duration::from_secs(seconds)).await;
    Ok(())
}

#[derive(Clone, PartialEq)]
enum Status {
    Up,
    Down(String),
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Status::Up => write!(f, "up"),
            Status::Down(why) => write!(f, "down: {why}"),
        }
    }
}

/// Probes a service, but does not wait for ever.
async fn check(service: &str) -> Status {
    match timeout(PATIENCE, probe(service)).await {
        Ok(Ok(())) => Status::Up,
        Ok(Err(error)) => Status::Down(error.to_string()),
        Err(_elapsed) => Status::Down("no answer".to_string()),
    }
}

// ANCHOR: watch
/// Checks one service until it is told to stop, and then sums up.
async fn watch(service: &str, stop: CancellationToken) -> String {
    let (mut checks, mut passed) = (0, 0);
    let mut ticks = interval(PERIOD);
    loop {
        select_biased! {
            _ = stop.cancelled().fuse() => break,
            _ = ticks.tick().fuse() => {}
        }
        let status = check(service).await;
        log(&format!("{service} is {status}"));
        checks += 1;
        if status == Status::Up {
            passed += 1;
        }
    }
    format!("{service} passed {passed} of {checks} checks")
}
// ANCHOR_END: watch

// ANCHOR: main
#[fred_executor::main(clock = Clock::Virtual)]
async fn main() {
    log("lookout starts");
    let stop = CancellationToken::new();
    let mut watchers = JoinSet::new();
    for service in ["web", "mail", "db"] {
        watchers.spawn(watch(service, stop.clone()));
    }

    sleep(Duration::from_millis(12_500)).await;
    log("asking the watchers to stop");
    stop.cancel();
    while let Some(summary) = watchers.join_next().await {
        log(&summary.unwrap());
    }
}
// ANCHOR_END: main
// ANCHOR_END: all

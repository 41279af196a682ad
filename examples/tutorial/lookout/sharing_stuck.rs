use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::LazyLock;
use std::{fmt, io};

use fred_executor::task::JoinSet;
use fred_executor::time::{Clock, Duration, Instant, interval, sleep, timeout};
use fred_sync::{CancellationToken, mpsc};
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

/// The latest status of each service. Clones share one map.
#[derive(Clone, Default)]
struct Board(Rc<RefCell<BTreeMap<String, Status>>>);

impl Board {
    /// Notes a status, and says whether it differs from the last one.
    fn update(&self, service: &str, status: &Status) -> bool {
        let mut map = self.0.borrow_mut();
        let before = map.insert(service.to_string(), status.clone());
        before.as_ref() != Some(status)
    }

    /// One line for each service.
    fn render(&self) -> String {
        let mut page = String::new();
        for (service, status) in self.0.borrow().iter() {
            page += &format!("{service} is {status}\n");
        }
        page
    }
}

/// Checks one service until it is told to stop, and reports each change.
async fn watch(
    service: String,
    board: Board,
    alerts: mpsc::Sender<String>,
    stop: CancellationToken,
) {
    let mut ticks = interval(PERIOD);
    loop {
        select_biased! {
            _ = stop.cancelled().fuse() => break,
            _ = ticks.tick().fuse() => {}
        }
        let status = check(&service).await;
        if board.update(&service, &status) {
            let alert = format!("{service} is {status}");
            if alerts.send(alert).await.is_err() {
                break; // The receiver is gone, so nobody is listening.
            }
        }
    }
}

/// Delivers alerts, one at a time, until every sender is gone.
async fn deliver(mut inbox: mpsc::Receiver<String>) {
    while let Some(alert) = inbox.recv().await {
        sleep(Duration::from_secs(2)).await; // Pretends to send a text message.
        log(&format!("ALERT {alert}"));
    }
}

#[fred_executor::main(clock = Clock::Virtual)]
async fn main() {
    log("lookout starts");
    let board = Board::default();
    let stop = CancellationToken::new();
    let (alerts, inbox) = mpsc::channel(16);

    let mut tasks = JoinSet::new();
    tasks.spawn(deliver(inbox));
    for service in ["web", "mail", "db"] {
        let (board, alerts, stop) = (board.clone(), alerts.clone(), stop.clone());
        tasks.spawn(watch(service.to_string(), board, alerts, stop));
    }

    sleep(Duration::from_secs(18)).await;
    log("the board says:");
    print!("{}", board.render());

    sleep(Duration::from_secs(40)).await;
    stop.cancel();
    tasks.join_all().await;
    log("lookout has stopped");
}

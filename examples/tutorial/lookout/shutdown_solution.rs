//! Watches TCP services, reports each change, and serves a status page.

// ANCHOR: all
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::LazyLock;
use std::{env, fmt, io};

use fred_executor::net::{TcpListener, TcpStream};
use fred_executor::task::JoinSet;
use fred_executor::time::{Duration, Instant, interval, sleep, timeout};
use fred_executor::{OnPanic, signal};
use fred_sync::{CancellationToken, mpsc};
use futures::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use futures::{FutureExt, StreamExt, select_biased};

/// How often each service is checked.
const PERIOD: Duration = Duration::from_secs(5);
/// How long a service may take to answer.
const PATIENCE: Duration = Duration::from_secs(3);
/// How long a visitor to the status page may take.
const VISIT: Duration = Duration::from_secs(30);
/// How long unfinished work may delay the end of the program.
const GRACE: Duration = Duration::from_secs(10);

static START: LazyLock<Instant> = LazyLock::new(Instant::now);

/// Prints a line, after the seconds since the first line.
fn log(line: &str) {
    println!("[{:>2}s] {line}", START.elapsed().as_secs());
}

/// A service is alive if it accepts a connection.
async fn probe(service: &str) -> io::Result<()> {
    TcpStream::connect(service).await?;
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
        log(&format!("ALERT {alert}"));
    }
}

/// Reads one HTTP request, and replies with the board.
async fn answer(mut stream: TcpStream, board: Board) -> io::Result<()> {
    // A request's headers end at an empty line.
    let mut lines = BufReader::new((&stream).take(16_384)).lines();
    while let Some(line) = lines.next().await {
        if line?.is_empty() {
            break;
        }
    }
    let head = "HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n\r\n";
    let reply = format!("{head}{}", board.render());
    stream.write_all(reply.as_bytes()).await
}

/// Gives each visitor a task. When told to stop, it lets them finish.
async fn serve(listener: TcpListener, board: Board, stop: CancellationToken) {
    let mut visitors = JoinSet::new();
    loop {
        let accepted = select_biased! {
            _ = stop.cancelled().fuse() => break,
            accepted = listener.accept().fuse() => accepted,
        };
        match accepted {
            Ok((stream, _address)) => {
                visitors.spawn(timeout(VISIT, answer(stream, board.clone())));
            }
            Err(error) => {
                log(&format!("cannot accept a visitor: {error}"));
                sleep(Duration::from_secs(1)).await;
            }
        }
        // Forget the visitors who have left.
        while visitors.try_join_next().is_some() {}
    }

    drop(listener);
    log("the status page takes no new visitors");
    while visitors.join_next().await.is_some() {}
}

#[fred_executor::main(on_unobserved_panic = OnPanic::Continue)]
async fn main() -> io::Result<()> {
    let mut arguments = env::args().skip(1);
    let Some(page) = arguments.next() else {
        return Err(io::Error::other("usage: lookout PAGE [SERVICE]..."));
    };
    let listener = TcpListener::bind(page).await?;
    log(&format!("status page: http://{}", listener.local_addr()?));

    let board = Board::default();
    let stop = CancellationToken::new();
    let (alerts, inbox) = mpsc::channel(16);

    let mut tasks = JoinSet::new();
    tasks.spawn(deliver(inbox));
    tasks.spawn(serve(listener, board.clone(), stop.clone()));
    for service in arguments {
        tasks.spawn(watch(service, board.clone(), alerts.clone(), stop.clone()));
    }
    drop(alerts);

    // ANCHOR: change
    signal::ctrl_c().await?;
    log("stopping; press Ctrl-C again to quit at once");
    stop.cancel();
    select_biased! {
        _ = tasks.join_all().fuse() => log("all work is finished"),
        _ = sleep(GRACE).fuse() => log("out of time: dropping the rest"),
        _ = signal::ctrl_c().fuse() => log("as you wish: dropping the rest"),
    }
    Ok(())
    // ANCHOR_END: change
}
// ANCHOR_END: all

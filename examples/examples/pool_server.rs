//! The HTTP server on every core.
//!
//! Each worker accepts from the same socket in a pinned task, and keeps the connections that it
//! gets. So handlers need not be `Send`, and a worker that is busy takes no new ones.
//!
//! `cargo run --release --example pool_server`, then `curl http://127.0.0.1:8080/`

use std::cell::Cell;
use std::convert::Infallible;
use std::future::ready;
use std::io;
use std::net::{self, SocketAddr};
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::rc::Rc;

use clap::Parser;
use fred_examples::http::{Limits, serve};
use fred_examples::server::stop_request;
use fred_executor::OnPanic;
use fred_executor::net::TcpListener;
use fred_executor::pool::Pool;
use fred_sync::CancellationToken;
use futures::future::try_join_all;
use http_body_util::Full;
use hyper::Response;
use hyper::body::Bytes;
use hyper::service::service_fn;

/// Serves HTTP on a pool of workers until SIGINT or SIGTERM.
#[derive(Parser)]
#[command(name = "pool_server")]
struct Args {
    /// Where to listen
    #[arg(default_value = "127.0.0.1:8080")]
    address: SocketAddr,
    /// Worker threads [default: one for each core]
    #[arg(long)]
    workers: Option<NonZeroUsize>,
}

/// One worker's share of the server. Returns how many requests the shutdown cut off.
async fn serve_here(
    worker: usize,
    socket: net::TcpListener,
    stop: CancellationToken,
) -> io::Result<usize> {
    let visitors = Rc::new(Cell::new(0));
    let greet = service_fn(move |_| {
        visitors.update(|count| count + 1);
        let greeting = format!("hello from worker {worker}, visitor {}\n", visitors.get());
        ready(Ok::<_, Infallible>(Response::new(Full::new(Bytes::from(
            greeting,
        )))))
    });
    let listener = TcpListener::from_std(socket)?;
    Ok(serve(listener, greet, Limits::default(), stop.cancelled()).await)
}

/// Starts a share on each worker. The future ends when they all have, or one fails.
fn serve_everywhere(
    pool: &Pool,
    socket: net::TcpListener,
    stop: &CancellationToken,
) -> io::Result<impl Future<Output = io::Result<usize>> + Send + use<>> {
    let mut shares = Vec::new();
    for worker in 0..pool.workers() {
        let (socket, stop) = (socket.try_clone()?, stop.clone());
        let share = pool.spawn_pinned_on(worker, move || serve_here(worker, socket, stop));
        shares.push(async { share.await? });
    }
    Ok(async { Ok(try_join_all(shares).await?.into_iter().sum()) })
}

fn listen(args: &Args) -> io::Result<usize> {
    let mut builder = Pool::builder().on_unobserved_panic(OnPanic::Continue);
    if let Some(workers) = args.workers {
        builder = builder.workers(workers.get());
    }
    let (pool, stop) = (builder.build()?, CancellationToken::new());
    let socket = net::TcpListener::bind(args.address)?;
    let address = socket.local_addr()?;
    let server = serve_everywhere(&pool, socket, &stop)?;
    // The first thread runs an executor of its own, which waits for the signal.
    fred_executor::run(async {
        let request = stop_request()?;
        fred_executor::spawn(async move {
            request.await;
            stop.cancel();
        });
        println!("{} workers listening on http://{address}", pool.workers());
        server.await
    })
}

fn main() -> ExitCode {
    let args = Args::parse();
    match listen(&args) {
        Ok(0) => return ExitCode::SUCCESS,
        Ok(cut_off) => eprintln!("requests cut off when the grace ran out: {cut_off}"),
        Err(error) => eprintln!("cannot serve on {}: {error}", args.address),
    }
    ExitCode::FAILURE
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::sync::mpsc;
    use std::time::Duration;

    use super::*;

    const WORKERS: usize = 3;
    const PATIENCE: Duration = Duration::from_secs(30);

    fn get(address: SocketAddr) -> String {
        let (mut stream, mut reply) = (net::TcpStream::connect(address).unwrap(), String::new());
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut reply).unwrap();
        reply
    }

    /// Keeps a worker busy until the sender is dropped.
    fn block(pool: &Pool, worker: usize) -> mpsc::Sender<()> {
        let ((entered, has_entered), (release, released)) = (mpsc::channel(), mpsc::channel());
        pool.spawn_pinned_on(worker, || async move {
            entered.send(()).unwrap();
            released.recv_timeout(PATIENCE)
        });
        has_entered.recv().unwrap();
        release
    }

    #[test]
    fn whichever_worker_is_free_answers_until_the_server_stops() {
        let pool = Pool::builder().workers(WORKERS).build().unwrap();
        let socket = net::TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, stop) = (socket.local_addr().unwrap(), CancellationToken::new());
        let server = serve_everywhere(&pool, socket, &stop).unwrap();
        for free in 0..WORKERS {
            let others = (0..WORKERS).filter(|&worker| worker != free);
            let _blocked: Vec<_> = others.map(|worker| block(&pool, worker)).collect();
            for visitor in 1..=2 {
                assert!(get(address).ends_with(&format!("worker {free}, visitor {visitor}\n")));
            }
        }
        stop.cancel();
        assert_eq!(pool.run(server).0.unwrap(), 0);
    }
}

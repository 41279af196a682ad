//! The HTTP server on every core.
//!
//! Each worker accepts from one shared listener in a pinned task, and keeps the connections that it
//! gets. So handlers need not be `Send`, and a worker that is busy takes no new ones.
//!
//! `cargo run --release --example pool_server`, then `curl http://127.0.0.1:8080/`

use std::cell::Cell;
use std::convert::Infallible;
use std::future::ready;
use std::io;
use std::iter::repeat_n;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;
use fred_examples::server::stop_request;
use fred_executor::net::TcpListener;
use fred_executor::pool::Pool;
use fred_sync::CancellationToken;
use futures::future::join_all;
use hyper::Response;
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

/// One worker's share of the server.
async fn serve_here(
    worker: usize,
    listener: Arc<TcpListener>,
    stop: CancellationToken,
) -> io::Result<()> {
    let visitors = Cell::new(0);
    let greet = service_fn(move |_| {
        visitors.update(|count| count + 1);
        let greeting = format!("hello from worker {worker}, visitor {}\n", visitors.get());
        ready(Ok::<_, Infallible>(Response::new(greeting)))
    });
    fred_hyper::serve(listener, greet)
        .with_graceful_shutdown(stop.cancelled_owned())
        .await
}

/// Runs a share on each worker, until `stop` ends and they have all finished.
async fn serve_everywhere(pool: &Pool, listener: TcpListener, stop: impl Future) -> io::Result<()> {
    let token = CancellationToken::new();
    let listeners = repeat_n(Arc::new(listener), pool.workers());
    let shares = join_all(listeners.enumerate().map(|(worker, listener)| {
        let token = token.clone();
        pool.spawn_pinned_on(worker, move || serve_here(worker, listener, token))
    }));
    stop.await;
    token.cancel();
    shares.await.into_iter().try_for_each(|share| share?)
}

/// This runs on the first thread, which watches the listener and waits for the signal.
async fn listen(args: &Args) -> io::Result<()> {
    let mut builder = Pool::builder();
    if let Some(workers) = args.workers {
        builder = builder.workers(workers.get());
    }
    let (pool, stop) = (builder.build()?, stop_request()?);
    let listener = TcpListener::bind(args.address).await?;
    let address = listener.local_addr()?;
    println!("{} workers listening on http://{address}", pool.workers());
    serve_everywhere(&pool, listener, stop).await
}

fn main() -> ExitCode {
    let args = Args::parse();
    let Err(error) = fred_executor::Executor::new().block_on(listen(&args)) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("the server on {} failed: {error}", args.address);
    ExitCode::FAILURE
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net;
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

    #[fred_executor::test]
    async fn whichever_worker_is_free_answers_until_the_server_stops() {
        let pool = Pool::builder().workers(WORKERS).build().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let visit = async {
            for free in 0..WORKERS {
                let others = (0..WORKERS).filter(|&worker| worker != free);
                let _blocked: Vec<_> = others.map(|worker| block(&pool, worker)).collect();
                for visitor in 1..=2 {
                    let reply = fred_executor::spawn_blocking(move || get(address)).await;
                    let greeting = format!("worker {free}, visitor {visitor}\n");
                    assert!(reply.unwrap().ends_with(&greeting));
                }
            }
        };
        serve_everywhere(&pool, listener, visit).await.unwrap();
        assert!(net::TcpStream::connect(address).is_err());
    }
}

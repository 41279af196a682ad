//! An HTTP server on fred-hyper, with state in an `Rc`, timeouts, and a graceful shutdown on Ctrl-C.
//!
//! `cargo run --release --example http_server`, then `curl http://127.0.0.1:8080/`
//!
//! | Path | Answer |
//! |---|---|
//! | `/` | a greeting that counts visitors |
//! | `/echo` | the request's body |
//! | `/sleep/250ms` | an answer after that long |
//! | `/tasks` | how many tasks are alive |
//! | `/panic` | none: the handler panics, and only this connection ends |

use std::cell::Cell;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::process::ExitCode;
use std::rc::Rc;
use std::time::Duration;

use clap::Parser;
use fred_examples::server::stop_request;
use fred_executor::net::TcpListener;
use fred_executor::stats;
use fred_executor::time::{sleep, timeout};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use humantime::parse_duration;
use hyper::body::{Bytes, Incoming};
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};

const MAX_BODY_BYTES: usize = 1 << 20;

/// Serves HTTP until SIGINT or SIGTERM.
#[derive(Parser)]
#[command(name = "http_server")]
struct Args {
    /// Where to listen
    #[arg(default_value = "127.0.0.1:8080")]
    address: SocketAddr,
    /// How long a request's head may take to arrive, and then its answer
    #[arg(long, default_value = "30s", value_parser = parse_duration)]
    timeout: Duration,
    /// How long requests in flight get to finish at shutdown
    #[arg(long, default_value = "10s", value_parser = parse_duration)]
    grace: Duration,
}

type Reply = Response<Full<Bytes>>;

/// All handlers run on one thread, so their state needs no lock.
struct Site {
    visitors: Cell<u64>,
    timeout: Duration,
}

impl Site {
    async fn answer(self: Rc<Self>, request: Request<Incoming>) -> Result<Reply, Infallible> {
        let answer = timeout(self.timeout, self.route(request)).await;
        Ok(answer.unwrap_or_else(|_| reply(StatusCode::REQUEST_TIMEOUT, "that took too long\n")))
    }

    async fn route(&self, request: Request<Incoming>) -> Reply {
        match request.uri().path() {
            "/" => {
                self.visitors.update(|count| count + 1);
                let greeting = format!("hello, visitor {}\n", self.visitors.get());
                reply(StatusCode::OK, greeting)
            }
            "/echo" => echo(request.into_body()).await,
            "/tasks" => reply(StatusCode::OK, format!("{}\n", stats().live)),
            "/panic" => panic!("a client asked for this"),
            path => match path.strip_prefix("/sleep/").map(parse_duration) {
                Some(Ok(duration)) => {
                    sleep(duration).await;
                    reply(StatusCode::OK, "awake\n")
                }
                Some(Err(error)) => reply(StatusCode::BAD_REQUEST, format!("{error}\n")),
                None => reply(StatusCode::NOT_FOUND, "no such page\n"),
            },
        }
    }
}

async fn echo(body: Incoming) -> Reply {
    match Limited::new(body, MAX_BODY_BYTES).collect().await {
        Ok(body) => reply(StatusCode::OK, body.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => {
            reply(StatusCode::PAYLOAD_TOO_LARGE, format!("{error}\n"))
        }
        Err(error) => reply(StatusCode::BAD_REQUEST, format!("{error}\n")),
    }
}

fn reply(status: StatusCode, body: impl Into<Bytes>) -> Reply {
    let mut reply = Response::new(Full::new(body.into()));
    *reply.status_mut() = status;
    reply
}

async fn listen(args: Args) -> io::Result<()> {
    let stop = stop_request()?;
    let listener = TcpListener::bind(args.address).await?;
    println!("listening on http://{}", listener.local_addr()?);
    let site = Rc::new(Site {
        visitors: Cell::new(0),
        timeout: args.timeout,
    });
    let service = service_fn(move |request| site.clone().answer(request));
    fred_hyper::serve(listener, service)
        .header_read_timeout(args.timeout)
        .shutdown_timeout(args.grace)
        .with_graceful_shutdown(stop)
        .await
}

fn run(args: Args) -> ExitCode {
    let address = args.address;
    let Err(error) = fred_executor::run(listen(args)) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("the server on {address} failed: {error}");
    ExitCode::FAILURE
}

fn main() -> ExitCode {
    run(Args::parse())
}

#[cfg(all(test, unix))]
mod tests;

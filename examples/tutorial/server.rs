// ANCHOR: server
use std::io;
use std::net::SocketAddr;

use fred_executor::net::{TcpListener, TcpStream};
use fred_executor::time::{Duration, sleep, timeout};
use fred_executor::{Executor, OnPanic, Scope};
use futures::io::BufReader;
use futures::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};

use crate::sharing::Solver;

async fn serve<'s>(
    scope: &'s Scope<'s, '_>,
    solver: &'s Solver,
    listener: TcpListener,
) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                scope.spawn(async move {
                    if let Err(error) = answer(scope, solver, &stream).await {
                        eprintln!("a client was lost: {error}");
                    }
                });
            }
            // Most likely out of descriptors, until some client leaves.
            Err(_) => sleep(Duration::from_millis(100)).await,
        }
    }
}

/// Reads a load from each line, and writes its answer.
async fn answer<'s>(
    scope: &'s Scope<'s, '_>,
    solver: &Solver,
    mut stream: &TcpStream,
) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    loop {
        let (mut line, mut limited) = (String::new(), (&mut reader).take(100));
        if timeout(Duration::from_secs(30), limited.read_line(&mut line)).await??
            == 0
        {
            return Ok(());
        }
        let reply = match line.trim().parse() {
            Ok(load) => format!("{} ways\n", solver.ways(scope, load).await),
            Err(_) => format!("{:?} is not a load in grams\n", line.trim()),
        };
        stream.write_all(reply.as_bytes()).await?;
    }
}
// ANCHOR_END: server

// ANCHOR: main
async fn ask(server: SocketAddr, questions: &str) -> io::Result<String> {
    let mut stream = TcpStream::connect(server).await?;
    stream.write_all(questions.as_bytes()).await?;
    stream.close().await?;
    let mut answers = String::new();
    stream.read_to_string(&mut answers).await?;
    Ok(answers)
}

pub fn main() {
    let executor = Executor::builder()
        .on_unobserved_panic(OnPanic::Continue)
        .build();
    let solver = Solver::new();
    executor.scope(async |scope| {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        scope.spawn(serve(scope, &solver, listener));
        print!("{}", ask(address, "60\nheavy\n60\n").await.unwrap());
        // The scope would wait for `serve`, which never ends.
        scope.abort_all();
    });
}
// ANCHOR_END: main

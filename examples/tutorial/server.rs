// ANCHOR: server
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;

use fred_executor::net::{TcpListener, TcpStream};
use fred_executor::time::{Duration, sleep, timeout};
use fred_executor::{Executor, OnPanic, spawn};
use futures::io::BufReader;
use futures::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};

use crate::sharing::Solver;

async fn serve(listener: TcpListener) {
    let solver = Solver::new();
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                let solver = Rc::clone(&solver);
                spawn(async move {
                    if let Err(error) = answer(&stream, &solver).await {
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
async fn answer(mut stream: &TcpStream, solver: &Solver) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    loop {
        let (mut line, mut limited) = (String::new(), (&mut reader).take(100));
        if timeout(Duration::from_secs(30), limited.read_line(&mut line)).await??
            == 0
        {
            return Ok(());
        }
        let reply = match line.trim().parse() {
            Ok(load) => format!("{} ways\n", solver.ways(load).await),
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
    executor.run(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        spawn(serve(listener));
        print!("{}", ask(address, "60\nheavy\n60\n").await.unwrap());
    });
}
// ANCHOR_END: main

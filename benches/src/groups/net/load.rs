//! The client. It is the same for every server, and stops by count.
//!
//! It must cost less than any server, or it would be what is measured. So it runs on io_uring, on a core
//! of its own, and does no more with an answer than compare it.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use fred_executor::net::TcpStream;
use fred_executor::spawn;
use futures::{AsyncReadExt, AsyncWriteExt};

use super::servers::{Protocol, on_io_uring, pin_to_core};
use super::{Load, broker};
use crate::workload::{Scale, percentile};

const ECHO_LEN: usize = 128;
const HTTP_REQUEST: &[u8] = b"GET / HTTP/1.1\r\nhost: localhost\r\n\r\n";

/// Each of `size` connections makes a request and waits for its answer, `repeats` times.
pub fn run(server: SocketAddr, protocol: Protocol, scale: Scale) -> Load {
    pin_to_core(1);
    on_io_uring().run(async move {
        let mut streams = Vec::new();
        for index in 0..scale.size {
            streams.push(connect(server, protocol, index).await);
        }
        let start = Instant::now();
        let converse = |(index, stream)| spawn(converse(stream, protocol, index, scale));
        let clients: Vec<_> = (0..).zip(streams).map(converse).collect();
        let mut round_trips = Vec::new();
        for client in clients {
            round_trips.extend(client.await.expect("a client failed"));
        }
        Load {
            elapsed: start.elapsed(),
            requests: scale.total(),
            failures: scale.total() - round_trips.len() as u64,
            p99: percentile(&mut round_trips, 99),
        }
    })
}

async fn connect(server: SocketAddr, protocol: Protocol, index: u64) -> TcpStream {
    let mut stream = TcpStream::connect(server)
        .await
        .expect("the server accepts");
    stream.set_nodelay(true).expect("the connection is open");
    if let Protocol::Broker = protocol {
        let subscription = format!("SUB {}\n", index / broker::SUBSCRIBERS);
        stream
            .write_all(subscription.as_bytes())
            .await
            .expect("the server reads");
        stream
            .read_exact(&mut [0; broker::SUBSCRIBED.len()])
            .await
            .expect("it answers");
    }
    stream
}

/// The time of each round trip that brought the right answer.
async fn converse(
    mut stream: TcpStream,
    protocol: Protocol,
    index: u64,
    scale: Scale,
) -> Vec<Duration> {
    let topic = index / broker::SUBSCRIBERS;
    let message = format!("{topic:063}\n");
    let (request, mut answer) = match protocol {
        Protocol::Echo => (vec![index as u8; ECHO_LEN], vec![index as u8; ECHO_LEN]),
        Protocol::Broker => {
            let members = broker::SUBSCRIBERS.min(scale.size - topic * broker::SUBSCRIBERS);
            (
                format!("PUB {topic} {message}").into(),
                message.repeat(members as usize).into(),
            )
        }
        Protocol::Http => (HTTP_REQUEST.into(), vec![0; 1024]),
    };
    let expected = answer.clone();
    let mut round_trips = Vec::with_capacity(scale.repeats as usize);
    for _ in 0..scale.repeats {
        answer.fill(0xFF);
        let start = Instant::now();
        stream.write_all(&request).await.expect("the server reads");
        let is_right = match protocol {
            Protocol::Http => read_response(&mut stream, &mut answer).await,
            _ => stream.read_exact(&mut answer).await.is_ok() && answer == expected,
        };
        round_trips.extend(is_right.then(|| start.elapsed()));
    }
    round_trips
}

async fn read_response(stream: &mut TcpStream, buffer: &mut [u8]) -> bool {
    let mut len = 0;
    while !buffer[..len].ends_with(b"\r\n\r\nhello\n") {
        match stream.read(&mut buffer[len..]).await {
            Ok(more @ 1..) => len += more,
            _ => return false,
        }
    }
    buffer.starts_with(b"HTTP/1.1 200 OK")
}

//! Sockets under `run_until`, where a helper thread watches them while the executor is idle.

use std::future::poll_fn;
use std::io::{Read, Write};
use std::pin::pin;
use std::thread;

use fred_executor::net::{TcpListener, UdpSocket};
use fred_executor::time::{Clock, sleep};
use fred_executor::{Executor, spawn};
use futures::executor::block_on;
use futures::{AsyncReadExt, AsyncWriteExt};

use crate::support::*;

under_every_policy!(
    an_idle_executor_hears_every_request,
    a_busy_executor_hears_every_request,
);

/// Answers a thread that sends each request only once it has the last reply.
async fn echo_to_a_thread(requests: usize) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let client = thread::spawn(move || {
        let mut stream = std::net::TcpStream::connect(address).unwrap();
        for _ in 0..requests {
            stream.write_all(b"?").unwrap();
            stream.read_exact(&mut [0]).unwrap();
        }
    });
    let (mut stream, mut answered) = (listener.accept().await.unwrap().0, 0);
    while stream.read(&mut [0]).await.unwrap() != 0 {
        stream.write_all(b"!").await.unwrap();
        answered += 1;
    }
    assert_eq!(answered, requests);
    client.join().unwrap();
}

fn an_idle_executor_hears_every_request(policy: PolicyKind) {
    let (executor, polls) = (policy.builder().quantum(HOUR).build(), Counter::default());
    let mut run = pin!(executor.run_until(echo_to_a_thread(500)));
    block_on(poll_fn(|cx| {
        polls.bump();
        run.as_mut().poll(cx)
    }));
    assert!(polls.get() < 4 * 500, "{} polls", polls.get());
}

fn a_busy_executor_hears_every_request(policy: PolicyKind) {
    let executor = policy.executor();
    executor.spawn(Counter::default().spin());
    block_on(executor.run_until(echo_to_a_thread(20)));
}

#[test]
fn a_socket_passes_between_run_until_and_block_on() {
    watched(|| {
        let executor = Executor::new();
        let socket = executor.block_on(UdpSocket::bind("127.0.0.1:0")).unwrap();
        let peer = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        peer.connect(socket.local_addr().unwrap()).unwrap();
        for round in 0..100 {
            let mut buffer = [0];
            let mut run = Box::pin(executor.run_until(socket.recv_from(&mut buffer)));
            assert!(Wakes::new().poll(&mut run).is_pending());
            peer.send(&[round]).unwrap();
            if round % 2 == 0 {
                block_on(run).unwrap();
            } else {
                drop(run);
                executor.block_on(socket.recv_from(&mut buffer)).unwrap();
            }
            assert_eq!(buffer, [round]);
        }
    });
}

#[test]
fn a_virtual_clock_does_not_jump_past_a_datagram() {
    watched(|| {
        let executor = on(Clock::Virtual);
        block_on(executor.run_until(async {
            let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
            let address = socket.local_addr().unwrap();
            let peer = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
            let start = executor.now();
            spawn(sleep(2 * HOUR));
            spawn(async move {
                sleep(HOUR).await;
                peer.send_to(b"!", address).unwrap();
            });
            socket.recv_from(&mut [0]).await.unwrap();
            assert_eq!(executor.now() - start, HOUR);
        }));
    });
}

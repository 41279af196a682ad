//! Sockets that are used away from the executor that made them.

use std::future::{pending, poll_fn};
use std::io::{Read, Write};
use std::sync::{Arc, mpsc};
use std::thread;

use fred_executor::diagnostics::Wait;
use fred_executor::net::*;
use fred_executor::{Executor, RunError, spawn};
use futures::channel::oneshot;
use futures::executor::block_on;
use futures::stream::FuturesUnordered;
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt, StreamExt};
use static_assertions::assert_impl_all;

use super::{executor, run, tcp_and_std};
use crate::support::{assert_says, outcome};

assert_impl_all!(TcpStream: Send, Sync, Unpin);
assert_impl_all!(TcpListener: Send, Sync);
assert_impl_all!(TcpSocket: Send, Sync);
assert_impl_all!(UdpSocket: Send, Sync);
assert_impl_all!(UnixStream: Send, Sync, Unpin);
assert_impl_all!(UnixListener: Send, Sync);
assert_impl_all!(UnixDatagram: Send, Sync);
assert_impl_all!(OwnedReadHalf: Send, Sync);
assert_impl_all!(OwnedWriteHalf<UnixStream>: Send, Sync);
assert_impl_all!(Async<std::io::PipeReader>: Send, Sync);

#[test]
fn every_socket_future_is_send() {
    fn send<F: Future + Send + 'static>(future: F) -> F {
        future
    }
    let exchanged = run(send(async {
        let host = String::from("127.0.0.1");
        let listener = TcpListener::bind((host.as_str(), 0)).await?;
        let addresses: Vec<_> = lookup_host(listener.local_addr()?.to_string())
            .await?
            .collect();
        let mut client = TcpStream::connect(&addresses[..]).await?;
        let (server, _) = listener.accept().await?;
        client.write_all(b"a").await?;
        server.readable().await?;
        let udp = UdpSocket::bind(&format!("{host}:0")).await?;
        udp.connect(udp.local_addr()?).await?;
        udp.send_to(b"b", udp.local_addr()?).await?;
        assert!(UnixStream::connect("/nonexistent").await.is_err());
        assert!(
            UnixDatagram::unbound()?
                .send_to(b"", "/nonexistent")
                .await
                .is_err()
        );
        std::io::Result::Ok(server.peek(&mut [0]).await? + udp.recv_from(&mut [0]).await?.0)
    }));
    assert_eq!(exchanged.unwrap(), 2);
}

/// Answers each byte with the next, once it has been asked, so that every read has to wait.
fn echo(mut peer: std::net::TcpStream) {
    thread::spawn(move || {
        let byte = &mut [0];
        while peer.read(byte).unwrap_or(0) == 1 {
            peer.write_all(&[byte[0] + 1]).unwrap();
        }
    });
}

async fn converse(mut stream: impl AsyncReadExt + AsyncWriteExt + Unpin) -> u8 {
    let byte = &mut [0];
    for _ in 0..100 {
        stream.write_all(byte).await.unwrap();
        stream.read_exact(byte).await.unwrap();
    }
    byte[0]
}

#[test]
fn another_thread_uses_a_socket_while_its_owner_sleeps_or_spins() {
    for spins in [false, true] {
        run(async move {
            let (ours, theirs) = tcp_and_std().await;
            echo(theirs);
            assert_eq!(converse(&ours).await, 100);
            if spins {
                spawn(crate::support::Counter::default().spin());
            }
            let (sender, answer) = oneshot::channel();
            thread::spawn(move || sender.send(block_on(converse(ours))));
            assert_eq!(answer.await, Ok(100));
        });
    }
}

#[test]
fn a_wait_makes_progress_while_the_owner_is_not_running() {
    let home = executor();
    let (ours, theirs) = home.block_on(tcp_and_std());
    echo(theirs);
    assert_eq!(block_on(converse(&ours)), 100);
    assert_eq!(Executor::new().block_on(converse(&ours)), 100);
    assert_eq!(home.block_on(converse(&ours)), 100);
}

#[test]
fn a_wait_makes_progress_while_it_holds_up_the_owners_own_thread() {
    run(async {
        let (ours, theirs) = tcp_and_std().await;
        echo(theirs);
        assert_eq!(block_on(converse(&ours)), 100);
        assert_eq!(fred_executor::run(converse(&ours)), 100);
        let joined = thread::spawn(|| block_on(converse(ours))).join();
        assert_eq!(joined.unwrap(), 100);
    });
}

#[test]
fn the_owner_and_the_helper_lose_no_event_as_they_change_places() {
    let home = executor();
    let ((near, near_peer), (far, far_peer)) =
        home.block_on(async { (tcp_and_std().await, tcp_and_std().await) });
    [near_peer, far_peer].into_iter().for_each(echo);
    let (far, (stop, stopped)) = (Arc::new(far), mpsc::channel::<()>());
    let other = thread::spawn(move || {
        while stopped.try_recv() == Err(mpsc::TryRecvError::Empty) {
            assert_eq!(block_on(converse(&*far)), 100);
        }
    });
    for pause in 0..16 {
        assert_eq!(home.block_on(converse(&near)), 100);
        thread::sleep(crate::support::ms(2 * pause));
    }
    drop(stop);
    while !other.is_finished() {
        home.tick().unwrap();
    }
    other.join().unwrap();
}

#[test]
fn dropping_the_owner_fails_a_wait_on_another_thread() {
    let home = executor();
    let ((mut ours, _theirs), (waiting, waits)) = (home.block_on(tcp_and_std()), mpsc::channel());
    let reader = thread::spawn(move || {
        let mut buffer = [0];
        let mut read = ours.read(&mut buffer);
        block_on(poll_fn(|cx| (read.poll_unpin(cx), waiting.send(())).0))
    });
    waits.recv().unwrap();
    drop(home);
    assert_says(
        reader.join().unwrap().unwrap_err(),
        &["has been dropped", "into_std"],
    );
}

#[test]
fn a_connection_that_is_accepted_with_no_executor_belongs_to_the_listeners() {
    let home = executor();
    let listener = home.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    echo(std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap());
    let (stream, _) = block_on(listener.accept()).unwrap();
    assert_eq!(home.block_on(converse(&stream)), 100);
    drop(home);
    assert!(stream.try_write(b"a").is_err());
}

#[test]
fn another_executors_task_is_named_in_its_dump_and_is_no_deadlock() {
    let (home, other) = (executor(), Executor::new());
    let (mut ours, mut theirs) = home.block_on(tcp_and_std());
    let reader = other.spawn(async move { ours.read(&mut [0]).await.unwrap() });
    other.run_until_stalled().unwrap();
    let waits = other.dump().task(reader.id()).unwrap().waits.clone();
    assert!(
        matches!(
            waits[0],
            Wait::Queue {
                label: "TcpStream::read",
                ..
            }
        ),
        "{waits:?}"
    );
    // The owner's own tasks are proved stuck all the same.
    assert!(matches!(
        home.try_block_on(pending::<()>()),
        Err(RunError::Deadlock(_))
    ));
    thread::spawn(move || theirs.write_all(b"a"));
    other.run_all().unwrap();
    assert_eq!(outcome(reader).unwrap(), 1);
}

#[test]
fn every_foreign_waker_of_a_poll_method_is_woken() {
    for count in [2, 150] {
        run(async move {
            let (socket, peer) = UnixDatagram::pair().unwrap();
            spawn(async move {
                for _ in 0..count {
                    peer.send(b"x").await.unwrap();
                }
            });
            let reads = (0..count).map(|_| poll_fn(|cx| socket.poll_recv(cx, &mut [0; 8])));
            assert_eq!(FuturesUnordered::from_iter(reads).count().await, count);
        });
    }
}

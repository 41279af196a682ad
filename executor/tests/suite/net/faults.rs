//! What the system does at the edges: late events, full queues, urgent data, resets and signals.

use std::io::{IoSlice, Write};
use std::net::Shutdown;
use std::rc::Rc;
use std::time::Duration;

use fred_executor::net::*;
use fred_executor::time::{Clock, Instant, sleep, timeout, timeout_at};
use fred_executor::{spawn, stats, yield_now};
use futures::future::{Either, select};
use futures::{AsyncReadExt, AsyncWriteExt};
use rustix::net::{SendFlags, listen, send};

use super::{builder, executor, run, tcp_and_std};
use crate::support::child::passes_in_child;
use crate::support::{ms, outcome};

/// An abstract name that no other test has.
#[cfg(target_os = "linux")]
pub fn unique_name() -> String {
    format!("\0fred-test-{}-{}", std::process::id(), fastrand::u64(..))
}

#[test]
fn data_that_came_during_a_slow_poll_beats_a_timeout_and_a_sleep() {
    run(async {
        let ((mut first, a), (mut second, b)) = (tcp_and_std().await, tcp_and_std().await);
        let timed = spawn(async move { timeout(ms(20), first.read(&mut [0])).await.is_ok() });
        let raced = spawn(async move {
            matches!(
                select(second.read(&mut [0]), sleep(ms(20))).await,
                Either::Left(_)
            )
        });
        yield_now().await;
        [&a, &b]
            .into_iter()
            .for_each(|mut peer| peer.write_all(b"x").unwrap());
        std::thread::sleep(ms(25));
        assert!(timed.await.unwrap() && raced.await.unwrap());
    });
}

#[test]
fn data_beats_a_deadline_that_had_passed_before_the_read_began() {
    run(async {
        let (mut ours, mut theirs) = tcp_and_std().await;
        let deadline = Instant::now();
        assert!(timeout(ms(1), ours.read(&mut [0])).await.is_err());
        theirs.write_all(b"x").unwrap();
        assert!(timeout_at(deadline, ours.read(&mut [0])).await.is_ok());
    });
}

#[test]
#[cfg(target_os = "linux")]
fn data_that_came_while_the_process_was_stopped_beats_a_timeout() {
    passes_in_child(|| {
        run(async {
            let (mut ours, theirs) = tcp_and_std().await;
            let script = "sleep 0.05; kill -STOP $PPID; printf x; sleep 1; kill -CONT $PPID";
            let mut shell = std::process::Command::new("sh");
            let output = std::os::fd::OwnedFd::from(theirs);
            let mut child = shell.args(["-c", script]).stdout(output).spawn().unwrap();
            assert!(timeout(ms(1000), ours.read(&mut [0])).await.is_ok());
            child.wait().unwrap();
        });
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_listener_queues_a_burst_of_clients() {
    run(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let limit = std::fs::read_to_string("/proc/sys/net/core/somaxconn").unwrap();
        let address = listener.local_addr().unwrap();
        for _ in 0..limit.trim().parse::<u32>().unwrap().min(1000) {
            std::net::TcpStream::connect_timeout(&address, Duration::from_millis(900)).unwrap();
        }
    });
}

#[test]
fn a_read_that_stops_at_an_urgent_mark_is_not_the_last() {
    for waits_first in [false, true] {
        run(async move {
            let (mut ours, mut theirs) = tcp_and_std().await;
            if waits_first {
                assert!(timeout(ms(1), ours.read(&mut [0])).await.is_err());
            }
            theirs.write_all(b"abc").unwrap();
            send(&theirs, b"!", SendFlags::OOB).unwrap();
            theirs.write_all(b"def").unwrap();
            sleep(ms(1)).await;
            let (mut buffer, mut text) = ([0; 64], Vec::<u8>::new());
            while text.len() < 6 {
                let len = timeout(ms(5000), ours.read(&mut buffer))
                    .await
                    .unwrap()
                    .unwrap();
                text.extend(&buffer[..len]);
            }
            assert_eq!(text, b"abcdef");
        });
    }
}

#[test]
#[cfg(target_os = "linux")]
fn connecting_to_a_full_unix_listener_waits_on_any_clock() {
    for clock in [Clock::Real, Clock::Virtual] {
        builder().clock(clock).build().run(async {
            let name = unique_name();
            let listener = UnixListener::bind(&name).unwrap();
            listen(&listener, 4).unwrap();
            let connect = |_| spawn(timeout(ms(20_000), UnixStream::connect(name.clone())));
            let clients: Vec<_> = (0..60).map(connect).collect();
            sleep(ms(5)).await;
            for _ in &clients {
                listener.accept().await.unwrap();
            }
            for client in clients {
                client.await.unwrap().unwrap().unwrap();
            }
        });
    }
}

#[test]
#[cfg(target_os = "linux")]
fn sending_to_a_full_unix_socket_waits_without_spinning_and_holds_up_no_other_send() {
    for by_readiness in [false, true] {
        run(async move {
            let names = [unique_name(), unique_name()];
            let [full, free] = names
                .each_ref()
                .map(|name| UnixDatagram::bind(name).unwrap());
            let sender = Rc::new(UnixDatagram::unbound().unwrap());
            let (name, shared) = (names[0].clone(), sender.clone());
            let queued = (0..)
                .take_while(|_| sender.try_send_to(b"x", &name).is_ok())
                .count();
            let stuck = spawn(async move {
                while by_readiness && shared.try_send_to(b"y", &name).is_err() {
                    shared.writable().await.unwrap();
                }
                if !by_readiness {
                    shared.send_to(b"y", &name).await.unwrap();
                }
            });
            let start = Instant::now();
            sleep(ms(40)).await;
            assert!(u128::from(stats().polls) < 20 + start.elapsed().as_millis() / 10);
            // With hundreds queued, the sender's own buffer is what has filled.
            if queued < 100 {
                sender.try_send_to(b"z", &names[1]).unwrap();
                assert_eq!(free.try_recv(&mut [0]).unwrap(), 1);
            }
            assert!(!stuck.is_finished());
            (0..queued).for_each(|_| _ = full.try_recv(&mut [0]).unwrap());
            stuck.await.unwrap();
            assert_eq!(full.try_recv(&mut [0]).unwrap(), 1);
        });
    }
}

#[test]
fn close_succeeds_twice_and_after_a_reset() {
    run(async {
        let (mut ours, theirs) = tcp_and_std().await;
        ours.write_all(b"never read").await.unwrap();
        ours.flush().await.unwrap();
        theirs.peek(&mut [0]).unwrap();
        drop(theirs);
        assert!(ours.read(&mut [0]).await.is_err());
        ours.close().await.unwrap();

        let (mut ours, theirs) = tcp_and_std().await;
        ours.close().await.unwrap();
        drop(theirs);
        assert_eq!(ours.read(&mut [0]).await.unwrap(), 0);
        ours.close().await.unwrap();
        ours.into_split().1.close().await.unwrap();
    });
}

#[test]
fn no_kind_of_write_raises_sigpipe() {
    passes_in_child(|| {
        let raised = std::sync::Arc::default();
        signal_hook::flag::register(signal_hook::consts::SIGPIPE, std::sync::Arc::clone(&raised))
            .unwrap();
        run(async {
            let ((mut tcp, _peer), (mut unix, _)) =
                (tcp_and_std().await, UnixStream::pair().unwrap());
            tcp.shutdown(Shutdown::Write).unwrap();
            let two = [IoSlice::new(b"a"), IoSlice::new(b"b")];
            assert!(tcp.write(b"a").await.is_err() && tcp.write_vectored(&two).await.is_err());
            assert!(unix.write(b"a").await.is_err() && unix.write_vectored(&two).await.is_err());
        });
        assert!(!raised.load(std::sync::atomic::Ordering::SeqCst));
    });
}

#[test]
fn a_vectored_write_takes_any_number_of_buffers() {
    let executor = executor();
    let (ours, _theirs) = executor.block_on(tcp_and_std());
    let written = executor.spawn(async move {
        let buffers = [[IoSlice::new(b""); 2000], [IoSlice::new(b"a"); 2000]].concat();
        (&ours).write_vectored(&buffers).await.unwrap()
    });
    executor.run_all().unwrap();
    assert!((1024..=2000).contains(&outcome(written).unwrap()));
}

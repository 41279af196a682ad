//! What becomes of the buffered bytes when a stream is dropped or converted.

use std::io::{Read, Write};
use std::thread;

use fred_executor::net::TcpStream;
use fred_executor::time::{sleep, timeout};
use fred_executor::yield_now;
use futures::{AsyncReadExt, AsyncWriteExt};

use super::{arrived, begin_receiving, pattern, read_all, shrink_buffers};
use crate::net::tcp_and_std;
use crate::support::child::{in_child, is_child, this_program};
use crate::support::{assert_says, ms};

/// Writes until the peer must read before any more is taken, and returns how much that was.
async fn fill(mut stream: &TcpStream) -> usize {
    let mut written = 0;
    while let Ok(len) = timeout(ms(100), stream.write(&pattern(written, 1000))).await {
        written += len.unwrap();
        assert!(written < 50_000_000, "nothing holds the writer back");
    }
    written
}

#[test]
fn a_dropped_stream_delivers_its_batch_and_then_closes() {
    for place in ["task", "host", "thread"] {
        let (executor, mut ours, theirs) = set_up!();
        let kept = executor.block_on(async {
            begin_receiving(&ours).await;
            ours.write_all(b"last words").await.unwrap();
            (place != "task").then_some(ours)
        });
        match place {
            "thread" => thread::spawn(|| drop(kept)).join().unwrap(),
            _ => drop(kept),
        }
        assert_eq!(read_all(theirs), b"last words", "{place}");
    }
}

#[test]
fn what_a_full_socket_refused_is_delivered_after_the_run_or_the_executor_has_ended() {
    for drops_executor in [false, true] {
        let (executor, ours, theirs) = set_up!();
        shrink_buffers(&ours, &theirs);
        let written = executor.block_on(async move { fill(&ours).await });
        assert!(written < 500_000, "{written}");
        let reader = thread::spawn(|| read_all(theirs));
        let _kept = (!drops_executor).then_some(executor);
        assert!(reader.join().unwrap() == pattern(0, written));
    }
}

#[test]
fn bytes_that_a_peer_never_makes_room_for_are_reported_lost() {
    let output = in_child(this_program(), || {
        let give_up = |drops_executor: bool| {
            let (executor, ours, theirs) = set_up!();
            shrink_buffers(&ours, &theirs);
            let kept = executor.block_on(async {
                fill(&ours).await;
                // Whatever the socket has taken since, these are more than it will.
                while ours.try_write(&[0; 16_000]).is_ok() {
                    yield_now().await;
                }
                drops_executor.then_some(ours)
            });
            if !drops_executor {
                executor.block_on(sleep(ms(7000)));
                eprintln!("still running");
            }
            drop((executor, kept));
        };
        thread::scope(|threads| {
            [false, true]
                .map(|drops| threads.spawn(move || give_up(drops)))
                .len()
        });
    });
    let errors = String::from_utf8_lossy(&output.stderr);
    if !is_child() && !errors.contains("skipped") {
        let (before, _) = errors.split_once("still running").unwrap();
        assert_eq!(errors.matches("are lost").count(), 2, "{errors}");
        assert_says(before, &["127.0.0.1", "are lost", "`flush`"]);
    }
}

#[test]
fn into_std_gives_a_stream_that_has_lost_nothing_or_else_fails() {
    for has_unread in [false, true] {
        let (executor, mut ours, mut theirs) = set_up!();
        let converted = executor.block_on(async {
            begin_receiving(&ours).await;
            if has_unread {
                theirs.write_all(b"ab").unwrap();
                ours.read_exact(&mut [0]).await.unwrap();
            }
            ours.write_all(b"c").await.unwrap();
            ours.into_std()
        });
        if has_unread {
            let error = converted.unwrap_err();
            assert_says(&error, &["1 bytes", "read them before"]);
            let unread = error.downcast::<fred_executor::net::UnreadBytes>().unwrap();
            theirs.write_all(b"d").unwrap();
            assert_eq!((&unread.bytes[..], arrived(&unread.stream)), (&b"b"[..], 1));
            continue;
        }
        theirs.write_all(b"d").unwrap();
        executor.tick().unwrap();
        assert_eq!((arrived(&theirs), arrived(converted.unwrap())), (1, 1));
    }
}

#[test]
fn many_dropped_streams_are_all_closed_when_the_run_returns() {
    let (executor, ..) = set_up!();
    // In some of these runs, the last poll comes just after the ring has taken the cancellations.
    for polls in (0..130).step_by(10) {
        let peers = executor.block_on(async {
            let (mut streams, mut peers) = (Vec::new(), Vec::new());
            for _ in 0..100 {
                let (mut ours, theirs) = tcp_and_std().await;
                assert!(futures::poll!(ours.read(&mut [0])).is_pending());
                streams.push(ours);
                peers.push(theirs);
                yield_now().await;
            }
            sleep(ms(1)).await;
            drop(streams);
            for _ in 0..polls {
                yield_now().await;
            }
            peers
        });
        for mut peer in peers {
            peer.set_read_timeout(Some(ms(5000))).unwrap();
            assert_eq!(peer.read(&mut [0]).ok(), Some(0), "after {polls} polls");
        }
    }
}

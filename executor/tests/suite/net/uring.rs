//! What io_uring promises. Where the system refuses it, only the test of that refusal checks anything.

use std::io::{ErrorKind, Read, Write};
use std::net::Shutdown;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use fred_executor::net::{Driver, TcpStream};
use fred_executor::time::{sleep, timeout};
use fred_executor::{Executor, spawn, yield_now};
use futures::executor::block_on;
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::ioctl_fionread;
use rustix::net::sockopt::{set_socket_recv_buffer_size, set_socket_send_buffer_size};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::{ON_IO_URING, tcp_and_std};
use crate::support::child::{in_child, is_child, passes_in_child, this_program};
use crate::support::{assert_says, ms};

fn executor() -> Executor {
    Executor::builder().driver(Driver::IoUring).build()
}

/// An executor on io_uring, one of its streams, and that stream's peer.
macro_rules! set_up {
    () => {{
        let executor = executor();
        if executor.driver() != Driver::IoUring {
            return eprintln!("skipped: this system refuses io_uring");
        }
        let (ours, theirs) = executor.block_on(tcp_and_std());
        ours.set_nodelay(true).unwrap();
        theirs.set_read_timeout(Some(ms(20_000))).unwrap();
        (executor, ours, theirs)
    }};
}

/// How many bytes the system has for this socket to read.
fn arrived(socket: impl std::os::fd::AsFd) -> u64 {
    ioctl_fionread(socket).unwrap()
}

/// Has the ring receive for `stream`, as it does once a task has waited.
async fn begin_receiving(mut stream: &TcpStream) {
    assert!(timeout(ms(1), stream.read(&mut [0])).await.is_err());
}

fn pattern(from: usize, len: usize) -> Vec<u8> {
    (from..from + len)
        .map(|index| (index % 251) as u8)
        .collect()
}

/// Writes until the peer must read before any more is taken, and returns how much that was.
async fn fill(mut stream: &TcpStream) -> usize {
    let mut written = 0;
    while let Ok(len) = timeout(ms(100), stream.write(&pattern(written, 1000))).await {
        written += len.unwrap();
        assert!(written < 50_000_000, "nothing holds the writer back");
    }
    written
}

fn shrink_buffers(ours: &TcpStream, theirs: &std::net::TcpStream) {
    set_socket_send_buffer_size(ours, 32 * 1024).unwrap();
    set_socket_recv_buffer_size(theirs, 128 * 1024).unwrap();
}

fn read_all(mut peer: std::net::TcpStream) -> Vec<u8> {
    let mut bytes = Vec::new();
    peer.read_to_end(&mut bytes).unwrap();
    bytes
}

#[test]
fn the_other_socket_tests_pass_on_io_uring() {
    let mut suite = this_program();
    let output = suite
        .args(["net::", "--skip", "net::uring"])
        .env(ON_IO_URING, "1")
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && report.contains("net::threads"),
        "{report}"
    );
}

#[test]
fn a_refused_ring_leaves_a_working_executor_on_mio() {
    passes_in_child(|| {
        assert_eq!(Executor::new().driver(), Driver::Mio);
        let limit = getrlimit(Resource::Nofile);
        let lowest_free =
            rustix::io::dup(std::io::stderr()).map(|it| std::os::fd::AsRawFd::as_raw_fd(&it));
        // With none to spare mio is refused too; with four, only the ring is.
        for spare in [0, 4] {
            let current = Some(lowest_free.unwrap() as u64 + spare);
            setrlimit(Resource::Nofile, Rlimit { current, ..limit }).unwrap();
            let executor = executor();
            setrlimit(Resource::Nofile, limit).unwrap();
            assert_eq!(executor.driver(), Driver::Mio);
            executor.run(async {
                let (mut ours, theirs) = tcp_and_std().await;
                ours.write_all(b"a").await.unwrap();
                assert_eq!(theirs.peek(&mut [0]).unwrap(), 1);
            });
        }
    });
}

#[test]
fn a_write_is_batched_and_a_flush_or_a_close_waits_for_it() {
    let (executor, mut ours, theirs) = set_up!();
    executor.block_on(async {
        ours.write_all(b"a").await.unwrap();
        assert_eq!(arrived(&theirs), 0);
        ours.flush().await.unwrap();
        assert_eq!(arrived(&theirs), 1);
        ours.write_all(b"b").await.unwrap();
        ours.close().await.unwrap();
        assert_eq!(read_all(theirs), b"ab");
    });
}

#[test]
fn a_batch_goes_before_a_sleep_and_before_any_run_returns() {
    let (executor, ours, theirs) = set_up!();
    let ours = std::rc::Rc::new(ours);
    let write = || {
        let ours = ours.clone();
        async move { (&*ours).write_all(b"a").await.unwrap() }
    };
    let runs: [&dyn Fn(); 5] = [
        &|| executor.tick().unwrap(),
        &|| executor.run_until_stalled().unwrap(),
        &|| executor.run_for(Duration::ZERO).unwrap(),
        &|| executor.run_all().unwrap(),
        &|| block_on(executor.run_until(yield_now())),
    ];
    for (earlier, run) in (0..).zip(runs) {
        executor.spawn(write());
        run();
        assert_eq!(arrived(&theirs), earlier + 1);
    }
    executor.block_on(write());
    assert_eq!(arrived(&theirs), 6);
    executor.block_on(async {
        write().await;
        let (sender, seen) = futures::channel::oneshot::channel();
        thread::spawn(move || sender.send((&theirs).read_exact(&mut [0; 7])));
        seen.await.unwrap().unwrap();
    });
}

#[test]
fn a_batch_goes_within_61_polls_of_a_busy_executor() {
    let (executor, mut ours, theirs) = set_up!();
    executor.block_on(async {
        for round in 1..=20 {
            ours.write_all(b"a").await.unwrap();
            for _ in 0..61 {
                yield_now().await;
            }
            assert_eq!(arrived(&theirs), round);
        }
    });
}

#[test]
fn small_and_large_writes_and_a_shutdown_keep_their_order() {
    let (executor, mut ours, theirs) = set_up!();
    shrink_buffers(&ours, &theirs);
    let (reader, mut rng, mut written) = (
        thread::spawn(|| read_all(theirs)),
        fastrand::Rng::with_seed(1),
        0,
    );
    executor.block_on(async {
        for _ in 0..600 {
            let len = 1 << rng.u32(..18);
            ours.write_all(&pattern(written, len)).await.unwrap();
            written += len;
        }
        ours.write_all(&pattern(written, 1)).await.unwrap();
        ours.shutdown(Shutdown::Write).unwrap();
        assert_eq!(
            ours.write(b"late").await.unwrap_err().kind(),
            ErrorKind::BrokenPipe
        );
    });
    assert!(reader.join().unwrap() == pattern(0, written + 1));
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
fn the_error_of_a_batch_is_returned_by_the_next_call() {
    for next in ["write", "flush", "read"] {
        let (executor, mut ours, theirs) = set_up!();
        rustix::net::sockopt::set_socket_linger(&theirs, Some(Duration::ZERO)).unwrap();
        drop(theirs);
        executor.block_on(ours.write_all(b"a")).unwrap();
        let error = executor.block_on(async {
            match next {
                "write" => ours.write_all(b"b").await,
                "flush" => ours.flush().await,
                _ => ours.read(&mut [0]).await.map(drop),
            }
        });
        assert_eq!(
            error.unwrap_err().kind(),
            ErrorKind::ConnectionReset,
            "{next}"
        );
    }
}

#[test]
fn a_reader_gets_its_bytes_before_a_batchs_error_and_does_not_hide_that_from_flush() {
    let (executor, mut ours, mut theirs) = set_up!();
    theirs.write_all(b"bye").unwrap();
    rustix::net::sockopt::set_socket_linger(&theirs, Some(Duration::ZERO)).unwrap();
    drop(theirs);
    executor.block_on(ours.write_all(b"a")).unwrap();
    executor.block_on(async {
        assert_eq!(ours.read(&mut [0; 8]).await.unwrap(), 3);
        assert!(ours.read(&mut [0; 8]).await.is_err() && ours.flush().await.is_err());
    });
}

#[test]
fn reads_that_are_cancelled_lose_no_byte() {
    const LEN: usize = 2_000_000;
    let (executor, mut ours, mut theirs) = set_up!();
    thread::spawn(move || {
        pattern(0, LEN)
            .chunks(997)
            .for_each(|chunk| theirs.write_all(chunk).unwrap())
    });
    let (mut bytes, mut rng) = (Vec::<u8>::new(), fastrand::Rng::with_seed(2));
    executor.block_on(async {
        loop {
            let mut buffer = vec![0; rng.usize(1..20_000)];
            let read = futures::future::select(ours.read(&mut buffer), yield_now().boxed_local());
            match read.await {
                futures::future::Either::Left((Ok(0), _)) => break,
                futures::future::Either::Left((len, _)) => bytes.extend(&buffer[..len.unwrap()]),
                futures::future::Either::Right(_) => {}
            }
        }
    });
    assert!(bytes == pattern(0, LEN));
}

#[test]
fn a_stream_that_nobody_reads_holds_its_peer_back_and_takes_nothing_from_the_others() {
    let (executor, mut unread, mut flooder) = set_up!();
    executor.block_on(async {
        let (mut other, mut other_peer) = tcp_and_std().await;
        begin_receiving(&unread).await;
        flooder.set_nonblocking(true).unwrap();
        let (mut written, mut refusals) = (0, 0);
        while refusals < 20 {
            match flooder.write(&pattern(written, 100_000)) {
                Ok(len) => (written, refusals) = (written + len, 0),
                Err(_) => refusals += 1,
            }
            assert!(written < 50_000_000, "nothing holds the peer back");
            begin_receiving(&other).await;
            other_peer.write_all(b"a").unwrap();
            other.read_exact(&mut [0]).await.unwrap();
        }
        assert!(arrived(&unread) > 0);
        drop(flooder);
        let mut bytes = Vec::new();
        unread.read_to_end(&mut bytes).await.unwrap();
        assert!(bytes == pattern(0, written));
    });
}

#[test]
fn more_streams_than_there_are_buffers_are_all_served() {
    let (executor, ..) = set_up!();
    executor.run(async {
        let (mut readers, mut peers) = (Vec::new(), Vec::new());
        for _ in 0..300 {
            let (mut ours, theirs) = tcp_and_std().await;
            readers.push(spawn(
                async move { ours.read_exact(&mut vec![0; 60_000]).await },
            ));
            peers.push(theirs);
        }
        sleep(ms(1)).await;
        peers
            .iter()
            .for_each(|mut peer| peer.write_all(&[7; 60_000]).unwrap());
        for reader in readers {
            reader.await.unwrap().unwrap();
        }
    });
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
fn another_threads_read_fails_with_the_remedy_until_the_owner_runs() {
    let (executor, mut ours, mut theirs) = set_up!();
    executor.block_on(begin_receiving(&ours));
    theirs.write_all(b"a").unwrap();
    let ((failed, failure), (resume, resumed)) = (mpsc::channel(), mpsc::channel());
    let reader = thread::spawn(move || {
        failed
            .send(block_on(ours.read(&mut [0])).unwrap_err())
            .unwrap();
        resumed.recv().unwrap();
        block_on(ours.read_exact(&mut [0; 2]))
    });
    assert_says(failure.recv().unwrap(), &["not running", "run that"]);
    executor.tick().unwrap();
    resume.send(()).unwrap();
    theirs.write_all(b"b").unwrap();
    reader.join().unwrap().unwrap();
}

#[test]
fn the_reactors_descriptor_tells_a_host_of_the_rings_work() {
    let (executor, mut ours, mut theirs) = set_up!();
    let descriptor = executor.reactor_fd().unwrap();
    let has_news = |tv_sec| {
        let time = Timespec { tv_sec, tv_nsec: 0 };
        poll(&mut [PollFd::new(&descriptor, PollFlags::IN)], Some(&time)).unwrap() == 1
    };
    let reader = executor.spawn(async move {
        for _ in 0..3 {
            ours.read_exact(&mut [0]).await.unwrap();
        }
    });
    executor.tick().unwrap();
    for _ in 0..3 {
        assert!((0..3).any(|_| (executor.tick(), !has_news(0)).1));
        assert!(!reader.is_finished());
        theirs.write_all(b"a").unwrap();
        assert!(has_news(10));
        executor.tick().unwrap();
    }
    assert!(reader.is_finished());
}

#[test]
fn run_until_hears_of_the_rings_work_and_is_not_polled_while_idle() {
    let (executor, mut ours, mut theirs) = set_up!();
    thread::spawn(move || {
        for _ in 0..5 {
            theirs.read_exact(&mut [0]).unwrap();
            thread::sleep(ms(10));
            theirs.write_all(b"a").unwrap();
        }
    });
    let mut polls = 0;
    let mut run = std::pin::pin!(executor.run_until(async {
        for _ in 0..5 {
            ours.write_all(b"?").await.unwrap();
            ours.read_exact(&mut [0]).await.unwrap();
        }
    }));
    block_on(std::future::poll_fn(|cx| {
        polls += 1;
        run.as_mut().poll(cx)
    }));
    assert!(polls < 40, "{polls}");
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

#[test]
fn a_reader_at_the_back_of_a_long_queue_is_not_forgotten_when_a_receive_ends() {
    let (executor, ours, mut theirs) = set_up!();
    set_socket_recv_buffer_size(&ours, 200_000).unwrap();
    let ours = std::rc::Rc::new(ours);
    executor.block_on(async {
        let stream = ours.clone();
        let first = spawn(async move {
            stream.readable().await.unwrap();
            while stream.try_read(&mut [0; 4096]).is_ok() {}
        });
        // These give up at once, but keep their places.
        for _ in 0..1000 {
            let stream = ours.clone();
            spawn(async move { futures::poll!((&*stream).read(&mut [0])).is_pending() })
                .await
                .unwrap();
        }
        let last = spawn(async move { ours.readable().await });
        sleep(ms(1)).await;
        // This is more than a stream buffers, so the receive is stopped.
        theirs.set_write_timeout(Some(ms(1000))).unwrap();
        assert!(theirs.write(&[0; 70_000]).unwrap() > 0);
        // A busy executor takes the bytes and the receive's end in one look.
        while !first.is_finished() {
            yield_now().await;
        }
        sleep(ms(1)).await;
        theirs.write_all(b"a").unwrap();
        let woken = timeout(ms(5000), last).await;
        woken.expect("it is woken").unwrap().unwrap();
    });
}

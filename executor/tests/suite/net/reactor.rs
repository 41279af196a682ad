use std::cell::Cell;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::rc::Rc;
use std::time::Duration;

use fred_executor::diagnostics::Wait;
use fred_executor::net::{TcpListener, TcpStream, UnixStream};
use fred_executor::policy::{self, AnyPolicy};
use fred_executor::time::{Clock, Instant, sleep, timeout};
use fred_executor::{Lane, RunError, dump, spawn, stats, yield_now};
use futures::{AsyncReadExt, AsyncWriteExt};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::{builder, executor, run};
use crate::support::child::passes_in_child;

/// A stream of ours, and a blocking one for its other end.
fn pair() -> (UnixStream, std::os::unix::net::UnixStream) {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair().unwrap();
    (UnixStream::from_std(ours).unwrap(), theirs)
}

async fn read_one(mut stream: UnixStream) -> std::io::Result<usize> {
    stream.read(&mut [0]).await
}

/// Raises this process's limit of descriptors, and tells how many of the `wanted` pairs fit.
fn room_for_pairs(wanted: u64) -> u64 {
    let limit = getrlimit(Resource::Nofile);
    let pairs = limit
        .maximum
        .map_or(wanted, |most| (most / 2 - 50).min(wanted));
    let current = Some(2 * pairs + 100);
    setrlimit(Resource::Nofile, Rlimit { current, ..limit }).unwrap();
    pairs
}

/// How many times a task that wakes itself for ever is polled, before a ready socket is served.
fn spins_before_a_socket_is_served(policy: AnyPolicy, each_poll: Duration) -> u32 {
    builder().policy(policy).build().run(async move {
        let (ours, mut theirs) = pair();
        let reader = spawn(read_one(ours));
        let spins = Rc::new(Cell::new(0));
        let counter = Rc::clone(&spins);
        spawn(async move {
            loop {
                counter.set(counter.get() + 1);
                if counter.get() == 100 {
                    theirs.write_all(b"a").unwrap();
                }
                std::thread::sleep(each_poll);
                yield_now().await;
            }
        });
        reader.await.unwrap().unwrap();
        spins.get() - 100
    })
}

#[test]
fn a_socket_is_served_beside_a_task_that_never_waits() {
    let policies = || {
        [
            policy::Fifo.into(),
            policy::Lifo.into(),
            policy::Priority.into(),
            policy::Random::new(1).into(),
        ]
    };
    for policy in policies() {
        assert!(spins_before_a_socket_is_served(policy, Duration::ZERO) < 530);
    }
    for policy in policies() {
        assert!(spins_before_a_socket_is_served(policy, Duration::from_millis(1)) < 20);
    }
}

#[test]
fn a_timeout_ends_a_loop_over_a_socket_that_is_always_ready() {
    run(async {
        let (one, mut other) = UnixStream::pair().unwrap();
        let chatter = async {
            loop {
                (&one).write_all(b"a").await.unwrap();
                other.read_exact(&mut [0]).await.unwrap();
            }
        };
        assert!(timeout(Duration::from_millis(5), chatter).await.is_err());
    });
}

#[test]
fn another_thread_ends_a_sleep_on_sockets() {
    run(async {
        let (ours, _theirs) = pair();
        spawn(read_one(ours));
        for round in 0..200 {
            let (sender, answer) = futures::channel::oneshot::channel();
            std::thread::spawn(move || sender.send(round));
            assert_eq!(answer.await, Ok(round));
        }
    });
}

#[test]
fn a_socket_whose_executor_is_gone_is_an_error_and_can_be_moved() {
    let home = executor();
    let ((stranded, _a), (moved, mut theirs)) = home.block_on(async { (pair(), pair()) });
    drop(home);
    assert!(
        run(read_one(stranded))
            .unwrap_err()
            .to_string()
            .contains("has been dropped")
    );
    theirs.write_all(b"a").unwrap();
    let moved = moved.into_std().unwrap();
    assert_eq!(
        run(async { read_one(UnixStream::from_std(moved).unwrap()).await }).unwrap(),
        1
    );
}

#[test]
fn no_event_reaches_the_socket_that_reuses_a_descriptor() {
    passes_in_child(|| {
        let executor = executor();
        let _guard = executor.enter();
        let (old, mut old_peer) = pair();
        // A duplicate keeps the file open, so only deregistering silences it.
        let (number, _duplicate) = (old.as_raw_fd(), rustix::io::dup(&old).unwrap());
        drop(old);
        let (new, _peer) = pair();
        assert_eq!(new.as_raw_fd(), number);
        let waiter = executor.spawn(async move { new.readable().await });
        old_peer.write_all(b"a").unwrap();
        executor.run_until_stalled().unwrap();
        assert!(!waiter.is_finished());
    });
}

#[test]
fn accept_fails_without_descriptors_and_loses_no_connection() {
    passes_in_child(|| {
        run(async {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let client = TcpStream::connect(listener.local_addr().unwrap())
                .await
                .unwrap();
            let limit = getrlimit(Resource::Nofile);
            setrlimit(
                Resource::Nofile,
                Rlimit {
                    current: Some(0),
                    ..limit
                },
            )
            .unwrap();
            let refused = listener.accept().await.unwrap_err();
            setrlimit(Resource::Nofile, limit).unwrap();
            assert_eq!(
                refused.raw_os_error(),
                Some(rustix::io::Errno::MFILE.raw_os_error())
            );
            assert_eq!(
                listener.accept().await.unwrap().1,
                client.local_addr().unwrap()
            );
        });
    });
}

#[test]
#[cfg(target_os = "linux")]
fn ten_thousand_idle_connections_never_wake_the_thread() {
    passes_in_child(|| {
        let pairs = room_for_pairs(5000);
        let sleeps = || {
            let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
            let line = status
                .lines()
                .find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
            line.unwrap().trim().parse::<u64>().unwrap()
        };
        run(async move {
            for _ in 0..pairs {
                let (one, other) = UnixStream::pair().unwrap();
                spawn(read_one(one));
                spawn(read_one(other));
            }
            sleep(Duration::from_millis(20)).await;
            sleep(Duration::from_millis(20)).await;
            let (polls, slept) = (stats().polls, sleeps());
            sleep(Duration::from_millis(200)).await;
            assert_eq!(stats().polls - polls, 1);
            assert!((1..=3).contains(&(sleeps() - slept)));
        });
    });
}

#[test]
fn a_host_can_watch_the_reactors_descriptor() {
    let executor = executor();
    let (ours, mut theirs) = executor.block_on(async { pair() });
    let reader = executor.spawn(read_one(ours));
    let descriptor = executor.reactor_fd().unwrap();
    let has_news = || {
        poll(
            &mut [PollFd::new(&descriptor, PollFlags::IN)],
            Some(&Timespec::default()),
        )
        .unwrap()
            == 1
    };
    executor.tick().unwrap();
    assert!(!has_news());
    theirs.write_all(b"a").unwrap();
    assert!(has_news());
    executor.tick().unwrap();
    assert!(reader.is_finished());
}

#[test]
fn only_a_socket_that_is_waited_on_stands_against_a_deadlock() {
    let outcome = executor().try_run(async {
        let (ours, mut theirs) = pair();
        let reader = spawn(read_one(ours));
        yield_now().await;
        let waits = dump().task(reader.id()).unwrap().waits.clone();
        assert!(matches!(
            waits[..],
            [Wait::Queue {
                label: "UnixStream::read",
                ..
            }]
        ));
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(20));
            theirs.write_all(b"a")
        });
        assert_eq!(reader.await.unwrap().unwrap(), 1);
        let _unused = pair();
        std::future::pending::<()>().await;
    });
    assert!(matches!(outcome, Err(RunError::Deadlock(dump)) if dump.tasks().len() == 1));
}

#[test]
fn a_virtual_clock_serves_ready_sockets_before_it_jumps() {
    builder().clock(Clock::Virtual).build().run(async {
        let ((ours, mut theirs), start) = (pair(), Instant::now());
        let reader = spawn(timeout(Duration::from_secs(1), read_one(ours)));
        yield_now().await;
        theirs.write_all(b"a").unwrap();
        assert!(reader.await.unwrap().is_ok());
        assert_eq!(start.elapsed(), Duration::ZERO);
    });
}

#[test]
fn a_wait_on_a_socket_is_in_flight() {
    let executor = executor();
    let (_guard, lane) = (executor.enter(), Lane::new(policy::Fifo).max_in_flight(2));
    let (ours, mut theirs): (Vec<_>, Vec<_>) = (0..5).map(|_| pair()).unzip();
    ours.into_iter()
        .for_each(|stream| drop(lane.spawn(read_one(stream))));
    executor.run_until_stalled().unwrap();
    assert_eq!(stats().polls, 2);
    theirs[0].write_all(b"a").unwrap();
    executor.run_until_stalled().unwrap();
    assert_eq!((stats().polls, stats().live), (4, 4));
}

#[test]
fn a_ready_socket_is_not_hidden_behind_the_events_of_thousands_of_others() {
    passes_in_child(|| {
        let executor = builder().clock(Clock::Virtual).build();
        executor.run(async {
            // Each new socket has an event, as it is writable, and nobody waits for those.
            let _others: Vec<_> = (0..room_for_pairs(2000))
                .map(|_| UnixStream::pair().unwrap())
                .collect();
            let (ours, mut theirs) = pair();
            theirs.write_all(b"a").unwrap();
            assert!(
                timeout(Duration::from_secs(1), ours.readable())
                    .await
                    .is_ok()
            );
        });
    });
}

#[test]
fn several_tasks_read_one_stream_through_references() {
    let executor = executor();
    let (ours, mut theirs) = executor.block_on(async { pair() });
    let ours = Rc::new(ours);
    let readers = [(); 3].map(|()| {
        let ours = Rc::clone(&ours);
        executor.spawn(async move { (&*ours).read_exact(&mut [0]).await.unwrap() })
    });
    for served in 0..=3 {
        executor.run_until_stalled().unwrap();
        assert_eq!(
            readers.iter().filter(|reader| reader.is_finished()).count(),
            served
        );
        theirs.write_all(b"a").unwrap();
    }
}

#[test]
fn a_reader_that_was_aborted_does_not_stand_against_a_deadlock() {
    let executor = executor();
    let (ours, _theirs) = executor.block_on(async { pair() });
    let ours = Rc::new(ours);
    let readers = [(); 3].map(|()| {
        let ours = Rc::clone(&ours);
        executor.spawn(async move { (&*ours).read(&mut [0]).await })
    });
    executor.run_until_stalled().unwrap();
    readers.iter().for_each(|reader| reader.abort());
    let outcome = executor.try_block_on(std::future::pending::<()>());
    assert!(matches!(outcome, Err(RunError::Deadlock(_))));
}

#[test]
#[cfg(target_os = "linux")]
fn what_outlives_an_executor_keeps_none_of_its_descriptors() {
    crate::support::child::passes_in_child(|| {
        let open = || std::fs::read_dir("/proc/self/fd").unwrap().count();
        let (before, executor) = (open(), executor());
        let socket = executor.block_on(async { fred_executor::net::UnixDatagram::unbound() });
        let _kept = (executor.spawn(async {}), executor.local_spawner());
        drop(executor);
        assert_eq!(open(), before + 1);
        socket.unwrap().into_std().unwrap();
        assert_eq!(open(), before);
    });
}

//! How a host hears of the ring's work between runs.

use std::io::{Read, Write};
use std::thread;

use futures::executor::block_on;
use futures::{AsyncReadExt, AsyncWriteExt};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::support::ms;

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

//! Receiving ahead of the reads.

use std::io::Write;
use std::sync::mpsc;
use std::thread;

use fred_executor::time::{sleep, timeout};
use fred_executor::{spawn, yield_now};
use futures::executor::block_on;
use futures::{AsyncReadExt, FutureExt};
use rustix::net::sockopt::set_socket_recv_buffer_size;

use super::{arrived, begin_receiving, pattern};
use crate::net::tcp_and_std;
use crate::support::{assert_says, ms};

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

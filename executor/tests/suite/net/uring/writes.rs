//! When a batch goes, and in what order.

use std::io::{ErrorKind, Read};
use std::net::Shutdown;
use std::thread;
use std::time::Duration;

use fred_executor::yield_now;
use futures::AsyncWriteExt;
use futures::executor::block_on;

use super::{arrived, pattern, read_all, shrink_buffers};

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

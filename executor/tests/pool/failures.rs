//! Every failure in a pool is returned, attached to the one that is returned, or printed.

use std::future::pending;
use std::sync::{Arc, Barrier, mpsc};
use std::task::{Context, Wake, Waker};

use fred_executor::interrupt::Interrupter;
use fred_executor::pool::{self, Pool};
use fred_executor::time::{Duration, sleep};
use fred_executor::{RunError, checkpoint, current, stop};

use crate::support::*;

#[test]
fn failures_on_several_workers_at_once_are_all_returned() {
    let (running, barrier) = (pool(3).start(pending::<()>()), Arc::new(Barrier::new(3)));
    let texts = [
        "shared 0",
        "shared 1",
        "pinned",
        "at shutdown",
        "pinned, at shutdown",
    ];
    running.spawn(hold(on_drop(move || throw(texts[3]))));
    running.spawn_pinned_on(0, move || hold(on_drop(move || throw(texts[4]))));
    let fail = |text| {
        let barrier = Arc::clone(&barrier);
        async move {
            barrier.wait();
            throw(text)
        }
    };
    let (pinned, (tell, told)) = (fail(texts[2]), mpsc::channel());
    running.spawn_pinned_on(0, move || {
        tell.send(()).unwrap();
        pinned
    });
    told.recv().unwrap();
    running.spawn(fail(texts[0]));
    running.spawn(fail(texts[1]));
    let error = running.try_join().0.unwrap_err();
    assert_eq!(error.others().len(), 4, "{error}");
    assert!(texts.iter().all(|text| error.to_string().contains(text)));
}

#[test]
fn the_main_tasks_failure_is_returned_beside_another_and_beside_a_stop() {
    for stops in [true, false] {
        let running = pool(1).start(async move {
            if stops {
                stop();
            } else {
                pool::spawn(hold(on_drop(|| throw("other"))));
            }
            Interrupter::current().fail(&current(), "main gave up");
            checkpoint().await;
        });
        let error = running.try_join().0.unwrap_err();
        assert!(matches!(error, RunError::Failed(_)) && error.to_string().contains("main gave up"));
        assert_eq!(error.others().len(), usize::from(!stops));
    }
}

#[test]
fn a_panic_outside_any_task_is_returned_as_the_workers() {
    struct Faulty;
    impl Wake for Faulty {
        fn wake(self: Arc<Self>) {
            throw("faulty waker")
        }
    }
    let running = pool(1).start(async {
        let (mut timer, waker) = (
            Box::pin(sleep(Duration::from_millis(20))),
            Waker::from(Arc::new(Faulty)),
        );
        while timer
            .as_mut()
            .poll(&mut Context::from_waker(&waker))
            .is_ready()
        {
            timer.set(sleep(Duration::from_millis(20)));
        }
        pending::<()>().await
    });
    let text = running.try_join().0.unwrap_err().to_string();
    assert!(text.contains("\"worker 0\"") && text.contains("faulty waker"));
}

#[test]
fn the_main_tasks_panic_leaves_the_other_failures_printed() {
    expect_printed("beside main", || {
        let main = async {
            pool::spawn(hold(on_drop(|| throw("beside main"))));
            throw("main")
        };
        assert_eq!(panic_text(|| pool(1).run(main)), "main");
    });
}

#[test]
fn a_pool_that_its_own_task_drops_prints_its_failures_though_a_spawner_lives_on() {
    expect_printed("nobody is left", || {
        let (pool, (give, take)) = (pool(1), mpsc::channel::<Pool>());
        std::mem::forget(pool.spawner());
        pool.spawn(async move {
            drop(take.recv());
            throw("nobody is left")
        });
        give.send(pool).unwrap();
    });
}

#[test]
fn an_abandoned_worker_prints_its_failures() {
    expect_printed("after the timeout", || {
        let (pool, (tell, told)) = (pool(1), mpsc::sync_channel(0));
        pool.spawn(async move {
            _ = (tell.send(()), tell.send(()));
            throw("after the timeout")
        });
        told.recv().unwrap();
        pool.shutdown_timeout(Duration::ZERO).unwrap();
    });
}

#[test]
fn the_panic_of_a_joiners_waker_is_not_lost_and_neither_is_the_result() {
    struct Bomb;
    impl std::task::Wake for Bomb {
        fn wake(self: std::sync::Arc<Self>) {
            throw("bad waker");
        }
    }
    let pool = pool(1);
    let release = block_a_worker(&pool);
    let (mut handle, waker) = (pool.spawn(async { 7 }), std::sync::Arc::new(Bomb).into());
    let cx = &mut std::task::Context::from_waker(&waker);
    assert!(std::pin::Pin::new(&mut handle).poll(cx).is_pending());
    drop(release);
    wait_until(|| handle.is_finished());
    assert_eq!(handle.join().unwrap(), 7);
    let error = pool.shutdown().unwrap_err();
    assert!(error.to_string().contains("bad waker"), "{error}");
}

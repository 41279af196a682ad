use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use fred_executor::diagnostics::Wait;
use fred_executor::time::{Clock, Instant, timeout};
use fred_executor::{
    Executor, Lane, OnPanic, RunError, policy, run, spawn, spawn_blocking, yield_now,
};

/// A job that cannot end until the main task's other tasks are dropped, so during shutdown.
fn spawn_job_that_outlasts_main(last: impl FnOnce() + Send + 'static) {
    let (alive, main_is_over) = mpsc::channel::<()>();
    spawn(async move {
        let _alive = alive;
        std::future::pending::<()>().await
    });
    spawn_blocking(move || {
        main_is_over.recv().unwrap_err();
        thread::sleep(Duration::from_millis(20));
        last();
    });
}

#[test]
fn a_job_runs_on_another_thread_and_its_panic_is_a_join_error() {
    run(async {
        assert_ne!(
            spawn_blocking(|| thread::current().id()).await.unwrap(),
            thread::current().id()
        );
        let (job, line) = (spawn_blocking(|| panic!("no disk")), line!());
        let error = job.await.unwrap_err();
        assert!(error.is_panic());
        let text = error.to_string();
        assert!(
            text.contains("no disk") && text.contains(&format!("blocking.rs:{line}")),
            "{text}"
        );
    });
}

#[test]
fn shutdown_waits_for_a_job_whose_handle_was_dropped() {
    let (written, file) = mpsc::channel();
    run(async move { spawn_job_that_outlasts_main(move || written.send("all of it").unwrap()) });
    assert_eq!(file.try_recv(), Ok("all of it"));
}

#[test]
fn an_unread_panic_is_not_lost_during_a_run_or_at_shutdown() {
    let executor = Executor::new();
    executor.spawn(async { drop(spawn_blocking(|| panic!("early"))) });
    assert!(matches!(
        executor.run_all(),
        Err(RunError::UnobservedPanic(_))
    ));

    let late = || async { spawn_job_that_outlasts_main(|| panic!("late")) };
    assert!(
        executor
            .try_run(late())
            .unwrap_err()
            .to_string()
            .contains("late")
    );
    executor.block_on(late());
    assert!(
        executor
            .shutdown()
            .unwrap_err()
            .to_string()
            .contains("late")
    );
    assert!(
        Executor::builder()
            .on_unobserved_panic(OnPanic::Continue)
            .build()
            .try_run(late())
            .is_ok()
    );
}

#[test]
fn shutdown_timeout_leaves_a_stuck_job_to_run_on() {
    let ((release, stuck), (done, has_ended)) = (mpsc::channel(), mpsc::channel());
    let executor = Executor::builder()
        .shutdown_timeout(Duration::from_millis(5))
        .build();
    executor.run(async move { drop(spawn_blocking(move || done.send(stuck.recv().unwrap()))) });
    drop(executor);
    release.send(7).unwrap();
    assert_eq!(has_ended.recv(), Ok(7));
}

#[test]
fn a_job_that_joins_a_task_at_shutdown_is_told_that_it_was_cancelled() {
    let (executor, (report, outcome)) = (Executor::new(), mpsc::channel());
    let spawner = executor.spawner();
    executor.run(async move {
        spawn_job_that_outlasts_main(move || {
            report
                .send(spawner.spawn(async {}).unwrap().join())
                .unwrap()
        });
    });
    assert!(outcome.try_recv().unwrap().unwrap_err().is_cancelled());
}

#[test]
fn a_virtual_clock_stands_still_while_a_job_runs() {
    Executor::builder()
        .clock(Clock::Virtual)
        .build()
        .run(async {
            let (start, job) = (
                Instant::now(),
                spawn_blocking(|| thread::sleep(Duration::from_millis(20))),
            );
            assert!(timeout(Duration::from_nanos(1), job).await.is_ok());
            assert_eq!(start.elapsed(), Duration::ZERO);
        });
}

#[test]
fn max_in_flight_bounds_the_jobs_of_a_lane() {
    let (executor, started) = (Executor::new(), Arc::new(AtomicUsize::new(0)));
    let (lane, hold) = (
        Lane::new(policy::Fifo).max_in_flight(3),
        Arc::new(std::sync::RwLock::new(())),
    );
    let held = hold.write().unwrap();
    executor.block_on(async {
        for _ in 0..20 {
            let (started, hold) = (Arc::clone(&started), Arc::clone(&hold));
            lane.spawn(async move {
                started.fetch_add(1, SeqCst);
                spawn_blocking(move || drop(hold.read())).await.unwrap();
            });
        }
        yield_now().await;
    });
    executor.run_until_stalled().unwrap();
    let at_once = started.load(SeqCst);
    drop(held);
    executor.run_all().unwrap();
    assert_eq!((at_once, started.load(SeqCst)), (3, 20));
}

#[test]
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
fn a_refused_thread_is_an_error_that_is_not_lost() {
    use std::error::Error;

    // No thread can have a stack of an exbibyte.
    let huge = (1_u64 << 60).to_string();
    crate::support::child::passes_in_child_with(&[("RUST_MIN_STACK", &huge)], || {
        run(async {
            let error = spawn_blocking(|| ()).await.unwrap_err();
            assert!(error.is_failed());
            assert!(error.to_string().contains("refused a thread"), "{error}");
            assert!(error.source().unwrap().is::<std::io::Error>());
            let lookup = fred_executor::net::lookup_host("localhost:80").await;
            assert!(lookup.is_err());
        });
        let unread = Executor::new().try_run(async { drop(spawn_blocking(|| ())) });
        assert!(matches!(unread, Err(RunError::Failed(_))), "{unread:?}");
    });
}

/// Starts a job, and keeps it running until the sender is used or dropped.
fn running_job() -> (
    fred_executor::task::RemoteHandle<()>,
    mpsc::Sender<&'static str>,
) {
    let ((started, has_started), (release, released)) = (mpsc::channel(), mpsc::channel());
    let job = spawn_blocking(move || {
        started.send(()).unwrap();
        if let Ok(text) = released.recv() {
            panic!("{text}");
        }
    });
    has_started.recv().unwrap();
    (job, release)
}

#[test]
fn an_aborted_job_that_is_queued_never_runs_and_answers_at_once() {
    crate::support::child::passes_in_child_with(&[("BLOCKING_MAX_THREADS", "1")], || {
        let runs = Arc::new(AtomicUsize::new(0));
        run(async {
            let (_first, _release) = running_job();
            let counted = Arc::clone(&runs);
            let queued = spawn_blocking(move || counted.fetch_add(1, SeqCst));
            queued.abort();
            assert_eq!(Arc::strong_count(&runs), 1);
            assert!(queued.join().unwrap_err().is_cancelled());
        });
        run(async { spawn_blocking(|| ()).await.unwrap() });
        assert_eq!(runs.load(SeqCst), 0);
    });
}

#[test]
fn a_job_can_join_one_that_is_queued_behind_it() {
    crate::support::child::passes_in_child_with(&[("BLOCKING_MAX_THREADS", "1")], || {
        run(async {
            let (handles, inbox) = mpsc::channel::<fred_executor::task::RemoteHandle<u8>>();
            let outer = spawn_blocking(move || inbox.recv().unwrap().join().unwrap());
            handles.send(spawn_blocking(|| 7)).unwrap();
            assert_eq!(outer.await.unwrap(), 7);
        });
    });
}

#[test]
fn a_result_needs_nothing_of_the_executors_thread() {
    Executor::builder().max_tasks(0).build().run(async {
        assert_eq!(spawn_blocking(|| 6).join().unwrap(), 6);
        let job = spawn_blocking(|| 7);
        let elsewhere = thread::spawn(|| futures::executor::block_on(job));
        assert_eq!(elsewhere.join().unwrap().unwrap(), 7);
    });
}

#[test]
fn an_aborted_job_that_is_running_answers_at_once_and_its_panic_is_not_lost() {
    let executor = Executor::new();
    let (job, release) = executor.block_on(async { running_job() });
    job.abort();
    assert!(job.join().unwrap_err().is_cancelled());
    executor.run_all().unwrap();
    release.send("too late").unwrap();
    assert!(
        executor
            .shutdown()
            .unwrap_err()
            .to_string()
            .contains("too late")
    );
}

#[test]
fn a_panic_in_the_destructor_of_an_unread_result_is_the_jobs() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("in drop");
        }
    }
    let outcome = Executor::new().try_run(async { drop(spawn_blocking(|| Bomb)) });
    let message = outcome.unwrap_err().to_string();
    assert!(
        message.contains("\"blocking job\"") && message.contains("in drop"),
        "{message}"
    );
}

#[test]
fn a_dump_names_the_wait_and_a_later_deadlock_is_still_reported() {
    let executor = Executor::new();
    let (job, release) = executor.block_on(async { running_job() });
    let task = executor.spawn(async {
        job.await.unwrap();
        std::future::pending::<()>().await
    });
    executor.run_until_stalled().unwrap();
    executor.run_until_stalled().unwrap();
    assert_eq!(
        executor.dump().task(task.id()).unwrap().waits,
        [Wait::BlockingJob]
    );
    drop(release);
    assert!(matches!(executor.run_all(), Err(RunError::Deadlock(_))));
}

#[test]
fn no_job_waits_for_another_to_end() {
    const JOBS: usize = 40;
    crate::support::watched(|| {
        run(async {
            let all = Arc::new(std::sync::Barrier::new(JOBS));
            for _ in 0..3 {
                let jobs = [(); JOBS].map(|()| {
                    let all = Arc::clone(&all);
                    spawn_blocking(move || all.wait())
                });
                futures::future::try_join_all(jobs).await.unwrap();
            }
        });
    });
}

#[test]
fn jobs_start_in_order_and_leave_turns_to_other_users_of_their_threads() {
    crate::support::child::passes_in_child_with(&[("BLOCKING_MAX_THREADS", "1")], || {
        let started = Arc::new(AtomicUsize::new(0));
        run(async {
            let (_first, release) = running_job();
            for index in 0..2000 {
                let started = Arc::clone(&started);
                spawn_blocking(move || assert_eq!(started.fetch_add(1, SeqCst), index));
            }
            let seen = Arc::clone(&started);
            let other = blocking::unblock(move || seen.load(SeqCst));
            drop(release);
            assert!(other.await < 1000);
        });
        assert_eq!(started.load(SeqCst), 2000);
    });
}

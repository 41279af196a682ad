//! The stall watchdog.

use std::rc::Rc;
use std::sync::mpsc::{Receiver, RecvError, channel};
use std::time::Duration;

use fred_executor::diagnostics::{Cause, Stall};
use fred_executor::time::sleep;
use fred_executor::{Executor, Lane, WaitQueue, policy, spawn, task, yield_now};

fn watched(threshold: Duration) -> (Executor, Receiver<Stall>) {
    let (stalls, inbox) = channel();
    let builder = Executor::builder().watchdog(threshold, move |stall| _ = stalls.send(stall));
    (builder.build(), inbox)
}

#[test]
fn it_names_a_task_while_that_holds_the_thread() {
    let threshold = Duration::from_millis(5);
    let (executor, inbox) = watched(threshold);
    executor.block_on(async {
        // The watchdog dozes meanwhile.
        sleep(2 * threshold).await;
        let hog = task::Builder::new().name("hog").spawn(async move {
            let stall = inbox.iter().find(|stall| stall.name() == Some("hog"));
            assert!(inbox.recv_timeout(3 * threshold).is_err(), "reported twice");
            stall.unwrap()
        });
        let id = hog.id();
        let stall = hog.await.unwrap();
        assert_eq!((stall.id(), stall.location().file()), (id, file!()));
        assert!(stall.duration() >= threshold);
        assert!(stall.to_string().contains("\"hog\""), "{stall}");
    });
}

#[test]
fn it_is_silent_below_the_threshold_and_ends_with_its_executor() {
    let (executor, inbox) = watched(Duration::MAX);
    executor.block_on(async { std::thread::sleep(Duration::from_millis(2)) });
    drop(executor);
    assert_eq!(inbox.recv().unwrap_err(), RecvError);
}

const THRESHOLD: Duration = Duration::from_millis(2);

/// Two tasks that each hold the lock that the other waits for.
fn spawn_cycle() -> [task::Id; 2] {
    let locks = Rc::new([WaitQueue::new(), WaitQueue::new()]);
    [0, 1].map(|own| {
        let locks = Rc::clone(&locks);
        spawn(async move {
            locks[own].set_holder();
            locks[1 - own].wait().await;
        })
        .id()
    })
}

/// The next report that is not of a poll, which a busy machine can make long at any time.
async fn next_lasting_wait<F: Future>(inbox: &Receiver<Stall>, pause: impl Fn() -> F) -> Stall {
    loop {
        match inbox
            .try_iter()
            .find(|stall| *stall.cause() != Cause::LongPoll)
        {
            Some(stall) => return stall,
            None => drop(pause().await),
        }
    }
}

#[test]
fn it_reports_each_cycle_once_while_other_tasks_run() {
    let (executor, inbox) = watched(THRESHOLD);
    executor.block_on(async {
        for _ in 0..3 {
            let tasks = spawn_cycle();
            let stall = next_lasting_wait(&inbox, yield_now).await;
            assert!(
                matches!(stall.cause(), Cause::Cycle(cycle) if cycle.tasks == tasks),
                "{stall}"
            );
            assert!(stall.id() == tasks[0] && stall.duration() >= THRESHOLD);
            assert!(stall.to_string().contains("a cycle of 2 tasks"), "{stall}");
        }
    });
}

#[test]
fn it_reports_a_cycle_while_the_executor_sleeps() {
    let (report, reported) = futures::channel::mpsc::unbounded();
    let report = move |stall: Stall| _ = report.unbounded_send(stall.cause().clone());
    Executor::builder()
        .watchdog(THRESHOLD, report)
        .build()
        .run(async {
            spawn_cycle();
            let is_cycle = async |cause| matches!(cause, Cause::Cycle(_));
            assert!(futures::StreamExt::any(reported, is_cycle).await);
        });
}

#[test]
fn it_reports_a_lane_that_may_be_stuck_and_not_one_that_is_slow() {
    let (executor, inbox) = watched(THRESHOLD);
    let hour = Duration::from_secs(3600);
    executor.block_on(async {
        let slow = [(); 3].map(|()| Lane::new(policy::Fifo).max_in_flight(1));
        slow[0].spawn(sleep(hour));
        slow[1].spawn(fred_executor::next_tick());
        #[cfg(all(unix, feature = "net"))]
        slow[2].spawn(async {
            let (near, _far) = fred_executor::net::UnixStream::pair().unwrap();
            near.readable().await
        });
        slow.iter().for_each(|lane| drop(lane.spawn(async {})));

        let stuck = Lane::new(policy::Fifo).max_in_flight(1);
        let waiter = stuck.spawn(async move {
            _ = fred_executor::time::timeout(hour, WaitQueue::new().wait()).await;
        });
        stuck.spawn(async {});
        let stall = next_lasting_wait(&inbox, || sleep(THRESHOLD)).await;
        assert!(
            matches!(stall.cause(), Cause::FullLane(lane) if lane.in_flight == [waiter.id()]),
            "{stall}"
        );
        assert!(stall.to_string().contains("max_in_flight(1)"), "{stall}");
    });
}

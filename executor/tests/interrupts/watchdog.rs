//! The stall watchdog.

use std::sync::mpsc::{Receiver, RecvError, channel};
use std::time::Duration;

use fred_executor::diagnostics::Stall;
use fred_executor::time::sleep;
use fred_executor::{Executor, task};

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

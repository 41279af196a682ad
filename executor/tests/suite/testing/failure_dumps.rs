//! The dump in `explore`'s failures.

use std::future::pending;

use fred_executor::diagnostics::State;
use fred_executor::testing::{Explorer, Failure};
use fred_executor::{task, yield_now};

fn fail_beside_a_bystander(end: impl Future<Output = ()> + 'static) -> Failure {
    let test = || async {
        let _bystander = task::Builder::new()
            .name("bystander")
            .spawn(pending::<()>());
        end.await;
    };
    Explorer::new()
        .max_polls(100)
        .try_seed(0, test)
        .unwrap_err()
}

#[test]
fn every_kind_of_failure_carries_the_dump_once() {
    let deadlock = fail_beside_a_bystander(pending());
    assert!(
        deadlock
            .dump()
            .tasks()
            .iter()
            .all(|task| task.state == State::Waiting)
    );
    let panic = fail_beside_a_bystander(async { panic!("out of cheese") });
    let spin = fail_beside_a_bystander(async {
        loop {
            yield_now().await;
        }
    });
    for (failure, cause) in [
        (deadlock, "deadlock"),
        (panic, "out of cheese"),
        (spin, "max_polls"),
    ] {
        let message = failure.to_string();
        assert!(message.contains(cause), "{message}");
        assert!(message.contains(&failure.dump().to_string()), "{message}");
        assert_eq!(message.matches("\"bystander\"").count(), 1, "{message}");
        assert!(message.ends_with("FRED_SEED=0"), "{message}");
    }
}

#[test]
fn with_no_task_left_the_message_lists_none() {
    let test = || async { panic!("out of cheese") };
    let failure = Explorer::new().try_seed(0, test).unwrap_err();
    assert_eq!(failure.dump().tasks(), []);
    assert_eq!(failure.to_string().lines().count(), 2, "{failure}");
}

#[test]
fn a_deadlock_that_cannot_be_proved_fails_after_max_idle() {
    let explorer = Explorer::new().max_idle(std::time::Duration::from_millis(5));
    let failure = explorer.try_seed(0, || async {
        let (_sender, receiver) = futures::channel::oneshot::channel();
        receiver.await.unwrap()
    });
    let text = failure.unwrap_err().to_string();
    assert!(
        text.contains("max_idle") && text.contains("something foreign"),
        "{text}"
    );
}

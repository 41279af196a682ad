//! `WaitSlot` and `Paired`: the parts of a primitive for two parties.

use std::cell::Cell;
use std::future::{pending, poll_fn};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Poll, Wake, Waker};
use std::thread;

use fred_executor::diagnostics::Wait;
use fred_executor::wait_queue::{Paired, WaitSlot};
use fred_executor::{Executor, RunError};
use static_assertions::assert_not_impl_any;

use crate::support::{Counter, Wakes};

assert_not_impl_any!(WaitSlot: Send, Sync);
assert_not_impl_any!(Paired<u8>: Send, Sync, Clone);

/// Spawns a task that waits in `slot` again at every poll, and runs it once.
fn park(executor: &Executor, slot: &Rc<WaitSlot>) -> Counter {
    let (slot, polls) = (Rc::clone(slot), Counter::default());
    let counted = polls.clone();
    executor.spawn(poll_fn(move |cx| {
        counted.bump();
        slot.register("gate", cx.waker());
        Poll::<()>::Pending
    }));
    executor.run_until_stalled().unwrap();
    polls
}

#[test]
fn a_waiter_is_woken_once_and_not_after_a_clear() {
    let (executor, slot) = (Executor::new(), Rc::new(WaitSlot::new()));
    assert!(!slot.wake());
    let polls = park(&executor, &slot);
    assert!(!slot.is_empty() && slot.wake() && slot.is_empty() && !slot.wake());
    executor.run_until_stalled().unwrap();
    assert_eq!(polls.get(), 2);

    slot.clear();
    assert!(!slot.wake());
    executor.run_until_stalled().unwrap();
    assert_eq!(polls.get(), 2);
}

#[test]
fn only_the_newest_waker_is_kept_whether_it_is_ours_or_foreign() {
    let (executor, slot) = (Executor::new(), Rc::new(WaitSlot::new()));
    let [first, second] = [Wakes::new(), Wakes::new()];
    slot.register("gate", &Arc::clone(&first).into());
    let polls = park(&executor, &slot);
    assert_eq!(Arc::strong_count(&first), 1);

    slot.register("gate", &Arc::clone(&second).into());
    assert!(slot.wake());
    executor.run_until_stalled().unwrap();
    assert_eq!((first.count(), polls.get(), second.count()), (0, 1, 1));

    let dropped = WaitSlot::new();
    dropped.register("gate", &Arc::clone(&first).into());
    drop(dropped);
    assert_eq!((Arc::strong_count(&first), first.count()), (1, 0));
}

#[test]
fn a_deadlock_report_names_the_slot_only_while_the_task_waits_there() {
    let (executor, slot) = (Executor::new(), Rc::new(WaitSlot::new()));
    let waits = || match executor.run_all() {
        Err(RunError::Deadlock(dump)) => dump.tasks()[0].waits.clone(),
        outcome => panic!("{outcome:?}"),
    };
    park(&executor, &slot);
    let first = waits();
    assert!(matches!(first[..], [Wait::Queue { label: "gate", .. }]));
    slot.wake();
    assert_eq!(waits(), first);
    slot.clear();
    assert_eq!(waits(), []);
}

#[test]
fn a_dropped_slot_leaves_no_wait_in_a_dump() {
    let executor = Executor::new();
    executor.spawn(async {
        poll_fn(|cx| {
            WaitSlot::new().register("gate", cx.waker());
            Poll::Ready(())
        })
        .await;
        pending::<()>().await;
    });
    let Err(RunError::Deadlock(dump)) = executor.run_all() else {
        panic!("no report");
    };
    assert_eq!(dump.tasks()[0].waits, []);
}

#[test]
fn a_waker_and_its_destructor_may_use_the_slot() {
    thread_local!(static SLOT: WaitSlot = const { WaitSlot::new() });
    struct Meddler(Arc<Wakes>);
    impl Wake for Meddler {
        fn wake(self: Arc<Self>) {
            SLOT.with(|slot| assert!(!slot.wake()));
        }
    }
    impl Drop for Meddler {
        fn drop(&mut self) {
            SLOT.with(|slot| slot.register("gate", &Arc::clone(&self.0).into()));
        }
    }

    let drops: [fn(&WaitSlot); 3] = [
        WaitSlot::clear,
        |slot| assert!(slot.wake()),
        |slot| slot.register("gate", Waker::noop()),
    ];
    for drop_waker in drops {
        let wakes = Wakes::new();
        SLOT.with(|slot| {
            slot.register("gate", &Arc::new(Meddler(Arc::clone(&wakes))).into());
            drop_waker(slot);
            assert!(slot.wake());
        });
        assert_eq!(wakes.count(), 1);
    }
}

#[test]
fn a_paired_value_is_dropped_with_its_second_handle() {
    let drops = Counter::default();
    let (first, second) = Paired::new_with(|| drops.guard());
    drop(second);
    assert_eq!(drops.get(), 0);
    drop(first);
    assert_eq!(drops.get(), 1);
}

#[test]
fn pairs_of_any_size_and_alignment_keep_apart() {
    #[derive(Clone, Copy, Debug, PartialEq)]
    #[repr(align(64))]
    struct Aligned(u8);

    fn check<T: Copy + PartialEq + std::fmt::Debug>(value: impl Fn(u8) -> T) {
        for _ in 0..2 {
            let pairs = Vec::from_iter((0..100).map(|n| Paired::new_with(|| value(n))));
            for (n, (first, second)) in (0..).zip(pairs) {
                assert!(std::ptr::from_ref(&*first).is_aligned());
                assert_eq!((*first, *second), (value(n), value(n)));
            }
        }
    }
    check(|_| ());
    check(|n| [n; 15]);
    check(|n| [n; 16]);
    check(|n| [n; 255]);
    check(|n| [n; 256]);
    check(u128::from);
    check(Aligned);
}

#[test]
fn a_paired_values_destructor_may_make_pairs_or_panic() {
    struct Rude;
    impl Drop for Rude {
        fn drop(&mut self) {
            drop(Paired::new_with(|| ()));
            std::panic::resume_unwind(Box::new(()));
        }
    }
    let pair = Paired::new_with(|| Rude);
    assert!(catch_unwind(AssertUnwindSafe(|| drop(pair))).is_err());
}

#[test]
fn a_pair_may_outlive_its_threads_spare_memory() {
    type Handles = Option<(Paired<Arc<()>>, Paired<Arc<()>>)>;
    thread_local!(static EARLY: Cell<Handles> = const { Cell::new(None) });
    thread_local!(static LATE: Cell<Handles> = const { Cell::new(None) });
    let value = Arc::new(());
    let shared = Arc::clone(&value);
    let thread = thread::spawn(move || {
        // One of the two is destroyed after the spare lists, whichever order the platform takes.
        EARLY.take();
        EARLY.set(Some(Paired::new_with(|| Arc::clone(&shared))));
        LATE.set(Some(Paired::new_with(|| shared)));
    });
    thread.join().unwrap();
    assert_eq!(Arc::strong_count(&value), 1);
}

//! The run loop polls many tasks between two looks at its rare work. These are the things that must
//! end such a stretch, in a tick and while mail comes in bursts.

use std::cell::{Cell, RefCell};
use std::future::{pending, poll_fn};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::Poll;
use std::time::Duration;

use fred_executor::interrupt::{self, Action, Signal};
use fred_executor::policy::{AnyPolicy, Fifo, Lifo, Priority};
use fred_executor::{Executor, JoinHandle, Lane, RunError, Spawner, checkpoint, yield_now};

/// More than one turn of a lane.
const TASKS: usize = 200;

/// An executor, and the lane that a test's tasks go into.
struct Rig {
    executor: Executor,
    lane: Option<Lane>,
    polled: Rc<RefCell<Vec<usize>>>,
}

/// One for each way in which a tick picks and polls its tasks.
fn rigs() -> impl Iterator<Item = Rig> {
    let watched = Executor::builder().watchdog(Duration::MAX, drop);
    let setups = [
        (Executor::new(), None),
        (Executor::builder().policy(Priority).build(), None),
        (watched.build(), None),
        (Executor::new(), Some(Lane::new(Fifo))),
        (Executor::new(), Some(Lane::new(Fifo).max_in_flight(TASKS))),
    ];
    setups.into_iter().map(|(executor, lane)| Rig {
        executor,
        lane,
        polled: Rc::default(),
    })
}

impl Rig {
    /// Spawns tasks that yield for ever. The second calls `act` in its first poll.
    fn spawn_all(&self, act: impl FnOnce() + 'static) -> Vec<JoinHandle<()>> {
        let _guard = self.executor.enter();
        let mut act = Some(act);
        let spawn = |index| {
            let (polled, mut act) = (Rc::clone(&self.polled), act.take_if(|_| index == 1));
            let task = poll_fn(move |cx| {
                polled.borrow_mut().push(index);
                if let Some(act) = act.take() {
                    act();
                }
                cx.waker().wake_by_ref();
                Poll::Pending
            });
            match &self.lane {
                Some(lane) => lane.spawn(task),
                None => fred_executor::spawn(task),
            }
        };
        (0..TASKS).map(spawn).collect()
    }

    /// The tasks that one tick polls, in its order.
    fn tick(&self) -> Vec<usize> {
        self.executor.tick().unwrap();
        self.polled.take()
    }

    fn sorted_tick(&self) -> Vec<usize> {
        let mut polled = self.tick();
        polled.sort_unstable();
        polled
    }
}

#[test]
fn a_task_aborted_during_a_tick_is_not_polled_in_it() {
    for from_another_thread in [false, true] {
        for rig in rigs() {
            let victim = Rc::new(Cell::new(None::<fred_executor::task::AbortHandle>));
            let known = Rc::clone(&victim);
            let tasks = rig.spawn_all(move || {
                let victim = known.take().unwrap();
                if from_another_thread {
                    std::thread::spawn(move || victim.abort()).join().unwrap();
                } else {
                    victim.abort();
                }
            });
            victim.set(Some(tasks[2].abort_handle()));
            assert!(rig.tick().into_iter().eq((0..TASKS).filter(|&i| i != 2)));
            assert_eq!(rig.executor.stats().polls, TASKS as u64 - 1);
        }
    }
}

#[test]
fn a_stop_ends_a_tick_and_the_next_starts_with_what_it_left() {
    for rig in rigs() {
        rig.spawn_all(fred_executor::stop);
        assert!(matches!(rig.executor.tick(), Err(RunError::Stopped)));
        assert_eq!(rig.polled.take(), [0, 1]);
        assert!(rig.tick().into_iter().eq((2..TASKS).chain(0..2)));
    }
}

#[test]
fn a_policy_swapped_during_a_tick_loses_and_repeats_no_task() {
    let policies: [fn() -> AnyPolicy; 3] = [|| Fifo.into(), || Lifo.into(), || Priority.into()];
    for policy in policies {
        for rig in rigs() {
            let lane = rig.lane.clone();
            rig.spawn_all(move || match lane {
                Some(lane) => lane.set_policy(policy()),
                None => fred_executor::set_policy(policy()),
            });
            for _ in 0..3 {
                assert!(rig.sorted_tick().into_iter().eq(0..TASKS));
            }
        }
    }
}

#[test]
fn poll_is_raised_on_time_during_a_tick() {
    for rig in rigs() {
        let raised_after = Rc::new(RefCell::new(Vec::new()));
        let (log, polled) = (Rc::clone(&raised_after), Rc::clone(&rig.polled));
        {
            let _guard = rig.executor.enter();
            interrupt::set_granularity(7);
            interrupt::set_handler(Signal::Poll, move |_| {
                log.borrow_mut().push(polled.borrow().len());
                Action::Resume
            });
        }
        rig.spawn_all(|| {});
        rig.tick();
        assert!(raised_after.take().into_iter().eq((7..=TASKS).step_by(7)));
    }
}

/// Makes the executor's next read of its mail find a burst.
fn send_a_burst(spawner: &Spawner) {
    for _ in 0..2 {
        spawner.spawn(async {}).unwrap();
    }
}

/// How often the root awaits `step` before a task that was sent after a burst has run.
fn steps_until_a_late_task_runs(executor: &Executor, step: impl AsyncFn()) -> usize {
    let spawner = executor.spawner();
    executor.block_on(async {
        send_a_burst(&spawner);
        yield_now().await;
        let late = spawner.spawn(async {}).unwrap();
        let mut steps = 0;
        while !late.is_finished() && steps < 1_000 {
            step().await;
            steps += 1;
        }
        steps
    })
}

#[test]
fn a_task_sent_after_a_burst_starts_within_a_turn() {
    for rig in rigs() {
        let steps = steps_until_a_late_task_runs(&rig.executor, async || yield_now().await);
        assert!(steps <= 62, "{steps}");
    }
}

#[test]
fn a_task_sent_after_a_burst_does_not_wait_out_a_turn_of_whole_quanta() {
    let executor = Executor::builder().quantum(Duration::ZERO).build();
    let quanta = steps_until_a_late_task_runs(&executor, async || checkpoint().await);
    assert!(quanta <= 2, "{quanta}");
}

#[test]
fn a_task_sent_after_a_burst_ends_an_idle_executors_wait() {
    let executor = Executor::new();
    let spawner = executor.spawner();
    let outcome = executor.try_block_on(async move {
        send_a_burst(&spawner);
        yield_now().await;
        spawner.spawn(async { fred_executor::stop() }).unwrap();
        drop(spawner);
        pending::<()>().await;
    });
    assert!(matches!(outcome, Err(RunError::Stopped)), "{outcome:?}");
}

#[test]
fn the_host_hears_of_a_task_sent_after_a_burst() {
    let (executor, notices) = (Executor::new(), Arc::new(AtomicUsize::new(0)));
    let (spawner, counted) = (executor.spawner(), Arc::clone(&notices));
    executor.on_work(move || _ = counted.fetch_add(1, Relaxed));
    let inside = spawner.clone();
    executor.spawn(async move { send_a_burst(&inside) });
    executor.run_until_stalled().unwrap();
    notices.store(0, Relaxed);
    let late = spawner.spawn(async {}).unwrap();
    assert_eq!(notices.load(Relaxed), 1);
    executor.tick().unwrap();
    assert!(late.is_finished());
}

//! A host's loop in charge: each task takes one step a frame, for four frames.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use fred_executor::{Executor, Lane, policy};

use super::{Feature, LEVEL};
use crate::groups::core::spawn::check_indexes;
use crate::row::Entry;
use crate::runtimes::self_wake;
use crate::workload::{Outcome, Scale};

const FRAMES: u64 = 4;

pub fn features() -> Vec<Feature> {
    let ours = |form, run| Entry::new("fred", form, run);
    let tick = ours("root", |scale| on_fred(scale, fred_executor::yield_now));
    let next_tick = ours("root", |scale| on_fred(scale, fred_executor::next_tick));
    [
        ("tick", "each `tick` resumes the tasks that yielded", tick),
        ("next-tick", "the same, through `next_tick`", next_tick),
        (
            "run-for",
            "the same steps, in calls of `run_for` that have a millisecond each",
            ours("root", for_a_budget),
        ),
        (
            "pause",
            "as `tick`, in up to 1,000 lanes; each task pauses and resumes its own as it ends",
            ours("root", pausing),
        ),
    ]
    .map(|(name, about, ours)| {
        Feature::of(name, about, vec![ours], LEVEL).peers([
            Entry::new("compio", "root", on_compio),
            Entry::new("smol", "root", on_smol),
        ])
    })
    .into()
}

async fn entity<P: Future>(sum: Rc<Cell<u64>>, index: u64, pause: impl Fn() -> P) {
    for _ in 1..FRAMES {
        pause().await;
    }
    sum.update(|sum| sum + index);
}

fn play(scale: Scale, spawn: impl Fn(Rc<Cell<u64>>, u64), frame: impl Fn()) -> Outcome {
    let sum = Rc::new(Cell::new(0));
    for _ in 0..scale.repeats {
        (0..scale.size).for_each(|index| spawn(Rc::clone(&sum), index));
        (0..FRAMES).for_each(|_| frame());
    }
    check_indexes(scale, sum.get())
}

fn on_fred<P: Future + 'static>(scale: Scale, pause: impl Fn() -> P + Copy + 'static) -> Outcome {
    let executor = Executor::new();
    let spawn = |sum, index| drop(executor.spawn(entity(sum, index, pause)));
    play(scale, spawn, || executor.tick().expect("a task failed"))
}

fn for_a_budget(scale: Scale) -> Outcome {
    let executor = Executor::new();
    let spawn = |sum, index| drop(executor.spawn(entity(sum, index, fred_executor::yield_now)));
    play(scale, spawn, || {
        while executor.has_work() {
            let budget = Duration::from_millis(1);
            executor.run_for(budget).expect("a task failed");
        }
    })
}

fn pausing(scale: Scale) -> Outcome {
    let executor = Executor::new();
    let _entered = executor.enter();
    let lane = |_| Lane::new(policy::Fifo);
    let lanes: Vec<Lane> = (0..scale.size.div_ceil(5).min(1_000)).map(lane).collect();
    let spawn = |sum, index| {
        let lane = &lanes[index as usize % lanes.len()];
        let own = lane.clone();
        lane.spawn(async move {
            entity(sum, index, fred_executor::yield_now).await;
            own.pause();
            own.resume();
        });
    };
    play(scale, spawn, || executor.tick().expect("a task failed"))
}

/// It polls a set number of tasks in a tick, so it is told how many there will be.
fn on_compio(scale: Scale) -> Outcome {
    let executor = compio_executor::Executor::with_config(compio_executor::ExecutorConfig {
        max_interval: scale.size as u32,
        ..Default::default()
    });
    let spawn = |sum, index| executor.spawn(entity(sum, index, self_wake)).detach();
    play(scale, spawn, || _ = executor.tick())
}

fn on_smol(scale: Scale) -> Outcome {
    let executor = async_executor::LocalExecutor::new().leak();
    let spawn = |sum, index| executor.spawn(entity(sum, index, self_wake)).detach();
    let frame = || (0..scale.size).for_each(|_| _ = executor.try_tick());
    play(scale, spawn, frame)
}

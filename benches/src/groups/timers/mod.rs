//! Timers beside tokio's and monoio's. Theirs round up to a millisecond; ours are exact.

pub mod clocked;

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::Poll;
use std::thread;
use std::time::{Duration, Instant};

use self::clocked::{Clocked, Simulated};
use crate::row::{Entry, Group, Row, Target};
use crate::runtimes::{Fred, Monoio, Runtime, Tokio};
use crate::workload::{Arrivals, Outcome, Scale, Work, percentile, sum_below};

const MILLISECOND: Duration = Duration::from_millis(1);
const MINUTE: Duration = Duration::from_secs(60);

/// The forms of `$main::<R>`, which `R::$run` runs: as the root, and as a spawned task.
macro_rules! forms {
    ($run:ident, $main:ident, $($R:ty),+) => {
        vec![$(
            Entry::new(<$R>::NAME, "root", |scale| <$R>::$run($main::<$R>(scale))),
            Entry::new(<$R>::NAME, "spawned", |scale| {
                <$R>::$run(async { <$R>::spawn($main::<$R>(scale)).await })
            }),
        )+]
    };
}

pub fn group() -> Group {
    macro_rules! real {
        ($row:expr, $main:ident, $target:expr) => {
            $row.ours(forms!(block_on_timed, $main, Fred), $target)
                .peers(forms!(block_on_timed, $main, Tokio, Monoio))
        };
    }
    let simulated = |name, scale| {
        let about = "each of `size` tasks sleeps `repeats` times, up to a second, in virtual time";
        Row::new(name, about, scale)
            .ours(forms!(simulate, wander, Fred), Target::Ratio(4.0))
            .peers(forms!(simulate, wander, Tokio))
    };
    let arm = Row::new(
        "timer-arm-drop",
        "make a sleep, poll it once and drop it",
        Scale::new(1_000, 1_000),
    );
    let rearm = Row::new(
        "timer-arm-drop-10k",
        "replace a random one of `size` armed sleeps, as a server's timeouts are",
        Scale::new(10_000, 100),
    );
    let mut fire = real!(
        Row::new(
            "timer-fire-1m",
            "`size` tasks start, all sleep until random times within 100 ms, and end; \
             the wait itself is not charged",
            Scale::new(1_000_000, 1),
        ),
        fire,
        Target::Ratio(2.0)
    );
    // Its samples are slow, and its main task does little of the work.
    fire.entries.retain(|entry| entry.form == "root");
    let late = Row::new(
        "timer-lateness",
        "the median time by which a 1 ms sleep is late",
        Scale::new(50, 1),
    );
    Group {
        name: "timers",
        rows: vec![
            real!(arm, arm_and_drop, Target::Ratio(2.0)),
            real!(rearm, replace_armed, Target::Ratio(2.0)),
            fire,
            simulated("virtual-time", Scale::new(1, 200_000)),
            simulated("virtual-time-1k", Scale::new(1_000, 300)),
            real!(late, lateness, Target::RatioTo(Tokio::NAME, 1.0)),
        ],
        summaries: Vec::new(),
    }
}

/// Polls once, and counts 1 if the sleep is then armed.
async fn arm(mut sleep: Pin<&mut impl Future>) -> u64 {
    poll_fn(|cx| Poll::Ready(sleep.as_mut().poll(cx).is_pending().into())).await
}

async fn arm_and_drop<R: Clocked>(scale: Scale) -> Outcome {
    let mut armed = 0;
    for _ in 0..scale.total() {
        armed += arm(pin!(R::sleep(MINUTE))).await;
    }
    Work::checked(scale.total(), armed, scale.total())
}

async fn replace_armed<R: Clocked>(scale: Scale) -> Outcome {
    // Each box is reused, so a sleep that must be pinned costs no allocation.
    let mut sleeps: Vec<_> = (0..scale.size)
        .map(|_| Box::pin(R::sleep(MINUTE)))
        .collect();
    let (mut rng, mut armed) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..scale.total() {
        let sleep = &mut sleeps[rng.usize(..scale.size as usize)];
        sleep.set(R::sleep(MINUTE));
        armed += arm(sleep.as_mut()).await;
    }
    Work::checked(scale.total(), armed, scale.total())
}

#[derive(Default)]
struct Sleepers {
    asleep: Arrivals,
    awake: Arrivals,
    sum: Cell<u64>,
}

async fn fire<R: Clocked>(scale: Scale) -> Outcome {
    let tasks = scale.total();
    // Long enough for the slowest contestant to arm every timer before the first is due.
    let head_start = Duration::from_micros(tasks);
    let window = head_start / 10;
    let (start, sleepers) = (R::now(), Rc::new(Sleepers::default()));
    let mut rng = fastrand::Rng::with_seed(1);
    for id in 0..tasks {
        let (sleepers, delay) = (sleepers.clone(), rng.u64(..window.as_nanos() as u64));
        R::spawn_detached(async move {
            sleepers.asleep.arrive();
            R::sleep_until(start + (head_start + Duration::from_nanos(delay))).await;
            sleepers.sum.update(|sum| sum + id);
            sleepers.awake.arrive();
        });
    }
    sleepers.asleep.reach(tasks).await;

    let blocked_at = Instant::now();
    thread::sleep((head_start + window + MILLISECOND).saturating_sub(R::since(start)));
    let idle = blocked_at.elapsed();

    sleepers.awake.reach(tasks).await;
    let work = Work::checked(tasks, sleepers.sum.get(), sum_below(tasks))?;
    Ok(Work { idle, ..work })
}

async fn wander<R: Simulated>(scale: Scale) -> Outcome {
    // Whole milliseconds, so that tokio's rounding changes nothing.
    let wanderer = move |seed| async move {
        let (start, mut rng, mut asked) = (R::now(), fastrand::Rng::with_seed(seed), 0);
        for _ in 0..scale.repeats {
            let delay = rng.u64(1..=1000);
            R::sleep(Duration::from_millis(delay)).await;
            asked += delay;
        }
        u64::from(R::since(start) == Duration::from_millis(asked))
    };
    let others: Vec<_> = (1..scale.size).map(|id| R::spawn(wanderer(id))).collect();
    let mut on_time = wanderer(0).await;
    for other in others {
        on_time += other.await;
    }
    Work::checked(scale.total(), on_time, scale.size)
}

async fn lateness<R: Clocked>(scale: Scale) -> Outcome {
    let mut delays = Vec::new();
    for _ in 0..scale.total() {
        let start = Instant::now();
        R::sleep(MILLISECOND).await;
        delays.extend(start.elapsed().checked_sub(MILLISECOND));
    }
    let work = Work::checked(scale.total(), delays.len() as u64, scale.total())?;
    Ok(work.costing(percentile(&mut delays, 50).as_nanos() as f64))
}

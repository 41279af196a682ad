//! The resident memory of a task that waits, allocator overhead included.

use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use crate::memory::{self, Bytes};
use crate::row::{Entry, Row, Target, Unit};
use crate::runtimes::{Fred, Runtime, peers};
use crate::workload::{Arrivals, Outcome, Scale, Work, Workload, sum_below};

/// What a task may cost beside its future.
const OVERHEAD_BYTES: usize = 48;
/// Tasks start this many at a time, so that the figure does not include a long ready queue.
const BATCH: u64 = 500;

pub fn row() -> Row {
    let allowed = OVERHEAD_BYTES + size_of::<Sleeper>().next_multiple_of(16);
    let about = "resident bytes for each of `size` waiting tasks, whose futures take 32";
    Row::new("parked-bytes", about, Scale::new(200_000, 1))
        .unit(Unit::Bytes)
        .ours(Entry::forms::<Fred, Parked>(), Target::Cost(allowed as f64))
        .peers(peers::<Parked>())
}

struct Parked;

struct Dormitory {
    wakers: RefCell<Vec<Waker>>,
    asleep: Arrivals,
    open: Cell<bool>,
    woken_sum: Cell<u64>,
    finished: Arrivals,
}

impl<R: Runtime> Workload<R> for Parked {
    const MAIN_WORKS: bool = false;

    async fn main(scale: Scale) -> Outcome {
        let tasks = scale.total();
        let dormitory = Rc::new(Dormitory {
            // Filled now, so that its pages are resident before the first reading.
            wakers: RefCell::new((0..tasks).map(|_| Waker::noop().clone()).collect()),
            asleep: Arrivals::default(),
            open: Cell::new(false),
            woken_sum: Cell::new(0),
            finished: Arrivals::default(),
        });

        let before = memory::resident();
        for bed in 0..tasks {
            R::spawn_detached(Sleeper {
                dormitory: dormitory.clone(),
                bed: bed as usize,
                value: bed,
                polls: 0,
            });
            if bed % BATCH == 0 {
                dormitory.asleep.reach(bed + 1).await;
            }
        }
        dormitory.asleep.reach(tasks).await;
        let readings = before.zip(memory::resident());

        dormitory.open.set(true);
        dormitory.wakers.take().into_iter().for_each(Waker::wake);
        dormitory.finished.reach(tasks).await;
        Ok(Work {
            growth: readings.map(|(before, after)| Bytes(after.0.saturating_sub(before.0))),
            ..Work::checked(tasks, dormitory.woken_sum.get(), sum_below(tasks))?
        })
    }
}

/// Written out, so that its size does not depend on the compiler.
struct Sleeper {
    dormitory: Rc<Dormitory>,
    bed: usize,
    value: u64,
    polls: u64,
}

impl Future for Sleeper {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.polls += 1;
        let dormitory = &self.dormitory;
        if dormitory.open.get() {
            dormitory.woken_sum.update(|sum| sum + self.value);
            dormitory.finished.arrive();
            return Poll::Ready(());
        }
        dormitory.wakers.borrow_mut()[self.bed].clone_from(cx.waker());
        if self.polls == 1 {
            dormitory.asleep.arrive();
        }
        Poll::Pending
    }
}

//! Tasks that do not return, and a look at those that wait.

use std::future::pending;
use std::hint::black_box;
use std::panic::resume_unwind;
use std::rc::Rc;

use futures::FutureExt;

use super::{Feature, LEVEL, Round, Rounds, TWICE, spawn_and_sum};
use crate::groups::core::spawn::check_indexes;
use crate::row::{Entry, Target, variant};
use crate::runtimes::{Compio, Fred, LocalPool, Runtime, Smol, TickedSmol, Tokio};
use crate::workload::{Arrivals, Tally};

pub fn features() -> Vec<Feature> {
    vec![
        Feature::new::<Rounds<AbortStorm>>("abort", "waiting tasks are all aborted", TWICE)
            .peers(Entry::forms::<Compio, Rounds<AbortStorm>>())
            .peers(Entry::forms::<Smol, Rounds<AbortStorm>>())
            .peers(variant(
                "try-tick",
                Entry::forms::<TickedSmol, Rounds<AbortStorm>>(),
            ))
            .peers(Entry::forms::<Tokio, Rounds<AbortStorm>>())
            .peers(Entry::forms::<LocalPool, Rounds<AbortStorm>>()),
        Feature::new::<Rounds<Panicking>>("panic", "tasks panic, and that is read", LEVEL)
            .peers(Entry::forms::<Tokio, Rounds<Panicking>>())
            .heavy(),
        Feature::of(
            "shutdown",
            "an executor is built, and then dropped while its tasks wait",
            vec![shutdown::<Fred>()],
            TWICE,
        )
        .peers([
            shutdown::<Compio>(),
            shutdown::<Tokio>(),
            shutdown::<LocalPool>(),
        ]),
        Feature::new::<Rounds<Dumping>>(
            "dump",
            "waiting tasks are dumped, the dump is printed to a string, and they are aborted",
            Target::None,
        ),
    ]
}

/// Adds its index to the tally when it is dropped.
struct Farewell(Rc<Tally>, u64);

impl Drop for Farewell {
    fn drop(&mut self) {
        self.0.add(self.1);
    }
}

/// Starts `size` tasks that never end, and waits until each has been polled.
async fn park<R: Runtime>(size: u64, dropped: &Rc<Tally>) -> Vec<R::Handle<()>> {
    let started = Rc::new(Arrivals::default());
    let spawn = |index| {
        let (started, farewell) = (Rc::clone(&started), Farewell(Rc::clone(dropped), index));
        R::spawn(async move {
            let _farewell = &farewell;
            started.arrive();
            pending().await
        })
    };
    let handles = (0..size).map(spawn).collect();
    started.reach(size).await;
    handles
}

struct AbortStorm;

impl<R: Runtime> Round<R> for AbortStorm {
    async fn run(size: u64) -> u64 {
        let dropped = Rc::default();
        let handles = park::<R>(size, &dropped).await;
        handles.into_iter().for_each(R::abort);
        dropped.sum_of(size).await
    }
}

struct Dumping;

impl Round<Fred> for Dumping {
    async fn run(size: u64) -> u64 {
        let dropped = Rc::default();
        let handles = park::<Fred>(size, &dropped).await;
        let dump = fred_executor::dump();
        assert!(dump.tasks().len() as u64 > size, "{dump}");
        black_box(dump.to_string());
        handles.into_iter().for_each(<Fred>::abort);
        dropped.sum_of(size).await
    }
}

fn shutdown<R: Runtime>() -> Entry {
    Entry::new(R::NAME, "root", |scale| {
        let dropped = Rc::<Tally>::default();
        for _ in 0..scale.repeats {
            let dropped = Rc::clone(&dropped);
            drop(R::block_on(
                async move { park::<R>(scale.size, &dropped).await },
            ));
        }
        let sum = dropped.sum_of(scale.total()).now_or_never();
        check_indexes(scale, sum.expect("a task was not dropped"))
    })
}

struct Panicking;

macro_rules! panicking {
    ($($runtime:ty),+) => {$(
        impl Round<$runtime> for Panicking {
            fn run(size: u64) -> impl Future<Output = u64> {
                spawn_and_sum(size, |index| {
                    // Unlike `panic!`, this prints nothing.
                    let task = <$runtime>::spawn::<_>(async move { resume_unwind(Box::new(index)) });
                    task.0.map(|joined: Result<(), _>| {
                        let payload = joined.expect_err("it panicked").into_panic();
                        *payload.downcast().expect("it threw its index")
                    })
                })
            }
        }
    )+};
}

panicking!(Fred, Tokio);

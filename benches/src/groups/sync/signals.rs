//! Workloads on the primitives whose behaviour only tokio shares. An operation is one wait.

use std::cell::Cell;
use std::marker::PhantomData;
use std::rc::Rc;

use super::libraries::{FredSync, TokioSync};
use super::on_tasks;
use crate::runtimes::Runtime;
use crate::workload::{Outcome, Scale, Work, Workload, sum_below};

pub struct ReadMostly<L>(PhantomData<L>);
pub struct NotifyPingPong<L>(PhantomData<L>);
pub struct BarrierRounds<L>(PhantomData<L>);
pub struct Watchers<L>(PhantomData<L>);
pub struct Subscribers<L>(PhantomData<L>);

macro_rules! workloads {
    ($library:ty, $($sync:ident)::+) => {
        impl<R: Runtime> Workload<R> for ReadMostly<$library> {
            const MAIN_WORKS: bool = false;

            async fn main(scale: Scale) -> Outcome {
                let lock = Rc::new($($sync)::+::RwLock::new(0));
                on_tasks::<R, _, _>(scale.size, &lock, |lock| async move {
                    for round in 0..scale.repeats {
                        if round % 10 == 0 {
                            *lock.write().await += 1;
                        } else {
                            let _reading = lock.read().await;
                            R::cheapest_yield().await;
                        }
                    }
                })
                .await;
                let writes = *lock.read().await;
                Work::checked(scale.total(), writes, scale.size * scale.repeats.div_ceil(10))
            }
        }

        impl<R: Runtime> Workload<R> for NotifyPingPong<$library> {
            async fn main(scale: Scale) -> Outcome {
                let shared = Rc::new([(); 2].map(|()| $($sync)::+::Notify::new()));
                let (theirs, echoes) = (Rc::clone(&shared), Rc::new(Cell::new(0)));
                let count = Rc::clone(&echoes);
                R::spawn_detached(async move {
                    for _ in 0..scale.total() {
                        theirs[0].notified().await;
                        count.update(|count| count + 1);
                        theirs[1].notify_one();
                    }
                });
                for _ in 0..scale.total() {
                    shared[0].notify_one();
                    shared[1].notified().await;
                }
                Work::checked(2 * scale.total(), echoes.get(), scale.total())
            }
        }

        impl<R: Runtime> Workload<R> for BarrierRounds<$library> {
            const MAIN_WORKS: bool = false;

            async fn main(scale: Scale) -> Outcome {
                let barrier = $($sync)::+::Barrier::new(scale.size as usize);
                let shared = Rc::new((barrier, Cell::new(0)));
                on_tasks::<R, _, _>(scale.size, &shared, |shared| async move {
                    for _ in 0..scale.repeats {
                        let leads = shared.0.wait().await.is_leader();
                        shared.1.update(|leaders| leaders + u64::from(leads));
                    }
                })
                .await;
                Work::checked(scale.total(), shared.1.get(), scale.repeats)
            }
        }

        workloads!(@fan_out Watchers<$library>, $($sync)::+::watch::channel(0), |rx| {
            rx.changed().await.map(|()| *rx.borrow())
        });
        workloads!(@fan_out Subscribers<$library>, $($sync)::+::broadcast::channel(16), |rx| {
            rx.recv().await
        });
    };
    // The next value is sent once every receiver has had the last.
    (@fan_out $workload:ty, $channel:expr, |$rx:ident| $next:block) => {
        impl<R: Runtime> Workload<R> for $workload {
            async fn main(scale: Scale) -> Outcome {
                let (tx, _) = $channel;
                let shared = Rc::new((crate::workload::Arrivals::default(), Cell::new(0)));
                for _ in 0..scale.size {
                    let (mut $rx, shared) = (tx.subscribe(), Rc::clone(&shared));
                    R::spawn_detached(async move {
                        while let Ok::<u64, _>(number) = $next {
                            shared.1.update(|sum| sum + number);
                            shared.0.arrive();
                        }
                    });
                }
                for number in 0..scale.repeats {
                    _ = tx.send(number);
                    shared.0.reach((number + 1) * scale.size).await;
                }
                let expected = scale.size * sum_below(scale.repeats);
                Work::checked(scale.total(), shared.1.get(), expected)
            }
        }
    };
}

workloads!(FredSync, fred_sync);
workloads!(TokioSync, tokio::sync);

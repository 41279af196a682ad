//! Workloads on locks. An operation is one acquisition and its release.

use std::cell::Cell;
use std::hint::black_box;
use std::marker::PhantomData;
use std::rc::Rc;

use super::libraries::{Locks, Semaphores};
use super::on_tasks;
use crate::runtimes::Runtime;
use crate::workload::{Outcome, Scale, Work, Workload};

pub struct ContendedMutex<L>(PhantomData<L>);

impl<R: Runtime, L: Locks> Workload<R> for ContendedMutex<L> {
    const MAIN_WORKS: bool = false;

    async fn main(scale: Scale) -> Outcome {
        let mutex = Rc::new(L::mutex());
        on_tasks::<R, _, _>(scale.size, &mutex, |mutex| async move {
            for _ in 0..scale.repeats {
                let mut count = L::lock(&mutex).await;
                let seen = *count;
                R::cheapest_yield().await;
                *count = seen + 1;
            }
        })
        .await;
        let count = *L::lock(&mutex).await;
        Work::checked(scale.total(), count, scale.total())
    }
}

pub struct FreeMutex<L>(PhantomData<L>);

impl<R: Runtime, L: Locks> Workload<R> for FreeMutex<L> {
    async fn main(scale: Scale) -> Outcome {
        let mutex = L::mutex();
        for _ in 0..scale.total() {
            *L::lock(black_box(&mutex)).await += 1;
        }
        let count = *L::lock(&mutex).await;
        Work::checked(scale.total(), count, scale.total())
    }
}

pub struct ContendedSemaphore<L>(PhantomData<L>);

impl<R: Runtime, L: Semaphores> Workload<R> for ContendedSemaphore<L> {
    const MAIN_WORKS: bool = false;

    async fn main(scale: Scale) -> Outcome {
        let shared = Rc::new((L::semaphore(4), Cell::new(0)));
        on_tasks::<R, _, _>(scale.size, &shared, |shared| async move {
            for _ in 0..scale.repeats {
                let _permit = L::acquire(&shared.0).await;
                R::cheapest_yield().await;
                shared.1.update(|count| count + 1);
            }
        })
        .await;
        Work::checked(scale.total(), shared.1.get(), scale.total())
    }
}

pub struct FreeSemaphore<L>(PhantomData<L>);

impl<R: Runtime, L: Semaphores> Workload<R> for FreeSemaphore<L> {
    async fn main(scale: Scale) -> Outcome {
        let (semaphore, mut count) = (L::semaphore(1), 0);
        for _ in 0..scale.total() {
            let _permit = L::acquire(black_box(&semaphore)).await;
            count += black_box(1);
        }
        Work::checked(scale.total(), count, scale.total())
    }
}

//! How pool tasks get their turns on a worker's executor.
//!
//! The executor's root future polls them, each as one poll of the executor's, so timers, sockets and
//! pinned tasks are served as often as between local tasks. The worker counts as asleep only while
//! the executor itself sleeps: one that is busy with a pinned task must not be the one summoned.

use std::cell::{Cell, OnceCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::job::Job;
use super::queues::spin;
use super::worker::{self, Worker};
use crate::scheduler::sources::{Kind, Occasion, Outlook, Source};
use crate::scheduler::{Core, turn};

/// How long a searcher spins before each look. Each look costs a busy worker a cache miss, and
/// sleeping costs it a system call.
const PAUSES: [u32; 6] = [16, 32, 64, 128, 256, 512];

#[derive(Default)]
pub(super) struct Driver {
    waker: OnceCell<Waker>,
    /// Whether the root future waits to be woken.
    is_parked: Cell<bool>,
    is_searching: Cell<bool>,
}

impl Driver {
    #[inline]
    pub fn wake(&self) {
        if self.is_parked.take()
            && let Some(waker) = self.waker.get()
        {
            waker.wake_by_ref();
        }
    }
}

fn with_worker<R: Default>(act: impl FnOnce(&Worker) -> R) -> R {
    worker::with(|worker| worker.map(act).unwrap_or_default())
}

/// The root future of a worker's executor. It ends when the pool closes.
pub(super) fn drive(core: &Core) -> impl Future<Output = ()> {
    core.source_or(Kind::Pool, || Rc::new(Lookout));
    poll_fn(|cx| worker::with(|worker| worker.map_or(Poll::Ready(()), |worker| worker.drive(cx))))
}

impl Worker {
    fn drive(&self, cx: &mut Context<'_>) -> Poll<()> {
        let (core, key) = (&*self.core, turn::key());
        self.driver.waker.get_or_init(|| cx.waker().clone());
        self.driver.is_parked.set(false);
        self.key.set(key);
        self.current.forget_guest();
        let takes_turns = core.has_work();
        // The executor has counted one poll already.
        let mut is_counted = true;
        let has_more = loop {
            if self.pool().is_closed() {
                turn::begin(key);
                return Poll::Ready(());
            }
            let Some(job) = self.pick().or_else(|| self.search()) else {
                self.stop_search();
                break false;
            };
            self.stop_search();
            if !std::mem::take(&mut is_counted) {
                core.countdown.count();
            }
            self.run(job, false);
            if takes_turns || core.has_news() {
                break true;
            }
        };
        // What the last task did in its turn is not the root's doing.
        turn::begin(key);
        if has_more {
            cx.waker().wake_by_ref();
        } else {
            self.driver.is_parked.set(true);
            core.pace_sources();
        }
        Poll::Pending
    }

    /// Looks for a task for a short while, unless another worker does or pinned tasks wait.
    #[inline(never)]
    fn search(&self) -> Option<Job> {
        let is_searching = &self.driver.is_searching;
        if self.core.has_work()
            || !(is_searching.get() || self.queues.all.signals.try_start_search())
        {
            return None;
        }
        is_searching.set(true);
        let may_go_on = |_: &u32| !self.core.has_work() && !self.pool().is_closed();
        PAUSES.into_iter().take_while(may_go_on).find_map(|pause| {
            spin(pause);
            self.pick()
        })
    }

    #[inline]
    fn stop_search(&self) {
        if self.driver.is_searching.get() {
            self.hand_search_on();
        }
    }

    #[inline(never)]
    fn hand_search_on(&self) {
        self.driver.is_searching.set(false);
        let all = &self.queues.all;
        all.rouse(all.signals.stop_search(|| all.has_tasks()));
    }

    fn is_wanted(&self) -> bool {
        self.pool().is_closed() || self.queues.all.has_tasks()
    }
}

/// Watches the pool's queues for the executor while the root future is parked.
struct Lookout;

impl Source for Lookout {
    fn is_active(&self) -> bool {
        with_worker(|worker| worker.driver.is_parked.get())
    }

    fn outlook(&self, _: &Core) -> Outlook {
        Outlook::Anytime
    }

    /// It has no way to sleep of its own, but keeps the executor awake if there is work.
    fn sleep(&self, _: &Core, _: Option<Duration>) -> bool {
        with_worker(|worker| {
            worker.queues.all.signals.lie_down(worker.index());
            worker.is_wanted()
        })
    }

    fn deliver(&self, core: &Core, occasion: Occasion) {
        with_worker(|worker| {
            let driver = &worker.driver;
            let is_summoned =
                occasion == Occasion::Awoke && worker.queues.all.signals.get_up(worker.index());
            if is_summoned {
                driver.is_searching.set(true);
                // A pinned task may come first, and may block.
                if core.has_work() {
                    worker.stop_search();
                }
            }
            if driver.is_parked.get() && (is_summoned || worker.is_wanted()) {
                driver.wake();
            }
        });
    }

    /// The executor waits for its blocking jobs next, and one may wait for what a pinned task's
    /// destructor has spawned.
    fn tasks_dropped(&self, _: &Core) {
        with_worker(Worker::cancel_tasks);
    }

    fn trim(&self, _: usize) {
        with_worker(Worker::maintain_queues);
    }
}

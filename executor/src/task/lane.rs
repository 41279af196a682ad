//! A ready queue with a policy of its own.

use std::cell::{Cell, OnceCell};
use std::fmt;
use std::num::NonZeroUsize;
use std::rc::Rc;

use super::{Builder, JoinHandle};
use crate::base::{LaneId, SpawnError};
use crate::policy::AnyPolicy;
use crate::scheduler::{Core, LaneQueue, context};

/// A queue of ready tasks with its own [policy](crate::policy), so that one executor can run
/// several kinds of work.
///
/// A task's children stay in its lane. Lanes that have ready tasks take turns of 61 polls. A lane
/// belongs to the executor of its first spawn, and lasts until its last clone is dropped and its
/// last task has ended.
///
/// ```
/// use fred_executor::{Lane, policy, run, spawn, stats};
///
/// async fn count(depth: u32) -> u32 {
///     if depth == 0 {
///         return 1;
///     }
///     let (left, right) = (spawn(count(depth - 1)), spawn(count(depth - 1)));
///     left.await.unwrap() + right.await.unwrap()
/// }
///
/// run(async {
///     // The executor stays first in, first out; this tree alone runs depth first.
///     let leaves = Lane::new(policy::Lifo).spawn(count(10)).await.unwrap();
///     assert_eq!(leaves, 1024);
///     assert!(stats().peak_live < 30);
/// });
/// ```
#[derive(Clone)]
pub struct Lane(Rc<Shared>);

struct Shared {
    /// Waits here until the lane has an executor.
    policy: Cell<Option<AnyPolicy>>,
    max_in_flight: Cell<Option<NonZeroUsize>>,
    is_paused: Cell<bool>,
    keeps_policy: Cell<bool>,
    bound: OnceCell<(Rc<Core>, Rc<LaneQueue>)>,
}

impl Lane {
    /// Makes a lane whose tasks run in the order of `policy`.
    pub fn new(policy: impl Into<AnyPolicy>) -> Self {
        Self(Rc::new(Shared {
            policy: Cell::new(Some(policy.into())),
            max_in_flight: Cell::new(None),
            is_paused: Cell::new(false),
            keeps_policy: Cell::new(false),
            bound: OnceCell::new(),
        }))
    }

    /// Limits how many of the lane's tasks are in flight: at the limit, no new task starts.
    ///
    /// A task is *in flight* from its start to its end, however it waits, except while it has
    /// unfinished children in the lane. So a parent never keeps its own children from starting.
    ///
    /// Without a limit, a tree whose every task waits on I/O spreads breadth first under any policy.
    /// With one, the policy chooses which task starts next. Tasks that have started are never held
    /// back, and go ahead of the others when they are woken. One [`tick`](crate::Executor::tick)
    /// starts no more tasks than the limit has room for when the tick begins.
    ///
    /// A task in flight must not wait for one that has yet to start, other than its own child. If
    /// that fills the lane, a [`dump`](crate::dump()), a deadlock report and the
    /// [watchdog](crate::Builder::watchdog) name the lane as the cause.
    ///
    /// # Panics
    /// If `tasks` is zero, or if the lane has had a task.
    #[track_caller]
    #[must_use]
    pub fn max_in_flight(self, tasks: usize) -> Self {
        assert!(
            tasks > 0,
            "with `max_in_flight(0)` no task could start: allow one at least"
        );
        assert!(
            self.0.bound.get().is_none(),
            "this lane has had a task: call `max_in_flight` right after `Lane::new`"
        );
        self.0.max_in_flight.set(NonZeroUsize::new(tasks));
        self
    }

    /// Keeps this lane's policy in tests under [`explore`](crate::testing::explore), which
    /// otherwise runs each lane in a random order.
    ///
    /// Call it on a lane whose tasks are correct only in the order of its policy.
    ///
    /// # Panics
    /// If the lane has had a task.
    #[track_caller]
    #[must_use]
    pub fn keep_policy(self) -> Self {
        assert!(
            self.0.bound.get().is_none(),
            "this lane has had a task: call `keep_policy` right after `Lane::new`"
        );
        self.0.keeps_policy.set(true);
        self
    }

    /// Stops polling the lane's tasks, from the end of the current poll until
    /// [`resume`](Self::resume).
    ///
    /// They lose no wake-up, and an abort still drops them. Their timers keep running. Dumps and deadlock
    /// reports say that the lane is paused.
    ///
    /// ```
    /// use fred_executor::{Lane, policy, run, yield_now};
    ///
    /// run(async {
    ///     let monsters = Lane::new(policy::Fifo);
    ///     let monster = monsters.spawn(async { "growl" });
    ///     monsters.pause();
    ///     yield_now().await;
    ///     assert!(!monster.is_finished());
    ///     monsters.resume();
    ///     assert_eq!(monster.await.unwrap(), "growl");
    /// });
    /// ```
    pub fn pause(&self) {
        self.set_paused(true);
    }

    /// Lets the lane's tasks run again, however many times [`pause`](Self::pause) was called.
    pub fn resume(&self) {
        self.set_paused(false);
    }

    /// Whether the lane is paused.
    pub fn is_paused(&self) -> bool {
        self.0.is_paused.get()
    }

    fn set_paused(&self, is_paused: bool) {
        self.0.is_paused.set(is_paused);
        if let Some((core, lane)) = self.0.bound.get() {
            core.lanes().set_paused(core, lane, is_paused);
        }
    }

    fn policy_in(&self, core: &Core, policy: AnyPolicy) -> AnyPolicy {
        match self.0.keeps_policy.get() {
            true => policy,
            false => core.lanes().substitute_for(policy),
        }
    }

    /// Starts a task in this lane, and returns the handle to its result.
    ///
    /// # Panics
    /// If the executor is gone or at its [`max_tasks`](crate::Builder::max_tasks), or if an
    /// executor other than the lane's is current. The lane's first spawn also panics outside an
    /// executor.
    #[track_caller]
    pub fn spawn<F: Future<Output: 'static> + 'static>(&self, future: F) -> JoinHandle<F::Output> {
        Builder::new().lane(self).spawn(future)
    }

    /// Starts a task in this lane, or gives the future back if the executor is gone or at its
    /// [`max_tasks`](crate::Builder::max_tasks).
    ///
    /// # Panics
    /// If an executor other than the lane's is current. The lane's first spawn also panics outside
    /// an executor.
    #[track_caller]
    pub fn try_spawn<F: Future<Output: 'static> + 'static>(
        &self,
        future: F,
    ) -> Result<JoinHandle<F::Output>, SpawnError<F>> {
        Builder::new().lane(self).try_spawn(future)
    }

    /// Changes this lane's policy from the next poll on, and loses no ready task.
    pub fn set_policy(&self, policy: impl Into<AnyPolicy>) {
        match self.0.bound.get() {
            Some((core, lane)) => {
                core.lanes()
                    .set_policy(core, Rc::clone(lane), self.policy_in(core, policy.into()))
            }
            None => self.0.policy.set(Some(policy.into())),
        }
    }

    /// The executor to spawn on: the current one, or else the lane's own.
    #[track_caller]
    pub(crate) fn executor(&self) -> Rc<Core> {
        match self.0.bound.get() {
            Some((own, _)) => context::current().unwrap_or_else(|| Rc::clone(own)),
            None => context::expect("Lane::spawn"),
        }
    }

    #[track_caller]
    pub(crate) fn id_in(&self, core: &Rc<Core>) -> LaneId {
        if let Some(policy) = self.0.policy.take() {
            let lane = core.lanes().add(
                core,
                self.policy_in(core, policy),
                self.0.max_in_flight.get(),
            );
            core.lanes().set_paused(core, &lane, self.is_paused());
            _ = self.0.bound.set((Rc::clone(core), lane));
        }
        match self.0.bound.get() {
            Some((own, lane)) if Rc::ptr_eq(own, core) => lane.id(),
            _ => panic!("this lane belongs to another executor: make a `Lane` for each executor"),
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if let Some((core, lane)) = self.bound.get() {
            core.lanes().release(core, lane);
        }
    }
}

impl fmt::Debug for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Lane")
            .field(&self.0.bound.get().map(|(_, lane)| lane.id().0))
            .finish()
    }
}

//! Starting the tasks that have come by mail, and passing their results to their remote handles.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use crate::base::{TableIndex, drop_quietly};
use crate::mailbox::Batched;
use crate::scheduler::{Collector, Core, Joiner, context};
use crate::task::JoinHandle;
use crate::task::remote_handle::Promise;

/// A task on its way to its executor.
pub(super) struct Arrival<S, M, T> {
    pub value: S,
    /// This makes the future of `value`, and runs no foreign code.
    pub into_future: M,
    pub promise: Promise<T>,
}

impl<S, M, F> Batched for Arrival<S, M, F::Output>
where
    S: Send + 'static,
    M: FnOnce(S) -> F + Send + 'static,
    F: Future<Output: Send + 'static> + 'static,
{
    fn deliver(batch: Vec<Self>) {
        let core = context::mail_reader();
        let relay = Rc::new(Relay(batch.iter().map(|_| Cell::default()).collect()));
        for (arrival, index) in batch.into_iter().zip(0..) {
            let future = (arrival.into_future)(arrival.value);
            relay.spawn(&core, TableIndex(index), future, arrival.promise);
        }
    }
}

/// Carries the results of one batch from their local handles to their remote ones.
struct Relay<T>(Box<[Cell<Option<Ends<T>>>]>);

type Ends<T> = (JoinHandle<T>, Promise<T>);

impl<T: 'static> Relay<T> {
    fn ends(&self, index: TableIndex) -> &Cell<Option<Ends<T>>> {
        &self.0[index.0 as usize]
    }

    fn spawn(
        self: &Rc<Self>,
        core: &Core,
        index: TableIndex,
        future: impl Future<Output = T> + 'static,
        promise: Promise<T>,
    ) {
        let mut new_task = match core.admit() {
            Ok(new_task) => new_task,
            Err(refusal) => {
                drop_quietly(future);
                let fail = || promise.fail(catch_unwind(|| refusal.raise()).err());
                return catch_unwind(AssertUnwindSafe(fail)).unwrap_or_else(drop_quietly);
            }
        };
        new_task.location = promise.location();
        let handle = JoinHandle::new(core.spawn(future, new_task));
        let task = handle.task_ref().clone();
        let is_aborted = promise.bind(core.address_of(&task));
        self.ends(index).set(Some((handle, promise)));
        let joiner = Joiner::Collector(Rc::clone(self) as _, index);
        core.extras().set_joiner(&task, Some(joiner));
        if is_aborted {
            core.abort(task);
        }
    }
}

impl<T: 'static> Collector for Relay<T> {
    fn finished(&self, index: TableIndex) {
        if let Some((handle, promise)) = self.ends(index).take() {
            promise.resolve(handle.take_result());
        }
    }

    fn may_abort_remotely(&self, index: TableIndex) -> bool {
        let ends = self.ends(index).take();
        let has_handle = ends.iter().any(|(_, promise)| promise.has_handle());
        self.ends(index).set(ends);
        has_handle
    }
}

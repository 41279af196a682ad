//! Taking a dump: what the scheduler knows of who waits for what.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::{Rc, Weak};

use super::Core;
use crate::base::{Dump, Flags, FullLane, Id, Key, State, TaskInfo, Wait};
use crate::raw::TaskRef;
use crate::wait::{self, QueueId, Waiter, current_poll};

thread_local! {
    /// This thread's executors that have had tasks, as a task of one may join a task of another.
    static EXECUTORS: RefCell<BTreeMap<usize, Weak<Core>>> = const { RefCell::new(BTreeMap::new()) };
}

/// A dump in the making: the unfinished tasks in the order of their ids, and what is known of each.
struct Draft<'a> {
    core: &'a Core,
    tasks: Vec<TaskRef>,
    infos: Vec<TaskInfo>,
}

/// Lets other executors' dumps see this one's tasks.
pub(super) fn register(core: &Core) {
    _ = EXECUTORS.try_with(|all| {
        all.borrow_mut()
            .insert(core.address.id.index(), core.this.clone())
    });
}

pub(super) fn unregister(core: &Core) {
    _ = EXECUTORS.try_with(|all| all.borrow_mut().remove(&core.address.id.index()));
}

pub(super) fn take(core: &Core) -> Dump {
    let is_finished = |task: &TaskRef| task.flags.any(Flags::DONE);
    let (finished, mut tasks): (Vec<_>, Vec<_>) = core.storage.tasks().partition(is_finished);
    tasks.sort_unstable_by_key(|task| task.id);
    let infos = tasks.iter().map(|task| describe(core, task)).collect();
    let mut draft = Draft { core, tasks, infos };
    draft.mark_woken_by_mail();
    draft.add_joins();
    draft.add_queue_waits();
    for source in core.sources.iter() {
        source.describe(&mut |key, wait| draft.add(key, wait));
    }
    for (task, info) in draft.tasks.iter().zip(&mut draft.infos) {
        if task.flags.any(Flags::WAKER_CLONED) && info.state == State::Waiting {
            info.waits.push(Wait::Foreign);
        }
    }
    // Another thread may have ended a wait while the waits were being read.
    draft.mark_woken_by_mail();
    for (task, info) in draft.tasks.iter().zip(&mut draft.infos) {
        if info.state != State::Running && core.lanes.get(task.lane()).is_paused() {
            info.waits.push(Wait::PausedLane);
        }
    }
    let full_lanes = draft.full_lanes();
    Dump::new(
        draft.infos,
        full_lanes,
        finished.iter().filter_map(unread_failure).collect(),
    )
}

fn describe(core: &Core, task: &TaskRef) -> TaskInfo {
    let is_main = task.flags.any(Flags::ROOT);
    TaskInfo {
        id: task.id,
        name: core.extras.identity(task).name,
        location: task.location,
        is_main,
        lane: task.lane().0,
        priority: task.priority(),
        state: if core.key_of(task) == current_poll::key() || !is_main && !task.has_future() {
            State::Running
        } else if !task.flags.any(Flags::STARTED) {
            State::NotStarted
        } else if task
            .flags
            .any(Flags::QUEUED | Flags::BEHIND | Flags::ABORTED)
        {
            State::Ready
        } else {
            State::Waiting
        },
        waits: Vec::new(),
    }
}

/// The message of a failure that waits in the handle of the finished `task`.
fn unread_failure(task: &TaskRef) -> Option<String> {
    let error = task.take_failure()?;
    // The `Display` of a user's error may panic, and the error must go back all the same.
    let message = catch_unwind(AssertUnwindSafe(|| {
        error.must_be_read().then(|| error.to_string())
    }));
    task.put_failure(error);
    message.unwrap_or_else(|panic| resume_unwind(panic))
}

impl Draft<'_> {
    fn index_of(&self, id: Id) -> Option<usize> {
        self.infos.binary_search_by_key(&id, |info| info.id).ok()
    }

    fn waiting(&mut self, key: Key) -> Option<&mut TaskInfo> {
        let index = self.index_of(self.core.find(key)?.id)?;
        Some(&mut self.infos[index]).filter(|info| info.state == State::Waiting)
    }

    fn add(&mut self, waiter: Key, wait: Wait) {
        if let Some(info) = self.waiting(waiter) {
            info.waits.push(wait);
        }
    }

    fn mark_woken_by_mail(&mut self) {
        for key in self.core.address.mailbox.pending_wakes() {
            if let Some(info) = self.waiting(key) {
                (info.state, info.waits) = (State::Ready, Vec::new());
            }
        }
    }

    fn add_joins(&mut self) {
        let join =
            |core: &Core, task: &TaskRef| Some((core.extras.joiner_key(core, task)?, task.id));
        let own = self.tasks.iter().filter_map(|task| join(self.core, task));
        let mut joins: Vec<(Key, Id)> = own.collect();
        let all =
            EXECUTORS.try_with(|all| all.borrow().values().filter_map(Weak::upgrade).collect());
        let all: Vec<Rc<Core>> = all.unwrap_or_default();
        for other in all.iter().filter(|core| !std::ptr::eq(&***core, self.core)) {
            joins.extend(other.storage.tasks().filter_map(|task| join(other, &task)));
        }
        for (joiner, task) in joins {
            self.add(joiner, Wait::Task(task));
        }
    }

    fn add_queue_waits(&mut self) {
        let (granted, waiting): (Vec<_>, Vec<_>) = wait::waiters()
            .into_iter()
            .chain(self.core.host.tick_waits().waiters())
            .partition(|waiter| waiter.is_granted);
        let wait_for = |waiter: &Waiter, holder: Option<Id>| Wait::Queue {
            label: waiter.label,
            number: waiter.queue.0,
            holder,
        };
        let granted = granted
            .iter()
            .filter_map(|waiter| self.unclaimed_grant(waiter));
        let held = waiting.iter().filter_map(|waiter| {
            let holder = waiter.holder.filter(|&id| self.index_of(id).is_some())?;
            Some((waiter.queue, wait_for(waiter, Some(holder))))
        });
        let known: HashMap<QueueId, Wait> = granted.chain(held).collect();
        for waiter in &waiting {
            let wait = known.get(&waiter.queue).copied();
            self.add(
                waiter.key.unwrap_or(Key::NONE),
                wait.unwrap_or(wait_for(waiter, None)),
            );
        }
    }

    /// The wait of those behind `waiter`, unless its task is about to take what it was granted.
    fn unclaimed_grant(&self, waiter: &Waiter) -> Option<(QueueId, Wait)> {
        let task = waiter
            .key
            .map_or(waiter.poller, |key| Some(self.core.find(key)?.id));
        let info = task.and_then(|id| Some(&self.infos[self.index_of(id)?]));
        let wait = Wait::Granted {
            label: waiter.label,
            number: waiter.queue.0,
            task: info.map(|info| info.id),
            is_exclusive: waiter.holder.is_some(),
        };
        let is_unclaimed = info.is_none_or(|info| info.state == State::Waiting);
        is_unclaimed.then_some((waiter.queue, wait))
    }

    /// This also marks the tasks that those lanes hold back.
    fn full_lanes(&mut self) -> Vec<FullLane> {
        let mut full: BTreeMap<u16, FullLane> = BTreeMap::new();
        for (task, info) in self.tasks.iter().zip(&mut self.infos) {
            self.core.lanes.with_full_limit(task, |limit| {
                let lane = full.entry(info.lane).or_insert_with(|| FullLane {
                    number: info.lane,
                    limit: limit.limit(),
                    in_flight: Vec::new(),
                    held_back: 0,
                });
                if limit.is_in_flight(task) {
                    lane.in_flight.push(task.id);
                } else if !task.flags.any(Flags::ADMITTED | Flags::ABORTED) {
                    lane.held_back += 1;
                    info.waits.push(Wait::FullLane);
                }
            });
        }
        full.into_values()
            .filter(|lane| lane.held_back != 0)
            .collect()
    }
}

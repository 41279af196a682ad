//! The queue and the storage: against plain models on seeded random operations, and under misuse.

use std::cell::Cell;
use std::collections::{HashMap, VecDeque};
use std::future::ready;
use std::marker::PhantomPinned;
use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll, Waker};

use fastrand::Rng;
use static_assertions::assert_not_impl_any;

use super::payload::MAX_PAYLOAD;
use super::test_allocator::reenter;
use super::{Attributes, NewTask, OutputRef, Owner, ScopedLocal, Storage, TaskQueue, TaskRef};
use crate::base::{ExecutorId, Flags, Id, Slot};

// Rule 1.
assert_not_impl_any!(Storage: Send, Sync);
assert_not_impl_any!(TaskRef: Send, Sync);
assert_not_impl_any!(OutputRef<()>: Send, Sync);
assert_not_impl_any!(TaskQueue: Send, Sync);
assert_not_impl_any!(ScopedLocal<()>: Send, Sync);

struct Home {
    storage: Storage,
    /// What it gives as its storage while it lies.
    stranger: Storage,
    lies: Cell<bool>,
}

impl Owner for Home {
    fn storage(&self) -> &Storage {
        if self.lies.get() {
            &self.stranger
        } else {
            &self.storage
        }
    }
}

impl Home {
    fn new() -> Rc<Self> {
        Rc::new_cyclic(|this: &Weak<Self>| Self {
            storage: Storage::new(ExecutorId::NONE, this.clone()),
            stranger: Storage::new(ExecutorId::NONE, this.clone()),
            lies: Cell::new(false),
        })
    }

    /// A task that has no future left, so that only its references hold it.
    fn finished_task(&self) -> TaskRef {
        let (task, _) = self.storage.insert(async {}, new_task());
        task.clear().unwrap();
        task
    }

    /// Lets go, and returns what tells whether anything else still holds on.
    fn leave(self: Rc<Self>) -> Weak<Self> {
        self.storage.close();
        Rc::downgrade(&self)
    }
}

fn new_task() -> NewTask {
    NewTask {
        location: Location::caller(),
        flags: Flags::empty(),
        attributes: Attributes::default(),
    }
}

#[test]
fn the_queue_acts_as_a_deque() {
    for seed in 0..4 {
        let (mut rng, home) = (Rng::with_seed(seed), Home::new());
        let queues = [TaskQueue::default(), TaskQueue::default()];
        let mut models = [VecDeque::<Id>::new(), VecDeque::new()];
        let id = |task: TaskRef| task.id;
        for step in 0..12_000 {
            // It grows past its window, drains, and grows again.
            let pushes = if step / 3000 % 2 == 0 { 750 } else { 300 };
            let (queue, model) = (&queues[0], &mut models[0]);
            match rng.u32(..1000) {
                roll if roll < pushes => {
                    let task = home.finished_task();
                    model.push_back(task.id);
                    queue.push_back(task);
                }
                ..920 => assert_eq!(queue.pop_front().map(id), model.pop_front()),
                920..995 => assert_eq!(queue.pop_back().map(id), model.pop_back()),
                995 => {
                    queue.swap(&queues[1]);
                    models.swap(0, 1);
                }
                996 => queue.swap(queue),
                997 => queue.edit(Vec::shrink_to_fit),
                998 => {
                    let keeps = |id: &Id| !id.as_u64().is_multiple_of(7);
                    queue.edit(|tasks| tasks.retain(|task| keeps(&task.id)));
                    model.retain(keeps);
                }
                _ => assert!(queues[1].take().into_iter().map(id).eq(models[1].drain(..))),
            }
            assert_eq!(queues[0].len(), models[0].len());
            assert_eq!(queues[0].is_empty(), models[0].is_empty());
        }
        let held = models[0].len() + models[1].len();
        assert_eq!(home.storage.tasks().count(), held);
        drop(queues);
        assert_eq!(home.leave().strong_count(), 0);
    }
}

/// Ready at its second poll. It checks that it never moves and that nothing overwrites it.
struct Probe<A, const N: usize> {
    bytes: [u8; N],
    mark: u8,
    address: Cell<usize>,
    /// Counts the futures and outputs that exist.
    alive: Rc<()>,
    _layout: ([A; 0], PhantomPinned),
}

#[repr(align(256))]
struct Aligned;

type Output = (u8, Rc<()>);

impl<A, const N: usize> Probe<A, N> {
    fn insert(storage: &Storage, mark: u8, alive: &Rc<()>) -> OutputRef<Output>
    where
        A: 'static,
    {
        let probe = Self {
            bytes: [mark; N],
            mark,
            address: Cell::new(0),
            alive: Rc::clone(alive),
            _layout: ([], PhantomPinned),
        };
        storage.insert(probe, new_task()).1
    }

    /// Tells whether it has been checked before.
    fn check(&self) -> bool {
        let address = std::ptr::from_ref(self).addr();
        assert_eq!(address % align_of::<Self>(), 0);
        assert!(self.bytes == [self.mark; N]);
        let before = self.address.replace(address);
        assert!(before == 0 || before == address);
        before != 0
    }
}

impl<A, const N: usize> Future for Probe<A, N> {
    type Output = Output;

    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Output> {
        match self.check() {
            true => Poll::Ready((self.mark, Rc::clone(&self.alive))),
            false => Poll::Pending,
        }
    }
}

impl<A, const N: usize> Drop for Probe<A, N> {
    fn drop(&mut self) {
        self.check();
    }
}

struct Entry {
    output: OutputRef<Output>,
    mark: u8,
    polls: u8,
}

#[test]
fn the_storage_acts_as_a_map_from_slots() {
    let kinds = [
        Probe::<u8, 0>::insert,
        Probe::<u8, 41>::insert,
        Probe::<u8, 1000>::insert,
        Probe::<u8, 1016>::insert,
        Probe::<Aligned, 300>::insert,
        Probe::<u8, { MAX_PAYLOAD - 24 }>::insert,
    ];
    let cx = &mut Context::from_waker(Waker::noop());
    for (seed, capacity) in [(0, 0), (1, 1), (2, 300), (3, 20_000)] {
        let (mut rng, home, alive) = (Rng::with_seed(seed), Home::new(), Rc::new(()));
        let storage = &home.storage;
        storage.reserve(capacity);
        let (mut entries, mut model) = (Vec::<Entry>::new(), HashMap::<Slot, Id>::new());
        let mut slots_seen = vec![Slot(0)];
        for step in 0..12_000 {
            // Bursts of changing sizes, so that chunks fill, empty, and are cut again.
            let (burst, grows) = (step / 2000, step % 2000 < 900);
            let index = rng.usize(..entries.len().max(1));
            match rng.u32(..100) {
                roll if entries.is_empty() || roll < if grows { 70 } else { 5 } => {
                    let (kind, mark) = ((burst + rng.usize(..2)) % kinds.len(), rng.u8(..));
                    let output = kinds[kind](storage, mark, &alive);
                    let task = output.task();
                    assert_eq!(model.insert(task.slot(), task.id), None);
                    slots_seen.push(task.slot());
                    entries.push(Entry {
                        output,
                        mark,
                        polls: 0,
                    });
                }
                ..75 => {
                    let Entry {
                        output,
                        mark,
                        polls,
                    } = entries.swap_remove(index);
                    if rng.bool() {
                        let output = output.has_output().then(|| output.take_output().0);
                        assert_eq!(output, (polls == 2).then_some(mark));
                    }
                    output.task().clear().unwrap();
                    model.remove(&output.task().slot());
                }
                75..98 => {
                    let entry = &mut entries[index];
                    assert_eq!(entry.output.task().has_future(), entry.polls < 2);
                    if entry.polls < 2 {
                        entry.polls += 1;
                        let polled = entry.output.task().poll(cx).unwrap();
                        assert_eq!(polled.is_ready(), entry.polls == 2);
                    }
                }
                98 => storage.trim(),
                _ if rng.u8(..8) == 0 => storage.release_unused(),
                _ => {
                    let found = storage.tasks().map(|task| (task.slot(), task.id));
                    assert_eq!(found.collect::<HashMap<_, _>>(), model);
                }
            }
            assert_eq!(Rc::strong_count(&alive) - 1, entries.len());
            let seen = slots_seen[rng.usize(..slots_seen.len())];
            for slot in [seen, Slot(seen.0 + rng.u32(..64)), Slot(rng.u32(..))] {
                let found = storage.find(slot).map(|task| task.id);
                assert_eq!(found, model.get(&slot).copied());
            }
        }
        let last = home.finished_task();
        let home = home.leave();
        for entry in entries {
            entry.output.task().clear().unwrap();
        }
        assert_eq!(home.strong_count(), 1);
        drop(last);
        assert_eq!((home.strong_count(), Rc::strong_count(&alive)), (0, 1));
    }
}

#[test]
fn a_chunk_goes_back_to_its_own_storage_whatever_the_owner_says() {
    let home = Home::new();
    let task = home.storage.insert_bare(new_task());
    let slot = task.slot();
    home.storage.release_unused();
    home.lies.set(true);
    drop(task);
    home.lies.set(false);
    assert_eq!(home.storage.insert_bare(new_task()).slot(), slot);
    assert_eq!(home.leave().strong_count(), 0);
}

#[test]
fn a_count_that_would_overflow_panics_and_stays_right() {
    let home = Home::new();
    let mut tasks = vec![home.finished_task(); u8::MAX.into()];
    assert!(catch_unwind(AssertUnwindSafe(|| tasks[0].clone())).is_err());
    tasks.truncate(1);
    assert_eq!(home.storage.tasks().count(), 1);
    drop(tasks);
    assert_eq!(home.leave().strong_count(), 0);
}

#[test]
fn the_allocator_may_add_a_chunk_while_it_is_asked_for_one() {
    let home = Home::new();
    let same = Rc::clone(&home);
    let (outer, inner) = reenter(
        || home.storage.insert_bare(new_task()),
        move || same.storage.insert_bare(new_task()),
    );
    let slots = [outer.slot(), inner.slot()];
    drop(outer);
    home.storage.release_unused();
    let found = slots.map(|slot| home.storage.find(slot).map(|task| task.id));
    assert_eq!(found, [None, Some(inner.id)]);
    drop(inner);
    assert_eq!(home.leave().strong_count(), 0);
}

#[test]
fn the_allocator_may_push_on_a_queue_that_is_growing() {
    let (home, queue) = (Home::new(), Rc::new(TaskQueue::default()));
    let [first, second] = [home.finished_task(), home.finished_task()];
    let (ids, same) = ([first.id, second.id], Rc::clone(&queue));
    reenter(|| queue.push_back(first), move || same.push_back(second));
    assert!(queue.take().into_iter().map(|task| task.id).eq(ids));
    assert_eq!(home.leave().strong_count(), 0);
}

/// If it were still busy, a failed allocation that unwinds would bring its future back.
#[test]
fn a_task_is_empty_while_its_large_output_is_boxed() {
    let home = Home::new();
    let (task, output) = home
        .storage
        .insert(async { [7_u8; 2 * MAX_PAYLOAD] }, new_task());
    let (same, cx) = (task.clone(), &mut Context::from_waker(Waker::noop()));
    let (polled, was_empty) = reenter(|| task.poll(cx), move || same.is_empty());
    assert!(polled.unwrap().is_ready() && was_empty);
    assert_eq!(output.take_output(), [7; 2 * MAX_PAYLOAD]);
    drop((task, output));
    assert_eq!(home.leave().strong_count(), 0);
}

/// The scheduler may do nothing, panic, or poll a task to its end in place of dropping it.
#[test]
fn a_scope_empties_its_tasks_whatever_the_scheduler_does() {
    let ends: [fn(TaskRef); 3] = [
        drop,
        |_| resume_unwind(Box::new(())),
        |task| drop(task.poll(&mut Context::from_waker(Waker::noop()))),
    ];
    for end in ends {
        let (home, alive) = (Home::new(), Rc::new(()));
        let (bystander, _) = home.storage.insert(async {}, new_task());
        let tasks = home.storage.scope(
            |scope| {
                let insert = || {
                    let future = ready((Rc::clone(&alive), &alive));
                    home.storage.insert_scoped(scope, future, new_task()).0
                };
                let tasks = [insert(), insert()];
                let polled = tasks[0].poll(&mut Context::from_waker(Waker::noop()));
                assert!(polled.unwrap().is_ready());
                tasks
            },
            end,
        );
        assert_eq!(Rc::strong_count(&alive), 1);
        assert!(tasks.iter().all(TaskRef::is_empty) && bystander.has_future());
        bystander.clear().unwrap();
        drop((tasks, bystander));
        assert_eq!(home.storage.scoped_blocks.get(), 0);
        assert_eq!(home.leave().strong_count(), 0);
    }
}

#[test]
fn a_scope_refuses_another_storage_a_second_scope_and_an_output() {
    let (home, other) = (Home::new(), Home::new());
    let refuses = |act: &dyn Fn()| catch_unwind(AssertUnwindSafe(act)).is_err();
    let task = home.storage.scope(
        |scope| {
            let insert = |home: &Home| home.storage.insert_scoped(scope, ready(7), new_task()).0;
            assert!(refuses(&|| drop(insert(&other))));
            assert!(refuses(&|| home.storage.scope(|_| {}, drop)));
            insert(&home)
        },
        drop,
    );
    assert!(!task.put_output(&mut Some(7)));
    drop(task);
    assert_eq!(home.leave().strong_count(), 0);
}

/// Otherwise the allocator could move a scoped task out of the way of its scope's last search.
#[test]
fn listing_the_tasks_does_not_allocate() {
    let (home, listed) = (Home::new(), Rc::new(Cell::new(0)));
    let (task, same) = (home.finished_task(), Rc::clone(&listed));
    let list_then_allocate = || {
        listed.set(home.storage.tasks().count());
        std::hint::black_box(Box::new(0))
    };
    assert_eq!(reenter(list_then_allocate, move || same.get()).1, 1);
    drop(task);
    assert_eq!(home.leave().strong_count(), 0);
}

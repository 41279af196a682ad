//! Seeded random programs, checked at every poll against a plain model of an executor.
//!
//! Tasks and the host spawn, wake, abort, join and drop handles at random. The model says which
//! tasks are ready, in what order, and how each must end.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::panic::resume_unwind;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use fastrand::Rng;
use fred_executor::{JoinHandle, OnPanic, exit, spawn, yield_now};
use futures::FutureExt;

use crate::support::{Counter, PolicyKind, holding, on_drop, outcome};

under_every_policy!(random_programs_match_the_model);

const SEEDS: u64 = 60;
const ROUNDS: usize = 40;
const MOST_TASKS: usize = 150;

#[derive(Clone, Copy, Debug, PartialEq)]
enum End {
    Value(usize),
    Panicked,
    Cancelled,
}

#[derive(Default)]
struct ModelTask {
    end: Option<End>,
    handle: Option<JoinHandle<usize>>,
    waker: Option<Waker>,
    drops: Counter,
}

struct Model {
    rng: Rng,
    order: PolicyKind,
    tasks: Vec<ModelTask>,
    ready: VecDeque<usize>,
    polls: u64,
    /// Kept for the host to report, since a failed assertion in a task would pass as its panic.
    faults: Vec<String>,
}

type Shared = Rc<RefCell<Model>>;

impl Model {
    /// One random action, by the task `actor` or else by the host.
    fn act(&mut self, shared: &Shared, actor: Option<usize>) {
        let count = self.tasks.len();
        let action = self.rng.u8(..10);
        if count == 0 || (action < 3 && count < MOST_TASKS) {
            return self.spawn(shared);
        }
        let target = self.rng.usize(count.saturating_sub(20)..count);
        if Some(target) == actor {
            return;
        }
        match action {
            ..7 => self.wake(target),
            7 => self.abort(target),
            8 => self.tasks[target].handle = None,
            _ => self.join(target),
        }
    }

    fn spawn(&mut self, shared: &Shared) {
        let (index, shared) = (self.tasks.len(), shared.clone());
        let mut task = ModelTask::default();
        let future = poll_fn(move |cx| shared.borrow_mut().poll(&shared, index, cx));
        task.handle = Some(spawn(holding(task.drops.guard(), future)));
        self.tasks.push(task);
        self.ready.push_back(index);
    }

    fn wake(&mut self, index: usize) {
        let task = &self.tasks[index];
        let Some(waker) = &task.waker else { return };
        waker.wake_by_ref();
        if task.end.is_none() && !self.ready.contains(&index) {
            self.ready.push_back(index);
        }
    }

    fn abort(&mut self, index: usize) {
        let task = &mut self.tasks[index];
        let Some(handle) = &task.handle else { return };
        match self.rng.bool() {
            true => handle.abort(),
            false => handle.abort_handle().abort(),
        }
        task.end.get_or_insert(End::Cancelled);
        self.ready.retain(|ready| *ready != index);
    }

    fn join(&mut self, index: usize) {
        let task = &mut self.tasks[index];
        let Some(handle) = task.handle.take_if(|handle| handle.is_finished()) else {
            return;
        };
        let end = match outcome(handle) {
            Ok(value) => End::Value(value),
            Err(error) if error.is_panic() => End::Panicked,
            Err(_) => End::Cancelled,
        };
        if Some(end) != task.end {
            let fault = format!("task {index} gave {end:?}, not {:?}", task.end);
            self.faults.push(fault);
        }
    }

    fn poll(&mut self, shared: &Shared, index: usize, cx: &mut Context<'_>) -> Poll<usize> {
        self.polls += 1;
        match self.ready.iter().position(|ready| *ready == index) {
            Some(place) if place == 0 || !self.order.is_first_come_first_served() => {}
            _ => self
                .faults
                .push(format!("polled {index} with {:?} ready", self.ready)),
        }
        self.ready.retain(|ready| *ready != index);
        self.tasks[index].waker = Some(cx.waker().clone());
        for _ in 0..self.rng.u8(..3) {
            self.act(shared, Some(index));
        }
        let end = &mut self.tasks[index].end;
        match self.rng.u8(..20) {
            0..2 => {
                *end = Some(End::Value(index));
                return Poll::Ready(index);
            }
            2 => {
                *end = Some(End::Value(!index));
                let _ = exit(!index).now_or_never();
            }
            3 => {
                *end = Some(End::Panicked);
                resume_unwind(Box::new("planned"));
            }
            4..8 => {
                let _ = std::pin::pin!(yield_now()).poll(cx);
                self.ready.push_back(index);
            }
            8..10 => self.wake(index),
            _ => {}
        }
        Poll::Pending
    }

    fn assert_matches(&self, stats: fred_executor::Stats) {
        assert_eq!(self.faults, [""; 0]);
        for (index, task) in self.tasks.iter().enumerate() {
            let has_ended = task.end.is_some();
            assert_eq!(task.drops.get(), usize::from(has_ended), "task {index}");
            let mut handle = task.handle.iter();
            assert!(handle.all(|handle| handle.is_finished() == has_ended));
        }
        let live = self.tasks.iter().filter(|task| task.end.is_none()).count();
        let expected = (live, self.tasks.len() as u64, self.polls);
        assert_eq!((stats.live, stats.spawned, stats.polls), expected);
    }
}

fn random_programs_match_the_model(order: PolicyKind) {
    for seed in 0..SEEDS {
        let _blame = on_drop(|| {
            if std::thread::panicking() {
                eprintln!("the failing seed is {seed}");
            }
        });
        check_program(order, seed);
    }
}

fn check_program(order: PolicyKind, seed: u64) {
    let builder = order.builder().capacity(4);
    let executor = builder.on_unobserved_panic(OnPanic::Continue).build();
    let shared = Rc::new(RefCell::new(Model {
        rng: Rng::with_seed(seed),
        order,
        tasks: Vec::new(),
        ready: VecDeque::new(),
        polls: 0,
        faults: Vec::new(),
    }));
    for round in 0..ROUNDS {
        for _ in 0..4 {
            let _entered = executor.enter();
            shared.borrow_mut().act(&shared, None);
        }
        if round % 3 == 0 {
            executor.run_until_stalled().unwrap();
            assert_eq!(shared.borrow().ready, [], "ready tasks were left");
        } else {
            executor.tick().unwrap();
        }
        shared.borrow().assert_matches(executor.stats());
    }
    drop(executor);
    let mut model = shared.borrow_mut();
    for index in 0..model.tasks.len() {
        model.tasks[index].end.get_or_insert(End::Cancelled);
        model.join(index);
        let task = &model.tasks[index];
        assert!(task.handle.is_none() && task.drops.get() == 1);
    }
    assert_eq!(model.faults, [""; 0]);
}

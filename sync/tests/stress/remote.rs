//! A second thread, which wakes, spawns, aborts and interrupts while the executor runs.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

use fred_executor::interrupt::Interrupter;
use fred_executor::task::RemoteHandle;
use fred_executor::{Executor, Spawner, yield_now};

use crate::ledger::Serial;
use crate::operations::{self, Actor};
use crate::subject::{self, LastWords, Output, Subject};
use crate::world::{Plan, one_in};

type Errand = Box<dyn FnOnce(&mut Outpost) + Send>;

/// The executor's side of the second thread.
pub struct Remote {
    errands: Sender<Errand>,
    thread: JoinHandle<()>,
}

impl Remote {
    pub fn start(plan: Plan, executor: &Executor) -> Self {
        let (errands, inbox) = mpsc::channel();
        let outpost = Outpost {
            plan,
            spawner: executor.spawner(),
            interrupter: executor.interrupter(),
            children: Vec::new(),
        };
        let seed = fastrand::u64(..);
        let thread = thread::spawn(move || outpost.serve(seed, inbox));
        Self { errands, thread }
    }

    pub fn send(&self, errand: impl FnOnce(&mut Outpost) + Send + 'static) {
        self.errands.send(Box::new(errand)).unwrap();
    }

    /// Waits until every errand so far has been run.
    pub fn catch_up(&self) {
        let (done, wait) = mpsc::channel();
        self.send(move |_| done.send(()).unwrap());
        wait.recv().unwrap();
    }

    /// The executor must be gone, as this waits for the result of every remote spawn.
    pub fn finish(self) {
        drop(self.errands);
        self.thread.join().expect("a planned panic escaped");
    }
}

/// What the second thread holds.
pub struct Outpost {
    plan: Plan,
    spawner: Spawner,
    pub interrupter: Interrupter,
    children: Vec<(Serial, RemoteHandle<Output>)>,
}

impl Outpost {
    fn serve(mut self, seed: u64, inbox: Receiver<Errand>) {
        fastrand::seed(seed);
        inbox.into_iter().for_each(|errand| errand(&mut self));
        for (serial, handle) in self.children {
            subject::check(serial, handle.join());
        }
    }

    pub fn spawn(&mut self) {
        let actor = Actor::new();
        let (serial, last_words) = (actor.serial, LastWords(actor.serial));
        serial.note(|task| task.may_be_refused = self.plan.max_tasks.is_some());
        let handle = match one_in(2) {
            true => self
                .spawner
                .spawn_with(move || {
                    // The subject brings its own.
                    std::mem::forget(last_words);
                    Subject::<1>::new(serial, Box::pin(operations::act(actor)))
                })
                .ok(),
            false => self
                .spawner
                .spawn(async move {
                    yield_now().await;
                    // First, as Rust leaks a returned value if a local's destructor panics.
                    drop(last_words);
                    Output::new(serial)
                })
                .ok(),
        };
        self.children.extend(handle.map(|handle| (serial, handle)));
    }

    /// Joins, aborts or detaches one of the tasks that it has spawned.
    pub fn tend(&mut self) {
        let Some(index) = fastrand::choice(0..self.children.len()) else {
            return;
        };
        let (serial, handle) = self.children.swap_remove(index);
        if one_in(3) {
            drop(handle);
        } else if handle.is_finished() {
            subject::check(serial, handle.join());
        } else {
            serial.note(|task| task.may_be_cancelled = true);
            handle.abort();
            self.children.push((serial, handle));
        }
    }
}

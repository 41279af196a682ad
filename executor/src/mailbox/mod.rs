//! How other threads reach an executor, and how it sleeps until they do.

#[cfg_attr(
    all(target_family = "wasm", target_os = "unknown"),
    path = "web_alarm.rs"
)]
mod alarm;
mod keep_alive;
#[cfg(all(test, fred_loom))]
mod loom_tests;
mod message;
mod origin;
mod registry;
mod ticker;

use std::collections::HashSet;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::Duration;

#[cfg(all(test, fred_loom))]
use loom::sync::{Condvar, Mutex, MutexGuard, atomic::AtomicBool};
#[cfg(not(all(test, fred_loom)))]
use std::sync::{Condvar, Mutex, MutexGuard, atomic::AtomicBool};

use crate::base::platform::IS_WEB;
use crate::base::{IgnorePoison, Key};
pub(crate) use alarm::Alarm;
pub(crate) use keep_alive::{KeepAlive, KeepAliveCount};
pub(crate) use message::{Batched, Message};
pub(crate) use origin::Origin;
pub(crate) use registry::{Address, find, is_in_blocking_job};
pub(crate) use ticker::Ticks;

pub(crate) type Callback = Arc<dyn Fn() + Send + Sync>;

/// Repeated wake-ups are merged when the list reaches this length, or twice what the last merge left.
const MERGE_AT: usize = 1024;

/// The mailbox's lock is held for a few instructions, and never while foreign code runs.
#[derive(Default)]
pub(crate) struct Mailbox {
    /// Whether the mail should not wait for the end of a turn. Written only under the lock.
    urgent: CacheLine<AtomicBool>,
    /// Whether anything has come since the last `take`. Written only under the lock.
    pending: AtomicBool,
    state: Mutex<State>,
    arrival: Condvar,
}

/// Keeps what the run loop reads before every poll apart from what senders write.
#[derive(Default)]
#[repr(align(128))]
struct CacheLine<T>(T);

#[derive(Default)]
struct State {
    /// Counts the executors that have had this mailbox.
    generation: u64,
    open: bool,
    wakes: Vec<Key>,
    merged_len: usize,
    /// Whether mail is coming so fast that it is better taken in batches.
    is_burst: bool,
    messages: Vec<Message>,
    sleeper: Sleeper,
    /// Whether the next sleep must return at once.
    unparked: bool,
    on_arrival: Option<Callback>,
}

/// How to end the executor's sleep.
#[derive(Default)]
enum Sleeper {
    #[default]
    Awake,
    OnCondvar,
    Elsewhere(Callback),
    /// It has returned `Pending` to another runtime.
    InHost(Waker),
}

pub(crate) fn is_burst(wakes: &[Key], messages: &[Message]) -> bool {
    // Two messages are enough to tell.
    let posts: usize = messages.iter().take(2).map(|it| it.posts()).sum();
    wakes.len() + posts > 1
}

impl Mailbox {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().ignore_poison()
    }

    /// Starts a new generation, and returns its number.
    fn open(&self) -> u64 {
        let mut state = self.lock();
        state.generation += 1;
        state.open = true;
        state.generation
    }

    /// Refuses all further mail, and returns the messages that were not taken.
    pub fn close(&self) -> Vec<Message> {
        let mut state = self.lock();
        let closed = State {
            generation: state.generation,
            ..State::default()
        };
        let last = mem::replace(&mut *state, closed);
        self.pending.store(false, Relaxed);
        self.urgent.0.store(false, Relaxed);
        drop(state);
        last.messages
    }

    /// Sets what is called when mail arrives in an empty mailbox.
    pub fn set_on_arrival(&self, callback: Callback) {
        let mut state = self.lock();
        let replaced = state.on_arrival.replace(Arc::clone(&callback));
        let missed = self.has_mail();
        drop(state);
        drop(replaced);
        if missed {
            callback();
        }
    }

    /// A hint for the run loop. `take` and `sleep` synchronise through the lock.
    #[inline]
    pub fn has_mail(&self) -> bool {
        self.pending.load(Relaxed)
    }

    /// Whether there is mail that should be taken before the next poll.
    #[inline]
    pub fn is_urgent(&self) -> bool {
        self.urgent.0.load(Relaxed)
    }

    pub fn wake(&self, key: Key) {
        let mut state = self.lock();
        if !state.open || state.wakes.last() == Some(&key) {
            return;
        }
        state.wakes.push(key);
        if state.wakes.len() >= MERGE_AT.max(2 * state.merged_len) {
            let mut seen = HashSet::with_capacity(state.wakes.len());
            state.wakes.retain(|&key| seen.insert(key));
            state.merged_len = state.wakes.len();
        }
        let is_urgent = !state.is_burst;
        self.announce(state, is_urgent);
    }

    /// Posts the message made from `value`, which must be quick and must not panic, to run before
    /// the next poll. Gives the value back if the mailbox is closed, or is no longer in the
    /// `generation` given.
    pub fn post<T>(
        &self,
        generation: Option<u64>,
        value: T,
        message: impl FnOnce(T) -> Message,
    ) -> Result<(), T> {
        let Some(mut state) = self.lock_if_open(generation) else {
            return Err(value);
        };
        state.messages.push(message(value));
        self.announce(state, true);
        Ok(())
    }

    /// As `post`, for a value that is delivered as a wake-up would be: before the next poll, or
    /// soon if there is a burst.
    pub fn post_batched<T: Batched>(&self, generation: Option<u64>, value: T) -> Result<(), T> {
        let Some(mut state) = self.lock_if_open(generation) else {
            return Err(value);
        };
        message::add_to_batch(&mut state.messages, value);
        let is_urgent = !state.is_burst;
        self.announce(state, is_urgent);
        Ok(())
    }

    fn lock_if_open(&self, generation: Option<u64>) -> Option<MutexGuard<'_, State>> {
        let state = self.lock();
        (state.open && generation.is_none_or(|it| it == state.generation)).then_some(state)
    }

    /// Makes the run loop read the mailbox before its next poll, though there may be nothing in it.
    fn mark_urgent(&self) {
        let _state = self.lock();
        self.urgent.0.store(true, Relaxed);
    }

    /// Acts as if mail had come.
    pub fn notify(&self) {
        let state = self.lock();
        if state.open {
            self.announce(state, true);
        }
    }

    fn announce(&self, state: MutexGuard<'_, State>, is_urgent: bool) {
        if is_urgent && !self.is_urgent() {
            self.urgent.0.store(true, Relaxed);
        }
        if self.has_mail() {
            return;
        }
        self.pending.store(true, Relaxed);
        let callback = state.on_arrival.clone();
        self.end_sleep(state);
        if let Some(callback) = callback {
            callback();
        }
    }

    fn unpark(&self) {
        let mut state = self.lock();
        state.unparked = true;
        self.end_sleep(state);
    }

    fn end_sleep(&self, mut state: MutexGuard<'_, State>) {
        let sleeper = mem::take(&mut state.sleeper);
        drop(state);
        match sleeper {
            Sleeper::Awake => {}
            Sleeper::OnCondvar => self.arrival.notify_one(),
            Sleeper::Elsewhere(interrupt) => interrupt(),
            Sleeper::InHost(waker) => waker.wake(),
        }
    }

    /// The wake-ups that have not been taken.
    pub fn pending_wakes(&self) -> Vec<Key> {
        self.lock().wakes.clone()
    }

    /// Takes the wake-ups, and leaves the messages for the run loop.
    pub fn take_wakes(&self) -> Vec<Key> {
        let mut state = self.lock();
        state.merged_len = 0;
        mem::take(&mut state.wakes)
    }

    /// Swaps the wake-ups into the empty `wakes`, and returns the messages. If they were a burst,
    /// no wake-up or new task is urgent until the next call, which must come soon.
    pub fn take(&self, wakes: &mut Vec<Key>) -> Vec<Message> {
        let mut state = self.lock();
        self.pending.store(false, Relaxed);
        if self.is_urgent() {
            self.urgent.0.store(false, Relaxed);
        }
        mem::swap(&mut state.wakes, wakes);
        state.is_burst = is_burst(wakes, &state.messages);
        state.merged_len = 0;
        mem::take(&mut state.messages)
    }

    /// Blocks until there is mail or `timeout` has passed. It may return earlier.
    pub fn sleep(&self, timeout: Option<Duration>) {
        let Some(mut state) = self.prepare_to_sleep(Sleeper::OnCondvar) else {
            return;
        };
        state = match timeout {
            Some(Duration::ZERO) => state,
            _ if IS_WEB => panic!(
                "every task waits, and a run cannot sleep on wasm32-unknown-unknown: await \
                 `Executor::run_until` instead, or call `tick` or `run_for` in each frame"
            ),
            None => self.arrival.wait(state).ignore_poison(),
            Some(timeout) => self.arrival.wait_timeout(state, timeout).ignore_poison().0,
        };
        (state.sleeper, state.unparked) = (Sleeper::Awake, false);
    }

    /// Sleeps in `wait`, which `interrupt` must end, unless there is mail already.
    pub fn sleep_in(&self, interrupt: Callback, wait: impl FnOnce()) {
        if self
            .prepare_to_sleep(Sleeper::Elsewhere(interrupt))
            .map(drop)
            .is_some()
        {
            wait();
            let mut state = self.lock();
            (state.sleeper, state.unparked) = (Sleeper::Awake, false);
        }
    }

    /// Sleeps without blocking: `waker` is woken when the sleep ends, which may be at once.
    pub fn sleep_in_host(&self, waker: &Waker) {
        // The clone comes first, as it is foreign code.
        let sleeper = Sleeper::InHost(waker.clone());
        let mut state = self.lock();
        let is_over = state.unparked || self.has_mail();
        let replaced = mem::replace(&mut state.sleeper, sleeper);
        if is_over {
            self.end_sleep(state);
        } else {
            drop(state);
        }
        drop(replaced);
    }

    /// Ends what `sleep_in_host` began, and wakes nobody.
    pub fn resume(&self) {
        let mut state = self.lock();
        state.unparked = false;
        let sleeper = mem::take(&mut state.sleeper);
        drop(state);
        drop(sleeper);
    }

    fn prepare_to_sleep(&self, sleeper: Sleeper) -> Option<MutexGuard<'_, State>> {
        let mut state = self.lock();
        if mem::take(&mut state.unparked) || self.has_mail() {
            return None;
        }
        state.sleeper = sleeper;
        Some(state)
    }
}

#[cfg(all(test, not(fred_loom)))]
mod tests {
    use super::*;

    struct NewTask;

    impl Batched for NewTask {
        fn deliver(_: Vec<Self>) {}
    }

    fn post_task(mailbox: &Mailbox) {
        assert!(mailbox.post_batched(None, NewTask).is_ok());
    }

    fn post_closure(mailbox: &Mailbox) {
        mailbox.post(None, (), |()| Box::new(|| {})).unwrap();
    }

    #[test]
    fn in_a_burst_a_new_task_waits_for_the_turn_and_other_messages_do_not() {
        let mailbox = Mailbox::default();
        mailbox.open();
        let is_urgent_after = |post: fn(&Mailbox)| {
            post(&mailbox);
            mailbox.is_urgent()
        };
        assert!(is_urgent_after(post_task) && is_urgent_after(post_task));
        mailbox.take(&mut Vec::new());
        assert!(!is_urgent_after(post_task) && mailbox.has_mail());
        assert!(is_urgent_after(post_closure));
    }

    #[test]
    fn a_batch_ends_when_it_is_full_or_another_message_comes() {
        let mailbox = Mailbox::default();
        mailbox.open();
        (0..70).for_each(|_| post_task(&mailbox));
        post_closure(&mailbox);
        post_task(&mailbox);
        let messages = mailbox.take(&mut Vec::new());
        assert!(messages.iter().map(|it| it.posts()).eq([64, 6, 1, 1]));
    }

    #[test]
    fn repeated_wakes_do_not_grow_it() {
        let mailbox = Mailbox::default();
        mailbox.open();
        for round in 0..300_000 {
            mailbox.wake(Key(1 + round % 3));
        }
        let mut wakes = Vec::new();
        mailbox.take(&mut wakes);
        assert!(wakes.capacity() <= MERGE_AT);
        assert_eq!(wakes[..3], [Key(1), Key(2), Key(3)]);
    }
}

//! An executor's clock, and the timers that are armed on it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::hint::black_box;
use std::rc::Rc;
use std::task::Waker;
use std::time::Duration;

use super::entry::TimerEntry;
use super::queue::TimerQueue;
use super::{Clock, Instant};
use crate::base::{Id, Key, Table, TableIndex, Wait};
use crate::scheduler::hooks::{EventSource, Hooks, NextEvent, Phase};
use crate::wait::Wakeup;

/// The queue is purged once it holds this many more stale entries than live ones.
const STALE_SLACK: usize = 256;

/// How many timers' entries are fetched from memory together, when many fire at once.
const LOOK_AHEAD: usize = 32;

struct Armed {
    timer: Id,
    round: u32,
    wakeup: Wakeup,
}

pub(crate) struct Timers {
    clock: Cell<Clock>,
    /// How many nanoseconds the real clock is ahead of the system's, from having been paused.
    skew: Cell<i64>,
    /// A simulated clock's time; or the latest reading of the real one.
    known_time: Cell<Instant>,
    /// Every timer that was due by this time has fired.
    fired_until: Cell<Instant>,
    state: RefCell<State>,
}

struct State {
    armed: Table<Armed>,
    /// How many of the armed have a deadline that can come.
    finite: usize,
    queue: TimerQueue,
}

#[inline(always)]
fn live<'a>(armed: &'a Table<Armed>, entry: &TimerEntry) -> Option<&'a Armed> {
    armed
        .get(entry.index())
        .filter(|armed| entry.is(armed.timer, armed.round))
}

#[inline(always)]
fn is_live(armed: &Table<Armed>, entry: &TimerEntry) -> bool {
    live(armed, entry).is_some()
}

#[inline(always)]
fn remove(armed: &mut Table<Armed>, entry: &TimerEntry) -> Option<Wakeup> {
    let removed = armed.remove_if(entry.index(), |armed| entry.is(armed.timer, armed.round));
    removed.map(|armed| armed.wakeup)
}

impl Timers {
    fn new() -> Self {
        Self {
            clock: Cell::new(Clock::Real),
            skew: Cell::new(0),
            known_time: Cell::new(Instant::real()),
            fired_until: Cell::new(Instant::LONG_AGO),
            state: RefCell::new(State {
                armed: Table::new(),
                finite: 0,
                queue: TimerQueue::new(),
            }),
        }
    }

    /// Changes what moves the time, which goes on from where it is.
    pub fn set_clock(&self, hooks: Hooks<'_>, clock: Clock) {
        let now = self.now();
        self.skew
            .set(now.nanos().saturating_sub(Instant::real().nanos()));
        self.clock.set(clock);
        hooks.set_repeatable(clock != Clock::Real);
        if self.is_active() {
            hooks.activate_sources();
        }
    }

    #[inline]
    pub fn clock(&self) -> Clock {
        self.clock.get()
    }

    /// Whether the time may differ from the system's.
    pub(super) fn is_skewed(&self) -> bool {
        self.clock() != Clock::Real || self.skew.get() != 0
    }

    #[inline(always)]
    pub fn of(hooks: Hooks<'_>) -> &Self {
        hooks.source_or(|| Rc::new(Self::new()))
    }

    #[inline]
    pub fn now(&self) -> Instant {
        if self.clock() == Clock::Real {
            self.known_time
                .set(Instant::real().shifted(self.skew.get()));
        }
        self.known_time.get()
    }

    /// Whether `deadline` is known to have come, without reading the real clock.
    #[inline]
    pub(super) fn has_passed(&self, deadline: Instant) -> bool {
        deadline <= self.known_time.get() && deadline != Instant::NEVER
    }

    /// Arms a timer for the round after `entry`'s, and makes `entry` name that.
    #[inline(always)]
    pub(super) fn arm(&self, hooks: Hooks<'_>, entry: &mut TimerEntry, wakeup: Wakeup) {
        let state = &mut *self.state.borrow_mut();
        let (deadline, timer) = (entry.deadline, entry.timer);
        let round = entry.round().wrapping_add(1);
        let armed = Armed {
            timer,
            round,
            wakeup,
        };
        let next = TimerEntry::new(deadline, timer, round, state.armed.insert(armed));
        *entry = next;
        if deadline == Instant::NEVER {
            return;
        }
        state.finite += 1;
        state.queue.push(next);
        if self.clock() == Clock::Real {
            hooks.activate_sources();
        }
    }

    /// Makes `waker` the one to wake, and tells whether the timer is still armed.
    #[inline]
    pub(super) fn keep_waiting(&self, entry: &TimerEntry, waker: &Waker) -> bool {
        // This spares a timer that has fired the look-up, which is often a cache miss.
        if entry.deadline <= self.fired_until.get() && entry.deadline != Instant::NEVER {
            return false;
        }
        match live(&self.state.borrow().armed, entry) {
            None => return false,
            Some(armed) if armed.wakeup.will_wake(waker) => return true,
            Some(_) => {}
        }
        self.replace_waker(entry, waker)
    }

    #[cold]
    fn replace_waker(&self, entry: &TimerEntry, waker: &Waker) -> bool {
        // Wakers are cloned and dropped outside the borrow.
        let mut wakeup = Wakeup::new(waker);
        let armed = &mut self.state.borrow_mut().armed;
        let is_armed = is_live(armed, entry);
        if is_armed {
            std::mem::swap(&mut armed[entry.index()].wakeup, &mut wakeup);
        }
        is_armed
    }

    /// Disarms a timer, unless it has fired, and returns what it would have woken.
    #[inline(always)]
    pub(super) fn disarm(&self, entry: &TimerEntry) -> Option<Wakeup> {
        let state = &mut *self.state.borrow_mut();
        let wakeup = remove(&mut state.armed, entry)?;
        state.finite -= usize::from(entry.deadline != Instant::NEVER);
        if !state.queue.retract(entry) && state.queue.len() > 2 * state.finite + STALE_SLACK {
            state.queue.purge(|entry| is_live(&state.armed, entry));
        }
        Some(wakeup)
    }

    #[inline]
    pub fn next_deadline(&self) -> Option<Instant> {
        let State { armed, queue, .. } = &mut *self.state.borrow_mut();
        queue.next_deadline(|entry| is_live(armed, entry))
    }

    #[track_caller]
    pub fn advance(&self, hooks: Hooks<'_>, duration: Duration) {
        assert!(
            self.clock() != Clock::Real,
            "`advance` cannot move the real clock: call `time::pause` first, or build the executor \
             with `.clock(Clock::Manual)`"
        );
        hooks.as_events(|| self.fire_until(hooks, self.now() + duration));
    }

    /// Moves the known time on to `now`, and fires what is due.
    fn fire_until(&self, hooks: Hooks<'_>, now: Instant) {
        self.known_time.update(|known| known.max(now));
        for fired in 1_usize.. {
            let Some(wakeup) = self.take_due(now) else {
                return self.fired_until.set(now);
            };
            if fired == 1 {
                hooks.catch_up();
            }
            wakeup.wake();
            if fired.is_multiple_of(LOOK_AHEAD) {
                self.fetch_upcoming(hooks);
            }
        }
    }

    #[inline(always)]
    fn take_due(&self, now: Instant) -> Option<Wakeup> {
        let state = &mut *self.state.borrow_mut();
        let State { armed, queue, .. } = state;
        loop {
            let due = queue.first_by(now, |entry| is_live(armed, entry))?;
            let wakeup = remove(armed, due);
            queue.remove_first();
            if wakeup.is_some() {
                state.finite -= 1;
                return wakeup;
            }
        }
    }

    /// Reads the next timers and their tasks in tight loops, so that the cache misses overlap.
    /// Taken one at a time, they are a third of the cost of a million timers.
    #[inline(never)]
    fn fetch_upcoming(&self, hooks: Hooks<'_>) {
        let state = self.state.borrow();
        let mut keys = [None; LOOK_AHEAD];
        for (key, entry) in keys.iter_mut().zip(state.queue.upcoming()) {
            *key = live(&state.armed, entry).and_then(|armed| armed.wakeup.key());
        }
        let tasks = keys.into_iter().filter_map(|key| hooks.find_task(key?));
        black_box(tasks.count());
    }
}

impl EventSource for Timers {
    fn is_active(&self) -> bool {
        self.clock() == Clock::Real && self.state.borrow().finite != 0
    }

    fn deliver(&self, hooks: Hooks<'_>, phase: Phase) {
        match phase {
            _ if !self.is_active() => {}
            Phase::Busy(now) => self.fire_until(hooks, Instant::from(now).shifted(self.skew.get())),
            Phase::AfterSleep | Phase::BeforeIdle => self.fire_until(hooks, self.now()),
        }
    }

    fn next_event(&self, _: Hooks<'_>) -> NextEvent {
        if self.clock() == Clock::Virtual && self.state.borrow().finite != 0 {
            return NextEvent::OnClockJump;
        }
        match self.next_deadline() {
            Some(deadline) if self.clock() == Clock::Real => NextEvent::In(deadline - self.now()),
            // Another thread may reset a timer that is never due. Simulated clocks wait for none.
            _ if self.clock() == Clock::Real && !self.state.borrow().armed.is_empty() => {
                NextEvent::Unknown
            }
            _ => NextEvent::Never,
        }
    }

    fn describe(&self, add: &mut dyn FnMut(Key, Wait)) {
        let (now, state) = (self.now(), self.state.borrow());
        let live = state
            .queue
            .iter()
            .filter(|entry| is_live(&state.armed, entry));
        let deadlines: BTreeMap<TableIndex, Instant> =
            live.map(|entry| (entry.index(), entry.deadline)).collect();
        for (index, armed) in state.armed.iter() {
            if let Some(key) = armed.wakeup.key() {
                add(
                    key,
                    Wait::Timer {
                        remaining: deadlines.get(&index).map(|&deadline| deadline - now),
                    },
                );
            }
        }
    }

    fn jump_clock(&self, hooks: Hooks<'_>) {
        if let Some(deadline) = self.next_deadline() {
            self.fire_until(hooks, deadline);
        }
    }

    fn trim(&self, capacity: usize) {
        let state = &mut *self.state.borrow_mut();
        state.armed.trim(capacity);
        state.queue.trim(capacity);
    }

    fn close(&self) {
        // A sleep that outlives the executor arms itself again wherever it is polled next.
        let mut state = self.state.borrow_mut();
        (state.queue, state.finite) = (TimerQueue::new(), 0);
        let mut armed = std::mem::take(&mut state.armed);
        drop(state);
        let indexes: Vec<TableIndex> = armed.iter().map(|(index, _)| index).collect();
        indexes
            .into_iter()
            .for_each(|index| armed.remove(index).wakeup.wake());
    }
}

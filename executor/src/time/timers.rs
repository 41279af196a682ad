//! An executor's clock, and the timers that are armed on it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::hint::black_box;
use std::rc::Rc;
use std::task::Waker;

use super::agenda::Agenda;
use super::arming::Arming;
use super::{Clock, Instant};
use crate::dump::Wait;
use crate::key::{Id, Key};
use crate::scheduler::Core;
use crate::scheduler::sources::{Kind, Occasion, Outlook, Source};
use crate::scheduler::wake::Wakeup;
use crate::table::{Place, Table};

/// The agenda is purged once it holds this many more stale entries than live ones.
const STALE_SLACK: usize = 256;

/// How many timers' entries are fetched from memory together, when many fire at once.
const LOOK_AHEAD: usize = 32;

struct Armed {
    timer: Id,
    round: u32,
    wakeup: Wakeup,
}

pub(crate) struct Timers {
    pub(super) clock: Clock,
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
    agenda: Agenda,
}

#[inline(always)]
fn live<'a>(armed: &'a Table<Armed>, arming: &Arming) -> Option<&'a Armed> {
    let entry = armed.get(arming.place());
    entry.filter(|armed| arming.is(armed.timer, armed.round))
}

#[inline(always)]
fn is_live(armed: &Table<Armed>, arming: &Arming) -> bool {
    live(armed, arming).is_some()
}

#[inline(always)]
fn remove(armed: &mut Table<Armed>, arming: &Arming) -> Option<Wakeup> {
    let removed = armed.remove_if(arming.place(), |armed| arming.is(armed.timer, armed.round));
    removed.map(|armed| armed.wakeup)
}

impl Timers {
    pub(super) fn new(clock: Clock) -> Self {
        Self {
            clock,
            known_time: Cell::new(Instant::real()),
            fired_until: Cell::new(Instant::LONG_AGO),
            state: RefCell::new(State {
                armed: Table::new(),
                finite: 0,
                agenda: Agenda::new(),
            }),
        }
    }

    #[inline]
    pub fn of(core: &Core) -> &Self {
        core.source_or(Kind::Timers, || Rc::new(Self::new(Clock::Real)))
    }

    #[inline]
    pub fn now(&self) -> Instant {
        if self.clock == Clock::Real {
            self.known_time.set(Instant::real());
        }
        self.known_time.get()
    }

    /// Whether `deadline` is known to have come, without reading the real clock.
    #[inline]
    pub(super) fn has_passed(&self, deadline: Instant) -> bool {
        deadline <= self.known_time.get() && deadline != Instant::NEVER
    }

    /// Arms a timer for the round after `arming`'s, and makes `arming` name that.
    #[inline(always)]
    pub(super) fn arm(&self, core: &Core, arming: &mut Arming, wakeup: Wakeup) {
        let state = &mut *self.state.borrow_mut();
        let (deadline, timer) = (arming.deadline, arming.timer);
        let round = arming.round().wrapping_add(1);
        let armed = Armed {
            timer,
            round,
            wakeup,
        };
        let entry = Arming::new(deadline, timer, round, state.armed.insert(armed));
        *arming = entry;
        if deadline == Instant::NEVER {
            return;
        }
        state.finite += 1;
        state.agenda.push(entry);
        if self.clock == Clock::Real {
            core.pace_sources();
        }
    }

    /// Makes `waker` the one to wake, and tells whether the timer is still armed.
    #[inline]
    pub(super) fn rewatch(&self, arming: &Arming, waker: &Waker) -> bool {
        // This spares a timer that has fired the look-up, which is often a cache miss.
        if arming.deadline <= self.fired_until.get() && arming.deadline != Instant::NEVER {
            return false;
        }
        match live(&self.state.borrow().armed, arming) {
            None => return false,
            Some(armed) if armed.wakeup.will_wake(waker) => return true,
            Some(_) => {}
        }
        self.replace_waker(arming, waker)
    }

    #[cold]
    fn replace_waker(&self, arming: &Arming, waker: &Waker) -> bool {
        // Wakers are cloned and dropped outside the borrow.
        let mut wakeup = Wakeup::new(waker);
        let armed = &mut self.state.borrow_mut().armed;
        let is_armed = is_live(armed, arming);
        if is_armed {
            std::mem::swap(&mut armed[arming.place()].wakeup, &mut wakeup);
        }
        is_armed
    }

    /// Disarms a timer, unless it has fired, and returns what it would have woken.
    #[inline(always)]
    pub(super) fn disarm(&self, arming: &Arming) -> Option<Wakeup> {
        let state = &mut *self.state.borrow_mut();
        let wakeup = remove(&mut state.armed, arming)?;
        state.finite -= usize::from(arming.deadline != Instant::NEVER);
        if !state.agenda.retract(arming) && state.agenda.len() > 2 * state.finite + STALE_SLACK {
            state.agenda.purge(|arming| is_live(&state.armed, arming));
        }
        Some(wakeup)
    }

    #[inline]
    pub(super) fn next_deadline(&self) -> Option<Instant> {
        let State { armed, agenda, .. } = &mut *self.state.borrow_mut();
        agenda.next_deadline(|arming| is_live(armed, arming))
    }

    /// Moves the known time on to `now`, and fires what is due.
    pub(super) fn fire_until(&self, core: &Core, now: Instant) {
        self.known_time.update(|known| known.max(now));
        for fired in 1_usize.. {
            match self.take_due(now) {
                Some(wakeup) => wakeup.wake(),
                None => return self.fired_until.set(now),
            }
            if fired.is_multiple_of(LOOK_AHEAD) {
                self.fetch_upcoming(core);
            }
        }
    }

    #[inline(always)]
    fn take_due(&self, now: Instant) -> Option<Wakeup> {
        let state = &mut *self.state.borrow_mut();
        let State { armed, agenda, .. } = state;
        loop {
            let due = agenda.first_by(now, |arming| is_live(armed, arming))?;
            let wakeup = remove(armed, due);
            agenda.remove_first();
            if wakeup.is_some() {
                state.finite -= 1;
                return wakeup;
            }
        }
    }

    /// Reads the next timers and their tasks in tight loops, so that the cache misses overlap.
    /// Taken one at a time, they are a third of the cost of a million timers.
    #[inline(never)]
    fn fetch_upcoming(&self, core: &Core) {
        let state = self.state.borrow();
        let mut keys = [None; LOOK_AHEAD];
        for (key, arming) in keys.iter_mut().zip(state.agenda.upcoming()) {
            *key = live(&state.armed, arming).and_then(|armed| armed.wakeup.key());
        }
        let tasks = keys.into_iter().filter_map(|key| core.find(key?));
        black_box(tasks.count());
    }
}

impl Source for Timers {
    fn is_active(&self) -> bool {
        self.clock == Clock::Real && self.state.borrow().finite != 0
    }

    fn deliver(&self, core: &Core, occasion: Occasion) {
        match occasion {
            _ if !self.is_active() => {}
            Occasion::Busy(now) => self.fire_until(core, now.into()),
            Occasion::Awoke | Occasion::Thorough => self.fire_until(core, Instant::real()),
        }
    }

    fn outlook(&self, _: &Core) -> Outlook {
        if self.clock == Clock::Virtual && self.state.borrow().finite != 0 {
            return Outlook::Jump;
        }
        match self.next_deadline() {
            Some(deadline) if self.clock == Clock::Real => Outlook::After(deadline - self.now()),
            // Another thread may reset a timer that is never due. Simulated clocks wait for none.
            _ if self.clock == Clock::Real && !self.state.borrow().armed.is_empty() => {
                Outlook::Anytime
            }
            _ => Outlook::Nothing,
        }
    }

    fn describe(&self, add: &mut dyn FnMut(Key, Wait)) {
        let (now, state) = (self.now(), self.state.borrow());
        let live = state
            .agenda
            .iter()
            .filter(|arming| is_live(&state.armed, arming));
        let deadlines: BTreeMap<Place, Instant> = live
            .map(|arming| (arming.place(), arming.deadline))
            .collect();
        for (place, armed) in state.armed.iter() {
            if let Some(key) = armed.wakeup.key() {
                add(
                    key,
                    Wait::Timer {
                        remaining: deadlines.get(&place).map(|&deadline| deadline - now),
                    },
                );
            }
        }
    }

    fn jump(&self, core: &Core) {
        if let Some(deadline) = self.next_deadline() {
            self.fire_until(core, deadline);
        }
    }

    fn trim(&self, capacity: usize) {
        let state = &mut *self.state.borrow_mut();
        state.armed.trim(capacity);
        state.agenda.trim(capacity);
    }

    fn close(&self) {
        // A sleep that outlives the executor arms itself again wherever it is polled next.
        let mut state = self.state.borrow_mut();
        (state.agenda, state.finite) = (Agenda::new(), 0);
        let mut armed = std::mem::take(&mut state.armed);
        drop(state);
        let places: Vec<Place> = armed.iter().map(|(place, _)| place).collect();
        places
            .into_iter()
            .for_each(|place| armed.remove(place).wakeup.wake());
    }
}

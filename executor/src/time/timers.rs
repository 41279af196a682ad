//! An executor's clock, and the timers that are armed on it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::task::Waker;

use super::agenda::Agenda;
use super::{Clock, Instant};
use crate::dump::Wait;
use crate::key::{Id, Key};
use crate::scheduler::Core;
use crate::scheduler::sources::{Kind, Occasion, Outlook, Source};
use crate::scheduler::wake::Wakeup;
use crate::table::{Place, Table};

/// The agenda is purged once it holds this many more stale entries than live ones.
const STALE_SLACK: usize = 256;

/// Names one arming of one timer, for good. Sorts in the order of firing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Arming {
    pub deadline: Instant,
    /// Given to the timer when it is made.
    pub timer: Id,
    /// How many times the timer had been armed before.
    pub round: u32,
    pub place: Place,
}

struct Armed {
    timer: Id,
    round: u32,
    wakeup: Wakeup,
}

pub(crate) struct Timers {
    pub(super) clock: Clock,
    /// A simulated clock's time; or the latest reading of the real one.
    known_time: Cell<Instant>,
    state: RefCell<State>,
}

struct State {
    armed: Table<Armed>,
    len: usize,
    agenda: Agenda<Arming>,
}

#[inline]
fn is_live(armed: &Table<Armed>, arming: &Arming) -> bool {
    armed
        .get(arming.place)
        .is_some_and(|armed| (armed.timer, armed.round) == (arming.timer, arming.round))
}

impl State {
    #[inline]
    fn remove(&mut self, arming: &Arming) -> Option<Wakeup> {
        is_live(&self.armed, arming).then(|| {
            self.len -= 1;
            self.armed.remove(arming.place).wakeup
        })
    }
}

impl Timers {
    pub(super) fn new(clock: Clock) -> Self {
        Self {
            clock,
            known_time: Cell::new(Instant::real()),
            state: RefCell::new(State {
                armed: Table::new(),
                len: 0,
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

    /// Arms a timer, and fills in its place.
    #[inline]
    pub(super) fn arm(&self, core: &Core, arming: &mut Arming, wakeup: Wakeup) {
        let state = &mut *self.state.borrow_mut();
        let Arming { timer, round, .. } = *arming;
        arming.place = state.armed.insert(Armed {
            timer,
            round,
            wakeup,
        });
        state.len += 1;
        if arming.deadline != Instant::NEVER {
            state.agenda.push(*arming);
        }
        if self.clock == Clock::Real {
            core.pace_sources();
        }
    }

    /// Makes `waker` the one to wake, and tells whether the timer is still armed.
    #[inline]
    pub(super) fn rewatch(&self, arming: &Arming, waker: &Waker) -> bool {
        {
            let armed = &self.state.borrow().armed;
            if !is_live(armed, arming) {
                return false;
            }
            if armed[arming.place].wakeup.will_wake(waker) {
                return true;
            }
        }
        // Wakers are cloned and dropped outside the borrow.
        let mut wakeup = Wakeup::new(waker);
        let armed = &mut self.state.borrow_mut().armed;
        let is_armed = is_live(armed, arming);
        if is_armed {
            std::mem::swap(&mut armed[arming.place].wakeup, &mut wakeup);
        }
        is_armed
    }

    /// Disarms a timer, unless it has fired, and returns what it would have woken.
    #[inline]
    pub(super) fn disarm(&self, arming: &Arming) -> Option<Wakeup> {
        let state = &mut *self.state.borrow_mut();
        let wakeup = state.remove(arming)?;
        if !state.agenda.retract(|newest| newest == arming)
            && state.agenda.len() > 2 * state.len + STALE_SLACK
        {
            state.agenda.purge(|arming| is_live(&state.armed, arming));
        }
        Some(wakeup)
    }

    pub(super) fn next_deadline(&self) -> Option<Instant> {
        let state = &mut *self.state.borrow_mut();
        state
            .agenda
            .first(|arming| is_live(&state.armed, arming))
            .map(|arming| arming.deadline)
    }

    /// Moves the known time on to `now`, and fires what is due.
    pub(super) fn fire_until(&self, now: Instant) {
        self.known_time.update(|known| known.max(now));
        while let Some(wakeup) = self.take_due(now) {
            wakeup.wake();
        }
    }

    #[inline]
    fn take_due(&self, now: Instant) -> Option<Wakeup> {
        let state = &mut *self.state.borrow_mut();
        loop {
            let due = state.agenda.pop_if(
                |arming| arming.deadline <= now,
                |arming| is_live(&state.armed, arming),
            )?;
            if let Some(wakeup) = state.remove(&due) {
                return Some(wakeup);
            }
        }
    }
}

impl Source for Timers {
    fn is_active(&self) -> bool {
        self.clock == Clock::Real && self.state.borrow().len != 0
    }

    fn deliver(&self, _: &Core, occasion: Occasion) {
        match occasion {
            _ if !self.is_active() => {}
            Occasion::Busy(now) => self.fire_until(now.into()),
            Occasion::Awoke | Occasion::Thorough => self.fire_until(Instant::real()),
        }
    }

    fn outlook(&self, _: &Core) -> Outlook {
        match (self.next_deadline(), self.clock) {
            (Some(deadline), Clock::Real) => Outlook::After(deadline - self.now()),
            (Some(_), Clock::Virtual) => Outlook::Jump,
            // Another thread may reset a timer that is never due.
            _ if self.state.borrow().len != 0 => Outlook::Anytime,
            _ => Outlook::Nothing,
        }
    }

    fn describe(&self, add: &mut dyn FnMut(Key, Wait)) {
        let (now, state) = (self.now(), self.state.borrow());
        let live = state
            .agenda
            .iter()
            .filter(|arming| is_live(&state.armed, arming));
        let deadlines: BTreeMap<Place, Instant> =
            live.map(|arming| (arming.place, arming.deadline)).collect();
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

    fn jump(&self) {
        if let Some(deadline) = self.next_deadline() {
            self.fire_until(deadline);
        }
    }

    fn trim(&self, capacity: usize) {
        let state = &mut *self.state.borrow_mut();
        state.armed.trim(capacity);
        state.agenda.trim(capacity);
    }

    fn close(&self) {
        // A sleep that outlives the executor arms itself again wherever it is polled next.
        let mut armed = std::mem::take(&mut self.state.borrow_mut().armed);
        let places: Vec<Place> = armed.iter().map(|(place, _)| place).collect();
        places
            .into_iter()
            .for_each(|place| armed.remove(place).wakeup.wake());
    }
}

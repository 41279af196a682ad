//! A round that checks each poll against the order that one policy promises.

mod model;

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use fred_executor::task::{self, coop};
use fred_executor::{Executor, JoinHandle, Lane, OnPanic, checkpoint, yield_now};
use futures::FutureExt;

use crate::world::{any_of, one_in};
use crate::{ledger, policies, ranks};
use model::{Model, Order, Why};

struct Round {
    model: RefCell<Model>,
    /// These are indexed by the numbers that the model gives.
    tasks: RefCell<Vec<Member>>,
    lane: Option<Lane>,
    polls_left: Cell<u32>,
    /// Tasks spawn no more while this many are ready.
    crowd: usize,
}

struct Member {
    handle: JoinHandle<()>,
    /// It has one from its start to its end.
    waker: Option<Waker>,
}

pub fn live(seed: u64) -> OnPanic {
    fastrand::seed(seed);
    let order = any_of([
        Order::Lifo,
        Order::DepthFirst,
        Order::Adaptive,
        Order::Ranked,
    ]);
    let (has_lane, is_set_later) = (one_in(2), one_in(2));
    let first_policy = |is_tested: bool| match is_tested && !is_set_later {
        true => order.policy(),
        false => policies::built_in(),
    };
    let builder = Executor::builder().policy(first_policy(!has_lane));
    let executor = builder.quantum(Duration::ZERO).build();
    let lane = has_lane.then(|| Lane::new(first_policy(true)));
    match &lane {
        Some(lane) if is_set_later => lane.set_policy(order.policy()),
        None if is_set_later => executor.set_policy(order.policy()),
        _ => {}
    }
    let round = Rc::new(Round {
        model: RefCell::new(Model::new(order)),
        tasks: RefCell::default(),
        lane,
        polls_left: Cell::new(fastrand::u32(..5000)),
        crowd: any_of([5, 50, 250, 500]),
    });
    while round.polls_left.get() != 0 {
        round.step(&executor);
    }
    if one_in(2) {
        // The next policy must get each ready task once, wherever this one has put it.
        round.model.borrow_mut().allow_any_order();
        match &round.lane {
            Some(lane) => lane.set_policy(policies::built_in()),
            None => executor.set_policy(policies::built_in()),
        }
    }
    round.lane.as_ref().inspect(|lane| lane.resume());
    executor.run_until_stalled().unwrap();
    round.model.borrow().check_stall();
    OnPanic::Stop
}

impl Round {
    fn step(self: &Rc<Self>, executor: &Executor) {
        self.model.borrow_mut().begin_host_turn();
        if self.model.borrow().ready() == 0 {
            let _entered = executor.enter();
            (0..fastrand::usize(1..self.crowd)).for_each(|_| self.spawn(0));
        }
        if one_in(4) {
            let _entered = one_in(2).then(|| executor.enter());
            self.wake(Why::Outside);
        }
        if let Some(lane) = &self.lane
            && lane.is_paused()
        {
            self.sit_out_pause(executor, lane);
        }
        if one_in(1000) {
            executor.run_until_stalled().unwrap();
        } else {
            executor.run_for(Duration::ZERO).unwrap();
        }
    }

    fn sit_out_pause(&self, executor: &Executor, lane: &Lane) {
        if one_in(2) {
            // This takes the turn from the paused lane, which must then ask for another.
            executor.spawn(async {});
        }
        executor.run_until_stalled().unwrap();
        assert!(!executor.has_work(), "a paused lane counts as work");
        lane.resume();
        let model = &mut *self.model.borrow_mut();
        let has_work = executor.has_work() || model.ready() == 0;
        assert!(has_work, "a resumed lane has lost its ready tasks");
        model.note_new_turn();
    }

    fn spawn(self: &Rc<Self>, inherited: i64) {
        let mut builder = task::Builder::new();
        if let Some(lane) = &self.lane {
            builder = builder.lane(lane);
        }
        let rank = (self.model.borrow().order == Order::Ranked && one_in(2)).then(ranks::random);
        if let Some(rank) = rank {
            builder = builder.rank(rank);
        }
        let number = self.model.borrow_mut().spawn(rank.unwrap_or(inherited));
        let (round, mut spins) = (Rc::clone(self), 0);
        let handle = builder.spawn(poll_fn(move |cx| round.poll(number, &mut spins, cx)));
        let waker = None;
        self.tasks.borrow_mut().push(Member { handle, waker });
    }

    /// Chooses a task that has started and not ended, other than the running one.
    fn any_started(&self) -> Option<(usize, Waker)> {
        let tasks = self.tasks.borrow();
        let mut tries = (0..8).filter_map(|_| fastrand::choice(0..tasks.len()));
        tries.find_map(|number| Some((number, tasks[number].waker.clone()?)))
    }

    fn wake(&self, why: Why) {
        if let Some((number, waker)) = self.any_started()
            && self.model.borrow_mut().wake(number, why)
        {
            waker.wake();
        }
    }

    /// `spins` is how many more forced yields the task is to make in a row.
    fn poll(self: &Rc<Self>, me: usize, spins: &mut u8, cx: &mut Context<'_>) -> Poll<()> {
        let is_paused = self.lane.as_ref().is_some_and(Lane::is_paused);
        assert!(!is_paused, "a task of a paused lane was polled");
        let why = self.model.borrow_mut().check_poll(me);
        self.tasks.borrow_mut()[me].waker = None;
        let Some(left) = self.polls_left.get().checked_sub(1) else {
            return Poll::Ready(());
        };
        self.polls_left.set(left);
        ledger::count(|tally| {
            tally.operations += 1;
            tally.ordered_polls += 1;
        });
        (0..fastrand::u8(..4)).for_each(|_| self.act(me));
        match fastrand::u16(..300) {
            // Whether its row of forced yields is broken depends on whether it has left the stack.
            _ if why == Why::Raised => *spins = 0,
            _ if *spins != 0 => *spins -= 1,
            0 => *spins = 70,
            1..60 => *spins = fastrand::u8(..2),
            60..80 => {
                assert!(yield_now().poll_unpin(cx).is_pending());
                self.model.borrow_mut().requeue(me, Why::Yielded);
            }
            80..180 => return Poll::Ready(()),
            _ => {}
        }
        if *spins != 0 {
            force_yield(cx);
            self.model.borrow_mut().requeue(me, Why::Forced);
        }
        self.tasks.borrow_mut()[me].waker = Some(cx.waker().clone());
        Poll::Pending
    }

    fn act(self: &Rc<Self>, me: usize) {
        let other = fastrand::usize(..self.tasks.borrow().len());
        let is_ranked = self.model.borrow().order == Order::Ranked;
        match fastrand::u8(..40) {
            0..16 if self.model.borrow().ready() < self.crowd => {
                let rank = self.model.borrow().rank(me);
                self.spawn(rank);
            }
            16..30 => self.wake(Why::Woken),
            30..37 if is_ranked => {
                let (other, rank) = (any_of([me, other, other]), ranks::random());
                self.model.borrow_mut().set_rank(other, rank);
                self.tasks.borrow()[other].handle.task().set_rank(rank);
            }
            37 if other != me => {
                self.model.borrow_mut().abort(other);
                let task = &mut self.tasks.borrow_mut()[other];
                task.waker = None;
                task.handle.abort();
            }
            38 if one_in(5) => _ = self.lane.as_ref().inspect(|lane| lane.pause()),
            _ => {}
        }
    }
}

fn force_yield(cx: &mut Context<'_>) {
    match one_in(2) {
        true => while checkpoint().poll_unpin(cx).is_ready() {},
        false => while coop::poll_consume(cx).is_ready() {},
    }
}

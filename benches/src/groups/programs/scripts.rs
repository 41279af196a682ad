//! A game whose characters each run a script. An operation is one script's step in one frame.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use fastrand::Rng;
use fred_executor::Executor;

use super::TWICE;
use crate::row::{Entry, Row, Target};
use crate::runtimes::{Fred, Monoio, Nexus, Runtime, Tokio, self_wake};
use crate::workload::{Outcome, Scale, Work, sum_below};

const MAP_SIDE: i32 = 64;

pub fn row() -> Row {
    let about = "`size` scripts walk, rest, end and are replaced, each taking one step in each \
                 of `repeats` frames";
    Row::new("game-scripts", about, Scale::new(50_000, 200))
        .ours(vec![Entry::new("fred", "host", on_fred::<NextTick>)], TWICE)
        .ours(
            vec![Entry::new("fred-yield", "host", on_fred::<Fred>)],
            Target::None,
        )
        .peers([
            Entry::new("compio", "host", on_compio),
            Entry::new("smol", "host", on_smol),
            in_a_task::<Monoio>(),
            in_a_task::<Tokio>(),
            in_a_task::<Nexus<184, { usize::MAX }>>(),
        ])
}

/// How a script waits for the next frame.
trait Frames: 'static {
    fn next() -> impl Future<Output = ()>;
}

struct World {
    frame: Cell<u64>,
    positions: Vec<Cell<(i32, i32)>>,
    /// The characters that have no script.
    idle: RefCell<Vec<usize>>,
    /// The sum of the frames in which steps were taken, which shows if one was early or late.
    steps: Cell<u64>,
}

impl World {
    fn new(scale: Scale) -> Rc<Self> {
        let characters = scale.size as usize;
        Rc::new(Self {
            frame: Cell::new(0),
            positions: vec![Cell::default(); characters],
            idle: RefCell::new((0..characters).collect()),
            steps: Cell::new(0),
        })
    }

    /// Starts a frame, and gives `spawn` each character that needs a script.
    fn begin_frame(self: &Rc<Self>, spawn: impl Fn(Character)) {
        self.frame.update(|frame| frame + 1);
        for index in self.idle.borrow_mut().drain(..) {
            spawn(Character {
                world: Rc::clone(self),
                index,
                rng: Rng::with_seed(self.frame.get() << 32 | index as u64),
            });
        }
    }

    fn check(&self, scale: Scale) -> Outcome {
        let expected = scale.size * sum_below(scale.repeats + 1);
        Work::checked(scale.total(), self.steps.get(), expected)
    }
}

struct Character {
    world: Rc<World>,
    index: usize,
    rng: Rng,
}

impl Character {
    async fn patrol<F: Frames>(mut self) {
        for _ in 0..self.rng.u32(1..=4) {
            let post = (self.rng.i32(0..MAP_SIDE), self.rng.i32(0..MAP_SIDE));
            self.walk_to::<F>(post).await;
            for _ in 0..self.rng.u32(1..=30) {
                self.count_step();
                F::next().await;
            }
        }
        self.count_step();
        self.world.idle.borrow_mut().push(self.index);
    }

    async fn walk_to<F: Frames>(&self, post: (i32, i32)) {
        let position = &self.world.positions[self.index];
        while position.get() != post {
            position.update(|(x, y)| (x + (post.0 - x).signum(), y + (post.1 - y).signum()));
            self.count_step();
            F::next().await;
        }
    }

    #[inline]
    fn count_step(&self) {
        let World { steps, frame, .. } = &*self.world;
        steps.update(|steps| steps + frame.get());
    }
}

fn play(scale: Scale, spawn: impl Fn(Character), step_all: impl Fn()) -> Outcome {
    let world = World::new(scale);
    for _ in 0..scale.repeats {
        world.begin_frame(&spawn);
        step_all();
    }
    world.check(scale)
}

struct NextTick;

impl Frames for NextTick {
    #[inline]
    fn next() -> impl Future<Output = ()> {
        fred_executor::next_tick()
    }
}

fn on_fred<F: Frames>(scale: Scale) -> Outcome {
    let executor = Executor::new();
    let spawn = |character: Character| drop(executor.spawn(character.patrol::<F>()));
    play(scale, spawn, || executor.tick().expect("a task failed"))
}

/// The peers have no wait for a frame. Their fastest stand-in is to yield, and to be told how many
/// polls make a frame.
struct SelfWake;

impl Frames for SelfWake {
    #[inline]
    fn next() -> impl Future<Output = ()> {
        self_wake()
    }
}

fn on_compio(scale: Scale) -> Outcome {
    let executor = compio_executor::Executor::with_config(compio_executor::ExecutorConfig {
        max_interval: scale.size as u32,
        ..Default::default()
    });
    let spawn = |character: Character| executor.spawn(character.patrol::<SelfWake>()).detach();
    play(scale, spawn, || _ = executor.tick())
}

fn on_smol(scale: Scale) -> Outcome {
    let executor = async_executor::LocalExecutor::new().leak();
    let spawn = |character: Character| executor.spawn(character.patrol::<SelfWake>()).detach();
    let step_all = || (0..scale.size).for_each(|_| _ = executor.try_tick());
    play(scale, spawn, step_all)
}

impl<R: Runtime> Frames for R {
    #[inline]
    fn next() -> impl Future<Output = ()> {
        R::cheapest_yield()
    }
}

/// For a runtime that a host cannot step: the frame loop is a task that yields with the scripts.
/// `LocalPool` cannot run it, as its yielders do not keep in step.
fn in_a_task<R: Runtime>() -> Entry {
    Entry::new(R::NAME, "spawned", |scale| {
        R::block_on_spawned(async move {
            let world = World::new(scale);
            for _ in 0..scale.repeats {
                world.begin_frame(|character| R::spawn_detached(character.patrol::<R>()));
                R::cheapest_yield().await;
            }
            world.check(scale)
        })
    })
}

//! A game's loop stays in charge. Its entities are scripted as tasks, which together get 2 ms a
//! frame, and a script stops when its entity is despawned.
//!
//! `cargo run --release --example frame_loop`

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::thread;
use std::time::{Duration, Instant};

use fred_executor::task::AbortOnDrop;
use fred_executor::{Executor, RunError, checkpoint, next_tick};

const FRAME: Duration = Duration::from_micros(16_667);
const SCRIPT_TIME: Duration = Duration::from_millis(2);
/// Well under `SCRIPT_TIME`, so that a script that computes hands the frame back on time.
const QUANTUM: Duration = Duration::from_micros(200);

/// The number that a script changes and the game draws.
type State = Rc<Cell<u64>>;

struct Entity {
    state: State,
    _script: AbortOnDrop<()>,
}

struct World {
    entities: BTreeMap<&'static str, Entity>,
    scripts: Executor,
}

impl World {
    fn new() -> Self {
        Self {
            entities: BTreeMap::new(),
            scripts: Executor::builder().quantum(QUANTUM).build(),
        }
    }

    fn spawn(&mut self, name: &'static str, script: impl AsyncFnOnce(State) + 'static) -> State {
        let state = State::default();
        let shared = state.clone();
        let task = self.scripts.spawn(async move { script(shared).await });
        let entity = Entity {
            state: state.clone(),
            _script: task.abort_on_drop(),
        };
        self.entities.insert(name, entity);
        state
    }

    fn despawn(&mut self, name: &str) {
        self.entities.remove(name);
    }

    fn update(&self) -> Result<(), RunError> {
        self.scripts.run_for(SCRIPT_TIME)
    }

    fn draw(&self) -> String {
        let entities = self.entities.iter();
        let cells = entities.map(|(name, entity)| format!("{name} {:<8}", entity.state.get()));
        cells.collect::<String>().trim_end().to_owned()
    }
}

/// Walks 20 steps out and 20 back, a step a frame, for ever.
async fn patrol(position: State) {
    for step in (1..=20).chain((0..20).rev()).cycle() {
        position.set(step);
        next_tick().await;
    }
}

/// Counts down from 45, a step a frame, and ends.
async fn burn(fuse: State) {
    for left in (0..45).rev() {
        fuse.set(left);
        next_tick().await;
    }
}

/// Searches for ever larger primes, with whatever time the frame has left.
async fn mine(largest_prime: State) {
    for candidate in 2_u64.. {
        if (2..=candidate.isqrt()).all(|divisor| candidate % divisor != 0) {
            largest_prime.set(candidate);
        }
        checkpoint().await;
    }
}

fn main() -> Result<(), RunError> {
    let mut world = World::new();
    world.spawn("fuse", burn);
    world.spawn("guard", patrol);
    world.spawn("miner", mine);
    for frame in 1..=90 {
        let start = Instant::now();
        if frame == 61 {
            println!("the miner is despawned");
            world.despawn("miner");
        }
        world.update()?;
        let spent = start.elapsed();
        if frame % 10 == 0 {
            println!(
                "frame {frame}: scripts took {spent:>7.1?}  {}",
                world.draw()
            );
        }
        thread::sleep(FRAME.saturating_sub(start.elapsed()));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_takes_a_step_a_frame_at_most_beside_an_endless_computation() {
        let mut world = World::new();
        let prime = world.spawn("miner", mine);
        let position = world.spawn("guard", patrol);
        // A busy machine can cut a frame short, so count frames rather than expect a number.
        let frames = (1..1_000).find(|_| {
            world.update().unwrap();
            position.get() == 10
        });
        assert!(frames.unwrap() >= 10);
        assert!(prime.get() >= 2);
    }

    #[test]
    fn a_despawned_entity_stops_and_frees_its_script() {
        let mut world = World::new();
        let prime = world.spawn("miner", mine);
        world.scripts.tick().unwrap();
        world.despawn("miner");
        let last = prime.get();
        world.update().unwrap();
        assert_eq!(prime.get(), last);
        assert_eq!(Rc::strong_count(&prime), 1);
        assert_eq!(world.scripts.stats().live, 0);
    }

    #[test]
    fn an_entity_outlives_a_script_that_ends() {
        let mut world = World::new();
        world.spawn("fuse", burn);
        for _ in 0..46 {
            world.scripts.tick().unwrap();
        }
        assert_eq!(world.scripts.stats().live, 0);
        assert_eq!(world.draw(), "fuse 0");
    }
}

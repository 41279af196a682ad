//! A game's loop stays in charge. Its entities are scripted as tasks, which together get 2 ms a
//! frame, and a script stops when its entity is despawned. Their timers run on the manual clock,
//! so the game pauses or slows them by how far it advances that.
//!
//! `cargo run --release --example frame_loop`

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::thread;
use std::time::{Duration, Instant};

use fred_executor::task::AbortOnDrop;
use fred_executor::time::{Clock, interval};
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
    /// Game time for each second of real time.
    speed: f64,
}

impl World {
    fn new() -> Self {
        Self {
            entities: BTreeMap::new(),
            scripts: Executor::builder()
                .clock(Clock::Manual)
                .quantum(QUANTUM)
                .build(),
            speed: 1.0,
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
        self.scripts.advance(FRAME.mul_f64(self.speed));
        self.scripts.run_for(SCRIPT_TIME)
    }

    fn draw(&self) -> String {
        let entities = self.entities.iter();
        let cells = entities.map(|(name, entity)| format!("{name} {:<8}", entity.state.get()));
        cells.collect::<String>().trim_end().to_owned()
    }
}

/// Walks 20 steps out and 20 back, for ever. At full speed, that is a step a frame.
async fn patrol(position: State) {
    let mut steps = interval(FRAME);
    for step in (1..=20).chain((0..20).rev()).cycle() {
        steps.tick().await;
        position.set(step);
    }
}

/// Counts down from 45 in game time, and ends.
async fn burn(fuse: State) {
    let mut steps = interval(FRAME);
    for left in (0..45).rev() {
        steps.tick().await;
        fuse.set(left);
    }
}

/// Counts frames, whatever the game's speed, as a pause menu's animation would.
async fn blink(frames: State) {
    loop {
        frames.update(|count| count + 1);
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
    world.spawn("cursor", blink);
    world.spawn("fuse", burn);
    world.spawn("guard", patrol);
    world.spawn("miner", mine);
    for frame in 1..=90 {
        let start = Instant::now();
        let (news, speed) = match frame {
            21 => ("paused", 0.0),
            41 => ("slow motion", 0.25),
            61 => {
                world.despawn("miner");
                ("full speed, and the miner is despawned", 1.0)
            }
            _ => ("", world.speed),
        };
        world.speed = speed;
        if !news.is_empty() {
            println!("{news}");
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

    /// A frame has time for one script at least, so with only one the outcome is exact.
    fn play(world: &mut World, frames: u32, speed: f64) {
        world.speed = speed;
        for _ in 0..frames {
            world.update().unwrap();
        }
    }

    #[test]
    fn game_time_pauses_slows_down_and_speeds_up() {
        let mut world = World::new();
        let position = world.spawn("guard", patrol);
        for (frames, speed, reached) in [(5, 1.0, 5), (50, 0.0, 5), (8, 0.25, 7), (3, 2.0, 13)] {
            play(&mut world, frames, speed);
            assert_eq!(position.get(), reached, "at speed {speed}");
        }
    }

    #[test]
    fn a_script_that_counts_frames_goes_on_in_a_pause() {
        let mut world = World::new();
        let frames = world.spawn("cursor", blink);
        play(&mut world, 10, 0.0);
        assert_eq!(frames.get(), 10);
    }

    #[test]
    fn a_script_never_runs_ahead_of_game_time_beside_an_endless_computation() {
        let mut world = World::new();
        let prime = world.spawn("miner", mine);
        let position = world.spawn("guard", patrol);
        // A busy machine can cut a frame short, so count frames rather than expect a number.
        let frames = (1..1_000).find(|_| {
            world.update().unwrap();
            position.get() >= 10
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
        play(&mut world, 45, 1.0);
        assert_eq!(world.scripts.stats().live, 0);
        assert_eq!(world.draw(), "fuse 0");
    }
}

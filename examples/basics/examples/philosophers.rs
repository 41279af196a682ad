//! FRED's dining philosophers: N sit at a round table with a fork between each two, and each needs
//! both of the forks beside them to eat. If all took the left one first, all could wait for ever.
//! Here everyone takes the lower-numbered fork first, so no circle of waits can form.
//!
//! `cargo run --example philosophers -- 5 --meals 3 --seed 1`

use std::cell::RefCell;
use std::rc::Rc;

use clap::{Parser, value_parser};
use fred_executor::policy::Random;
use fred_executor::{Executor, spawn, yield_now};
use fred_sync::Mutex;

/// Seats N philosophers, and prints who eats when.
#[derive(Parser)]
#[command(name = "philosophers")]
struct Args {
    /// The number of philosophers
    #[arg(default_value_t = 5, value_parser = value_parser!(u16).range(2..))]
    n: u16,
    /// How many times each one eats
    #[arg(long, default_value_t = 3)]
    meals: usize,
    /// Chooses the order in which ready tasks run
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Event {
    Eats(usize),
    Thinks(usize),
}

struct Table {
    forks: Vec<Mutex<()>>,
    events: RefCell<Vec<Event>>,
}

async fn philosopher(table: Rc<Table>, seat: usize, meals: usize) {
    let (left, right) = (seat, (seat + 1) % table.forks.len());
    for _ in 0..meals {
        let first = table.forks[left.min(right)].lock().await;
        yield_now().await;
        let second = table.forks[left.max(right)].lock().await;
        table.events.borrow_mut().push(Event::Eats(seat));
        yield_now().await;
        table.events.borrow_mut().push(Event::Thinks(seat));
        drop((first, second));
        yield_now().await;
    }
}

fn dine(seats: usize, meals: usize, seed: u64) -> Vec<Event> {
    let table = Rc::new(Table {
        forks: (0..seats).map(|_| Mutex::new(())).collect(),
        events: RefCell::default(),
    });
    let executor = Executor::builder().policy(Random::new(seed)).build();
    executor.block_on(async {
        let seat = |seat| spawn(philosopher(table.clone(), seat, meals));
        for diner in (0..seats).map(seat).collect::<Vec<_>>() {
            diner.await.expect("a philosopher does not panic");
        }
    });
    table.events.take()
}

fn main() {
    let args = Args::parse();
    for event in dine(args.n.into(), args.meals, args.seed) {
        match event {
            Event::Eats(seat) => println!("Philosopher {seat} eats."),
            Event::Thinks(seat) => println!("Philosopher {seat} puts the forks down and thinks."),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn everyone_eats_every_meal_and_never_beside_a_neighbour() {
        let mut most_at_once = 0;
        for (seats, seed) in (2..8).flat_map(|seats| (0..20).map(move |seed| (seats, seed))) {
            let (mut eating, mut meals) = (vec![false; seats], vec![0; seats]);
            for event in dine(seats, 4, seed) {
                match event {
                    Event::Eats(seat) => {
                        assert!(!eating[(seat + 1) % seats] && !eating[(seat + seats - 1) % seats]);
                        eating[seat] = true;
                        meals[seat] += 1;
                    }
                    Event::Thinks(seat) => eating[seat] = false,
                }
                most_at_once = most_at_once.max(eating.iter().filter(|&&eats| eats).count());
            }
            assert_eq!(meals, vec![4; seats]);
        }
        assert!(most_at_once > 1);
    }

    #[test]
    fn the_seed_chooses_the_order() {
        assert_eq!(dine(5, 3, 1), dine(5, 3, 1));
        assert_ne!(dine(5, 3, 1), dine(5, 3, 2));
    }
}

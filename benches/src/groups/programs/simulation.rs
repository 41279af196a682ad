//! A network of queues on virtual time. An operation is one customer's visit to one station.
//!
//! Of the peers, only tokio has a virtual clock.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;

use super::TWICE;
use crate::groups::sync::libraries::{FredSync, LocalSync, Semaphores, TokioSync, Unsync};
use crate::groups::timers::clocked::Simulated;
use crate::row::{Entry, Row};
use crate::runtimes::{Fred, Tokio};
use crate::workload::{Outcome, Scale, Tally, Work};

const STATIONS: usize = 100;
const SERVERS: usize = 2;
/// Times are whole milliseconds, so that tokio's rounding changes nothing.
const LONGEST_SERVICE: u64 = 2_000;
const BUSY_PERCENT: u64 = 80;

pub fn row() -> Row {
    let about = "`size` customers, each a task, arrive at random and queue at `repeats` of 100 \
                 stations, whose two servers are busy 80% of the virtual time";
    Row::new("simulation", about, Scale::new(30_000, 10))
        .ours(vec![entry::<Fred, FredSync>()], TWICE)
        .peers([
            entry::<Tokio, TokioSync>(),
            entry::<Tokio, LocalSync>(),
            entry::<Tokio, Unsync>(),
        ])
}

fn entry<R: Simulated, L: Semaphores>() -> Entry {
    Entry::new(R::NAME, &format!("root+{}", L::NAME), |scale| {
        R::simulate(open::<R, L>(scale))
    })
}

struct Station<L: Semaphores> {
    servers: L::Semaphore,
    in_service: Cell<usize>,
}

struct Network<L: Semaphores> {
    stations: Vec<Station<L>>,
    /// Each customer that leaves adds how many of its visits went by the rules.
    departures: Tally,
}

async fn open<R: Simulated, L: Semaphores>(scale: Scale) -> Outcome {
    let station = |_| Station {
        servers: L::semaphore(SERVERS),
        in_service: Cell::new(0),
    };
    let network = Rc::new(Network::<L> {
        stations: (0..STATIONS).map(station).collect(),
        departures: Tally::default(),
    });
    let busy_servers = (STATIONS * SERVERS) as u64 * BUSY_PERCENT / 100;
    let longest_gap = (scale.repeats * LONGEST_SERVICE).div_ceil(busy_servers);
    let mut rng = Rng::with_seed(1);
    for _ in 0..scale.size {
        R::sleep(Duration::from_millis(rng.u64(1..=longest_gap))).await;
        R::spawn_detached(customer::<R, L>(network.clone(), rng.fork(), scale.repeats));
    }
    let good_visits = network.departures.sum_of(scale.size).await;
    Work::checked(scale.total(), good_visits, scale.total())
}

async fn customer<R: Simulated, L: Semaphores>(network: Rc<Network<L>>, mut rng: Rng, visits: u64) {
    let mut good_visits = 0;
    for _ in 0..visits {
        let station = &network.stations[rng.usize(..STATIONS)];
        let service = Duration::from_millis(rng.u64(1..=LONGEST_SERVICE));
        let _server = L::acquire(&station.servers).await;
        let (start, others) = (R::now(), station.in_service.get());
        station.in_service.set(others + 1);
        R::sleep(service).await;
        station.in_service.update(|count| count - 1);
        good_visits += u64::from(others < SERVERS && R::since(start) == service);
    }
    network.departures.add(good_visits);
}

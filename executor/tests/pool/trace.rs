//! The events of the `tracing` feature.

use std::fmt::{self, Write};

use fred_executor::pool::{TaskBuilder, current_worker};
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use crate::support::*;

/// More workers than any other test has, as the subscriber hears every pool in the process.
const WORKERS: usize = 23;

struct Recorder(Log<String>);

impl Subscriber for Recorder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target() == "fred_executor::pool"
    }

    fn event(&self, event: &Event<'_>) {
        if std::thread::current().name() == Some("fred-worker-22") {
            let mut line = String::new();
            event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
                write!(line, "{field}={value:?} ").unwrap()
            });
            self.0.push(line);
        }
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }
    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[test]
fn a_worker_tells_of_its_start_its_tasks_and_its_stop() {
    let log = Log::default();
    tracing::subscriber::set_global_default(Recorder(log.clone())).unwrap();
    let (pool, blocked) = (pool(WORKERS), Counter::default());
    let block_the_rest = (0..WORKERS - 1).map(|worker| {
        let ((release, released), blocked) = (std::sync::mpsc::channel::<()>(), blocked.clone());
        pool.spawn_pinned_on(worker, || async move {
            blocked.add();
            released.recv_timeout(PATIENCE)
        });
        release
    });
    let releases: Vec<_> = block_the_rest.collect();
    wait_until(|| blocked.get() == releases.len() as u64);
    let task = TaskBuilder::new()
        .name("traced")
        .spawn_on(async { current_worker() }, &pool);
    let id = task.id();
    assert_eq!(task.join().unwrap(), Some(22));
    drop((releases, pool));
    let poll =
        format!("message=poll worker=22 task.id={id} task.name=\"traced\" task.priority=128 ");
    assert_eq!(
        log.entries(),
        [
            "message=worker started worker=22 ",
            &poll,
            "message=worker stopped worker=22 "
        ]
    );
}

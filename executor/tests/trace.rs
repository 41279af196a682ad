//! The spans and events of the `tracing` feature.
#![cfg(feature = "tracing")]

use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use fred_executor::interrupt::{self, Signal};
use fred_executor::{Executor, checkpoint, spawn, task, yield_now};
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

/// Logs what happens to each task. A span's id is its task's.
#[derive(Clone, Default)]
struct Recorder(Arc<Mutex<Vec<(u64, String)>>>);

impl Recorder {
    fn log(&self, task: u64, what: impl Into<String>) {
        self.0.lock().unwrap().push((task, what.into()));
    }
}

#[derive(Default)]
struct Fields {
    task: u64,
    words: Vec<String>,
}

impl tracing::field::Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        match field.name() {
            "task.id" => self.task = format!("{value:?}").parse().unwrap(),
            "message" | "signal" | "task.name" => self.words.push(format!("{value:?}")),
            _ => {}
        }
    }
}

impl Subscriber for Recorder {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        let mut fields = Fields::default();
        span.record(&mut fields);
        self.log(fields.task, format!("span {}", fields.words.join(" ")));
        Id::from_u64(fields.task)
    }

    fn event(&self, event: &Event<'_>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        self.log(fields.task, fields.words.join(" "));
    }

    fn enter(&self, span: &Id) {
        self.log(span.into_u64(), "enter");
    }

    fn exit(&self, _: &Id) {}
    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
}

#[test]
fn a_task_has_one_span_and_an_event_for_each_step() {
    // A subscriber takes every executor of the process off its fast path, hence a binary of its own.
    let recorder = Recorder::default();
    tracing::subscriber::set_global_default(recorder.clone()).unwrap();
    let id = Executor::new().block_on(async {
        let work = task::Builder::new().name("work").spawn(async {
            yield_now().await;
            spawn(async {}).await.unwrap();
            interrupt::raise(Signal::Alarm);
            checkpoint().await;
        });
        let id = work.id().as_u64();
        work.await.unwrap();
        id
    });
    let log = recorder.0.lock().unwrap().clone();
    let steps: Vec<_> = log
        .iter()
        .filter(|(task, _)| *task == id)
        .map(|(_, what)| what)
        .collect();
    let expected = [
        "spawn",
        "span \"work\"",
        "enter",
        "yield",
        "enter",
        "wake",
        "enter",
        "interrupt Alarm",
        "exit",
    ];
    assert_eq!(steps, expected);
}

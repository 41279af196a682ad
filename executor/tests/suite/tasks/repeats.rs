//! Failures that are alike are shown as the first and a count, and none is lost by that.

use std::future::pending;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use fred_executor::{Executor, JoinHandle, Scope, spawn, task, yield_now};

use crate::support::child::{in_child, this_program};
use crate::support::text_of;

const REFUSAL: &str = "cannot spawn: this executor is at its `max_tasks` of 1000; raise it, \
                       keep fewer alive with `policy::Lifo`, or handle this with `try_spawn`";

/// The lines of `report`, without the ids and places that differ from one run or edit to the next.
fn steady(report: &str) -> Vec<String> {
    let lines = report
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with("note: "));
    let steady_line = |line: &str| {
        if line.starts_with("thread '") {
            return "the hook:".to_owned();
        }
        let (mut words, mut previous) = (Vec::new(), "");
        for word in line.split(' ') {
            words.push(match word.strip_prefix(file!()) {
                Some(rest) => format!(
                    "LINE{}",
                    rest.trim_start_matches(|c: char| c == ':' || c.is_ascii_digit())
                ),
                None if previous == "task" && word.parse::<u64>().is_ok() => "N".to_owned(),
                None => word.to_owned(),
            });
            previous = word;
        }
        words.join(" ")
    };
    lines.map(steady_line).collect()
}

fn printed_by(body: impl FnOnce()) -> Vec<String> {
    let mut command = this_program();
    command.env("RUST_BACKTRACE", "0");
    let output = in_child(command, body);
    assert!(output.status.success(), "{output:?}");
    steady(&String::from_utf8_lossy(&output.stderr))
}

/// It has the shape of the book's search.
async fn search<'s>(scope: &'s Scope<'s, '_>, depth: u32) {
    if depth > 0 {
        let take = scope.spawn(search(scope, depth - 1));
        let leave = scope.spawn(search(scope, depth - 1));
        take.await.unwrap();
        leave.await.unwrap();
    }
}

fn limited() -> fred_executor::Builder {
    Executor::builder().max_tasks(1000)
}

#[test]
fn a_search_at_max_tasks_prints_the_first_refusal_and_counts_the_rest() {
    let printed = printed_by(|| {
        let run = || {
            limited()
                .build()
                .scope(async |scope| search(scope, 16).await)
        };
        let payload = catch_unwind(AssertUnwindSafe(run)).unwrap_err();
        assert_eq!(text_of(payload), REFUSAL);
    });
    assert_eq!(
        printed,
        [
            "the hook:",
            REFUSAL,
            "fred-executor: 501 more refused spawns panicked in the same way, at LINE",
            &format!("fred-executor: task N (spawned at LINE) panicked: {REFUSAL}"),
            "fred-executor: 500 more tasks failed in the same way: 250 spawned at LINE, 250 spawned at LINE",
        ]
    );
}

#[test]
fn the_error_of_a_search_holds_every_failure_that_its_message_counts() {
    let outcome = limited()
        .build()
        .try_scope(async |scope| search(scope, 16).await);
    let error = outcome.unwrap_err();
    let (message, others) = (steady(&error.to_string()), error.others());
    assert!(
        others.len() > 100
            && others
                .iter()
                .all(|other| other.to_string().contains(REFUSAL))
    );
    let count = format!("also, {} more tasks failed in the same way", others.len());
    assert!(
        matches!(&message[..], [first, rest] if first.contains(REFUSAL) && rest.starts_with(&count)),
        "{message:#?}"
    );
}

#[test]
fn each_run_shows_its_own_refusals() {
    let printed = printed_by(|| {
        let executor = limited().build();
        for _ in 0..1000 {
            executor.spawn(pending::<()>());
        }
        for refused in [3, 1, 2] {
            executor.block_on(async {
                for _ in 0..refused {
                    let payload = catch_unwind(|| spawn(async {})).unwrap_err();
                    assert_eq!(text_of(payload), REFUSAL);
                }
            });
        }
    });
    assert_eq!(
        printed,
        [
            "the hook:",
            REFUSAL,
            "fred-executor: 2 more refused spawns panicked in the same way, at LINE",
            "the hook:",
            REFUSAL,
            "the hook:",
            REFUSAL,
            "fred-executor: 1 more refused spawn panicked in the same way, at LINE",
        ]
    );
}

#[test]
fn outside_a_run_the_hook_gets_every_refusal() {
    let printed = printed_by(|| {
        let executor = limited().build();
        for _ in 0..1002 {
            _ = catch_unwind(AssertUnwindSafe(|| executor.spawn(async {})));
        }
    });
    assert_eq!(printed, ["the hook:", REFUSAL].repeat(2));
}

#[test]
fn failures_that_differ_in_text_name_or_kind_are_each_shown() {
    let executor = Executor::new();
    let interrupter = executor.interrupter();
    let outcome = executor.try_run(async {
        let mut handles = Vec::new();
        for (name, text) in [
            ("a", "x"),
            ("a", "y"),
            ("b", "x"),
            ("a", "x"),
            ("a", "y"),
            ("a", "x"),
        ] {
            let throw = async move { resume_unwind(Box::new(text)) };
            handles.push(task::Builder::new().name(name).spawn(throw));
        }
        for _ in 0..2 {
            let failed = task::Builder::new().name("a").spawn(pending::<()>());
            interrupter.fail(&failed.task(), "x");
            handles.push(failed);
        }
        while !handles.iter().all(|handle| handle.is_finished()) {
            yield_now().await;
        }
    });
    let error = outcome.unwrap_err();
    assert_eq!(error.others().len(), 7);
    let message = steady(&error.to_string());
    assert!(
        message[0].starts_with(r#"task N "a" (spawned at LINE) panicked: x;"#),
        "{message:#?}"
    );
    assert_eq!(
        message[1..],
        [
            "also, 2 more tasks failed in the same way, spawned at LINE",
            r#"also, task N "a" (spawned at LINE) panicked: y"#,
            "also, 1 more task failed in the same way, spawned at LINE",
            r#"also, task N "b" (spawned at LINE) panicked: x"#,
            r#"also, task N "a" (spawned at LINE) failed: x"#,
            "also, 1 more task failed in the same way, spawned at LINE",
        ]
    );
}

#[test]
fn a_dropped_executor_counts_the_unread_panics_that_are_alike() {
    let printed = printed_by(|| {
        let executor = Executor::new();
        let throw =
            |text: &'static str| executor.spawn(async move { resume_unwind(Box::new(text)) });
        let handles: [JoinHandle<()>; 4] = ["x", "x", "y", "x"].map(throw);
        executor.run_all().unwrap();
        drop(handles);
    });
    let starts = printed.iter().map(|line| line.split(';').next().unwrap());
    assert_eq!(
        Vec::from_iter(starts),
        [
            "fred-executor: task N (spawned at LINE) panicked: x",
            "fred-executor: 2 more tasks failed in the same way, spawned at LINE",
            "fred-executor: task N (spawned at LINE) panicked: y",
        ]
    );
}

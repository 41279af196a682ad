//! Three tasks move over five workers, while the first thread stays free to show their progress.
//!
//! `cargo run --example pool_trace`

use std::io::{self, Write};
use std::sync::mpsc;
use std::time::Duration;

use clap::{Parser, value_parser};
use fred_executor::pool::{self, Pool, Report, TaskBuilder, current_worker};
use fred_executor::{current, yield_now};

const WORKERS: usize = 5;
const TASKS: [(&str, u8); 3] = [("high", 200), ("middle", 128), ("low", 50)];

/// Shows which worker runs each step of three tasks.
#[derive(Parser)]
#[command(name = "pool_trace")]
struct Args {
    /// Steps for each task
    #[arg(long, default_value_t = 6, value_parser = value_parser!(u32).range(1..=10_000))]
    steps: u32,
    /// How long each step holds its worker, in milliseconds
    #[arg(long, default_value_t = 100)]
    step_ms: u64,
}

/// A task has done one step.
struct Step {
    task: String,
    worker: usize,
}

async fn work(steps: u32, step_time: Duration, progress: mpsc::Sender<Step>) {
    for _ in 0..steps {
        // It stands for a computation, so it blocks.
        std::thread::sleep(step_time);
        let step = Step {
            task: current().name().unwrap_or_default().to_owned(),
            worker: current_worker().expect("pool tasks run on workers"),
        };
        if progress.send(step).is_err() {
            return;
        }
        // A task usually stays where it is. This chore keeps its worker busy once it has yielded,
        // so a free one takes it over.
        fred_executor::spawn(async move { std::thread::sleep(step_time / 2) });
        yield_now().await;
    }
}

/// Runs the tasks, and calls `show` on this thread for each step.
fn trace(
    steps: u32,
    step_time: Duration,
    mut show: impl FnMut(Step) -> io::Result<()>,
) -> io::Result<Report> {
    let (progress, updates) = mpsc::channel();
    let running = Pool::builder().workers(WORKERS).build()?.start(async move {
        // The end of main cancels this one.
        pool::spawn(std::future::pending::<()>());
        let tasks = TASKS.map(|(name, priority)| {
            let task = TaskBuilder::new().name(name).priority(priority);
            task.spawn(work(steps, step_time, progress.clone()))
        });
        for task in tasks {
            task.await.expect("the work does not panic");
        }
    });
    updates.into_iter().try_for_each(&mut show)?;
    Ok(running.join().1)
}

fn main() -> io::Result<()> {
    let Args { steps, step_ms } = Args::parse();
    let (out, mut done) = (&mut io::stdout(), 0);
    let heading = (0..WORKERS).map(|worker| format!("worker {worker}  "));
    writeln!(out, "done  {}", heading.collect::<String>().trim_end())?;
    let report = trace(steps, Duration::from_millis(step_ms), |step| {
        done += 1;
        let percent = 100 * done / (steps * TASKS.len() as u32);
        writeln!(
            out,
            "{percent:3}%  {}{}",
            " ".repeat(10 * step.worker),
            step.task
        )
    })?;
    writeln!(out, "Tasks: {report}.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_step_is_shown_on_the_first_thread_and_tasks_move() {
        let mut shown = Vec::new();
        let report = trace(20, Duration::from_millis(4), |step| {
            assert_eq!(current_worker(), None);
            shown.push(step);
            Ok(())
        });
        let report = report.unwrap();
        assert_eq!((report.finished, report.cancelled), (3, 1));
        let moves = TASKS.map(|(name, _)| {
            let steps: Vec<_> = shown.iter().filter(|step| step.task == name).collect();
            assert_eq!(steps.len(), 20);
            steps
                .windows(2)
                .filter(|pair| pair[0].worker != pair[1].worker)
                .count()
        });
        assert_ne!(moves, [0; 3]);
    }

    #[test]
    fn a_display_that_fails_ends_the_pool() {
        let outcome = trace(u32::MAX, Duration::ZERO, |_| {
            Err(io::ErrorKind::BrokenPipe.into())
        });
        assert_eq!(outcome.unwrap_err().kind(), io::ErrorKind::BrokenPipe);
    }
}

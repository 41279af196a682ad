//! Writes a timeline of every poll, for Perfetto to open.
//!
//! `cargo run --features tracing --example timeline`

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use fred_executor::time::{Duration, sleep};
use fred_executor::{run, task, yield_now};
use fred_sync::mpsc;
use tracing_chrome::ChromeLayerBuilder;
use tracing_subscriber::layer::SubscriberExt;

/// Traces two cooks and a waiter.
#[derive(Parser)]
struct Cli {
    /// The file to write, which must not exist yet
    #[arg(default_value = "timeline.json")]
    file: PathBuf,
}

async fn kitchen() {
    let (hatch, mut dishes) = mpsc::channel(1);
    for cook in ["soup", "bread"] {
        let hatch = hatch.clone();
        task::Builder::new().name(cook).spawn(async move {
            for _ in 0..3 {
                sleep(Duration::from_micros(200)).await;
                hatch
                    .send(cook)
                    .await
                    .expect("the waiter stays until the cooks leave");
            }
        });
    }
    drop(hatch);
    while dishes.recv().await.is_some() {
        yield_now().await;
    }
}

fn trace_to(file: impl Write + Send + 'static) {
    // Dropping the guard finishes the file.
    let (layer, _guard) = ChromeLayerBuilder::new()
        .writer(file)
        .include_args(true)
        .build();
    tracing::subscriber::with_default(
        tracing_subscriber::registry().with(layer),
        || run(kitchen()),
    );
}

fn main() -> ExitCode {
    let path = Cli::parse().file;
    match OpenOptions::new().write(true).create_new(true).open(&path) {
        Ok(file) => {
            trace_to(io::BufWriter::new(file));
            println!(
                "Open {} in Perfetto. Each slice is one poll; click it for its task.",
                path.display()
            );
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!(
                "cannot create {}: {error}; name another file",
                path.display()
            );
            ExitCode::FAILURE
        }
    }
}

#[test]
fn the_timeline_has_a_slice_for_each_poll_and_every_kind_of_event() {
    let (reader, writer) = io::pipe().unwrap();
    let parser =
        std::thread::spawn(|| serde_json::from_reader::<_, Vec<serde_json::Value>>(reader));
    trace_to(writer);
    let entries = parser.join().unwrap().unwrap();
    let count = |phase: &str, text: &str| {
        entries
            .iter()
            .filter(|entry| entry["ph"] == phase && entry["args"].to_string().contains(text))
            .count()
    };
    assert_eq!(count("B", ""), count("E", ""));
    assert!(count("B", "soup") >= 2 && count("B", "bread") >= 2);
    assert_eq!(
        [count("i", "spawn"), count("i", "yield"), count("i", "exit")],
        [2, 6, 3]
    );
    assert!(count("i", "wake") > 0);
}

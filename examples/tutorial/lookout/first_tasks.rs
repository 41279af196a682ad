// ANCHOR: all
use std::io;

use fred_executor::time::{Duration, sleep};
use fred_executor::{run, spawn};

/// Pretends to ask a service whether it is alive.
async fn probe(service: &str) -> io::Result<()> {
    println!("  asking {service}");
    let (seconds, answer) = match service {
        "web" => (3, Ok(())),
        "mail" => (1, Ok(())),
        "db" => (2, Err(io::Error::other("connection refused"))),
        _ => panic!("no such service"),
    };
    sleep(Duration::from_secs(seconds)).await;
    println!("  {service} has answered");
    answer
}

// ANCHOR: main
fn main() {
    run(async {
        let mut probes = Vec::new();
        for service in ["web", "mail", "db"] {
            probes.push((service, spawn(probe(service))));
        }
        println!("all spawned");

        for (service, handle) in probes {
            match handle.await.unwrap() {
                Ok(()) => println!("{service} is up"),
                Err(error) => println!("{service} is down: {error}"),
            }
        }
    });
}
// ANCHOR_END: main
// ANCHOR_END: all

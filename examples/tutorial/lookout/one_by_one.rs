use std::io;

use fred_executor::run;
use fred_executor::time::{Duration, sleep};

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

fn main() {
    run(async {
        for service in ["web", "mail", "db"] {
            match probe(service).await {
                Ok(()) => println!("{service} is up"),
                Err(error) => println!("{service} is down: {error}"),
            }
        }
    });
}

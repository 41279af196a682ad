use fred_executor::pool::{self, Pool};

/// How many primes there are among the thousand numbers from `start`.
fn primes_from(start: u32) -> usize {
    let is_prime = |&n: &u32| n > 1 && (2..=n.isqrt()).all(|d| n % d != 0);
    (start..start + 1000).filter(is_prime).count()
}

fn main() {
    let pool = Pool::builder().workers(4).build().unwrap();
    let (total, report) = pool.run(async {
        let tasks: Vec<_> = (0..100)
            .map(|part| pool::spawn(async move { primes_from(part * 1000) }))
            .collect();
        let mut total = 0;
        for task in tasks {
            total += task.await.unwrap();
        }
        total
    });
    println!("{total} primes below 100,000");
    println!("{report:?}");
}

use fred_executor::policy::{self, AnyPolicy};
use fred_executor::{Executor, task};

/// Makes a task to take (`+`) the next item and a task to leave (`-`) it,
/// until two items have been decided.
async fn visit(name: String) {
    print!(" {name}");
    if name.len() == 3 {
        return;
    }
    let take = task::Builder::new()
        .priority(100)
        .spawn(visit(format!("{name}+")));
    let leave = task::Builder::new()
        .priority(200)
        .spawn(visit(format!("{name}-")));
    take.await.unwrap();
    leave.await.unwrap();
}

fn main() {
    let policies: [AnyPolicy; 5] = [
        policy::Fifo.into(),
        policy::Lifo.into(),
        policy::DepthFirst.into(),
        policy::Priority.into(),
        policy::Random::new(1).into(),
    ];
    for policy in policies {
        print!("{:<10}", format!("{policy:?}"));
        let executor = Executor::builder().policy(policy).build();
        executor.run(visit("*".to_string()));
        println!();
    }
}

use fred_executor::{Executor, policy, task};

async fn visit(name: String) {
    print!(" {name}");
    if name.len() == 3 {
        return;
    }
    let take = task::Builder::new()
        .priority(200)
        .spawn(visit(format!("{name}+")));
    let leave = task::Builder::new()
        .priority(100)
        .spawn(visit(format!("{name}-")));
    take.await.unwrap();
    leave.await.unwrap();
}

fn main() {
    print!("Priority  ");
    let executor = Executor::builder().policy(policy::Priority).build();
    executor.run(visit("*".to_string()));
    println!();
}

use fred_executor::{Executor, spawn, yield_now};

fn main() {
    let outcome = Executor::new().try_run(async {
        spawn(async { panic!("no such service") });
        yield_now().await;
        println!("this line is never reached");
    });
    println!("{}", outcome.unwrap_err());
}

use fred_executor::{exit, run};

async fn nothing_found() -> u64 {
    exit(0).await
}

fn main() {
    run(nothing_found());
}

use fred_executor::{run, spawn};

fn main() {
    run(async {
        let weights = vec![4, 7, 5];
        spawn(async { weights.len() }).await.unwrap();
    });
}

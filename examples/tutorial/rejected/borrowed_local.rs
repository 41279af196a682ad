use fred_executor::{run, spawn};

fn main() {
    run(async {
        let weights = vec![5, 3, 2];
        spawn(async { weights.len() }).await.unwrap();
    });
}

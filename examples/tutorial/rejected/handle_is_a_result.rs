use fred_executor::{run, spawn};

fn main() {
    run(async {
        let grams: u32 = spawn(async { 60 }).await;
        println!("{grams}");
    });
}

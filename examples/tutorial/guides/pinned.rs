use std::rc::Rc;

use fred_executor::pool::Pool;
use fred_executor::spawn;

/// Holds an `Rc` across an await, so its future is not `Send`.
async fn describe(text: &str) -> String {
    let text: Rc<str> = Rc::from(text);
    let shared = Rc::clone(&text);
    let words = spawn(async move { shared.split(' ').count() });
    let words = words.await.unwrap();
    format!("{words} words in {text:?}")
}

fn main() {
    let pool = Pool::builder().workers(2).build().unwrap();
    let texts = ["one thread each", "no locks"];
    for task in texts.map(|text| pool.spawn_pinned(move || describe(text))) {
        // Outside async code, `join` waits for a task.
        println!("{}", task.join().unwrap());
    }
}

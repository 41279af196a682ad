use std::rc::Rc;

use fred_executor::{Executor, JoinHandle, task, yield_now};
use fred_sync::Mutex;

type Account = Rc<Mutex<u32>>;

async fn pay(from: Account, to: Account) {
    let mut from = from.lock().await;
    yield_now().await; // Stands for any wait, such as a write to a log.
    let mut to = to.lock().await;
    *from -= 1;
    *to += 1;
}

fn pay_both_ways() -> [JoinHandle<()>; 2] {
    let (cash, bank) = (Rc::new(Mutex::new(5)), Rc::new(Mutex::new(5)));
    let named = |name| task::Builder::new().name(name);
    [
        named("deposit").spawn(pay(cash.clone(), bank.clone())),
        named("withdraw").spawn(pay(bank, cash)),
    ]
}

fn main() {
    let outcome = Executor::new().try_run(async {
        for payment in pay_both_ways() {
            payment.await.unwrap();
        }
    });
    println!("{}", outcome.unwrap_err());
}

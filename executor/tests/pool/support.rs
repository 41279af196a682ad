use std::io::{BufRead, BufReader};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use fred_executor::pool::{Order, Pool, TaskBuilder};
use fred_executor::yield_now;

pub const ORDERS: [Order; 2] = [Order::Fifo, Order::Lifo];
/// Turns a hang into a failure. No passing test waits for it.
pub const PATIENCE: Duration = Duration::from_secs(30);

pub fn pool(workers: usize) -> Pool {
    pool_in(Order::Fifo, workers)
}

pub fn pool_in(order: Order, workers: usize) -> Pool {
    Pool::builder()
        .workers(workers)
        .policy(order)
        .build()
        .unwrap()
}

pub fn at(priority: u8) -> TaskBuilder {
    TaskBuilder::new().priority(priority)
}

pub async fn spin() {
    loop {
        yield_now().await;
    }
}

/// Spawns one task after another at `priority`, and waits for each.
pub async fn hand_steps_to(priority: u8) {
    loop {
        at(priority).spawn(async {}).await.unwrap();
    }
}

/// Runs `body` in a process of its own, until that has printed `text` to standard error.
pub fn expect_printed(text: &str, body: impl FnOnce()) {
    if std::env::var_os("IS_TEST_CHILD").is_some() {
        thread::spawn(|| {
            thread::sleep(2 * PATIENCE);
            std::process::exit(1)
        });
        body();
        // Other threads may have yet to print, and the parent ends this process when they have.
        return thread::sleep(PATIENCE);
    }
    let mut child = Command::new(std::env::current_exe().unwrap())
        .args([thread::current().name().unwrap(), "--exact", "--nocapture"])
        .env("IS_TEST_CHILD", "1")
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let lines = BufReader::new(child.stderr.take().unwrap()).lines();
    let mut lines = lines.map(Result::unwrap).inspect(|line| println!("{line}"));
    let is_printed = lines.any(|line| line.contains(text));
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(is_printed, "{text:?} was not printed");
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "it never happened");
        thread::yield_now();
    }
}

/// Keeps one worker inside a task until the sender is dropped.
pub fn block_a_worker(pool: &Pool) -> mpsc::Sender<()> {
    let ((entered, has_entered), (release, released)) = (mpsc::channel(), mpsc::channel());
    pool.spawn(async move {
        entered.send(()).unwrap();
        _ = released.recv_timeout(PATIENCE);
    });
    has_entered.recv_timeout(PATIENCE).unwrap();
    release
}

/// Panics without the hook's message.
pub fn throw(text: &'static str) -> ! {
    resume_unwind(Box::new(text))
}

pub fn panic_text<T>(act: impl FnOnce() -> T) -> String {
    let panic = catch_unwind(AssertUnwindSafe(act))
        .err()
        .expect("it did not panic");
    let text = panic.downcast_ref::<String>().cloned();
    text.unwrap_or_else(|| panic.downcast_ref::<&str>().unwrap().to_string())
}

#[derive(Clone, Default)]
pub struct Counter(Arc<AtomicU64>);

impl Counter {
    pub fn add(&self) {
        self.0.fetch_add(1, SeqCst);
    }

    pub fn get(&self) -> u64 {
        self.0.load(SeqCst)
    }

    /// Adds one when it is dropped.
    pub fn on_drop(&self) -> impl Send + use<> {
        let counter = self.clone();
        on_drop(move || counter.add())
    }
}

pub struct OnDrop<F: FnOnce()>(Option<F>);

pub fn on_drop<F: FnOnce()>(act: F) -> OnDrop<F> {
    OnDrop(Some(act))
}

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
}

/// Holds `value` until it is cancelled.
pub async fn hold<T>(value: T) {
    let _value = value;
    std::future::pending().await
}

#[derive(Clone, Default)]
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T: Clone + Send> Log<T> {
    pub fn push(&self, entry: T) {
        self.0.lock().unwrap().push(entry);
    }

    pub fn later(&self, entry: T) -> impl Future<Output = ()> + Send + use<T> {
        let log = self.clone();
        async move { log.push(entry) }
    }

    pub fn entries(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }
}

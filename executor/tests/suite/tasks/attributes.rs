//! `#[fred_executor::main]` and `#[fred_executor::test]`.

use std::error::Error;
use std::fmt::Display;
use std::future::pending;
use std::time::Duration;

use fred_executor::policy::Lifo;
use fred_executor::{OnPanic, exit, spawn, try_spawn, yield_now};

use crate::support::{Counter, Log, boom, panic_of};

#[fred_executor::test]
async fn a_test_may_return_a_result() -> Result<(), Box<dyn Error>> {
    assert_eq!(spawn(async { "42".parse::<u8>() }).await??, 42);
    Ok(())
}

#[fred_executor::test(
    policy = Lifo,
    capacity = 1,
    max_tasks = 1 + 1,
    on_unobserved_panic = OnPanic::Continue,
    quantum = Duration::from_micros(50),
)]
async fn settings_reach_the_builder() {
    let log = Log::new();
    spawn(log.record(1));
    spawn(log.record(2));
    assert!(try_spawn(async {}).is_err());
    yield_now().await;
    assert_eq!(log.take(), [2, 1]);
    spawn(boom());
    yield_now().await;
}

#[cfg(feature = "time")]
#[fred_executor::test(clock = fred_executor::time::Clock::Virtual)]
async fn the_clock_is_a_setting() {
    let (start, day) = (
        fred_executor::time::Instant::now(),
        Duration::from_secs(86_400),
    );
    fred_executor::time::sleep(day).await;
    assert_eq!(start.elapsed(), day);
}

#[fred_executor::test]
#[should_panic = "boom"]
async fn a_detached_tasks_panic_fails_the_test() {
    spawn(boom());
    pending::<()>().await;
}

#[test]
fn main_takes_arguments_returns_a_value_and_drops_the_other_tasks() {
    #[fred_executor::main(max_tasks = limit)]
    async fn measure<T: AsRef<str>>(text: T, limit: usize, drops: &Counter) -> usize {
        while try_spawn(drops.parked()).is_ok() {}
        text.as_ref().len()
    }
    let drops = Counter::default();
    assert_eq!((measure("four", 2, &drops), drops.get()), (4, 3));
}

#[test]
fn main_may_exit_or_return_any_kind_of_type() {
    #[fred_executor::main]
    async fn boxed(early: bool) -> Box<dyn Display> {
        if early {
            return Box::new(1);
        }
        Box::new("two")
    }
    #[fred_executor::main]
    async fn opaque() -> Option<impl Display> {
        Some(3)
    }
    #[fred_executor::main]
    async fn exits() -> u8 {
        exit(4_u8).await
    }
    #[fred_executor::main]
    async fn diverges() -> ! {
        panic!("five")
    }
    let five = panic_of(|| diverges()).text;
    let all = format!(
        "{} {} {} {} {five}",
        boxed(true),
        boxed(false),
        opaque().unwrap(),
        exits()
    );
    assert_eq!(all, "1 two 3 4 five");
}

mod renamed {
    use fred_executor as runtime;

    #[runtime::test(crate = runtime)]
    async fn by_path() {
        assert!(runtime::try_current().is_some());
    }

    #[runtime::test(crate = "runtime")]
    async fn in_quotes() {
        assert!(runtime::try_current().is_some());
    }
}

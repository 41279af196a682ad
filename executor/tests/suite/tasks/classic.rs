//! The classic test programs of a thread library.

use std::cell::Cell;
use std::rc::Rc;

use fred_executor::{current, exit, spawn, stats, yield_now};
use futures::channel::oneshot;
use futures::future::join_all;

use crate::support::{Counter, Log, PolicyKind};

under_every_policy!(
    main_alone,
    three_children_and_main_yield,
    yielders_share_the_thread,
    join_a_returned_and_an_exited_value,
    a_child_joins_main,
    create_many,
    create_many_recursive,
    create_many_once,
    switch_many,
    switch_many_with_waiting_joiners,
    switch_many_as_a_cascade,
    fibonacci,
);

fn main_alone(order: PolicyKind) {
    let executor = order.executor();
    executor.run(async {
        let main = current().id();
        for _ in 0..10 {
            yield_now().await;
            assert_eq!(current().id(), main);
        }
    });
    assert_eq!(executor.stats().spawned, 0);
}

async fn take_turns(name: char, turns: usize, log: Log<char>) {
    for _ in 0..turns {
        log.push(name);
        yield_now().await;
    }
}

fn three_children_and_main_yield(order: PolicyKind) {
    let log = Log::new();
    order.run(async {
        let children = ['a', 'b', 'c'].map(|name| spawn(take_turns(name, 3, log.clone())));
        take_turns('m', 3, log.clone()).await;
        for child in children {
            child.await.unwrap();
        }
    });
    let mut trace = log.take();
    let expected = match order {
        PolicyKind::Random => {
            trace.sort();
            "aaabbbcccmmm"
        }
        PolicyKind::Lifo => "mcbamcbamcba",
        _ => "mabcmabcmabc",
    };
    assert_eq!(String::from_iter(trace), expected);
}

fn yielders_share_the_thread(order: PolicyKind) {
    let turns: [Counter; 10] = Default::default();
    order.run(async {
        for counter in &turns {
            spawn(counter.spin());
        }
        for _ in 0..1_000 {
            yield_now().await;
        }
    });
    let fair = match order {
        PolicyKind::Random => 700..=1_300,
        _ => 999..=1_001,
    };
    let turns = turns.map(|counter| counter.get());
    assert!(turns.iter().all(|count| fair.contains(count)), "{turns:?}");
}

fn join_a_returned_and_an_exited_value(order: PolicyKind) {
    order.run(async {
        let returns = spawn(async { 0xdead_u32 });
        let exits = spawn(async {
            if current().name().is_none() {
                exit(0xbeef_u32).await;
            }
            0_u32
        });
        assert_eq!(returns.await.unwrap(), 0xdead);
        assert_eq!(exits.await.unwrap(), 0xbeef);
    });
}

fn a_child_joins_main(order: PolicyKind) {
    let executor = order.executor();
    let (send_main, receive_main) = oneshot::channel();
    let joined = Log::new();
    let log = joined.clone();
    let main = executor.spawn(async move {
        spawn(async move {
            let main: fred_executor::JoinHandle<u32> = receive_main.await.unwrap();
            log.push(main.await.unwrap());
        });
        yield_now().await;
        42
    });
    send_main.send(main).unwrap();
    executor.run_all().unwrap();
    assert_eq!(joined.take(), [42]);
}

fn create_many(order: PolicyKind) {
    order.run(async {
        for index in 0..10_000 {
            assert_eq!(spawn(async move { index }).await.unwrap(), index);
        }
        assert_eq!((stats().spawned, stats().peak_live), (10_000, 1));
    });
}

fn create_many_recursive(order: PolicyKind) {
    async fn descend(left: usize) -> usize {
        match left {
            0 => 0,
            _ => spawn(descend(left - 1)).await.unwrap() + 1,
        }
    }
    let executor = order.executor();
    assert_eq!(executor.run(descend(order.huge())), order.huge());
    assert_eq!(executor.stats().peak_live, order.huge());
}

fn create_many_once(order: PolicyKind) {
    order.run(async {
        let handles: Vec<_> = (0..10_000).map(|n| spawn(async move { n })).collect();
        assert_eq!(stats().live, 10_000);
        for (index, handle) in handles.into_iter().enumerate() {
            assert_eq!(handle.await.unwrap(), index);
        }
        assert_eq!(stats().live, 0);
    });
}

async fn switch(times: usize, switches: Counter) {
    for _ in 0..times {
        yield_now().await;
        switches.bump();
    }
}

fn switch_many(order: PolicyKind) {
    let (executor, switches) = (order.executor(), Counter::default());
    for _ in 0..100 {
        executor.spawn(switch(100, switches.clone()));
    }
    executor.run_all().unwrap();
    assert_eq!(switches.get(), 100 * 100);
    assert_eq!(executor.stats().polls, 100 * 101);
}

fn switch_many_with_waiting_joiners(order: PolicyKind) {
    let (executor, switches) = (order.executor(), Counter::default());
    let mut last = executor.spawn(switch(1_000, switches.clone()));
    for _ in 0..100 {
        last = executor.spawn(async { last.await.unwrap() });
    }
    executor.run_all().unwrap();
    assert_eq!(switches.get(), 1_000);
    // A joiner is not ready while it waits: it is polled to start, and at most once more.
    assert!(executor.stats().polls <= 1_001 + 100 * 2);
}

fn switch_many_as_a_cascade(order: PolicyKind) {
    /// Each level starts the next, then yields until it is the deepest one left.
    async fn level(depth: usize, deepest: Rc<Cell<usize>>, ended: Log<usize>) {
        let next = (depth < 50).then(|| spawn(level(depth + 1, deepest.clone(), ended.clone())));
        while deepest.get() != depth {
            yield_now().await;
        }
        switch(5, Counter::default()).await;
        ended.push(depth);
        deepest.set(depth - 1);
        for joined in join_all(next).await {
            joined.unwrap();
        }
    }
    let ended = Log::new();
    order.run(level(1, Rc::new(Cell::new(50)), ended.clone()));
    assert_eq!(ended.take(), Vec::from_iter((1..=50).rev()));
}

fn fibonacci(order: PolicyKind) {
    async fn fib(n: u64) -> u64 {
        if n < 2 {
            exit(n).await;
        }
        let (a, b) = (spawn(fib(n - 1)), spawn(fib(n - 2)));
        a.await.unwrap() + b.await.unwrap()
    }
    let executor = order.executor();
    assert_eq!(executor.block_on(executor.spawn(fib(18))).unwrap(), 2_584);
    assert_eq!(
        (executor.stats().spawned, executor.stats().live),
        (8_361, 0)
    );
}

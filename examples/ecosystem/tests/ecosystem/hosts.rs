//! Our executor as a future, in tokio and in smol.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use fred_executor::net::{TcpListener, TcpStream};
use fred_executor::policy::{AnyPolicy, Fifo, Lifo, Random};
use fred_executor::time::sleep;
use fred_executor::{Executor, Spawner, spawn, yield_now};
use futures::future::{LocalBoxFuture, join_all};
use futures::{AsyncReadExt, AsyncWriteExt};
use tokio::runtime::Builder;
use tokio::sync::{Semaphore, oneshot};
use tokio::task::{LocalSet, spawn_local};

/// Each of tokio's ways to poll a future treats a task that has spent its budget differently.
#[derive(Clone, Copy, Debug)]
enum Host {
    Tokio,
    TokioLocalTask,
    TokioWithWorkers,
    Smol,
}

thread_local! {
    static SMOL: async_executor::LocalExecutor<'static> = const { async_executor::LocalExecutor::new() };
}

impl Host {
    fn block_on(self, main: impl Future<Output = ()> + 'static) {
        let one_thread = || Builder::new_current_thread().enable_all().build().unwrap();
        match self {
            Self::Tokio => one_thread().block_on(main),
            Self::TokioLocalTask => LocalSet::new().block_on(&one_thread(), async {
                spawn_local(main).await.unwrap();
            }),
            Self::TokioWithWorkers => {
                let mut builder = Builder::new_multi_thread();
                let runtime = builder.worker_threads(1).enable_all().build();
                runtime.unwrap().block_on(main);
            }
            Self::Smol => SMOL.with(|smol| async_io::block_on(smol.run(main))),
        }
    }

    fn spawn(self, task: impl Future<Output = ()> + Send + 'static) {
        match self {
            Self::Smol => SMOL.with(|smol| smol.spawn(task).detach()),
            _ => drop(tokio::spawn(task)),
        }
    }

    async fn sleep(self, duration: Duration) {
        match self {
            Self::Smol => _ = async_io::Timer::after(duration).await,
            _ => tokio::time::sleep(duration).await,
        }
    }
}

/// Runs the test in each host, with a queue, a stack and a random order. It fails rather than hangs.
fn in_each_host(test: fn(Host, &Executor) -> LocalBoxFuture<'_, ()>) {
    use Host::*;
    for host in [Tokio, TokioLocalTask, TokioWithWorkers, Smol] {
        let (running, ended) = channel::<()>();
        let thread = std::thread::spawn(move || {
            let _running = running;
            let policies: [AnyPolicy; 3] = [Fifo.into(), Lifo.into(), Random::new(1).into()];
            for policy in policies {
                let executor = Executor::builder().policy(policy).build();
                host.block_on(async move { test(host, &executor).await });
            }
        });
        let waited = ended.recv_timeout(Duration::from_secs(60));
        assert_ne!(waited, Err(RecvTimeoutError::Timeout), "{host:?} hangs");
        assert!(thread.join().is_ok(), "it failed in {host:?}");
    }
}

/// As [`in_each_host`], for a test that is the future of `run_until`.
macro_rules! as_main_task {
    (|$host:pat_param| $test:block) => {
        in_each_host(|$host, executor| Box::pin(executor.run_until(async move $test)))
    };
}

#[test]
fn the_hosts_tasks_keep_their_turns_beside_a_task_that_never_waits() {
    as_main_task!(|host| {
        let is_done = Arc::new(AtomicBool::new(false));
        let done = Arc::clone(&is_done);
        host.spawn(async move {
            for _ in 0..10 {
                yield_now().await;
            }
            host.sleep(Duration::from_millis(1)).await;
            done.store(true, Ordering::Relaxed);
        });
        while !is_done.load(Ordering::Relaxed) {
            yield_now().await;
        }
    });
}

#[test]
fn an_idle_executor_is_not_polled_while_the_hosts_tasks_run() {
    Host::TokioLocalTask.block_on(async {
        let (executor, polls) = (
            Executor::builder().quantum(Duration::MAX).build(),
            Cell::new(0),
        );
        let mut run = pin!(executor.run_until(async {
            spawn(sleep(Duration::from_secs(3600)));
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            spawn(async move { listener.accept().await });
            let busy = tokio::spawn(join_all((0..1000).map(|turns| async move {
                for _ in 0..turns {
                    tokio::task::yield_now().await;
                }
            })));
            busy.await.unwrap();
        }));
        poll_fn(|cx| {
            polls.update(|polls| polls + 1);
            run.as_mut().poll(cx)
        })
        .await;
        assert_eq!(polls.get(), 2);
    });
}

#[test]
fn our_timers_and_sockets_work_beside_the_hosts_timers() {
    as_main_task!(|host| {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        spawn(async move {
            let mut stream = TcpStream::connect(address).await.unwrap();
            sleep(Duration::from_millis(1)).await;
            host.sleep(Duration::from_millis(1)).await;
            stream.write_all(b"hello").await.unwrap();
        });
        let (mut stream, mut text) = (listener.accept().await.unwrap().0, String::new());
        stream.read_to_string(&mut text).await.unwrap();
        assert_eq!(text, "hello");
    });
}

#[test]
fn a_task_of_the_host_reaches_ours_through_a_spawner() {
    as_main_task!(|host| {
        let (spawner, (reply, replied)) = (Spawner::current(), oneshot::channel());
        host.spawn(async move {
            let task = spawner.spawn_with(|| async { *Rc::new(fred_executor::task::id()) });
            reply.send(task.unwrap().await.unwrap()).unwrap();
        });
        assert_ne!(replied.await.unwrap(), fred_executor::task::id());
    });
}

#[test]
fn tasks_that_would_each_spend_all_of_tokios_budget_all_progress() {
    as_main_task!(|_| {
        let (permits, progressed) = (Rc::new(Semaphore::new(1)), Rc::new(Semaphore::new(0)));
        for _ in 0..9 {
            let (permits, progressed) = (Rc::clone(&permits), Rc::clone(&progressed));
            spawn(async move {
                for round in 0_u64.. {
                    drop(permits.acquire().await);
                    progressed.add_permits((round == 1000).into());
                    // Under smol, tokio's semaphore has no budget.
                    fred_executor::task::coop::consume_budget().await;
                }
            });
        }
        drop(progressed.acquire_many(9).await);
    });
}

#[test]
fn a_crowd_that_shares_tokios_budget_takes_a_few_polls_each() {
    const TASKS: u64 = 20_000;
    Host::Tokio.block_on(async {
        let executor = Executor::new();
        let spend = |_| executor.spawn(tokio::task::coop::consume_budget());
        let tasks: Vec<_> = (0..TASKS).map(spend).collect();
        executor.run_until(join_all(tasks)).await;
        // If each of the host's polls tried every task that was left, they would take 80 polls each.
        let polls = executor.stats().polls;
        assert!(polls < 4 * TASKS, "{polls} polls");
    });
}

//! Interleavings of a task's polls, its wakers and its handle. loom checks each access to the
//! stage and to the joiner, and its `Arc` checks that the block is freed.

use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Wake, Waker};

use loom::sync::atomic::AtomicUsize;
use loom::sync::{Arc, Mutex};
use loom::thread;

use super::{Body, OutputHandle, Polled, Runnable};

#[derive(Default)]
struct World {
    queue: Mutex<Vec<Runnable<Arc<World>>>>,
    waker: Mutex<Option<Waker>>,
    count: AtomicUsize,
    disposals: AtomicUsize,
}

/// Returns once the count has reached this number.
struct CountTo(usize);

impl Body<Arc<World>> for CountTo {
    type Output = usize;

    fn poll(self: Pin<&mut Self>, world: &Arc<World>, cx: &mut Context<'_>) -> Poll<usize> {
        if world.count.load(Relaxed) == self.0 {
            return Poll::Ready(self.0);
        }
        world.waker.lock().unwrap().replace(cx.waker().clone());
        Poll::Pending
    }

    fn schedule(task: Runnable<Arc<World>>) {
        let world = Arc::clone(task.metadata());
        world.queue.lock().unwrap().push(task);
    }

    fn dispose(_: usize, world: &Arc<World>) {
        world.disposals.fetch_add(1, Relaxed);
    }
}

fn start(count: usize) -> (Arc<World>, OutputHandle<usize, Arc<World>>) {
    let world = Arc::new(World::default());
    let (task, handle) = super::new(Arc::clone(&world), CountTo(count));
    CountTo::schedule(task);
    (world, handle)
}

fn run_queued(world: &World) {
    let pop = || world.queue.lock().unwrap().pop();
    while let Some(task) = pop() {
        match task.poll() {
            Polled::Suspended => {}
            Polled::Woken(task) => CountTo::schedule(task),
            Polled::Done(joiner) => joiner.into_iter().for_each(Waker::wake),
        }
    }
}

fn run_elsewhere(world: &Arc<World>) -> thread::JoinHandle<()> {
    let world = Arc::clone(world);
    thread::spawn(move || run_queued(&world))
}

#[derive(Default)]
struct Wakes(std::sync::atomic::AtomicUsize);

impl Wake for Wakes {
    fn wake(self: std::sync::Arc<Self>) {
        self.0.fetch_add(1, Relaxed);
    }
}

fn poll<M>(
    handle: &mut OutputHandle<usize, M>,
    wakes: &std::sync::Arc<Wakes>,
) -> Poll<Option<usize>> {
    handle.poll(&mut Context::from_waker(&wakes.clone().into()))
}

#[test]
fn the_newest_joiner_is_woken_unless_it_finds_the_output() {
    loom::model(|| {
        let (world, mut handle) = start(0);
        let (older, newer) = Default::default();
        assert!(poll(&mut handle, &older).is_pending());
        let worker = run_elsewhere(&world);
        let mut output = poll(&mut handle, &newer);
        worker.join().unwrap();
        if output.is_pending() {
            assert_eq!((older.0.load(Relaxed), newer.0.load(Relaxed)), (0, 1));
            output = poll(&mut handle, &newer);
        }
        assert_eq!(output, Poll::Ready(Some(0)));
        assert_eq!(poll(&mut handle, &newer), Poll::Ready(None));
        assert_eq!([&older, &newer].map(std::sync::Arc::strong_count), [1, 1]);
        drop(handle);
        assert_eq!(world.disposals.load(Relaxed), 0);
    });
}

#[test]
fn an_output_is_disposed_of_once_when_its_handle_is_dropped_as_the_task_ends() {
    for has_joiner in [false, true] {
        loom::model(move || {
            let ((world, mut handle), joiner) = (start(0), Default::default());
            assert!(!has_joiner || poll(&mut handle, &joiner).is_pending());
            let worker = run_elsewhere(&world);
            drop(handle);
            worker.join().unwrap();
            assert_eq!(world.disposals.load(Relaxed), 1);
            assert_eq!(std::sync::Arc::strong_count(&joiner), 1);
        });
    }
}

#[test]
fn a_task_that_two_threads_wake_and_poll_sees_the_final_count() {
    // With no bound, this takes too long.
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(|| {
        let (world, handle) = start(2);
        run_queued(&world);
        let waker = world.waker.lock().unwrap().take().unwrap();
        let other = Arc::clone(&world);
        let other = thread::spawn(move || {
            other.count.fetch_add(1, Relaxed);
            waker.wake();
            run_queued(&other);
        });
        world.count.fetch_add(1, Relaxed);
        handle.task().wake();
        run_queued(&world);
        other.join().unwrap();
        assert!(handle.task().is_done());
        world.waker.lock().unwrap().take();
    });
}

//! What each primitive can be asked to do.

use std::cell::RefCell;
use std::future::poll_fn;
use std::rc::Rc;

use super::{Shared, sync};
use crate::differential::world::{Trace, World, guard, hold, show};

fn cell<T>(receiver: T) -> Rc<RefCell<T>> {
    Rc::new(RefCell::new(receiver))
}

/// Starts a future that has `$cell` to itself, unless another future has it.
macro_rules! start_with {
    ($world:ident, $cell:ident => $output:expr) => {
        $world.start(async move {
            match $cell.try_borrow_mut() {
                Ok(mut $cell) => show($output),
                Err(_) => show("busy"),
            }
        })
    };
}

/// As `start_with`, for an operation that does not wait.
macro_rules! note_with {
    ($world:ident, $cell:ident => $output:expr) => {
        if let Ok($cell) = $cell.try_borrow_mut().as_deref_mut() {
            $world.note($output);
        }
    };
}

fn bump<G: std::ops::DerefMut<Target = u32>>(mut guard: G) -> G {
    *guard += 1;
    guard
}

pub fn mutex(seed: u64) -> Trace {
    let mutex = &Shared::new(sync::Mutex::new(0));
    let mut world = World::new(seed);
    while let Some((choice, _)) = world.step(5) {
        match choice {
            0 => world.start(async { guard(bump(mutex.lock().await)) }),
            1 => world.start(async { guard(bump(mutex.clone().lock_owned().await)) }),
            2 => world.start(async { guard(sync::MutexGuard::map(mutex.lock().await, |n| n)) }),
            3 => world.record(hold(mutex.try_lock())),
            _ => world.record(hold(mutex.clone().try_lock_owned())),
        }
        world.note(mutex);
    }
    world.end()
}

pub fn rwlock(seed: u64) -> Trace {
    let lock = &Shared::new(sync::RwLock::with_max_readers(0, 2 + seed as u32 % 4));
    let mut world = World::new(seed);
    while let Some((choice, _)) = world.step(12) {
        match choice {
            0 | 1 => world.start(async { guard(lock.read().await) }),
            2 | 3 => world.start(async { guard(lock.clone().read_owned().await) }),
            4 => world.start(async { guard(bump(lock.write().await)) }),
            5 => world.start(async { guard(bump(lock.clone().write_owned().await)) }),
            6 => world.start(async { guard(bump(lock.write().await).downgrade()) }),
            7 => world.start(async { guard(bump(lock.clone().write_owned().await).downgrade()) }),
            8 => world.record(hold(lock.try_read())),
            9 => world.record(hold(lock.try_write())),
            10 => world.record(hold(lock.clone().try_read_owned())),
            _ => world.record(hold(lock.clone().try_write_owned())),
        }
    }
    world.end()
}

pub fn semaphore(seed: u64) -> Trace {
    let semaphore = &Shared::new(sync::Semaphore::new(3));
    let mut world = World::new(seed);
    while let Some((choice, _)) = world.step(9) {
        let count = world.below(4) as u32;
        match choice {
            0 => world.start(async { hold(semaphore.acquire().await) }),
            1 => world.start(async move { hold(semaphore.acquire_many(count).await) }),
            2 => {
                world.start(async move { hold(semaphore.clone().acquire_many_owned(count).await) })
            }
            3 => world.record(hold(semaphore.try_acquire_many(count))),
            4 => world.record(hold(semaphore.clone().try_acquire_owned())),
            5 => semaphore.add_permits(count as usize / 2),
            6 => world.note(semaphore.forget_permits(count as usize)),
            7 => world.start(async move {
                let permits = semaphore.acquire_many(2).await.ok();
                hold(
                    permits
                        .and_then(|mut all| all.split(count as usize))
                        .ok_or(()),
                )
            }),
            _ if world.rarely() => semaphore.close(),
            _ => {}
        }
        world.note((semaphore.available_permits(), semaphore.is_closed()));
    }
    world.end()
}

pub fn notify(seed: u64) -> Trace {
    let notify = &Shared::new(sync::Notify::new());
    let mut world = World::new(seed);
    while let Some((choice, _)) = world.step(8) {
        match choice {
            0..3 => {
                let mut notified = Box::pin(notify.notified());
                if choice == 0 {
                    world.note(notified.as_mut().enable());
                }
                world.start(async move {
                    let early = choice < 2 && notified.as_mut().enable();
                    notified.await;
                    show(early)
                });
            }
            3 => {
                let notified = notify.clone().notified_owned();
                world.start(async { show(notified.await) });
            }
            4 | 5 => notify.notify_one(),
            6 => notify.notify_last(),
            _ => notify.notify_waiters(),
        }
    }
    world.end()
}

pub fn barrier(seed: u64) -> Trace {
    let barrier = &sync::Barrier::new(seed as usize % 5);
    let mut world = World::new(seed);
    // A cancelled arrival still counts in tokio, and is withdrawn here.
    world.cancels = false;
    while world.step(1).is_some() {
        world.start(async { show(barrier.wait().await.is_leader()) });
    }
    world.end()
}

pub fn once_cell(seed: u64) -> Trace {
    let (cell, gate) = (&sync::OnceCell::new(), &sync::Semaphore::new(0));
    let mut world = World::new(seed);
    while let Some((choice, number)) = world.step(6) {
        let make = move || async move {
            gate.acquire().await.unwrap().forget();
            if number % 4 == 0 { Ok(number) } else { Err(()) }
        };
        match choice {
            0..4 => world.start(async move { show(cell.get_or_try_init(make).await) }),
            4 => gate.add_permits(1),
            _ if world.rarely() => world.note(cell.set(number)),
            _ => {}
        }
        world.note(cell.get());
    }
    world.end()
}

/// The choices from 0 to 7, which both kinds of mpsc channel have.
macro_rules! mpsc_step {
    ($world:ident, $choice:expr, $senders:ident, $weak:ident, $receivers:ident) => {
        match ($choice, $world.pick(&$receivers)) {
            (0, Some(rx)) => start_with!($world, rx => rx.recv().await),
            (1, Some(rx)) => start_with!($world, rx => poll_fn(|cx| rx.poll_recv(cx)).await),
            (2, Some(rx)) => {
                let (mut buffer, limit) = (Vec::new(), $world.below(4));
                start_with!($world, rx => (rx.recv_many(&mut buffer, limit).await, buffer));
            }
            (3, Some(rx)) => note_with!($world, rx => rx.try_recv()),
            (4, Some(rx)) if $world.rarely() => note_with!($world, rx => rx.close()),
            (4, _) => $world.drop_one(&mut $receivers),
            (5, _) => $world.drop_one(&mut $senders),
            (6, _) => $senders.extend($weak.upgrade()),
            (7, _) => {
                if let Some(tx) = $world.pick(&$senders) {
                    $world.start(async move { show(tx.closed().await) });
                }
            }
            _ => {}
        }
        for rx in &$receivers {
            note_with!($world, rx => (rx.len(), rx.is_closed(), rx.sender_weak_count()));
        }
        $world.note($weak.strong_count());
    };
}

pub fn bounded(seed: u64) -> Trace {
    let (tx, rx) = sync::mpsc::channel(1 + seed as usize % 3);
    let (weak, mut senders, mut receivers) = (tx.downgrade(), vec![tx], vec![cell(rx)]);
    let mut world = World::new(seed);
    while let Some((choice, number)) = world.step(16) {
        mpsc_step!(world, choice, senders, weak, receivers);
        let Some(tx) = world.pick(&senders) else {
            continue;
        };
        world.note((tx.capacity(), tx.is_closed()));
        match choice {
            8..11 => world.start(async move { show(tx.send(number).await) }),
            11 => world.note(tx.try_send(number).map_err(|error| error.to_string())),
            12 => world.start(async move { hold(tx.reserve_owned().await) }),
            13 => world.start(async move {
                let permits = tx.reserve_many(number as usize % 4).await;
                show(permits.map(|mut permits| permits.next().map(|permit| permit.send(number))))
            }),
            14 => match tx.try_reserve_owned() {
                Ok(permit) => world.start(async move { show(permit.send(number).capacity()) }),
                Err(error) => world.note(error.to_string()),
            },
            15 => world.start(async move { show(tx.reserve().await.map(|p| p.send(number))) }),
            _ => {}
        }
    }
    world.end()
}

pub fn unbounded(seed: u64) -> Trace {
    let (tx, rx) = sync::mpsc::unbounded_channel();
    let (weak, mut senders, mut receivers) = (tx.downgrade(), vec![tx], vec![cell(rx)]);
    let mut world = World::new(seed);
    while let Some((choice, number)) = world.step(11) {
        mpsc_step!(world, choice, senders, weak, receivers);
        if let (8.., Some(tx)) = (choice, world.pick(&senders)) {
            world.note(tx.send(number));
        }
    }
    world.end()
}

pub fn oneshot(seed: u64) -> Trace {
    let (mut senders, mut receivers) = (Vec::new(), Vec::new());
    let mut world = World::new(seed);
    while let Some((choice, number)) = world.step(10) {
        match (choice, world.pick(&senders), world.pick(&receivers)) {
            (0, ..) | (_, None, _) | (_, _, None) => {
                let (tx, rx) = sync::oneshot::channel();
                senders.push(cell(Some(tx)));
                receivers.push(cell(rx));
            }
            (1 | 2, Some(tx), _) => note_with!(world, tx => tx.take().map(|tx| tx.send(number))),
            (3, Some(tx), _) => start_with!(world, tx => match tx.as_mut() {
                Some(tx) if number % 2 == 0 => tx.closed().await,
                Some(tx) => poll_fn(|cx| tx.poll_closed(cx)).await,
                None => {}
            }),
            (4 | 5, _, Some(rx)) => start_with!(world, rx => match rx.is_terminated() {
                true => None,
                false => Some((&mut *rx).await),
            }),
            (6, _, Some(rx)) => note_with!(world, rx => (rx.is_empty(), rx.try_recv())),
            (7, _, Some(rx)) => note_with!(world, rx => rx.close()),
            (8, ..) => world.drop_one(&mut senders),
            _ => world.drop_one(&mut receivers),
        }
    }
    world.end()
}

pub fn watch(seed: u64) -> Trace {
    let (tx, rx) = sync::watch::channel(0);
    let (mut senders, mut receivers) = (vec![tx], vec![cell(rx)]);
    let mut world = World::new(seed);
    while let Some((choice, number)) = world.step(14) {
        match (choice, world.pick(&senders), world.pick(&receivers)) {
            (0 | 1, Some(tx), _) => world.note(tx.send(number)),
            (2, Some(tx), _) => world.note(tx.send_if_modified(|value| {
                *value = number;
                number % 2 == 0
            })),
            (3, Some(tx), _) => receivers.push(cell(tx.subscribe())),
            (4, Some(tx), _) => world.start(async move { show(tx.closed().await) }),
            (5, Some(tx), _) => world.note((*tx.borrow(), tx.receiver_count(), tx.sender_count())),
            (6 | 7, _, Some(rx)) => start_with!(world, rx => rx.changed().await),
            (8, _, Some(rx)) => start_with!(world, rx => {
                let found = rx.wait_for(|value| value % 3 == 1).await;
                found.map(|value| *value)
            }),
            (9, _, Some(rx)) => note_with!(world, rx => (rx.has_changed(), {
                let value = rx.borrow_and_update();
                (*value, value.has_changed())
            })),
            (10, _, Some(rx)) => note_with!(world, rx => rx.mark_changed()),
            (11, _, Some(rx)) => note_with!(world, rx => receivers.push(cell(rx.clone()))),
            (12, ..) => world.drop_one(&mut senders),
            _ => world.drop_one(&mut receivers),
        }
    }
    world.end()
}

pub fn broadcast(seed: u64) -> Trace {
    let (tx, rx) = sync::broadcast::channel(1 + seed as usize % 5);
    let (weak, mut senders, mut receivers) = (tx.downgrade(), vec![tx], vec![cell(rx)]);
    let mut world = World::new(seed);
    while let Some((choice, number)) = world.step(14) {
        match (choice, world.pick(&senders), world.pick(&receivers)) {
            (0..4, Some(tx), _) => world.note((tx.send(number).map_err(|error| error.0), tx.len())),
            (4, Some(tx), _) => receivers.push(cell(tx.subscribe())),
            (5, Some(tx), _) => world.start(async move { show(tx.closed().await) }),
            (6..9, _, Some(rx)) => start_with!(world, rx => rx.recv().await),
            (9, _, Some(rx)) => note_with!(world, rx => (rx.len(), rx.try_recv(), rx.is_closed())),
            (10, _, Some(rx)) => note_with!(world, rx => receivers.push(cell(rx.resubscribe()))),
            (11, ..) => senders.extend(weak.upgrade()),
            (12, ..) => world.drop_one(&mut senders),
            _ => world.drop_one(&mut receivers),
        }
    }
    world.end()
}

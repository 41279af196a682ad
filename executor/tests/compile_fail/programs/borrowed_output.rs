//! Each block captures nothing, so rustc calls it `'static`, though its output borrows.

use fred_executor::pool::{self, Pool};
use fred_executor::task::{self, JoinSet};
use fred_executor::{Executor, Lane, LocalSpawner, Spawner};

fn any<T>() -> T {
    unimplemented!()
}

/// Invariant in `'a`, so that the compiler cannot choose `'static` instead.
fn borrowed<'a: 'a>() -> std::cell::Cell<&'a str> {
    any()
}

fn the_block_is_static<'a>() -> impl Sized + 'static {
    fn check(_: impl Future + 'static) {}
    check(async { borrowed::<'a>() });
}

fn block_on_may_borrow<'a>() {
    any::<Executor>().block_on(async { borrowed::<'a>() });
}

fn spawn<'a>() {
    _ = fred_executor::spawn(async { borrowed::<'a>() }); // rejected
}

fn try_spawn<'a>() {
    _ = fred_executor::try_spawn(async { borrowed::<'a>() }); // rejected
}

fn run<'a>() {
    _ = fred_executor::run(async { borrowed::<'a>() }); // rejected
}

fn spawn_blocking<'a>() {
    _ = fred_executor::spawn_blocking(|| borrowed::<'a>()); // rejected
}

fn executor_spawn<'a>() {
    _ = any::<Executor>().spawn(async { borrowed::<'a>() }); // rejected
}

fn executor_try_spawn<'a>() {
    _ = any::<Executor>().try_spawn(async { borrowed::<'a>() }); // rejected
}

fn executor_run<'a>() {
    _ = any::<Executor>().run(async { borrowed::<'a>() }); // rejected
}

fn executor_try_run<'a>() {
    _ = any::<Executor>().try_run(async { borrowed::<'a>() }); // rejected
}

fn builder_spawn<'a>() {
    _ = task::Builder::new().spawn(async { borrowed::<'a>() }); // rejected
}

fn builder_try_spawn<'a>() {
    _ = task::Builder::new().try_spawn(async { borrowed::<'a>() }); // rejected
}

fn builder_spawn_on<'a>() {
    _ = task::Builder::new().spawn_on(async { borrowed::<'a>() }, &any()); // rejected
}

fn lane_spawn<'a>() {
    _ = any::<Lane>().spawn(async { borrowed::<'a>() }); // rejected
}

fn lane_try_spawn<'a>() {
    _ = any::<Lane>().try_spawn(async { borrowed::<'a>() }); // rejected
}

fn local_spawner<'a>() {
    _ = any::<LocalSpawner>().try_spawn(async { borrowed::<'a>() }); // rejected
}

fn spawner_spawn<'a>() {
    _ = any::<Spawner>().spawn(async { borrowed::<'a>() }); // rejected
}

fn spawner_spawn_with<'a>() {
    _ = any::<Spawner>().spawn_with(|| async { borrowed::<'a>() }); // rejected
}

fn set_spawn<'a>() {
    _ = JoinSet::new().spawn(async { borrowed::<'a>() }); // rejected
}

fn set_spawn_on<'a>() {
    _ = JoinSet::new().spawn_on(async { borrowed::<'a>() }, &any()); // rejected
}

fn set_extend<'a>() {
    _ = JoinSet::new().extend([async { borrowed::<'a>() }]); // rejected
}

fn set_from_iter<'a>() {
    _ = JoinSet::from_iter([async { borrowed::<'a>() }]); // rejected
}

fn pool_spawn<'a>() {
    _ = pool::spawn(async { borrowed::<'a>() }); // rejected
}

fn pool_spawn_pinned<'a>() {
    _ = pool::spawn_pinned(|| async { borrowed::<'a>() }); // rejected
}

fn pool_run<'a>() {
    _ = any::<Pool>().run(async { borrowed::<'a>() }); // rejected
}

fn pool_start<'a>() {
    _ = any::<Pool>().start(async { borrowed::<'a>() }); // rejected
}

fn pool_spawner<'a>() {
    _ = any::<pool::Spawner>().spawn(async { borrowed::<'a>() }); // rejected
}

fn pool_spawner_pinned<'a>() {
    _ = any::<pool::Spawner>().spawn_pinned(|| async { borrowed::<'a>() }); // rejected
}

fn pool_spawner_pinned_on<'a>() {
    _ = any::<pool::Spawner>().spawn_pinned_on(0, || async { borrowed::<'a>() }); // rejected
}

fn pool_builder_spawn<'a>() {
    _ = pool::TaskBuilder::new().spawn(async { borrowed::<'a>() }); // rejected
}

fn pool_builder_spawn_on<'a>() {
    _ = pool::TaskBuilder::new().spawn_on(async { borrowed::<'a>() }, &any()); // rejected
}

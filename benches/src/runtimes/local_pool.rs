//! futures' `LocalPool`.

use futures::executor::LocalSpawner;
use futures::future::RemoteHandle;
use futures::task::LocalSpawnExt;

use super::Runtime;

scoped_tls::scoped_thread_local!(static SPAWNER: LocalSpawner);

pub struct LocalPool;

impl Runtime for LocalPool {
    const NAME: &'static str = "LocalPool";

    type Handle<T: 'static> = RemoteHandle<T>;

    fn block_on<F: Future<Output: 'static> + 'static>(main: F) -> F::Output {
        let mut pool = futures::executor::LocalPool::new();
        SPAWNER.set(&pool.spawner(), || pool.run_until(main))
    }

    #[inline(always)]
    fn spawn<F: Future<Output: 'static> + 'static>(future: F) -> RemoteHandle<F::Output> {
        let spawned = SPAWNER.with(|spawner| spawner.spawn_local_with_handle(future));
        spawned.expect("the pool is running")
    }

    #[inline(always)]
    fn spawn_detached(future: impl Future<Output = ()> + 'static) {
        let spawned = SPAWNER.with(|spawner| spawner.spawn_local(future));
        spawned.expect("the pool is running");
    }
}

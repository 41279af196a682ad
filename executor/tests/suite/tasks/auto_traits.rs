//! Which types may cross threads. These are checked when the file compiles.

use std::error::Error;
use std::fmt::{Debug, Display};
use std::future::Ready;
use std::hash::Hash;
use std::marker::PhantomPinned;

use fred_executor::task::{AbortHandle, AbortOnDrop, Id, JoinSet, RemoteHandle};
use fred_executor::{
    EnterGuard, Executor, JoinError, JoinHandle, Lane, LocalSpawner, RunError, SpawnError, Spawner,
    Stats, Task, WaitQueue, policy, yield_now,
};
use static_assertions::{assert_impl_all, assert_not_impl_any};

assert_not_impl_any!(Executor: Send, Sync);
assert_not_impl_any!(EnterGuard<'static>: Send);
assert_not_impl_any!(JoinHandle<u8>: Send, Sync, Clone);
assert_not_impl_any!(AbortOnDrop<u8>: Send, Sync, Clone);
assert_not_impl_any!(JoinSet<u8>: Send, Sync);
assert_not_impl_any!(Lane: Send, Sync);
assert_not_impl_any!(LocalSpawner: Send, Sync);
assert_not_impl_any!(WaitQueue: Sync);
assert_not_impl_any!(policy::Ready: Clone);

assert_impl_all!(Executor: Default, Debug);
assert_impl_all!(JoinHandle<PhantomPinned>: Unpin, Debug);
assert_impl_all!(JoinError: Error, Send, Sync);
assert_impl_all!(RunError: Error, Send, Sync);
assert_impl_all!(SpawnError<Ready<u8>>: Error, Send, Sync);
assert_impl_all!(Task: Send, Sync, Clone, Debug);
assert_impl_all!(Id: Send, Sync, Copy, Eq, Hash, Debug, Display);
assert_impl_all!(AbortHandle: Send, Sync, Clone, Debug);
assert_impl_all!(Spawner: Send, Sync, Clone, Debug);
assert_impl_all!(RemoteHandle<u8>: Send, Unpin, Debug);
assert_impl_all!(Stats: Send, Sync, Clone, Debug);
assert_impl_all!(WaitQueue: Default, Debug);

const _: fn() -> Box<dyn Send> = || Box::new(yield_now());
const _: fn() -> Box<dyn Send> = || Box::new(fred_executor::checkpoint());

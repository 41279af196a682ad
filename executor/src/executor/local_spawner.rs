//! Spawning on an executor from its own thread, without borrowing it.

use std::fmt;
use std::rc::Rc;

use futures_task::{LocalFutureObj, LocalSpawn};

use super::Executor;
use crate::base::SpawnError;
use crate::scheduler::{Core, Mode};
use crate::task::{self, JoinHandle};

impl Executor {
    /// A handle that spawns on this executor from its own thread.
    pub fn local_spawner(&self) -> LocalSpawner {
        LocalSpawner(Rc::clone(&self.core))
    }
}

/// A handle that spawns on an executor from its own thread, inside or outside its tasks.
///
/// It can be cloned and stored, as it does not borrow the executor. It implements futures'
/// `LocalSpawn`, as [`Executor`] does.
#[derive(Clone)]
pub struct LocalSpawner(Rc<Core>);

impl LocalSpawner {
    /// Starts a task, or gives the future back if the executor is gone or at `max_tasks`.
    #[track_caller]
    pub fn try_spawn<F: Future<Output: 'static> + 'static>(
        &self,
        future: F,
    ) -> Result<JoinHandle<F::Output>, SpawnError<F>> {
        task::Builder::new().try_spawn_with(&self.0, future)
    }
}

impl LocalSpawn for LocalSpawner {
    #[track_caller]
    fn spawn_local_obj(
        &self,
        future: LocalFutureObj<'static, ()>,
    ) -> Result<(), futures_task::SpawnError> {
        self.try_spawn(future)
            .map(drop)
            .map_err(|_| futures_task::SpawnError::shutdown())
    }

    fn status_local(&self) -> Result<(), futures_task::SpawnError> {
        (self.0.mode() != Mode::Closed)
            .then_some(())
            .ok_or_else(futures_task::SpawnError::shutdown)
    }
}

impl LocalSpawn for Executor {
    #[track_caller]
    fn spawn_local_obj(
        &self,
        future: LocalFutureObj<'static, ()>,
    ) -> Result<(), futures_task::SpawnError> {
        self.local_spawner().spawn_local_obj(future)
    }
}

impl fmt::Debug for LocalSpawner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalSpawner").finish_non_exhaustive()
    }
}

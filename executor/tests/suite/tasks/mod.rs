//! Starting, joining and ending tasks, and what becomes of their failures.

mod abort;
mod attributes;
mod auto_traits;
mod classic;
mod exit;
mod failures;
mod handles;
mod join;
mod join_set;
mod misuse;
mod panics;
mod reentry;
mod repeats;
mod run;
mod scope;
mod shutdown;
mod spawn;
mod spawner;
mod task_local;

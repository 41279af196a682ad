//! The `main` and `test` attributes of `fred-executor`, which re-exports them.

mod entry;
mod settings;

use proc_macro::TokenStream;

use entry::Entry;

/// Runs an `async fn` as the main task of a new executor.
///
/// When the function returns, the other tasks are dropped. It may end early with `exit`.
///
/// ```
/// #[fred_executor::main]
/// async fn main() -> Result<(), fred_executor::JoinError> {
///     assert_eq!(fred_executor::spawn(async { 6 * 7 }).await?, 42);
///     Ok(())
/// }
/// ```
///
/// # Settings
///
/// Each `name = value` calls the method of that name on `Executor::builder()`. The one exception,
/// `crate = path`, says where to find `fred_executor` if it was renamed.
///
/// ```
/// use fred_executor::{policy, spawn, try_spawn};
///
/// #[fred_executor::main(policy = policy::Lifo, max_tasks = 1)]
/// async fn main() {
///     let _only = spawn(async {});
///     assert!(try_spawn(async {}).is_err());
/// }
/// ```
///
/// So a misspelt setting, or a value of the wrong type, is an error at that word:
///
/// ```compile_fail,E0599
/// #[fred_executor::main(max_task = 1)]
/// async fn main() {}
/// ```
///
/// ```compile_fail,E0308
/// #[fred_executor::main(max_tasks = "1")]
/// async fn main() {}
/// ```
///
/// The function must be `async`:
///
/// ```compile_fail
/// #[fred_executor::main]
/// fn main() {}
/// ```
///
/// # Panics
///
/// If the run ends early, as with `Executor::run`: for example on a task's panic that nobody reads,
/// on a deadlock, or on `stop()`.
#[proc_macro_attribute]
pub fn main(settings: TokenStream, item: TokenStream) -> TokenStream {
    Entry::Main.expand(settings.into(), item.into()).into()
}

/// Makes an `async fn` a test, run as the main task of an executor of its own.
///
/// It takes the same settings as [`macro@main`], and works with `#[should_panic]` and `#[ignore]`.
/// A panic in a spawned task fails the test, unless the test reads it from the task's handle.
///
/// ```
/// #[fred_executor::test(policy = fred_executor::policy::Random::new(7))]
/// async fn a_child_answers() {
///     assert_eq!(fred_executor::spawn(async { 42 }).await.unwrap(), 42);
/// }
/// ```
#[proc_macro_attribute]
pub fn test(settings: TokenStream, item: TokenStream) -> TokenStream {
    Entry::Test.expand(settings.into(), item.into()).into()
}

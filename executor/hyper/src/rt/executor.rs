//! Spawning for hyper.

/// Spawns hyper's own tasks, such as HTTP/2 streams, on the current executor. They need not be `Send`.
///
/// They are ordinary tasks whose handles are dropped, so a panic in one is subject to
/// [`OnPanic`](fred_executor::OnPanic).
///
/// # Panics
/// As [`spawn`](fred_executor::spawn) does, if hyper uses it outside an executor.
///
/// ```
/// use hyper_util::server::conn::auto::Builder;
///
/// let mut builder = Builder::new(fred_hyper::Executor);
/// builder.http1().timer(fred_hyper::Timer);
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Executor;

impl<F: Future<Output: 'static> + 'static> hyper::rt::Executor<F> for Executor {
    fn execute(&self, future: F) {
        fred_executor::spawn(future);
    }
}

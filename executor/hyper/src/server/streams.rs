//! The tasks of a connection's HTTP/2 streams.

use std::fmt;
use std::rc::Rc;

use fred_executor::time::Instant;
use fred_executor::try_spawn;

use super::ErrorKind;
use super::contain::Contain;
use super::peer::Peer;

/// Spawns a task for each stream, counts it, and contains its panic.
#[derive(Clone)]
pub struct StreamExecutor(pub(super) Rc<Peer>);

impl<F: Future<Output = ()> + 'static> hyper::rt::Executor<F> for StreamExecutor {
    fn execute(&self, stream: F) {
        let stream = Contain::new(stream, self.0.clone());
        let open = OpenStream::new(self.0.clone());
        let task = async move {
            stream.await;
            drop(open);
        };
        // Dropping a stream resets it, which tells the client.
        if let Err(refused) = try_spawn(task) {
            self.0.report(ErrorKind::Service, refused.to_string());
        }
    }
}

impl fmt::Debug for StreamExecutor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamExecutor").finish_non_exhaustive()
    }
}

struct OpenStream(Rc<Peer>);

impl OpenStream {
    fn new(peer: Rc<Peer>) -> Self {
        peer.open_streams.update(|count| count + 1);
        Self(peer)
    }
}

impl Drop for OpenStream {
    fn drop(&mut self) {
        self.0.open_streams.update(|count| count - 1);
        if self.0.open_streams.get() == 0 {
            self.0.last_stream_ended.set(Some(Instant::now()));
        }
    }
}

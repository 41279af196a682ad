//! A socket together with its place in a reactor.

use std::io;
use std::ops::Deref;
use std::sync::Arc;
use std::task::{Context, Poll};

use mio::Interest;
use mio::event::Source;

use super::descriptors::INTERESTS;
use super::reactor::Reactor;
use super::registration::Registration;

pub(super) struct Evented<S: Source> {
    /// This comes first, so that it is dropped before the socket is closed.
    pub waits: Registration,
    /// Taken only by `into_inner`.
    source: Option<S>,
}

impl<S: Source> Evented<S> {
    /// `labels` are what a dump calls a wait to read, and a wait to write.
    pub fn new(reactor: Arc<Reactor>, source: S, labels: [&'static str; 2]) -> io::Result<Self> {
        Self::with_interests(reactor, source, labels, INTERESTS)
    }

    pub fn with_interests(
        reactor: Arc<Reactor>,
        mut source: S,
        labels: [&'static str; 2],
        interests: Interest,
    ) -> io::Result<Self> {
        let waits = Registration::new(reactor, labels)?;
        waits.watch(&mut source, interests)?;
        Ok(Self {
            waits,
            source: Some(source),
        })
    }

    pub fn into_inner(mut self) -> io::Result<S> {
        let mut source = self.source.take().expect("only this call takes the source");
        self.waits.unwatch(&mut source).map(|()| source)
    }

    /// A write goes straight to the system, so there is nothing to wait for.
    pub fn poll_flush(&self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl<S: Source> Deref for Evented<S> {
    type Target = S;

    #[inline]
    fn deref(&self) -> &S {
        self.source
            .as_ref()
            .expect("only `into_inner` takes the source")
    }
}

impl<S: Source> Drop for Evented<S> {
    fn drop(&mut self) {
        // A duplicate of the descriptor would keep its registration alive after it is closed.
        self.source
            .as_mut()
            .map(|source| self.waits.unwatch(source));
    }
}

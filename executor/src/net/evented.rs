//! A descriptor that is registered with a reactor: the waiting that every socket shares.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::ops::Deref;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use mio::Token;
use mio::event::Source;

use super::direction::{Direction, Directions, Readiness};
use super::reactor::Reactor;
use crate::scheduler::hooks::{self, OwnedHooks};
use crate::task::coop;
use crate::wait::Ticket;

#[derive(Clone, Copy)]
pub(super) enum Way {
    Read,
    Write,
}

pub(super) struct Evented<S: Source> {
    /// This is set for a TCP stream.
    #[cfg(target_os = "linux")]
    listed: Option<super::in_transit::Listed>,
    /// Taken only by `into_inner`.
    source: Option<S>,
    executor: OwnedHooks,
    token: Token,
    directions: Rc<Directions>,
}

/// A place in one direction's queue, given up when it is dropped.
struct Waiter<'a>(&'a Direction, Ticket);

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.0.waiters.cancel(&mut self.1);
    }
}

impl<S: Source> Evented<S> {
    /// `labels` are what a dump calls a wait to read, and a wait to write.
    #[track_caller]
    pub fn new(mut source: S, labels: [&'static str; 2]) -> io::Result<Self> {
        let executor = OwnedHooks::current("a socket");
        let hooks = executor.get();
        let directions = Rc::new(labels.map(Direction::new));
        let token = Reactor::of(hooks)?.register(hooks, &mut source, &directions)?;
        Ok(Self {
            #[cfg(target_os = "linux")]
            listed: None,
            source: Some(source),
            executor,
            token,
            directions,
        })
    }

    pub fn into_inner(mut self) -> io::Result<S> {
        self.release().expect("only this call takes the source")
    }

    fn release(&mut self) -> Option<io::Result<S>> {
        #[cfg(target_os = "linux")]
        self.listed.take();
        let mut source = self.source.take()?;
        for direction in self.directions.iter() {
            direction.polled.clear(&direction.waiters);
        }
        let released = Reactor::of(self.executor.get())
            .and_then(|reactor| reactor.deregister(&mut source, self.token));
        Some(released.map(|()| source))
    }

    /// Runs `operation` once, and notes if it would block.
    #[inline]
    pub fn try_io<R>(
        &self,
        way: Way,
        operation: impl FnOnce(&S) -> io::Result<R>,
    ) -> io::Result<R> {
        if self.executor.get().is_closed() {
            return Err(io::Error::other(
                "this socket's executor has been dropped: keep it alive, or move the socket with `into_std`",
            ));
        }
        #[cfg(target_os = "linux")]
        self.listed.as_ref().inspect(|listed| listed.note_use());
        operation(self).inspect_err(|error| {
            if error.kind() == ErrorKind::WouldBlock {
                self.directions[way as usize]
                    .readiness
                    .set(Readiness::Blocked);
            }
        })
    }

    /// Notes that a stream moved fewer bytes than it was asked to. The next try would block, so
    /// skipping it saves a system call.
    #[inline]
    pub fn note_short(&self, way: Way) {
        let direction = &self.directions[way as usize];
        // Elsewhere, mio listens again only after a call has blocked.
        if cfg!(any(target_os = "linux", target_os = "macos")) && !direction.is_closed.get() {
            direction.readiness.set(Readiness::Blocked);
        }
    }

    #[inline]
    fn poll_with<R>(
        &self,
        way: Way,
        ticket: &mut Ticket,
        cx: &mut Context<'_>,
        mut operation: impl FnMut(&S) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        let direction = &self.directions[way as usize];
        while direction.readiness.get() != Readiness::Blocked {
            let budget = ready!(coop::poll_proceed(cx));
            match self.try_io(way, &mut operation) {
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                outcome => {
                    budget.made_progress();
                    direction.waiters.cancel(ticket);
                    return Poll::Ready(outcome);
                }
            }
        }
        self.wait(direction, ticket, cx)
            .map_or_else(|error| Poll::Ready(Err(error)), |()| Poll::Pending)
    }

    fn wait(
        &self,
        direction: &Direction,
        ticket: &mut Ticket,
        cx: &mut Context<'_>,
    ) -> io::Result<()> {
        if !hooks::with_current(|hooks| {
            hooks.is_some_and(|hooks| hooks.address() == self.executor.get().address())
        }) {
            return Err(io::Error::other(
                "this socket belongs to an executor that is not running here: move it with `into_std` and `from_std`",
            ));
        }
        if ticket.is_idle() || direction.waiters.poll(ticket, cx).is_ready() {
            *ticket = direction.waiters.enqueue((), cx.waker());
        }
        Ok(())
    }

    /// Runs `operation` until it does not block. The socket keeps the caller's place.
    #[inline]
    pub fn poll_io<R>(
        &self,
        way: Way,
        cx: &mut Context<'_>,
        operation: impl FnMut(&S) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        let Direction {
            polled, waiters, ..
        } = &self.directions[way as usize];
        let mut ticket = polled.take(self.executor.get(), waiters, cx.waker());
        let outcome = self.poll_with(way, &mut ticket, cx, operation);
        polled.put_back(ticket);
        outcome
    }

    /// As `poll_io`, but the future keeps the place, and gives it up when it is dropped.
    pub async fn io<R>(
        &self,
        way: Way,
        mut operation: impl FnMut(&S) -> io::Result<R>,
    ) -> io::Result<R> {
        let mut waiter = Waiter(&self.directions[way as usize], Ticket::default());
        poll_fn(|cx| self.poll_with(way, &mut waiter.1, cx, &mut operation)).await
    }

    /// Waits until the system has said that this way is ready.
    pub async fn ready(&self, way: Way) -> io::Result<()> {
        self.io(way, |_| self.check_ready(way)).await
    }

    pub fn poll_ready(&self, way: Way, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_io(way, cx, |_| self.check_ready(way))
    }

    fn check_ready(&self, way: Way) -> io::Result<()> {
        match self.directions[way as usize].readiness.get() {
            Readiness::Ready => Ok(()),
            _ => Err(ErrorKind::WouldBlock.into()),
        }
    }

    /// Waits for a connection that has been started to be made. `peer` fails until it is.
    pub async fn connected<A>(
        self,
        take_error: fn(&S) -> io::Result<Option<io::Error>>,
        peer: fn(&S) -> io::Result<A>,
    ) -> io::Result<Self> {
        self.ready(Way::Write).await?;
        let check = |source: &S| match take_error(source)?.map_or_else(|| peer(source), Err) {
            Err(error) if error.kind() == ErrorKind::NotConnected => {
                Err(ErrorKind::WouldBlock.into())
            }
            outcome => outcome.map(drop),
        };
        self.io(Way::Write, check).await?;
        Ok(self)
    }
}

impl Evented<mio::net::TcpStream> {
    /// Has the virtual clock wait for this stream's bytes to be delivered.
    #[cfg_attr(not(target_os = "linux"), expect(unused_mut))]
    pub fn watch_bytes_in_transit(mut self) -> Self {
        #[cfg(target_os = "linux")]
        {
            let stream = std::os::fd::AsRawFd::as_raw_fd(&*self);
            self.listed = Some(super::in_transit::Listed::new(self.executor.get(), stream));
        }
        self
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
        // Closing the descriptor, next, ends its registration in any case.
        self.release();
    }
}

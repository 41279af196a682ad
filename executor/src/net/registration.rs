//! A descriptor's place in a reactor, and the waiting that every socket shares.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Waker, ready};
use std::time::{Duration, Instant};

use mio::event::Source;
use mio::{Interest, Token};

use super::descriptors::{Descriptor, Way};
use super::direction::{Direction, Readiness};
use super::helper::Helper;
use super::reactor::Reactor;
use super::source::{OtherReactors, Sockets};
use super::waiters::WaiterId;
use crate::scheduler::hooks::{self, Hooks, OwnedHooks};
use crate::task::coop;
use crate::wait::waker::Wakeup;

/// The waits between the tries of a call that no event announces. The last one repeats.
const BACK_OFF_MILLIS: [u64; 7] = [0, 1, 2, 4, 8, 16, 32];

pub(super) struct Registration {
    pub reactor: Arc<Reactor>,
    pub token: Token,
    pub descriptor: Arc<Descriptor>,
}

/// A future's place among one direction's waiters, given up when it is dropped.
struct Waiter<'a>(&'a Direction, Option<WaiterId>);

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.1.inspect(|&id| self.0.cancel(id));
    }
}

/// The reactor of the current executor.
#[track_caller]
pub(super) fn current_reactor() -> io::Result<Arc<Reactor>> {
    reactor_of(OwnedHooks::current("a socket").get())
}

fn reactor_of(hooks: Hooks<'_>) -> io::Result<Arc<Reactor>> {
    let reactor = Arc::clone(&Sockets::of(hooks)?.reactor);
    hooks.activate_sources();
    Ok(reactor)
}

impl Registration {
    /// `labels` are what a dump calls a wait to read, and a wait to write.
    pub fn new(reactor: Arc<Reactor>, labels: [&'static str; 2]) -> io::Result<Self> {
        let (token, descriptor) = reactor.add(labels)?;
        Ok(Self {
            reactor,
            token,
            descriptor,
        })
    }

    /// Has the system report the events of `source`.
    pub fn watch(&self, source: &mut dyn Source, interests: Interest) -> io::Result<()> {
        let watched = self
            .reactor
            .with_descriptors(|all| all.registry.register(source, self.token, interests));
        watched.ok_or_else(Reactor::closed)?
    }

    pub fn unwatch(&self, source: &mut dyn Source) -> io::Result<()> {
        let unwatched = self
            .reactor
            .with_descriptors(|all| all.registry.deregister(source));
        unwatched.unwrap_or(Ok(()))
    }

    /// Has the virtual clock wait for this stream's bytes. It must stay open until this is dropped.
    #[cfg(target_os = "linux")]
    pub fn watch_bytes_in_transit(&self, stream: std::os::fd::RawFd) {
        self.descriptor.tcp_stream.get_or_init(|| stream);
    }

    /// The reactor for a connection that this listener has accepted: the current executor's, or else its own.
    pub fn reactor_for_accepted(&self) -> io::Result<Arc<Reactor>> {
        hooks::with_current(|hooks| hooks.map_or_else(|| Ok(Arc::clone(&self.reactor)), reactor_of))
    }

    /// Runs `operation` once, and notes if it would block.
    #[inline]
    pub fn try_io<R>(&self, way: Way, operation: impl FnOnce() -> io::Result<R>) -> io::Result<R> {
        self.attempt(way, || self.noting_use(operation()))
    }

    #[inline]
    fn attempt<R>(&self, way: Way, operation: impl FnOnce() -> io::Result<R>) -> io::Result<R> {
        let before = self.descriptor[way].readiness();
        self.reactor.check_open()?;
        operation().inspect_err(|error| {
            if error.kind() == ErrorKind::WouldBlock {
                self.descriptor[way].note_blocked(before);
            }
        })
    }

    #[inline]
    fn noting_use<R>(&self, outcome: io::Result<R>) -> io::Result<R> {
        outcome.inspect(|_| self.reactor.note_use())
    }

    /// Runs `transfer`, which was asked to move `wanted` bytes of a TCP stream. If it moves fewer, the
    /// next try would block, and noting that now saves a system call.
    #[inline]
    pub fn transfer(
        &self,
        way: Way,
        wanted: usize,
        transfer: impl FnOnce() -> io::Result<usize>,
    ) -> io::Result<usize> {
        let before = self.descriptor[way].readiness();
        // Other systems' events do not tell of urgent data, or come only after a call has blocked.
        let is_trusted = cfg!(target_os = "linux") && before.trusts_short_transfer();
        transfer().inspect(|moved| {
            if is_trusted && (1..wanted).contains(moved) {
                self.descriptor[way].note_blocked(before);
            }
        })
    }

    /// As `try_io`, for a write that depends on a peer of whom the events say nothing. If it would
    /// block, this counts as writable again after a pause, which grows with each failure.
    #[cfg(unix)]
    pub fn try_or_back_off<R>(&self, operation: impl FnOnce() -> io::Result<R>) -> io::Result<R> {
        let (outcome, descriptor) = (self.try_io(Way::Write, operation), &self.descriptor);
        if !outcome
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
        {
            descriptor.back_offs.store(0, Relaxed);
        } else if descriptor[Way::Write].back_off() {
            let earlier = descriptor.back_offs.fetch_add(1, Relaxed) as usize;
            let pause =
                Duration::from_millis(BACK_OFF_MILLIS[earlier.min(BACK_OFF_MILLIS.len() - 1)]);
            self.retry_at(Instant::now() + pause, Way::Write)?;
            // A host that waits for the reactor's descriptor would not notice the end of the pause.
            let is_watched = hooks::with_current(|current| {
                self.as_owner(current).map(Sockets::is_watched_by_host)
            });
            if is_watched != Some(false) {
                Helper::start(&self.reactor)?;
            }
        }
        outcome
    }

    /// Has `way` count as ready at `time`, whatever the system says.
    #[cfg(unix)]
    pub fn retry_at(&self, time: Instant, way: Way) -> io::Result<()> {
        let scheduled = self
            .reactor
            .with_descriptors(|all| all.retry_at(time, self.token, way));
        self.reactor.interrupt();
        scheduled.ok_or_else(Reactor::closed)
    }

    /// Repeats `try_or_back_off` until it does not block.
    #[cfg(unix)]
    pub async fn io_with_back_off<R>(
        &self,
        mut operation: impl FnMut() -> io::Result<R>,
    ) -> io::Result<R> {
        loop {
            coop::consume_budget().await;
            match self.try_or_back_off(&mut operation) {
                Err(error) if is_transient(&error) => self.ready(Way::Write).await?,
                outcome => return outcome,
            }
        }
    }

    /// The sockets of the current executor, if that is the one that owns this.
    #[inline]
    fn as_owner<'a>(&self, current: Option<Hooks<'a>>) -> Option<&'a Sockets> {
        current
            .filter(|hooks| hooks.address() == self.reactor.owner)?
            .source()
    }

    #[inline]
    fn poll_with<R>(
        &self,
        way: Way,
        mut future: Option<&mut Option<WaiterId>>,
        cx: &mut Context<'_>,
        mut operation: impl FnMut() -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        let (direction, mut has_tried) = (&self.descriptor[way], false);
        loop {
            if direction.readiness().is_blocked()
                && let Some(wakeup) = self.wakeup(cx.waker(), has_tried)?
            {
                #[cfg(all(feature = "io-uring", target_os = "linux"))]
                if let Some(connection) = self
                    .descriptor
                    .connection
                    .get()
                    .and_then(std::sync::Weak::upgrade)
                {
                    connection.prepare_wait(way, &wakeup)?;
                }
                if direction.wait(future.as_deref_mut(), wakeup) {
                    // The executor may have closed just before this joined the waiters.
                    self.reactor.check_open()?;
                    return Poll::Pending;
                }
            }
            let budget = ready!(coop::poll_proceed(cx));
            match self.attempt(way, &mut operation) {
                Err(error) if is_transient(&error) => has_tried = true,
                outcome => {
                    budget.made_progress();
                    return Poll::Ready(outcome);
                }
            }
        }
    }

    /// Prepares a wait for `waker`, and sees that somebody will poll the reactor for it. Gives `None` if
    /// the call must be tried first.
    fn wakeup(&self, waker: &Waker, has_tried: bool) -> io::Result<Option<Wakeup>> {
        self.reactor.check_open()?;
        hooks::with_current(|current| match self.as_owner(current) {
            Some(sockets) => Ok(Some(self.wakeup_at_owner(sockets, waker))),
            None if has_tried => self.wakeup_elsewhere(current, waker).map(Some),
            // The owner may be late in noting an event, so a caller elsewhere cannot trust the readiness.
            None => Ok(None),
        })
    }

    #[inline]
    fn wakeup_at_owner(&self, sockets: &Sockets, waker: &Waker) -> Wakeup {
        let wakeup = Wakeup::new(waker);
        match wakeup {
            Wakeup::Task(_) if !self.descriptor.is_listed.load(Relaxed) => {
                sockets.list(&self.descriptor)
            }
            // This may be another library's `block_on`, which holds the owner's thread. It is more
            // likely a combinator, which needs no helper, so a refused thread is no error.
            Wakeup::Foreign(_) if !sockets.is_watched_by_host() => _ = Helper::start(&self.reactor),
            _ => {}
        }
        wakeup
    }

    fn wakeup_elsewhere(&self, current: Option<Hooks<'_>>, waker: &Waker) -> io::Result<Wakeup> {
        if let Some(hooks) = current {
            hooks
                .source_or(std::rc::Rc::<OtherReactors>::default)
                .add(&self.reactor);
        }
        Helper::start(&self.reactor)?;
        // The clone is what keeps the waiter's own executor from reporting a deadlock.
        Ok(Wakeup::Foreign(waker.clone()))
    }

    /// Runs `operation` until it does not block. The socket keeps the caller's place.
    #[inline]
    pub fn poll_io<R>(
        &self,
        way: Way,
        cx: &mut Context<'_>,
        mut operation: impl FnMut() -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.poll_with(way, None, cx, || self.noting_use(operation()))
    }

    /// As `poll_io`, but the future keeps the place, and gives it up when it is dropped.
    pub async fn io<R>(
        &self,
        way: Way,
        mut operation: impl FnMut() -> io::Result<R>,
    ) -> io::Result<R> {
        self.repeat(way, || self.noting_use(operation())).await
    }

    async fn repeat<R>(
        &self,
        way: Way,
        mut operation: impl FnMut() -> io::Result<R>,
    ) -> io::Result<R> {
        let mut waiter = Waiter(&self.descriptor[way], None);
        poll_fn(|cx| self.poll_with(way, Some(&mut waiter.1), cx, &mut operation)).await
    }

    /// Waits until the system has said that this way is ready.
    pub async fn ready(&self, way: Way) -> io::Result<()> {
        self.repeat(way, || self.check_ready(way)).await
    }

    pub fn poll_ready(&self, way: Way, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_with(way, None, cx, || self.check_ready(way))
    }

    fn check_ready(&self, way: Way) -> io::Result<()> {
        match self.descriptor[way].readiness().contains(Readiness::READY) {
            true => Ok(()),
            false => Err(ErrorKind::WouldBlock.into()),
        }
    }
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.reactor.remove(self.token);
        // The reactor may hold the descriptor a little longer, and must not be the one to drop wakers.
        for way in Way::BOTH {
            let _abandoned = std::mem::take(&mut *self.descriptor[way].waiters());
        }
    }
}

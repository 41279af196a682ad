//! Keeping a handler's panic from the executor, which might end the run with it.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use super::ErrorKind;
use super::peer::Peer;

pin_project_lite::pin_project! {
    /// Runs a future and drops it. A panic in either is reported, and ends only that future.
    pub(super) struct Contain<F> {
        #[pin]
        future: Option<F>,
        peer: Rc<Peer>,
    }
}

impl<F> Contain<F> {
    pub fn new(future: F, peer: Rc<Peer>) -> Self {
        let future = Some(future);
        Self { future, peer }
    }
}

impl<F: Future<Output = ()>> Future for Contain<F> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let mut this = self.project();
        let Some(future) = this.future.as_mut().as_pin_mut() else {
            return Poll::Ready(());
        };
        let polled = match catch_unwind(AssertUnwindSafe(|| future.poll(cx))) {
            Ok(Poll::Pending) => return Poll::Pending,
            ended => ended.err(),
        };
        let dropped = catch_unwind(AssertUnwindSafe(|| this.future.set(None))).err();
        for payload in [polled, dropped].into_iter().flatten() {
            this.peer.report(ErrorKind::Panic, message(&*payload));
        }
        Poll::Ready(())
    }
}

fn message(payload: &(dyn Any + Send)) -> &str {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    formatted
        .or_else(|| payload.downcast_ref::<&str>().copied())
        .unwrap_or("the panic has no message")
}

//! What stands between hyper and the user's service.

use std::any::Any;
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use hyper::body::Incoming;
use hyper::service::Service;
use hyper::{Request, Version};

use super::ErrorKind;
use super::peer::{Annotate, Peer};
use super::service::HttpService;
use crate::BoxError;

/// The service, as one connection calls it.
pub(super) struct Requests<S> {
    pub service: Rc<S>,
    pub peer: Rc<Peer>,
    pub annotate: Option<Annotate>,
}

impl<S: HttpService> Service<Request<Incoming>> for Requests<S> {
    type Response = S::Response;
    type Error = BoxError;
    type Future = Answer<S::Future>;

    fn call(&self, mut request: Request<Incoming>) -> Self::Future {
        let is_http1 = request.version() < Version::HTTP_2;
        self.peer.speaks_http1.set(is_http1);
        if let Some(annotate) = &self.annotate {
            annotate(request.extensions_mut());
        }
        // hyper makes this call in the connection's task. A panic is put off until the answer is
        // polled, so that under HTTP/2 it ends only its own stream.
        match catch_unwind(AssertUnwindSafe(|| S::call(&self.service, request))) {
            Ok(future) => Answer::Coming {
                future,
                peer: self.peer.clone(),
            },
            Err(payload) => Answer::Panicked { payload },
        }
    }
}

pin_project_lite::pin_project! {
    /// Reports the service's error, which under HTTP/2 hyper would only turn into a reset.
    #[project = Projected]
    pub(super) enum Answer<F> {
        Coming { #[pin] future: F, peer: Rc<Peer> },
        Panicked { payload: Box<dyn Any + Send> },
    }
}

impl<F: Future<Output = Result<T, E>>, T, E: Into<BoxError>> Future for Answer<F> {
    type Output = Result<T, BoxError>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match self.project() {
            Projected::Coming { future, peer } => future.poll(cx).map_err(|error| {
                peer.service_failed.set(true);
                peer.report(ErrorKind::Service, error)
            }),
            Projected::Panicked { payload } => resume_unwind(mem::replace(payload, Box::new(()))),
        }
    }
}

//! Taking tower's services and hyper's alike.

use hyper::body::{Body, Incoming};
use hyper::service::Service;
use hyper::{Request, Response};
use hyper_util::service::TowerToHyperService;

use super::body::{BodyTimeout, RequestBody, WithBodyTimeout};
use crate::BoxError;

/// What [`serve`](crate::serve) takes: a tower service that is `Clone`, such as an axum `Router`, or
/// a hyper service. Neither need be `Send`.
///
/// A tower service is given a `Request<`[`RequestBody`]`>`, and a hyper service a `Request<Incoming>`. To
/// serve a tower service that takes only the latter, wrap it in hyper-util's `TowerToHyperService`.
///
/// The compiler infers `Kind`, which only keeps the two implementations apart.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a service that answers HTTP requests",
    note = "pass a hyper service from `Request<hyper::body::Incoming>` to a `Response`",
    note = "or pass a tower service from `Request<fred_hyper::RequestBody>` to a `Response`",
    note = "for an async function, pass `hyper::service::service_fn(function)`",
    note = "the response's body must be a `Body`, such as `String` or `http_body_util::Full`, and not `&str`",
    note = "for axum, pass the `Router` itself, after `with_state` and without `into_make_service`"
)]
pub trait IntoService<Kind> {
    /// The same, as a hyper service.
    type Service;

    /// Converts it.
    #[doc(hidden)]
    fn into_service(self, timeout: &BodyTimeout) -> Self::Service;
}

#[derive(Debug)]
pub enum Hyper {}

#[derive(Debug)]
pub enum Tower {}

impl<S, B> IntoService<Hyper> for S
where
    S: Service<Request<Incoming>, Response = Response<B>>,
{
    type Service = S;

    fn into_service(self, _: &BodyTimeout) -> S {
        self
    }
}

impl<S, B> IntoService<Tower> for S
where
    S: tower_service::Service<Request<RequestBody>, Response = Response<B>> + Clone,
{
    type Service = WithBodyTimeout<TowerToHyperService<S>>;

    fn into_service(self, timeout: &BodyTimeout) -> Self::Service {
        WithBodyTimeout(TowerToHyperService::new(self), timeout.clone())
    }
}

/// A short name for all that hyper asks of a service.
pub(super) trait HttpService:
    Service<
        Request<Incoming>,
        Response = Response<Self::Body>,
        Error: Into<BoxError>,
        Future: 'static,
    > + 'static
{
    type Body: Body<Error: Into<BoxError>> + 'static;
}

impl<S, B> HttpService for S
where
    S: Service<Request<Incoming>, Response = Response<B>, Error: Into<BoxError>, Future: 'static>
        + 'static,
    B: Body<Error: Into<BoxError>> + 'static,
{
    type Body = B;
}

//! tonic, through its health service, whose code has been generated already.

use std::net::SocketAddr;

use fred_executor::spawn;
use fred_hyper::{Connector, Executor};
use hyper_util::client::legacy::Client;
use tonic::transport::Endpoint;
use tonic_health::ServingStatus::{NotServing, Serving};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;
use tonic_health::server::{HealthReporter, health_reporter};

use crate::web::listen;
use crate::{in_tokio, under_each_policy};

async fn start() -> (SocketAddr, HealthReporter) {
    let ((listener, address), (reporter, service)) = (listen().await, health_reporter());
    reporter.set_service_status("fred", Serving).await;
    spawn(fred_hyper::serve(listener, service).into_future());
    (address, reporter)
}

fn about(service: &str) -> HealthCheckRequest {
    let service = service.into();
    HealthCheckRequest { service }
}

#[test]
fn generated_servers_and_clients_need_no_tokio() {
    under_each_policy(|| async {
        let (address, reporter) = start().await;
        let http2 = Client::builder(Executor)
            .http2_only(true)
            .build(Connector::new());
        let origin = format!("http://{address}").parse().unwrap();
        let mut client = HealthClient::with_origin(http2, origin);
        let mut changes = client.watch(about("fred")).await.unwrap().into_inner();
        let mut next = async || changes.message().await.unwrap().unwrap().status();
        assert_eq!(next().await, Serving.into());
        reporter.set_service_status("fred", NotServing).await;
        assert_eq!(next().await, NotServing.into());
    });
}

#[test]
fn tonics_own_channel_works_inside_tokio() {
    in_tokio(|| async {
        let endpoint = Endpoint::from_shared(format!("http://{}", start().await.0));
        let mut client = HealthClient::new(endpoint.unwrap().connect().await.unwrap());
        let calls = spawn(async move {
            let reply = client.check(about("fred")).await.unwrap();
            assert_eq!(reply.get_ref().status(), Serving.into());
            let error = client.check(about("nobody")).await.unwrap_err();
            assert_eq!(error.code(), tonic::Code::NotFound);
        });
        calls.await.unwrap();
    });
}

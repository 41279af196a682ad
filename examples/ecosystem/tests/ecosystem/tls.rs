//! TLS with rustls, on fred-hyper's server and under its client.

#![allow(
    deprecated,
    reason = "rustls prefers its other provider, which takes much longer to build than ring"
)]

use std::net::SocketAddr;
use std::sync::Arc;

use fred_executor::net::TcpStream;
use fred_executor::spawn;
use fred_hyper::{Connector, ErrorKind, Executor};
use fred_sync::mpsc;
use futures::{AsyncReadExt, AsyncWriteExt};
use futures_rustls::rustls::crypto::ring::default_provider;
use futures_rustls::rustls::pki_types::PrivateKeyDer;
use futures_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};
use futures_rustls::{TlsAcceptor, TlsConnector};
use hyper::Version;
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::client::legacy::Client;

use crate::under_each_policy;
use crate::web::{body_of, echo_service, listen, post};

/// Returns the address of an echo server, the settings of a client that trusts it, and its errors.
async fn start() -> (SocketAddr, ClientConfig, mpsc::UnboundedReceiver<ErrorKind>) {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let certificate = identity.cert.der().clone();
    let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
    let mut config = ServerConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.clone()], key)
        .unwrap();
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    let tls = TlsAcceptor::from(Arc::new(config));

    let ((listener, address), (log, errors)) = (listen().await, mpsc::unbounded_channel());
    let server = fred_hyper::serve(listener, echo_service())
        .with_handshake(move |stream| tls.accept(stream))
        .on_error(move |error| _ = log.send(error.kind()));
    spawn(server.into_future());

    let mut roots = RootCertStore::empty();
    roots.add(certificate).unwrap();
    let client = ClientConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots);
    (address, client.with_no_client_auth(), errors)
}

#[test]
fn hyper_rustls_reaches_the_server_with_either_version() {
    under_each_policy(|| async {
        let (address, config, _) = start().await;
        for version in [Version::HTTP_11, Version::HTTP_2] {
            let plain = Connector::new().enforce_http(false);
            let builder = HttpsConnectorBuilder::new().with_tls_config(config.clone());
            let builder = builder.https_only().enable_http1();
            let connector = match version {
                Version::HTTP_2 => builder.enable_http2().wrap_connector(plain),
                _ => builder.wrap_connector(plain),
            };
            let client = Client::builder(Executor).build(connector);
            let sent = b"0123456".repeat(100_000);
            let request = post(&format!("https://{address}/"), sent.clone());
            let response = client.request(request).await.unwrap();
            assert_eq!(response.version(), version);
            assert!(body_of(response).await == sent);
        }
    });
}

#[test]
fn bad_clients_hold_up_nobody_and_a_good_one_is_closed_cleanly() {
    const REQUEST: &[u8] = b"POST / HTTP/1.0\r\ncontent-length: 5\r\n\r\nhello";
    under_each_policy(|| async {
        let (address, config, mut errors) = start().await;
        let connect = async || TcpStream::connect(address).await.unwrap();
        let (_silent, mut in_the_clear) = (connect().await, connect().await);
        in_the_clear.write_all(REQUEST).await.unwrap();
        assert_eq!(errors.recv().await, Some(ErrorKind::Client));

        let tls = TlsConnector::from(Arc::new(config));
        let handshake = tls.connect(address.ip().into(), connect().await);
        let (mut stream, mut reply) = (handshake.await.unwrap(), String::new());
        stream.write_all(REQUEST).await.unwrap();
        stream.flush().await.unwrap();
        // rustls fails this read unless the server's close has reached it as a `close_notify`.
        stream.read_to_string(&mut reply).await.unwrap();
        assert!(reply.ends_with("hello"));
    });
}

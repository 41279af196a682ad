//! What the porting page says needs tokio's runtime does need it. If one of these fails, that page is
//! out of date.

use fred_executor::net::TcpStream;
use fred_executor::spawn;
use fred_hyper::ErrorKind;
use fred_sync::mpsc;
use futures::AsyncWriteExt;
use tonic::transport::Endpoint;

use crate::inside_tokio::{app_that_needs_tokio, reqwest};
use crate::web::listen;

const COMPLAINT: &str = "there is no reactor running";

#[fred_executor::test]
async fn websocket_upgrade_keep_alive_and_timeout_panic() {
    const UPGRADE: &str = "connection: upgrade\r\nupgrade: websocket\r\n\
        sec-websocket-version: 13\r\nsec-websocket-key: AAAAAAAAAAAAAAAAAAAAAA==";
    let ((listener, address), (log, mut errors)) = (listen().await, mpsc::unbounded_channel());
    let server = fred_hyper::serve(listener, app_that_needs_tokio())
        .on_error(move |error| _ = log.send((error.kind(), error.to_string())));
    spawn(server.into_future());
    let mut clients = Vec::new();
    for path in ["/socket", "/events", "/slow"] {
        let mut client = TcpStream::connect(address).await.unwrap();
        let request = format!("GET {path} HTTP/1.1\r\n{UPGRADE}\r\n\r\n");
        client.write_all(request.as_bytes()).await.unwrap();
        clients.push(client);
        let (kind, message) = crate::with_patience(errors.recv()).await.unwrap();
        assert_eq!(kind, ErrorKind::Panic);
        assert!(message.contains(COMPLAINT), "{message}");
    }
}

#[fred_executor::test]
async fn reqwest_and_tonics_channel_panic() {
    let (_listener, address) = listen().await;
    let uri = format!("http://{address}/");
    let endpoint = Endpoint::from_shared(uri.clone()).unwrap();
    let tasks = [
        spawn(async move { drop(reqwest().get(uri).send().await) }),
        spawn(async move { drop(endpoint.connect().await) }),
    ];
    for task in tasks {
        let message = crate::with_patience(task).await.unwrap_err().to_string();
        assert!(message.contains(COMPLAINT), "{message}");
    }
}

//! Code that needs tokio, and tokio running beside us.

use std::thread;
use std::time::Duration;

use async_compat::CompatExt;
use fred_executor::spawn;
use fred_executor::task::coop::cooperative;
use http_body_util::Full;
use hyper::body::Bytes;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use tokio::sync::{mpsc, oneshot, watch};

use crate::under_each_policy;
use crate::web::{body_of, echo_service, post, start};

/// hyper-util's pooled client opens tokio's sockets and spawns tokio's tasks.
#[test]
fn a_tokio_only_client_reaches_our_server_through_async_compat() {
    under_each_policy(|| async {
        let address = start(echo_service()).await;
        let client = Client::builder(TokioExecutor::new()).build_http::<Full<Bytes>>();
        for text in ["one", "two", "three"] {
            let echoed = async {
                let request = post(&format!("http://{address}/"), text);
                body_of(client.request(request).await.unwrap()).await
            };
            assert_eq!(echoed.compat().await, text);
        }
    });
}

#[test]
fn tokio_channels_are_fed_from_a_tokio_runtime_on_another_thread() {
    under_each_policy(|| async {
        let (questions, mut inbox) = mpsc::channel::<(u32, oneshot::Sender<u32>)>(2);
        let (progress, mut watcher) = watch::channel(0);
        let ask = async move {
            for number in 1..=1000 {
                if number % 250 == 0 {
                    tokio::time::sleep(Duration::from_millis(1)).await;
                }
                let (reply, answer) = oneshot::channel();
                questions.send((number, reply)).await.unwrap();
                assert_eq!(answer.await, Ok(2 * number));
                progress.send_replace(number);
            }
        };
        let asker = thread::spawn(|| {
            let mut builder = tokio::runtime::Builder::new_current_thread();
            builder.enable_time().build().unwrap().block_on(ask);
        });
        spawn(async move {
            while let Some((number, reply)) = inbox.recv().await {
                reply.send(2 * number).unwrap();
            }
        });
        watcher.wait_for(|&number| number == 1000).await.unwrap();
        asker.join().unwrap();
    });
}

#[fred_executor::test]
async fn a_tokio_channel_spends_our_budget_only_through_cooperative() {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    (0..2000).for_each(|number| sender.send(number).unwrap());
    let other = spawn(async {});
    for _ in 0..1000 {
        receiver.recv().await;
    }
    assert!(!other.is_finished());
    for _ in 0..1000 {
        cooperative(receiver.recv()).await;
    }
    assert!(other.is_finished());
}

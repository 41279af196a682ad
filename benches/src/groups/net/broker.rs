//! A publish-and-subscribe broker, with a task that reads and a task that writes for each connection.
//!
//! A client sends lines: `SUB topic`, or `PUB topic message`. Each subscriber of the topic gets the message.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::rc::Rc;

use super::servers::{ANY_LOOPBACK_PORT, announce};

/// How many of the client's connections share a topic.
pub const SUBSCRIBERS: u64 = 8;
pub const SUBSCRIBED: &str = "OK\n";

/// The two runtimes have sockets, channels and I/O traits of their own, with the same methods.
macro_rules! broker {
    ($name:ident, $listener:ty, $spawn:path, $channel:path, $reader:path, $($traits:ident)::+) => {
        pub async fn $name() -> io::Result<()> {
            use $($traits)::+::{AsyncBufReadExt, AsyncWriteExt};
            let listener = <$listener>::bind(ANY_LOOPBACK_PORT).await?;
            announce(listener.local_addr()?);
            let topics = Rc::new(RefCell::new(HashMap::<String, Vec<_>>::new()));
            loop {
                let (stream, _) = listener.accept().await?;
                stream.set_nodelay(true)?;
                let ((reader, mut writer), (outbox, mut messages)) = (stream.into_split(), $channel());
                $spawn(async move {
                    let mut batch = String::new();
                    while let Some(first) = messages.recv().await {
                        batch.clear();
                        let rest = std::iter::from_fn(|| messages.try_recv().ok());
                        [first].into_iter().chain(rest).for_each(|message: Rc<str>| batch += &message);
                        writer.write_all(batch.as_bytes()).await?;
                    }
                    io::Result::Ok(())
                });
                let topics = Rc::clone(&topics);
                $spawn(async move {
                    let (mut reader, mut line) = ($reader(reader), String::new());
                    while reader.read_line(&mut line).await? != 0 {
                        let mut topics = topics.borrow_mut();
                        if let Some(topic) = line.strip_prefix("SUB ") {
                            topics.entry(topic.trim_end().into()).or_default().push(outbox.clone());
                            _ = outbox.send(SUBSCRIBED.into());
                        } else if let Some((topic, message)) = line.strip_prefix("PUB ").and_then(|rest| rest.split_once(' '))
                            && let Some(subscribers) = topics.get_mut(topic)
                        {
                            let message = Rc::<str>::from(message);
                            subscribers.retain(|outbox| outbox.send(Rc::clone(&message)).is_ok());
                        }
                        line.clear();
                    }
                    io::Result::Ok(())
                });
            }
        }
    };
}

broker!(
    on_fred,
    fred_executor::net::TcpListener,
    fred_executor::spawn,
    fred_sync::mpsc::unbounded_channel,
    futures::io::BufReader::new,
    futures
);
broker!(
    on_tokio,
    tokio::net::TcpListener,
    tokio::task::spawn_local,
    tokio::sync::mpsc::unbounded_channel,
    tokio::io::BufReader::new,
    tokio::io
);

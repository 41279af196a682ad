//! A chat server. A client's first line is its name, and each later line goes to everyone else.
//! A client that reads slowly misses lines, and holds up nobody.
//!
//! `cargo run --example chat`, then `nc 127.0.0.1 7000` in two other terminals

use std::cell::RefCell;
use std::collections::HashSet;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use clap::Parser;
use fred_examples::server::{next_connection, stop_request};
use fred_executor::net::{TcpListener, TcpStream};
use fred_executor::time::timeout;
use fred_executor::{OnPanic, spawn};
use fred_sync::broadcast::{self, error::RecvError};
use futures::future::select;
use futures::io::BufReader;
use futures::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};

const MAX_LINE_BYTES: u64 = 1024;
/// How many lines a client may fall behind before it misses some.
const BACKLOG: usize = 256;
/// How long a client gets to give its name, or to take a line.
const PATIENCE: Duration = Duration::from_secs(60);

/// Runs a chat room until SIGINT or SIGTERM.
#[derive(Parser)]
#[command(name = "chat")]
struct Args {
    /// Where to listen
    #[arg(default_value = "127.0.0.1:7000")]
    address: SocketAddr,
}

#[derive(Clone)]
struct Message {
    from: Rc<str>,
    line: Rc<str>,
}

struct Room {
    names: RefCell<HashSet<Rc<str>>>,
    messages: broadcast::Sender<Message>,
}

/// A place in the room. Dropping it leaves, however the connection ends.
struct Member {
    room: Rc<Room>,
    name: Rc<str>,
}

impl Member {
    fn join(room: &Rc<Room>, name: Rc<str>) -> Option<Self> {
        let is_free = !name.is_empty() && room.names.borrow_mut().insert(name.clone());
        let member = is_free.then(|| Self {
            room: room.clone(),
            name,
        })?;
        member.announce(format!("* {} has joined", member.name));
        Some(member)
    }

    fn announce(&self, line: String) {
        let (from, line) = (self.name.clone(), line.into());
        // It fails only in an empty room.
        _ = self.room.messages.send(Message { from, line });
    }

    async fn talk(&self, mut input: impl AsyncBufRead + Unpin) -> io::Result<()> {
        loop {
            let line = read_line(&mut input).await?;
            self.announce(format!("{}: {line}", self.name));
        }
    }

    async fn hear(&self, mut output: impl AsyncWrite + Unpin) -> io::Result<()> {
        let mut inbox = self.room.messages.subscribe();
        let count = self.room.names.borrow().len();
        write_line(&mut output, &format!("* welcome, {count} here")).await?;
        loop {
            match inbox.recv().await {
                Ok(message) if message.from == self.name => {}
                Ok(message) => write_line(&mut output, &message.line).await?,
                Err(RecvError::Lagged(count)) => {
                    write_line(&mut output, &format!("* you missed {count} lines")).await?;
                }
                Err(RecvError::Closed) => return Ok(()),
            }
        }
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.room.names.borrow_mut().remove(&self.name);
        self.announce(format!("* {} has left", self.name));
    }
}

/// Fails at the end of the input, and on a line that is too long. Control characters are left out,
/// as they would reach other people's terminals.
async fn read_line(input: impl AsyncBufRead + Unpin) -> io::Result<String> {
    let mut line = String::new();
    input.take(MAX_LINE_BYTES).read_line(&mut line).await?;
    if !line.ends_with('\n') {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    line.retain(|character| !character.is_control());
    Ok(line)
}

async fn write_line(mut output: impl AsyncWrite + Unpin, line: &str) -> io::Result<()> {
    timeout(PATIENCE, output.write_all(format!("{line}\n").as_bytes())).await?
}

async fn attend(room: Rc<Room>, stream: TcpStream) -> io::Result<()> {
    let (input, mut output) = stream.split();
    let mut input = BufReader::new(input);
    let member = loop {
        write_line(&mut output, "* your name?").await?;
        let name = timeout(PATIENCE, read_line(&mut input)).await??;
        match Member::join(&room, name.trim().into()) {
            Some(member) => break member,
            None => write_line(&mut output, "* that name is not free").await?,
        }
    };
    let (hear, talk) = (pin!(member.hear(output)), pin!(member.talk(input)));
    select(hear, talk).await.factor_first().0
}

async fn host(listener: TcpListener) {
    let room = Rc::new(Room {
        names: RefCell::default(),
        messages: broadcast::channel(BACKLOG).0,
    });
    loop {
        spawn(attend(room.clone(), next_connection(&listener).await));
    }
}

#[fred_executor::main(on_unobserved_panic = OnPanic::Continue)]
async fn main() -> io::Result<()> {
    let address = Args::parse().address;
    let stop = stop_request()?;
    let listener = TcpListener::bind(address).await?;
    println!("listening on {}", listener.local_addr()?);
    spawn(host(listener));
    stop.await;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Client(BufReader<TcpStream>);

    impl Client {
        async fn connect(address: SocketAddr, name: &str) -> Self {
            let mut client = Self(BufReader::new(TcpStream::connect(address).await.unwrap()));
            client.expect("* your name?").await;
            client.say(name).await;
            client
        }

        async fn say(&mut self, line: &str) {
            write_line(self.0.get_mut(), line).await.unwrap();
        }

        async fn next(&mut self) -> String {
            let mut line = String::new();
            let read = timeout(PATIENCE, self.0.read_line(&mut line)).await;
            read.unwrap().unwrap();
            line.trim_end().to_owned()
        }

        async fn expect(&mut self, line: &str) {
            assert_eq!(self.next().await, line);
        }
    }

    async fn room_with_ann_and_bob() -> (SocketAddr, Client, Client) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        spawn(host(listener));
        let mut ann = Client::connect(address, "ann").await;
        ann.expect("* welcome, 1 here").await;
        let mut bob = Client::connect(address, "bob").await;
        bob.expect("* welcome, 2 here").await;
        ann.expect("* bob has joined").await;
        (address, ann, bob)
    }

    #[fred_executor::test]
    async fn a_line_reaches_the_others_without_its_control_characters() {
        let (_, mut ann, mut bob) = room_with_ann_and_bob().await;
        ann.say("hel\x1blo\r").await;
        bob.expect("ann: hello").await;
        bob.say("hi").await;
        ann.expect("bob: hi").await;
    }

    #[fred_executor::test]
    async fn a_name_is_taken_until_its_owner_leaves() {
        let (address, mut ann, bob) = room_with_ann_and_bob().await;
        let mut twin = Client::connect(address, "bob").await;
        twin.expect("* that name is not free").await;
        twin.expect("* your name?").await;
        drop(bob);
        ann.expect("* bob has left").await;
        twin.say("bob").await;
        twin.expect("* welcome, 2 here").await;
    }

    #[fred_executor::test]
    async fn an_endless_line_ends_its_connection() {
        let (_, mut ann, mut bob) = room_with_ann_and_bob().await;
        bob.say(&"x".repeat(2000)).await;
        ann.expect("* bob has left").await;
    }

    #[fred_executor::test]
    async fn a_client_that_does_not_read_misses_lines_and_holds_up_nobody() {
        let (address, mut ann, mut bob) = room_with_ann_and_bob().await;
        let mut deaf = Client::connect(address, "deaf").await;
        bob.expect("* deaf has joined").await;
        // More than the system buffers for a connection.
        let line = "x".repeat(1000);
        for _ in 0..12_000 {
            ann.say(&line).await;
            assert!(bob.next().await.starts_with("ann: x"));
        }
        while !deaf.next().await.starts_with("* you missed") {}
    }
}

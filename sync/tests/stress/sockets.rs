//! A round in which the halves of TCP streams move between tasks, threads, executors and a pool, under
//! either driver, while every byte is checked.

use std::io::IoSlice;
use std::thread;
use std::time::Duration;

use fred_executor::net::{Driver, OwnedReadHalf, OwnedWriteHalf, TcpSocket, TcpStream};
use fred_executor::pool::Pool;
use fred_executor::{Executor, OnPanic, spawn, yield_now};
use futures::channel::oneshot;
use futures::executor::block_on;
use futures::future::{Either, select, try_join_all};
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt};

use crate::world::{any_of, one_in};
use crate::{ledger, policies};

const MOST_CONNECTIONS: usize = 3;
/// Each half may be on an executor of its own.
pub const MOST_EXECUTORS: usize = 4 * MOST_CONNECTIONS + 3;

enum Half {
    Reader(OwnedReadHalf),
    Writer(OwnedWriteHalf),
}

/// One end of a run of bytes.
struct Party {
    half: Half,
    done: usize,
    len: usize,
    steps: u64,
    rng: fastrand::Rng,
}

fn byte_at(index: usize) -> u8 {
    (index % 251) as u8
}

impl Party {
    /// Takes a few steps, wherever it is polled.
    async fn advance(mut self) -> Self {
        for _ in 0..self.rng.usize(1..40) {
            if self.done < self.len {
                self.done += self.step().await;
                self.steps += 1;
            }
        }
        self
    }

    /// Returns how many bytes it moved.
    async fn step(&mut self) -> usize {
        let most = 1 << self.rng.u32(..17);
        let size = self.rng.usize(1..=most).min(self.len - self.done);
        match &mut self.half {
            Half::Writer(writer) => {
                let bytes = Vec::from_iter((self.done..self.done + size).map(byte_at));
                let (first, second) = bytes.split_at(self.rng.usize(..size));
                let written = writer
                    .write_vectored(&[first, second].map(IoSlice::new))
                    .await;
                if self.rng.u8(..8) == 0 {
                    writer.flush().await.unwrap();
                }
                written.unwrap()
            }
            Half::Reader(reader) => {
                let (mut bytes, way) = (vec![0; size], self.rng.u8(..8));
                let len = match way {
                    0 => reader.peek(&mut bytes).await,
                    1 => match select(reader.read(&mut bytes), yield_now().boxed()).await {
                        Either::Left((read, _)) => read,
                        Either::Right(_) => return 0,
                    },
                    _ => reader.read(&mut bytes).await,
                };
                let len = len.unwrap();
                assert!(
                    len != 0,
                    "a stream ended after {} of {} bytes",
                    self.done,
                    self.len
                );
                let expected = (self.done..self.done + len).map(byte_at);
                assert!(
                    expected.eq(bytes[..len].iter().copied()),
                    "bytes were lost or reordered"
                );
                if way == 0 { 0 } else { len }
            }
        }
    }

    /// A writer is closed or only dropped, and its reader must then find the end.
    async fn finish(mut self) -> u64 {
        match &mut self.half {
            Half::Reader(reader) => assert_eq!(reader.read(&mut [0]).await.unwrap(), 0),
            Half::Writer(writer) if self.rng.bool() => writer.close().await.unwrap(),
            Half::Writer(_) => {}
        }
        self.steps
    }
}

/// Polls `future` in a place of its own, which is a task of this executor unless it `may_leave`.
async fn somewhere<T: Send + 'static>(
    future: impl Future<Output = T> + Send + 'static,
    may_leave: bool,
    pool: Option<&Pool>,
) -> T {
    if !may_leave || one_in(2) {
        return spawn(future).await.unwrap();
    }
    if let Some(pool) = pool.filter(|_| one_in(2)) {
        return pool.spawn(future).await.unwrap();
    }
    let ((sender, output), has_executor) = (oneshot::channel(), one_in(2));
    let thread = thread::spawn(move || {
        _ = sender.send(match has_executor {
            true => fred_executor::run(future),
            false => block_on(future),
        });
    });
    let output = output.await;
    thread.join().unwrap();
    output.unwrap()
}

async fn connect() -> [TcpStream; 2] {
    let [listening, connecting] = [(); 2].map(|()| {
        let socket = TcpSocket::new_v4().unwrap();
        socket
            .set_send_buffer_size(any_of([32 << 10, 1 << 20]))
            .unwrap();
        socket.set_nodelay(true).unwrap();
        socket
    });
    listening.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let listener = listening.listen(1).unwrap();
    let client = connecting.connect(listener.local_addr().unwrap()).await;
    [client.unwrap(), listener.accept().await.unwrap().0]
}

/// Returns how many steps were taken.
async fn exchange(pool: Option<&Pool>) -> u64 {
    let mut parties = Vec::new();
    for _ in 0..fastrand::usize(1..=MOST_CONNECTIONS) {
        let [(reader, writer), (other_reader, other_writer)] =
            connect().await.map(TcpStream::into_split);
        for (reader, writer) in [(reader, other_writer), (other_reader, writer)] {
            let len = fastrand::usize(..any_of([100, 400_000]));
            let party = |half| Party {
                half,
                done: 0,
                len,
                steps: 0,
                rng: fastrand::Rng::new(),
            };
            parties.extend([Half::Reader(reader), Half::Writer(writer)].map(party));
        }
    }
    let travel = async |mut party: Party| {
        // A stream that has been read elsewhere leaves io_uring for good, so some never go.
        let may_leave = !one_in(3);
        while party.done < party.len {
            party = somewhere(party.advance(), may_leave, pool).await;
        }
        Ok::<_, ()>(somewhere(party.finish(), may_leave, pool).await)
    };
    let steps = try_join_all(parties.into_iter().map(travel)).await;
    steps.unwrap().into_iter().sum()
}

pub fn live(seed: u64, has_pool: bool) -> OnPanic {
    fastrand::seed(seed);
    // valgrind lets no other thread run while one sleeps in io_uring.
    let is_on_mio = one_in(2) || std::env::var_os("STRESS_WITHOUT_IO_URING").is_some();
    let driver = if is_on_mio {
        Driver::Mio
    } else {
        Driver::IoUring
    };
    let executor = Executor::builder()
        .policy(policies::built_in())
        .driver(driver)
        .build();
    let pool = has_pool.then(|| Pool::builder().workers(2).build().unwrap());
    let main = executor.spawn(async move { exchange(pool.as_ref()).await });
    let steps = match fastrand::u8(..3) {
        0 => block_on(executor.run_until(main)),
        1 => {
            for _ in 0..3 {
                (0..fastrand::usize(..30)).for_each(|_| executor.tick().unwrap());
                // The helper thread takes over meanwhile.
                thread::sleep(Duration::from_millis(any_of([0, 25])));
            }
            executor.block_on(main)
        }
        _ => executor.block_on(main),
    };
    let steps = steps.unwrap();
    ledger::count(|tally| {
        tally.operations += steps;
        tally.socket_calls += steps;
    });
    OnPanic::Stop
}

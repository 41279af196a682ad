//! Accounts that are actors, and clients that ask them for things. An operation is one request.
//!
//! The peers are those with timers, less nexus-async-rt, which never cancels one and is ten times slower.

use std::rc::Rc;
use std::time::Duration;

use super::TWICE;
use crate::groups::sync::libraries::{
    Answer, Bounded, FredSync, LocalSync, Oneshot, TokioSync, Unsync,
};
use crate::groups::timers::clocked::Clocked;
use crate::row::{Entry, Row};
use crate::runtimes::{Fred, Monoio, Tokio};
use crate::workload::{Outcome, Scale, Work, sum_below};

const ACCOUNTS: usize = 100;
const MAILBOX: usize = 32;
const DEADLINE: Duration = Duration::from_secs(5);

pub fn row() -> Row {
    let about = "`size` clients each make `repeats` requests of 100 actors; a request is a task \
                 with a deadline, which sends a message and awaits the reply on a oneshot";
    // unsync has the fastest oneshot, but its other channels have only one sender.
    Row::new("actors", about, Scale::new(1_000, 300))
        .ours(vec![entry::<Fred, FredSync, FredSync>()], TWICE)
        .peers([
            entry::<Monoio, LocalSync, Unsync>(),
            entry::<Monoio, LocalSync, LocalSync>(),
            entry::<Tokio, LocalSync, Unsync>(),
            entry::<Tokio, TokioSync, TokioSync>(),
        ])
}

fn entry<R: Clocked, M: Mailbox<O>, O: Oneshot>() -> Entry {
    let form = format!("root+{}+{}", M::NAME, O::NAME);
    Entry::new(R::NAME, &form, |scale| {
        R::block_on_timed(bank::<R, M, O>(scale))
    })
}

/// A library whose channel can take deposits from many senders.
trait Mailbox<O: Oneshot>: Bounded<Tx<Deposit<O>>: Clone> {}

impl<O: Oneshot, M: Bounded<Tx<Deposit<O>>: Clone>> Mailbox<O> for M {}

struct Deposit<O: Oneshot> {
    amount: u64,
    /// Is told the balance that the account had before.
    reply: O::Reply,
}

async fn bank<R: Clocked, M: Mailbox<O>, O: Oneshot>(scale: Scale) -> Outcome {
    let open = |_| {
        let (address, mailbox) = M::channel(MAILBOX);
        (address, R::spawn(account::<M, O>(mailbox)))
    };
    let (addresses, accounts): (Vec<_>, Vec<_>) = (0..ACCOUNTS).map(open).unzip();
    let addresses = Rc::<[_]>::from(addresses);
    let connect = |seed| R::spawn(client::<R, M, O>(addresses.clone(), seed, scale.repeats));
    let clients: Vec<_> = (0..scale.size).map(connect).collect();
    drop(addresses);

    let (mut replies, mut expected) = (0, 0);
    for client in clients {
        replies += client.await;
    }
    let mut deposits = 0;
    for account in accounts {
        let balance = account.await;
        deposits += balance;
        expected += sum_below(balance);
    }
    Work::checked(scale.total(), deposits, scale.total())?;
    Work::checked(scale.total(), replies, expected)
}

async fn account<M: Mailbox<O>, O: Oneshot>(mut mailbox: M::Rx<Deposit<O>>) -> u64 {
    let mut balance = 0;
    while let Some(Deposit { amount, reply }) = M::recv(&mut mailbox).await {
        O::reply(reply, balance);
        balance += amount;
    }
    balance
}

/// Returns the sum of its replies.
async fn client<R: Clocked, M: Mailbox<O>, O: Oneshot>(
    addresses: Rc<[M::Tx<Deposit<O>>]>,
    seed: u64,
    requests: u64,
) -> u64 {
    let (mut rng, mut sum) = (fastrand::Rng::with_seed(seed), 0);
    for _ in 0..requests {
        let address = addresses[rng.usize(..addresses.len())].clone();
        let request = R::spawn(async move {
            let reply = R::timeout(DEADLINE, deposit::<M, O>(address, 1)).await;
            reply.unwrap_or(0)
        });
        sum += request.await;
    }
    sum
}

async fn deposit<M: Mailbox<O>, O: Oneshot>(mut address: M::Tx<Deposit<O>>, amount: u64) -> u64 {
    let (reply, answer) = O::oneshot();
    _ = M::send(&mut address, Deposit { amount, reply }).await;
    answer.await.or_zero()
}

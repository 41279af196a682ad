//! Starting one of the servers on one of the runtimes.

use std::io::{self, Read};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::{process, thread};

use clap::{Args, ValueEnum};
use fred_executor::Executor;
use fred_executor::net::Driver;

use super::{broker, echo, http};

pub(super) const ANY_LOOPBACK_PORT: SocketAddr =
    SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

#[derive(Args, Clone, Copy)]
pub struct Server {
    pub host: Host,
    pub protocol: Protocol,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Host {
    Fred,
    FredUring,
    Tokio,
    Monoio,
    Compio,
}

impl Host {
    pub(super) fn needs_io_uring(self) -> bool {
        !matches!(self, Self::Fred | Self::Tokio)
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Protocol {
    Echo,
    Broker,
    Http,
}

impl Server {
    pub(super) fn arguments(self) -> impl Iterator<Item = String> {
        let values = [
            self.host.to_possible_value(),
            self.protocol.to_possible_value(),
        ];
        values
            .into_iter()
            .flatten()
            .map(|value| value.get_name().to_owned())
    }

    /// Prints its address, and serves until standard input closes.
    pub fn run(self) -> io::Result<()> {
        thread::spawn(|| {
            _ = io::stdin().read_to_end(&mut Vec::new());
            process::exit(0);
        });
        pin_to_core(0);
        match (self.host, self.protocol) {
            (Host::Fred, protocol) => Executor::new().run(on_fred(protocol)),
            (Host::FredUring, protocol) => on_io_uring().run(on_fred(protocol)),
            (Host::Tokio, protocol) => {
                let mut builder = tokio::runtime::Builder::new_current_thread();
                builder
                    .enable_all()
                    .build_local(Default::default())?
                    .block_on(on_tokio(protocol))
            }
            (Host::Monoio, Protocol::Echo) => {
                let builder = monoio::RuntimeBuilder::<monoio::IoUringDriver>::new();
                builder.build()?.block_on(echo::on_monoio())
            }
            (Host::Compio, Protocol::Echo) => {
                let mut ring = compio::driver::ProactorBuilder::new();
                ring.single_issuer(true)
                    .coop_taskrun(true)
                    .defer_taskrun(true);
                let runtime = compio::runtime::Runtime::builder()
                    .with_proactor(ring)
                    .build()?;
                runtime.block_on(echo::on_compio())
            }
            _ => Err(io::Error::other("that runtime has only an echo server")),
        }
    }
}

pub(super) fn on_io_uring() -> Executor {
    Executor::builder().driver(Driver::IoUring).build()
}

/// Keeps the server and its client from sharing a core, where this process may use two.
pub(super) fn pin_to_core(index: usize) {
    let cores = core_affinity::get_core_ids().filter(|cores| cores.len() >= 2);
    cores.inspect(|cores| _ = core_affinity::set_for_current(cores[index]));
}

pub(super) fn announce(address: SocketAddr) {
    println!("{address}");
}

async fn on_fred(protocol: Protocol) -> io::Result<()> {
    match protocol {
        Protocol::Echo => echo::on_fred().await,
        Protocol::Broker => broker::on_fred().await,
        Protocol::Http => http::on_fred().await,
    }
}

async fn on_tokio(protocol: Protocol) -> io::Result<()> {
    match protocol {
        Protocol::Echo => echo::on_tokio().await,
        Protocol::Broker => broker::on_tokio().await,
        Protocol::Http => http::on_tokio().await,
    }
}

//! Turning names into addresses, off the executor's thread.

use std::io;
use std::net::{self, IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};

use sealed::Query;

use crate::blocking::spawn_blocking_for;

/// A value that names one or more socket addresses, such as `"example.com:80"` or a [`SocketAddr`].
///
/// It is implemented for the same types as [`std::net::ToSocketAddrs`].
pub trait ToSocketAddrs: sealed::ToQuery {}

impl<T: sealed::ToQuery + ?Sized> ToSocketAddrs for T {}

mod sealed {
    use super::SocketAddr;

    pub enum Query {
        One(SocketAddr),
        Many(Vec<SocketAddr>),
        /// A host and a port, with a colon between.
        Text(String),
        Host(String, u16),
    }

    pub trait ToQuery {
        fn to_query(&self) -> Query;
    }
}

macro_rules! queries {
    ($($type:ty: |$value:ident| $query:expr;)*) => {$(
        impl sealed::ToQuery for $type {
            fn to_query(&self) -> Query {
                let $value = self;
                $query
            }
        }
    )*};
}

queries! {
    SocketAddr: |address| Query::One(*address);
    SocketAddrV4: |address| Query::One((*address).into());
    SocketAddrV6: |address| Query::One((*address).into());
    (IpAddr, u16): |pair| Query::One((*pair).into());
    (Ipv4Addr, u16): |pair| Query::One((*pair).into());
    (Ipv6Addr, u16): |pair| Query::One((*pair).into());
    [SocketAddr]: |addresses| Query::Many(addresses.to_vec());
    str: |text| text.parse().map_or_else(|_| Query::Text(text.into()), Query::One);
    String: |text| text.as_str().to_query();
    (&str, u16): |pair| match pair.0.parse::<IpAddr>() {
        Ok(host) => Query::One((host, pair.1).into()),
        Err(_) => Query::Host(pair.0.into(), pair.1),
    };
    (String, u16): |pair| (pair.0.as_str(), pair.1).to_query();
}

impl<T: sealed::ToQuery + ?Sized> sealed::ToQuery for &T {
    fn to_query(&self) -> Query {
        (**self).to_query()
    }
}

async fn resolve(query: Query) -> io::Result<Vec<SocketAddr>> {
    async fn ask(name: impl net::ToSocketAddrs + Send + 'static) -> io::Result<Vec<SocketAddr>> {
        spawn_blocking_for("lookup_host", move || Ok(name.to_socket_addrs()?.collect())).await?
    }
    match query {
        Query::One(address) => Ok(vec![address]),
        Query::Many(addresses) => Ok(addresses),
        Query::Text(text) => ask(text).await,
        Query::Host(host, port) => ask((host, port)).await,
    }
}

/// Looks up the socket addresses of a host and port, such as `"example.com:80"`.
///
/// A name is looked up in a [blocking job](crate::spawn_blocking), so other tasks run meanwhile. A
/// literal address needs no job.
pub async fn lookup_host(host: impl ToSocketAddrs) -> io::Result<impl Iterator<Item = SocketAddr>> {
    resolve(host.to_query()).await.map(Vec::into_iter)
}

/// The first success of `attempt` on each of the addresses in turn, or else the last failure.
pub(super) async fn try_each<T, F: Future<Output = io::Result<T>>>(
    addresses: impl ToSocketAddrs,
    attempt: impl Fn(SocketAddr) -> F,
) -> io::Result<T> {
    let addresses = match addresses.to_query() {
        Query::One(address) => return attempt(address).await,
        query => resolve(query).await?,
    };
    let mut failure = None;
    for address in addresses {
        match attempt(address).await {
            Err(error) => failure = Some(error),
            success => return success,
        }
    }
    Err(failure
        .unwrap_or_else(|| io::Error::new(io::ErrorKind::InvalidInput, "that name has no address")))
}

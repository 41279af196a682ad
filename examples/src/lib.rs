//! Code that the example programs share.

pub mod http;
pub mod hyper_rt;
pub mod server;

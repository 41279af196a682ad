//! Code that the example programs share.

pub mod hyper_rt;

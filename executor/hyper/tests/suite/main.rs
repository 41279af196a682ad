//! The server and the parts, on loopback. Tests with other people's clients are in `examples/ecosystem`.

mod bodies;
mod deadlines;
mod failures;
mod parts;
mod services;
mod shutdown;
mod support;

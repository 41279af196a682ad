//! A single-threaded async executor.

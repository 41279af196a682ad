//! Which task runs when: policies, lanes, wake-ups, the budget and a host's loop.

mod adaptive;
mod attention;
mod budget;
mod checkpoint;
mod forced_yields;
mod host_loop;
mod in_flight;
mod lanes;
mod model;
mod next_tick;
mod order;
mod pause;
mod ranked;
mod run_until;
mod trees;
mod user_policy;
mod wait_queue;
mod wait_slot;
mod wakeups;

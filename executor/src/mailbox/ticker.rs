//! One thread for the process, which makes executors attend every few milliseconds while they ask.

use std::sync::{Condvar, Mutex, OnceLock};
use std::time::Duration;
use std::{ptr, thread};

use super::Mailbox;
use crate::base::IgnorePoison;

const PERIOD: Duration = Duration::from_millis(2);
/// The thread ticks on for this many periods with no listener, so that a host that asks again in
/// each frame never has to wake it.
const IDLE_TICKS: u32 = 50;

struct State {
    listeners: Vec<&'static Mailbox>,
    ticks_left: u32,
}

static STATE: Mutex<State> = Mutex::new(State {
    listeners: Vec::new(),
    ticks_left: 0,
});
static WANTED: Condvar = Condvar::new();

/// Has a mailbox marked urgent at each tick, until this is dropped.
pub(crate) struct Ticks(&'static Mailbox);

impl Ticks {
    /// Gives `None` if the system has refused the thread.
    pub fn start(mailbox: &'static Mailbox) -> Option<Self> {
        static HAS_THREAD: OnceLock<bool> = OnceLock::new();
        let start = || {
            thread::Builder::new()
                .name("fred-ticker".into())
                .spawn(tick)
                .is_ok()
        };
        HAS_THREAD.get_or_init(start).then(|| {
            let mut state = STATE.lock().ignore_poison();
            state.listeners.push(mailbox);
            if std::mem::replace(&mut state.ticks_left, IDLE_TICKS) == 0 {
                WANTED.notify_one();
            }
            Self(mailbox)
        })
    }
}

impl Drop for Ticks {
    fn drop(&mut self) {
        let mut state = STATE.lock().ignore_poison();
        state.listeners.retain(|&mailbox| !ptr::eq(mailbox, self.0));
    }
}

fn tick() {
    loop {
        thread::sleep(PERIOD);
        let mut state = STATE.lock().ignore_poison();
        state
            .listeners
            .iter()
            .for_each(|mailbox| mailbox.mark_urgent());
        state.ticks_left = state
            .ticks_left
            .saturating_sub(state.listeners.is_empty().into());
        drop(WANTED.wait_while(state, |state| state.ticks_left == 0));
    }
}

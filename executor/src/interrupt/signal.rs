//! The five signals.

/// The cause of an interrupt. The [module's page](super) tells what raises each.
///
/// Signals that are due together are delivered in the order of this list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Signal {
    /// A task has failed.
    Error,
    /// The alarm is due.
    Alarm,
    /// The user has pressed Ctrl-C.
    Break,
    /// A regular call, for keeping the rest of the program responsive. See
    /// [`set_granularity`](super::set_granularity).
    Poll,
    /// A signal for your own use, which the executor never raises by itself.
    User,
}

impl Signal {
    /// Every signal, as for `mask(Signal::ALL)`.
    pub const ALL: [Self; 5] = [
        Self::Error,
        Self::Alarm,
        Self::Break,
        Self::Poll,
        Self::User,
    ];

    pub(super) fn bit(self) -> SignalSet {
        1 << self as u8
    }
}

/// One bit for each signal.
pub(super) type SignalSet = u8;

/// Lets [`mask`](super::mask) take one signal as well as several.
impl IntoIterator for Signal {
    type Item = Self;
    type IntoIter = std::iter::Once<Self>;

    fn into_iter(self) -> Self::IntoIter {
        std::iter::once(self)
    }
}

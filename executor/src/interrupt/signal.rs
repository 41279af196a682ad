//! The five signals.

/// A reason to interrupt. The [module's page](super) tells what raises each.
///
/// Signals that are due together are delivered in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Signal {
    /// A task has failed.
    Error,
    /// The alarm is due.
    Alarm,
    /// The user has pressed Ctrl-C.
    Break,
    /// It is time to keep the rest of the program alive.
    Poll,
    /// Whatever the program means by it.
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

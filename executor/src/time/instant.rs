//! A point in time on the executor's clock.

use std::ops::{Add, AddAssign, Sub, SubAssign};
use std::sync::LazyLock;
use std::time::Duration;

use super::timers::Timers;
use crate::base::platform;
use crate::scheduler::hooks;

static EPOCH: LazyLock<platform::Instant> = LazyLock::new(platform::Instant::now);

/// A point in time on the current executor's [`Clock`](super::Clock).
///
/// It is used as [`std::time::Instant`] is, but adding to it never overflows: about 292 years
/// ahead, it becomes a time that never comes.
///
/// On `wasm32-unknown-unknown`, where std has no clock, a standard instant is the `web-time` crate's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instant {
    /// Since the epoch, which is when this process first asked for the time.
    nanos: i64,
}

#[inline]
fn nanos(duration: Duration) -> Option<i64> {
    let whole = i64::try_from(duration.as_secs())
        .ok()?
        .checked_mul(1_000_000_000)?;
    whole.checked_add(duration.subsec_nanos().into())
}

impl Instant {
    pub(crate) const NEVER: Self = Self { nanos: i64::MAX };
    pub(crate) const LONG_AGO: Self = Self { nanos: i64::MIN };

    /// The time on the current executor's clock, or outside an executor the real time.
    #[inline]
    pub fn now() -> Self {
        Self::on_current_clock().unwrap_or_else(Self::real)
    }

    #[inline]
    pub(crate) fn on_current_clock() -> Option<Self> {
        hooks::with_current(|hooks| hooks.map(|hooks| Timers::of(hooks).now()))
    }

    #[inline]
    pub(crate) fn real() -> Self {
        // The epoch comes first, so the distance is never negative, and takes centuries to wrap.
        let elapsed = EPOCH.elapsed();
        let nanos = elapsed.as_secs() * 1_000_000_000 + u64::from(elapsed.subsec_nanos());
        Self {
            nanos: nanos as i64,
        }
    }

    #[inline]
    pub(super) fn nanos(self) -> i64 {
        self.nanos
    }

    #[inline]
    pub(super) fn shifted(self, nanos: i64) -> Self {
        let nanos = self.nanos.saturating_add(nanos);
        Self { nanos }
    }

    /// Converts an instant of the standard library to this type.
    #[inline]
    pub fn from_std(instant: platform::Instant) -> Self {
        let epoch = Self { nanos: 0 };
        match instant.checked_duration_since(*EPOCH) {
            Some(after) => epoch + after,
            None => epoch - (*EPOCH - instant),
        }
    }

    /// Converts this to an instant of the standard library.
    ///
    /// # Panics
    /// If it lies too far in the past for the platform's instants.
    pub fn into_std(self) -> platform::Instant {
        let distance = Duration::from_nanos(self.nanos.unsigned_abs());
        if self.nanos < 0 {
            *EPOCH - distance
        } else {
            *EPOCH + distance
        }
    }

    /// How long after `earlier` this is, or zero if it is before.
    #[inline]
    pub fn duration_since(&self, earlier: Self) -> Duration {
        self.checked_duration_since(earlier).unwrap_or_default()
    }

    /// How long after `earlier` this is, or `None` if it is before.
    #[inline]
    pub fn checked_duration_since(&self, earlier: Self) -> Option<Duration> {
        (*self >= earlier).then(|| Duration::from_nanos(self.nanos.abs_diff(earlier.nanos)))
    }

    /// How long after `earlier` this is, or zero if it is before: the same as
    /// [`duration_since`](Self::duration_since).
    pub fn saturating_duration_since(&self, earlier: Self) -> Duration {
        self.duration_since(earlier)
    }

    /// How long ago this was, on the current executor's clock.
    pub fn elapsed(&self) -> Duration {
        Self::now() - *self
    }

    /// This time plus `duration`, or `None` if that is out of range.
    #[inline]
    pub fn checked_add(&self, duration: Duration) -> Option<Self> {
        self.nanos
            .checked_add(nanos(duration)?)
            .map(|nanos| Self { nanos })
    }

    /// This time less `duration`, or `None` if that is out of range.
    pub fn checked_sub(&self, duration: Duration) -> Option<Self> {
        self.nanos
            .checked_sub(nanos(duration)?)
            .map(|nanos| Self { nanos })
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        self.checked_add(duration).unwrap_or(Self::NEVER)
    }
}

impl Sub<Duration> for Instant {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        self.checked_sub(duration).unwrap_or(Self::LONG_AGO)
    }
}

impl Sub for Instant {
    type Output = Duration;

    #[inline]
    fn sub(self, earlier: Self) -> Duration {
        self.duration_since(earlier)
    }
}

impl AddAssign<Duration> for Instant {
    fn add_assign(&mut self, duration: Duration) {
        *self = *self + duration;
    }
}

impl SubAssign<Duration> for Instant {
    fn sub_assign(&mut self, duration: Duration) {
        *self = *self - duration;
    }
}

impl From<platform::Instant> for Instant {
    fn from(instant: platform::Instant) -> Self {
        Self::from_std(instant)
    }
}

impl From<Instant> for platform::Instant {
    fn from(instant: Instant) -> Self {
        instant.into_std()
    }
}

//! Arithmetic on instants.

use fred_executor::time::{Duration, Instant};

use crate::support::{HOUR, NANOSECOND};

#[test]
fn arithmetic_is_exact_in_range() {
    let now = Instant::now();
    for step in [NANOSECOND, HOUR, 1_000_000 * HOUR + NANOSECOND] {
        assert_eq!((now + step) - now, step);
        assert_eq!(now - (now - step), step);
        assert_eq!(now - (now + step), Duration::ZERO);
        assert_eq!(now.checked_duration_since(now + step), None);
    }
}

#[test]
fn arithmetic_saturates_out_of_range() {
    let now = Instant::now();
    let (never, long_ago) = (now + Duration::MAX, now - Duration::MAX);
    assert_eq!(never + Duration::MAX, never);
    assert_eq!(long_ago - Duration::MAX, long_ago);
    assert!(never - long_ago > never - now);
    assert_eq!(now.checked_add(Duration::MAX), None);
    assert_eq!(now.checked_sub(Duration::MAX), None);
}

#[test]
fn a_standard_instant_survives_the_round_trip() {
    let now = std::time::Instant::now();
    for instant in [now - Duration::from_secs(1), now, now + HOUR] {
        assert_eq!(Instant::from_std(instant).into_std(), instant);
    }
    assert!(Instant::now() >= now.into());
}

#[test]
fn the_time_since_a_later_instant_saturates_at_zero() {
    let now = Instant::now();
    assert_eq!((now + HOUR).saturating_duration_since(now), HOUR);
    assert_eq!(now.saturating_duration_since(now + HOUR), Duration::ZERO);
}

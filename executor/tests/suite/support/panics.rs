//! Catches a panic, with its text and the place that it blames.

use std::any::Any;
use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::Once;

thread_local! {
    static LAST_PLACE: Cell<Option<(String, u32)>> = const { Cell::new(None) };
}

pub struct Panic {
    pub text: String,
    place: Option<(String, u32)>,
}

impl Panic {
    /// Checks that the panic blames `line` of the calling file.
    #[track_caller]
    pub fn assert_at(&self, line: u32) {
        let expected = (Location::caller().file().to_owned(), line);
        assert_eq!(self.place, Some(expected), "{}", self.text);
    }
}

#[track_caller]
pub fn panic_of<T>(body: impl FnOnce() -> T) -> Panic {
    static RECORD_PLACES: Once = Once::new();
    RECORD_PLACES.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let place = info.location().map(|at| (at.file().to_owned(), at.line()));
            // Other tests panic while their thread's locals are being destroyed.
            let _ = LAST_PLACE.try_with(|last| last.set(place));
            print(info);
        }));
    });
    LAST_PLACE.set(None);
    let Err(payload) = panic::catch_unwind(AssertUnwindSafe(body)) else {
        panic!("expected a panic");
    };
    Panic {
        text: text_of(payload),
        place: LAST_PLACE.take(),
    }
}

pub fn text_of(payload: Box<dyn Any + Send>) -> String {
    match payload.downcast::<String>() {
        Ok(text) => *text,
        Err(other) => (*other.downcast::<&str>().expect("a text payload")).to_owned(),
    }
}

#[track_caller]
pub fn assert_says(message: impl Display, words: &[&str]) {
    let message = message.to_string();
    for word in words {
        assert!(message.contains(word), "no {word:?} in {message:?}");
    }
}

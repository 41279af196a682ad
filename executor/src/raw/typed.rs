//! An `Rc<dyn Any>` whose downcast needs no virtual call.

use std::any::{Any, TypeId};
use std::ptr::NonNull;
use std::rc::Rc;

/// See rule 18.
pub(crate) struct TypedRc {
    id: TypeId,
    value: NonNull<()>,
    _owner: Rc<dyn Any>,
}

impl TypedRc {
    pub fn new<T: Any>(owner: Rc<T>) -> Self {
        Self {
            id: TypeId::of::<T>(),
            value: NonNull::from(&*owner).cast(),
            _owner: owner,
        }
    }

    #[inline(always)]
    pub fn get<T: Any>(&self) -> Option<&T> {
        // SAFETY: rule 18: the value is a `T`, and `self` keeps it alive.
        (self.id == TypeId::of::<T>()).then(|| unsafe { self.value.cast().as_ref() })
    }
}

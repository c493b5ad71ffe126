//! What can be passed as a buffer: borrowed host memory, or a device pointer with its length.

use crate::Scalar;
use std::os::raw::c_void;
use std::slice;

/// Memory that a run reads: `&T`, `&[T]`, `&[T; N]`, `&Vec<T>`, an [`Output`] or a
/// [`DeviceSlice`]. Sealed.
pub trait Input<'a>: IntoView {
    type Item: Scalar;
}

/// Memory that a run writes: the `&mut` forms of an [`Input`], or a [`DeviceSlice`]. Sealed.
pub trait Output<'a>: Input<'a> {}

/// `len` elements in the memory of a plan's context. Making one is safe, since only `unsafe`
/// functions accept it.
#[derive(Clone, Copy, Debug)]
pub struct DeviceSlice<T> {
    pub pointer: *mut T,
    pub len: usize,
}

impl<T> DeviceSlice<T> {
    pub fn new(pointer: *mut T, len: usize) -> Self {
        Self { pointer, len }
    }

    /// For a plan that needs no workspace.
    pub fn empty() -> Self {
        Self::new(std::ptr::null_mut(), 0)
    }
}

mod private {
    #[derive(Clone, Copy, Debug)]
    pub struct View {
        pub pointer: *mut super::c_void,
        pub len: usize,
        pub item: crate::ElementType,
        pub item_bytes: usize,
        pub borrowed: bool,
    }

    pub trait IntoView {
        fn into_view(self) -> View;
    }
}
pub(crate) use private::{IntoView, View};

impl<T: Scalar> IntoView for DeviceSlice<T> {
    fn into_view(self) -> View {
        View {
            pointer: self.pointer.cast(),
            len: self.len,
            item: T::TYPE,
            item_bytes: std::mem::size_of::<T>(),
            borrowed: false,
        }
    }
}

impl<T: Scalar> Input<'_> for DeviceSlice<T> {
    type Item = T;
}

impl<T: Scalar> Output<'_> for DeviceSlice<T> {}

fn borrow<T: Scalar>(pointer: *mut T, len: usize) -> View {
    View {
        borrowed: true,
        ..DeviceSlice::new(pointer, len).into_view()
    }
}

macro_rules! borrowed {
    ($([$($generics:tt)*] $type:ty: $shared:expr, $exclusive:expr;)*) => {$(
        impl<$($generics)*> IntoView for &$type {
            fn into_view(self) -> View {
                let items: &[T] = $shared(self);
                borrow(items.as_ptr() as *mut T, items.len())
            }
        }

        impl<$($generics)*> IntoView for &mut $type {
            fn into_view(self) -> View {
                let items: &mut [T] = $exclusive(self);
                let len = items.len();
                borrow(items.as_mut_ptr(), len)
            }
        }

        impl<'a, $($generics)*> Input<'a> for &'a $type {
            type Item = T;
        }

        impl<'a, $($generics)*> Input<'a> for &'a mut $type {
            type Item = T;
        }

        impl<'a, $($generics)*> Output<'a> for &'a mut $type {}
    )*};
}

borrowed! {
    [T: Scalar] T: slice::from_ref, slice::from_mut;
    [T: Scalar] [T]: AsRef::as_ref, AsMut::as_mut;
    [T: Scalar] Vec<T>: AsRef::as_ref, AsMut::as_mut;
    [T: Scalar, const N: usize] [T; N]: AsRef::as_ref, AsMut::as_mut;
}

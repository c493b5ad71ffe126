//! What `Context` and `Plan` need to know of each descriptor type.

use crate::sys::{lossrt_context, lossrt_plan, lossrt_preference, lossrt_status, lossrt_stream};
use std::os::raw::{c_char, c_void};

/// Something that a plan can be selected for. Sealed.
pub trait Descriptor: Runnable + Copy {}

/// A descriptor with a choice of kernels, which takes a preference and can be tuned. Sealed.
pub trait LossDescriptor: Descriptor + Tunable {}

pub(crate) type Select<D> = unsafe extern "C" fn(
    lossrt_context,
    *const D,
    *const lossrt_preference,
    *mut lossrt_plan,
) -> lossrt_status;
pub(crate) type Run<A> =
    unsafe extern "C" fn(lossrt_plan, *const A, *mut c_void, usize, lossrt_stream) -> lossrt_status;
pub(crate) type Candidates<D> = unsafe extern "C" fn(
    lossrt_context,
    *const D,
    *const lossrt_preference,
    *mut *const c_char,
    usize,
    *mut usize,
) -> lossrt_status;
pub(crate) type Tune<D, A> = unsafe extern "C" fn(
    lossrt_context,
    *const D,
    *const lossrt_preference,
    *const A,
    lossrt_stream,
    *mut *const c_char,
) -> lossrt_status;

mod private {
    use super::*;

    pub trait Runnable {
        type RawDesc;
        type RawArgs;
        const SELECT: Select<Self::RawDesc>;
        const RUN: Run<Self::RawArgs>;

        fn raw(&self) -> &Self::RawDesc;
    }

    pub trait Tunable: Runnable {
        const CANDIDATES: Candidates<Self::RawDesc>;
        const TUNE: Tune<Self::RawDesc, Self::RawArgs>;
    }
}
pub(crate) use private::{Runnable, Tunable};

/// Declares a descriptor type and its arguments, and ties them to their structs and calls in C.
macro_rules! descriptor {
    ($desc:ident($raw_desc:ident, $desc_init:ident), $args:ident($raw_args:ident, $args_init:ident),
     select: $select:path, run: $run:path, $(candidates: $candidates:path, tune: $tune:path,)?) => {
        #[doc = concat!("`", stringify!($raw_desc), "`, for elements of type `T`.")]
        #[derive(Clone, Copy, Debug)]
        #[must_use]
        pub struct $desc<T> {
            pub(crate) raw: crate::sys::$raw_desc,
            element: std::marker::PhantomData<T>,
        }

        pub type $args<'a, T> = crate::Args<'a, $desc<T>>;

        impl<T: crate::Element> $desc<T> {
            pub(crate) fn defaults() -> Self {
                let mut raw = initialized!($desc_init);
                raw.dtype = T::DTYPE as i32;
                let element = std::marker::PhantomData;
                Self { raw, element }
            }

            pub fn as_raw(&self) -> &crate::sys::$raw_desc {
                &self.raw
            }
        }

        impl<T: crate::Element> $args<'_, T> {
            pub(crate) fn defaults() -> Self {
                Self::from_raw(initialized!($args_init))
            }
        }

        impl<T: crate::Element> crate::Descriptor for $desc<T> {}

        impl<T: crate::Element> crate::descriptor::Runnable for $desc<T> {
            type RawDesc = crate::sys::$raw_desc;
            type RawArgs = crate::sys::$raw_args;
            const SELECT: crate::descriptor::Select<Self::RawDesc> = $select;
            const RUN: crate::descriptor::Run<Self::RawArgs> = $run;

            fn raw(&self) -> &Self::RawDesc {
                &self.raw
            }
        }

        $(
            impl<T: crate::Element> crate::LossDescriptor for $desc<T> {}

            impl<T: crate::Element> crate::descriptor::Tunable for $desc<T> {
                const CANDIDATES: crate::descriptor::Candidates<Self::RawDesc> = $candidates;
                const TUNE: crate::descriptor::Tune<Self::RawDesc, Self::RawArgs> = $tune;
            }
        )?
    };
}

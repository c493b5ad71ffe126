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

/// Declares a descriptor type and its arguments, and ties them to their structs in C.
macro_rules! descriptor {
    ($(#[$doc:meta])* $desc:ident($desc_init:ident), $args:ident($args_init:ident),
     $raw_desc:ident, $raw_args:ident, $select:path, $run:path) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        #[must_use]
        pub struct $desc<T> {
            raw: crate::sys::$raw_desc,
            element: std::marker::PhantomData<T>,
        }

        pub type $args<'a, T> = crate::Args<'a, $desc<T>>;

        impl<T: crate::Element> $desc<T> {
            fn defaults() -> Self {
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
            fn defaults() -> Self {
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
    };
}

/// A `descriptor!` for a loss. Its `Needs` must say how many `terms` the loss has.
macro_rules! loss_descriptor {
    ($(#[$doc:meta])* $desc:ident($desc_init:ident), $args:ident($args_init:ident),
     $raw_desc:ident, $raw_args:ident, $select:ident, $run:ident, $candidates:ident,
     $tune:ident) => {
        descriptor! {
            $(#[$doc])* $desc($desc_init), $args($args_init),
            $raw_desc, $raw_args, crate::sys::$select, crate::sys::$run
        }

        impl<T: crate::Element> crate::LossDescriptor for $desc<T> {}

        impl<T: crate::Element> crate::descriptor::Tunable for $desc<T> {
            const CANDIDATES: crate::descriptor::Candidates<Self::RawDesc> =
                crate::sys::$candidates;
            const TUNE: crate::descriptor::Tune<Self::RawDesc, Self::RawArgs> = crate::sys::$tune;
        }

        impl<T: crate::Element> $desc<T> {
            setters! {
                pass: crate::Pass,
                reduction: crate::Reduction,
                loss_type: crate::ValueType,
                empty_mean: crate::EmptyMean,
                has_normalizer: bool,
            }
        }

        impl<'a, T: crate::Element> $args<'a, T> {
            buffers! {
                /// Of the descriptor's `loss_type`: one value, or one a term without a reduction.
                loss: Output as loss,
                /// Shaped and typed like the loss.
                upstream: Input as upstream,
                normalizer: Input<T::Real> as one,
                gradient_scale: Input<T::Real> as one,
            }

            setters! {
                normalizer_value: f64,
                gradient_scale_value: f64,
                accumulate_loss: bool,
                broadcast_upstream: bool,
            }
        }

        impl<T: crate::Element> crate::needs::Needs<'_, $desc<T>> {
            fn loss(&self) -> crate::needs::Need {
                let reduced = self.desc.reduction != crate::sys::LOSSRT_REDUCTION_NONE;
                let len = if reduced { 1 } else { self.terms() };
                crate::needs::Need::of_value_type::<T>(len, self.desc.loss_type)
            }

            fn upstream(&self) -> crate::needs::Need {
                match self.args.broadcast_upstream {
                    0 => self.loss(),
                    _ => crate::needs::Need { len: 1, ..self.loss() },
                }
            }
        }
    };
}

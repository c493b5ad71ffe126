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

    /// Which of a run's shapes a buffer has.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Role {
        Input,
        Targets,
        Gradient,
        Loss,
        Upstream,
        PerRow,
        PerClass,
        One,
    }

    pub trait Runnable {
        type RawDesc;
        type RawArgs;
        const SELECT: Select<Self::RawDesc>;
        const RUN: Run<Self::RawArgs>;

        fn raw(&self) -> &Self::RawDesc;

        /// The elements that the run touches in such a buffer.
        fn needed_len(&self, args: &Self::RawArgs, role: Role) -> u64;

        /// The buffer's element type, where the descriptor decides it and the setter cannot.
        fn needed_item(&self, role: Role) -> Option<&'static str>;
    }

    pub trait Tunable: Runnable {
        const CANDIDATES: Candidates<Self::RawDesc>;
        const TUNE: Tune<Self::RawDesc, Self::RawArgs>;
    }
}
pub(crate) use private::{Role, Runnable, Tunable};

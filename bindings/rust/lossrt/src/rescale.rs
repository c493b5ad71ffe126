//! The correction of a fused pass's gradient for an upstream gradient that came later.

use crate::descriptor::{Role, Run, Runnable, Select};
use crate::extent::{loss_item, Tensor};
use crate::{sys, Args, Descriptor, Element, Input, ValueType, Output};
use std::marker::PhantomData;
use std::os::raw::c_void;

/// `gradient *= upstream / gradient_scale`, for a gradient of type `T` and of any shape.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct RescaleDesc<T> {
    raw: sys::lossrt_rescale_desc,
    element: PhantomData<T>,
}

impl<T: Element> RescaleDesc<T> {
    pub fn new() -> Self {
        let mut raw = initialized!(lossrt_rescale_desc_init);
        raw.dtype = T::DTYPE as i32;
        Self {
            raw,
            element: PhantomData,
        }
    }

    pub fn as_raw(&self) -> &sys::lossrt_rescale_desc {
        &self.raw
    }

    setters! {
        loss_type: ValueType,
    }
}

impl<T: Element> Default for RescaleDesc<T> {
    fn default() -> Self {
        Self::new()
    }
}

pub type RescaleArgs<'a, T> = Args<'a, RescaleDesc<T>>;

impl<'a, T: Element> RescaleArgs<'a, T> {
    /// The gradient is one row, unless the setters shape it. `upstream` is one value of the
    /// descriptor's `loss_type`.
    pub fn new(gradient: impl Output<'a, Item = T>, upstream: impl Input<'a>) -> Self {
        let gradient = gradient.into_view();
        let mut args = Self::from_raw(initialized!(lossrt_rescale_args_init));
        args.raw.gradient = args.bind("gradient", Role::Gradient, gradient);
        args.raw.upstream = args.bind("upstream", Role::Upstream, upstream.into_view());
        args.columns(gradient.len)
    }

    buffers! {
        gradient_scale: Input<T::Real> as One,
    }

    setters! {
        batches: usize,
        rows: usize,
        columns: usize,
        gradient_batch_stride: usize,
        gradient_row_stride: usize,
    }
}

// Rescaling takes no preference and no workspace; these give its calls a loss's signatures.

unsafe extern "C" fn select(
    context: sys::lossrt_context,
    desc: *const sys::lossrt_rescale_desc,
    _: *const sys::lossrt_preference,
    plan: *mut sys::lossrt_plan,
) -> sys::lossrt_status {
    // SAFETY: the caller's promise.
    unsafe { sys::lossrt_rescale_select(context, desc, plan) }
}

unsafe extern "C" fn run(
    plan: sys::lossrt_plan,
    args: *const sys::lossrt_rescale_args,
    _: *mut c_void,
    _: usize,
    stream: sys::lossrt_stream,
) -> sys::lossrt_status {
    // SAFETY: the caller's promise.
    unsafe { sys::lossrt_rescale_run(plan, args, stream) }
}

impl<T: Element> Descriptor for RescaleDesc<T> {}

impl<T: Element> Runnable for RescaleDesc<T> {
    type RawDesc = sys::lossrt_rescale_desc;
    type RawArgs = sys::lossrt_rescale_args;
    const SELECT: Select<Self::RawDesc> = select;
    const RUN: Run<Self::RawArgs> = run;

    fn raw(&self) -> &Self::RawDesc {
        &self.raw
    }

    fn needed_len(&self, args: &Self::RawArgs, role: Role) -> u64 {
        if role != Role::Gradient {
            return 1;
        }
        let gradient = Tensor {
            batches: args.batches as u64,
            lines: args.rows as u64,
            width: args.columns as u64,
            batch_stride: args.gradient_batch_stride as u64,
            line_stride: args.gradient_row_stride as u64,
        };
        gradient.span(false)
    }

    fn needed_item(&self, role: Role) -> Option<&'static str> {
        (role == Role::Upstream).then(|| loss_item::<T>(self.raw.loss_type))
    }
}

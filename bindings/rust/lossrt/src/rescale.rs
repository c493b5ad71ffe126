//! The correction of a fused pass's gradient for an upstream gradient that came later.

use crate::needs::{Need, Needs, Tensor};
use crate::{sys, Element, Input, Output, ValueType};
use std::os::raw::c_void;

descriptor! {
    /// `gradient *= upstream / gradient_scale`, for a gradient of type `T` and of any shape.
    RescaleDesc(lossrt_rescale_desc_init), RescaleArgs(lossrt_rescale_args_init),
    lossrt_rescale_desc, lossrt_rescale_args, select, run
}

impl<T: Element> RescaleDesc<T> {
    pub fn new() -> Self {
        Self::defaults()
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

impl<'a, T: Element> RescaleArgs<'a, T> {
    /// The gradient is one row, unless the setters shape it. `upstream` is one value of the
    /// descriptor's `loss_type`.
    pub fn new(gradient: impl Output<'a, Item = T>, upstream: impl Input<'a>) -> Self {
        let (mut args, gradient) = (Self::defaults(), gradient.into_view());
        bind!(args.gradient as gradient = gradient);
        bind!(args.upstream as upstream = upstream.into_view());
        args.columns(gradient.len)
    }

    buffers! {
        gradient_scale: Input<T::Real> as one,
    }

    setters! {
        batches: usize,
        rows: usize,
        columns: usize,
        gradient_batch_stride: usize,
        gradient_row_stride: usize,
    }
}

impl<T: Element> Needs<'_, RescaleDesc<T>> {
    fn gradient(&self) -> u64 {
        let gradient = Tensor {
            batches: self.args.batches as u64,
            lines: self.args.rows as u64,
            width: self.args.columns as u64,
            batch_stride: self.args.gradient_batch_stride as u64,
            line_stride: self.args.gradient_row_stride as u64,
        };
        gradient.span()
    }

    fn upstream(&self) -> Need {
        Need::of_value_type::<T>(1, self.desc.loss_type)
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

//! The correction of a fused pass's gradient for an upstream gradient that came later.

use crate::{sys, Element, Input, Output, RescaleArgs, RescaleDesc};
use std::os::raw::c_void;

impl<T: Element> RescaleDesc<T> {
    pub fn new() -> Self {
        Self::defaults()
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
        bind!(args.gradient = gradient);
        args.upstream(upstream).columns(gradient.len)
    }
}

// Rescaling takes no preference and no workspace; these give its calls a loss's signatures.

pub(crate) unsafe extern "C" fn select(
    context: sys::lossrt_context,
    desc: *const sys::lossrt_rescale_desc,
    _: *const sys::lossrt_preference,
    plan: *mut sys::lossrt_plan,
) -> sys::lossrt_status {
    // SAFETY: the caller's promise.
    unsafe { sys::lossrt_rescale_select(context, desc, plan) }
}

pub(crate) unsafe extern "C" fn run(
    plan: sys::lossrt_plan,
    args: *const sys::lossrt_rescale_args,
    _: *mut c_void,
    _: usize,
    stream: sys::lossrt_stream,
) -> sys::lossrt_status {
    // SAFETY: the caller's promise.
    unsafe { sys::lossrt_rescale_run(plan, args, stream) }
}

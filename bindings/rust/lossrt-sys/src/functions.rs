//! The header's functions.

use crate::structs::*;
use crate::{lossrt_context, lossrt_plan, lossrt_status, lossrt_stream};
use std::os::raw::{c_char, c_void};

functions! {
    loss lossrt_cross_entropy_desc, lossrt_cross_entropy_args {
        lossrt_cross_entropy_desc_init,
        lossrt_cross_entropy_args_init,
        lossrt_cross_entropy_select,
        lossrt_cross_entropy_run,
        lossrt_cross_entropy_get_desc,
        lossrt_cross_entropy_candidates,
        lossrt_cross_entropy_tune,
    }

    loss lossrt_linear_cross_entropy_desc, lossrt_linear_cross_entropy_args {
        lossrt_linear_cross_entropy_desc_init,
        lossrt_linear_cross_entropy_args_init,
        lossrt_linear_cross_entropy_select,
        lossrt_linear_cross_entropy_run,
        lossrt_linear_cross_entropy_get_desc,
        lossrt_linear_cross_entropy_candidates,
        lossrt_linear_cross_entropy_tune,
    }

    loss lossrt_pointwise_desc, lossrt_pointwise_args {
        lossrt_pointwise_desc_init,
        lossrt_pointwise_args_init,
        lossrt_pointwise_select,
        lossrt_pointwise_run,
        lossrt_pointwise_get_desc,
        lossrt_pointwise_candidates,
        lossrt_pointwise_tune,
    }

    loss lossrt_divergence_desc, lossrt_divergence_args {
        lossrt_divergence_desc_init,
        lossrt_divergence_args_init,
        lossrt_divergence_select,
        lossrt_divergence_run,
        lossrt_divergence_get_desc,
        lossrt_divergence_candidates,
        lossrt_divergence_tune,
    }

    fn lossrt_version() -> i32;
    fn lossrt_status_name(status: lossrt_status) -> *const c_char;
    fn lossrt_last_error() -> *const c_char;
    fn lossrt_context_create_cuda(device: i32, context: *mut lossrt_context) -> lossrt_status;
    fn lossrt_context_create_from_cuda_context(
        cuda_context: *mut c_void,
        context: *mut lossrt_context,
    ) -> lossrt_status;
    fn lossrt_context_create_from_stream(
        stream: lossrt_stream,
        context: *mut lossrt_context,
    ) -> lossrt_status;
    fn lossrt_context_create_host(context: *mut lossrt_context) -> lossrt_status;
    fn lossrt_context_destroy(context: lossrt_context);
    fn lossrt_device_count(count: *mut i32) -> lossrt_status;
    fn lossrt_context_info_init(info: *mut lossrt_context_info, size: usize);
    fn lossrt_context_get_info(
        context: lossrt_context,
        info: *mut lossrt_context_info,
    ) -> lossrt_status;
    fn lossrt_preference_init(preference: *mut lossrt_preference, size: usize);
    fn lossrt_plan_info_init(info: *mut lossrt_plan_info, size: usize);
    fn lossrt_plan_get_info(plan: lossrt_plan, info: *mut lossrt_plan_info) -> lossrt_status;
    fn lossrt_guarantee_init(guarantee: *mut lossrt_guarantee, size: usize);
    fn lossrt_plan_get_guarantee(
        plan: lossrt_plan,
        guarantee: *mut lossrt_guarantee,
    ) -> lossrt_status;
    fn lossrt_plan_describe(plan: lossrt_plan, text: *mut *const c_char) -> lossrt_status;
    fn lossrt_plan_destroy(plan: lossrt_plan);
    fn lossrt_rescale_desc_init(desc: *mut lossrt_rescale_desc, size: usize);
    fn lossrt_rescale_args_init(args: *mut lossrt_rescale_args, size: usize);
    fn lossrt_rescale_select(
        context: lossrt_context,
        desc: *const lossrt_rescale_desc,
        plan: *mut lossrt_plan,
    ) -> lossrt_status;
    fn lossrt_rescale_run(
        plan: lossrt_plan,
        args: *const lossrt_rescale_args,
        stream: lossrt_stream,
    ) -> lossrt_status;
}

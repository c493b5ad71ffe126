//! The declarations of `lossrt.h`, which is their manual. The `lossrt` crate wraps them safely.
#![allow(non_camel_case_types)]

#[macro_use]
mod declare;
#[cfg(test)]
mod header_test;

use std::os::raw::{c_char, c_void};

/// What a [`lossrt_context`] points to.
#[repr(C)]
pub struct lossrt_context_s([u8; 0]);

/// What a [`lossrt_plan`] points to.
#[repr(C)]
pub struct lossrt_plan_s([u8; 0]);

pub type lossrt_status = i32;
pub type lossrt_stream = *mut c_void;
pub type lossrt_context = *mut lossrt_context_s;
pub type lossrt_plan = *mut lossrt_plan_s;

constants! {
    LOSSRT_VERSION_MAJOR: i32 = 1;
    LOSSRT_VERSION_MINOR: i32 = 0;
    LOSSRT_AS_PLANNED: i64 = -1;

    LOSSRT_STATUS_OK: i32 = 0;
    LOSSRT_STATUS_NULL_POINTER: i32 = 1;
    LOSSRT_STATUS_STRUCT_TOO_SMALL: i32 = 2;
    LOSSRT_STATUS_UNKNOWN_FIELD: i32 = 3;
    LOSSRT_STATUS_UNKNOWN_ENUM: i32 = 4;
    LOSSRT_STATUS_OUT_OF_RANGE: i32 = 5;
    LOSSRT_STATUS_INCONSISTENT: i32 = 6;
    LOSSRT_STATUS_SIZE_OVERFLOW: i32 = 7;
    LOSSRT_STATUS_MISALIGNED_POINTER: i32 = 8;
    LOSSRT_STATUS_OVERLAPPING_BUFFERS: i32 = 9;
    LOSSRT_STATUS_WORKSPACE_MISSING: i32 = 10;
    LOSSRT_STATUS_WORKSPACE_TOO_SMALL: i32 = 11;
    LOSSRT_STATUS_WORKSPACE_MISALIGNED: i32 = 12;
    LOSSRT_STATUS_WRONG_PLAN: i32 = 13;
    LOSSRT_STATUS_PREFERENCE_UNMET: i32 = 14;
    LOSSRT_STATUS_UNKNOWN_SKU: i32 = 15;
    LOSSRT_STATUS_NO_DRIVER: i32 = 16;
    LOSSRT_STATUS_NO_DEVICE: i32 = 17;
    LOSSRT_STATUS_UNSUPPORTED_DEVICE: i32 = 18;
    LOSSRT_STATUS_CUDA_ERROR: i32 = 19;
    LOSSRT_STATUS_OUT_OF_MEMORY: i32 = 20;
    LOSSRT_STATUS_INTERNAL_ERROR: i32 = 21;

    LOSSRT_DTYPE_F16: i32 = 1;
    LOSSRT_DTYPE_BF16: i32 = 2;
    LOSSRT_DTYPE_F32: i32 = 3;
    LOSSRT_DTYPE_F64: i32 = 4;

    LOSSRT_LOSS_NONE: i32 = 0;
    LOSSRT_LOSS_CROSS_ENTROPY: i32 = 1;
    LOSSRT_LOSS_SMOOTH_L1: i32 = 2;

    LOSSRT_PASS_FORWARD: i32 = 0;
    LOSSRT_PASS_BACKWARD: i32 = 1;
    LOSSRT_PASS_FUSED: i32 = 2;

    LOSSRT_REDUCTION_NONE: i32 = 0;
    LOSSRT_REDUCTION_MEAN: i32 = 1;
    LOSSRT_REDUCTION_SUM: i32 = 2;

    LOSSRT_VALUE_TYPE_REAL: i32 = 0;
    LOSSRT_VALUE_TYPE_INPUT: i32 = 1;

    LOSSRT_EMPTY_MEAN_NAN: i32 = 0;
    LOSSRT_EMPTY_MEAN_ZERO: i32 = 1;

    LOSSRT_BACKEND_HOST: i32 = 0;
    LOSSRT_BACKEND_CUDA: i32 = 1;

    LOSSRT_ORIGIN_PRECOMPILED: i32 = 0;
    LOSSRT_ORIGIN_PTX: i32 = 1;
    LOSSRT_ORIGIN_COMPILED: i32 = 2;

    LOSSRT_TARGET_INDEX_I64: i32 = 0;
    LOSSRT_TARGET_INDEX_I32: i32 = 1;
    LOSSRT_TARGET_INDEX_U8: i32 = 2;
    LOSSRT_TARGET_SOFT: i32 = 3;

    LOSSRT_INVALID_TARGET_REPORT: i32 = 0;
    LOSSRT_INVALID_TARGET_IGNORE: i32 = 1;
    LOSSRT_INVALID_TARGET_TOP: i32 = 2;

    LOSSRT_LAYOUT_CLASSES_LAST: i32 = 0;
    LOSSRT_LAYOUT_CLASSES_MIDDLE: i32 = 1;
}

structs! {
    lossrt_context_info {
        size: u64,
        name: *const c_char,
        backend: i32,
        device: i32,
        architecture: i32,
        driver_version: i32,
        multiprocessors: i32,
        shared_bytes_per_block: i32,
    }

    lossrt_preference {
        size: u64,
        max_workspace_bytes: u64,
        sku: *const c_char,
        batch_invariant: i32,
        allow_compile: i32,
    }

    lossrt_plan_info {
        size: u64,
        sku: *const c_char,
        workspace_bytes: u64,
        workspace_alignment: u64,
        fingerprint: u64,
        loss: i32,
        pass: i32,
        dtype: i32,
        backend: i32,
        architecture: i32,
        origin: i32,
    }

    lossrt_guarantee {
        size: u64,
        arithmetic_dtype: i32,
        accumulator_dtype: i32,
        deterministic: i32,
        batch_invariant: i32,
        loss_relative: f64,
        loss_absolute: f64,
        statistic_absolute: f64,
        gradient_relative: f64,
        gradient_of_largest: f64,
        gradient_absolute: f64,
        gradient_underflow: f64,
        gradient_cancellation: f64,
    }

    lossrt_cross_entropy_desc {
        size: u64,
        batches: i64,
        rows: i64,
        classes: i64,
        logits_batch_stride: i64,
        logits_row_stride: i64,
        logits_class_stride: i64,
        targets_batch_stride: i64,
        targets_row_stride: i64,
        targets_class_stride: i64,
        gradient_batch_stride: i64,
        gradient_row_stride: i64,
        gradient_class_stride: i64,
        ignore_index: i64,
        label_smoothing: f64,
        z_loss: f64,
        softcap: f64,
        logit_scale: f64,
        pass: i32,
        dtype: i32,
        target_kind: i32,
        layout: i32,
        reduction: i32,
        loss_type: i32,
        empty_mean: i32,
        invalid_target: i32,
        has_normalizer: i32,
        has_class_weights: i32,
        has_entropy: i32,
        has_argmax: i32,
    }

    lossrt_cross_entropy_args {
        size: u64,
        logits: *const c_void,
        targets: *const c_void,
        loss: *mut c_void,
        gradient: *mut c_void,
        upstream: *const c_void,
        class_weights: *const c_void,
        row_weights: *const c_void,
        upstream_lse: *const c_void,
        upstream_entropy: *const c_void,
        normalizer: *const c_void,
        gradient_scale: *const c_void,
        row_losses: *mut c_void,
        lse: *mut c_void,
        entropy: *mut c_void,
        z_terms: *mut c_void,
        argmax: *mut i64,
        divisor: *mut c_void,
        invalid_count: *mut i64,
        normalizer_value: f64,
        gradient_scale_value: f64,
        batches: i64,
        rows: i64,
        classes: i64,
        logits_batch_stride: i64,
        logits_row_stride: i64,
        logits_class_stride: i64,
        targets_batch_stride: i64,
        targets_row_stride: i64,
        targets_class_stride: i64,
        gradient_batch_stride: i64,
        gradient_row_stride: i64,
        gradient_class_stride: i64,
        accumulate_loss: i32,
        broadcast_upstream: i32,
        zero_padding: i32,
        reserved: i32,
    }

    lossrt_pointwise_desc {
        size: u64,
        rows: i64,
        columns: i64,
        input_row_stride: i64,
        targets_row_stride: i64,
        gradient_row_stride: i64,
        beta: f64,
        loss: i32,
        pass: i32,
        dtype: i32,
        reduction: i32,
        loss_type: i32,
        empty_mean: i32,
        has_normalizer: i32,
        reserved: i32,
    }

    lossrt_pointwise_args {
        size: u64,
        input: *const c_void,
        targets: *const c_void,
        loss: *mut c_void,
        gradient: *mut c_void,
        upstream: *const c_void,
        normalizer: *const c_void,
        gradient_scale: *const c_void,
        normalizer_value: f64,
        gradient_scale_value: f64,
        rows: i64,
        columns: i64,
        input_row_stride: i64,
        targets_row_stride: i64,
        gradient_row_stride: i64,
        accumulate_loss: i32,
        broadcast_upstream: i32,
        zero_padding: i32,
        reserved: i32,
    }

    lossrt_rescale_desc {
        size: u64,
        dtype: i32,
        loss_type: i32,
    }

    lossrt_rescale_args {
        size: u64,
        gradient: *mut c_void,
        upstream: *const c_void,
        gradient_scale: *const c_void,
        batches: i64,
        rows: i64,
        columns: i64,
        gradient_batch_stride: i64,
        gradient_row_stride: i64,
    }
}

functions! {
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
    fn lossrt_cross_entropy_desc_init(desc: *mut lossrt_cross_entropy_desc, size: usize);
    fn lossrt_cross_entropy_args_init(args: *mut lossrt_cross_entropy_args, size: usize);
    fn lossrt_cross_entropy_select(
        context: lossrt_context,
        desc: *const lossrt_cross_entropy_desc,
        preference: *const lossrt_preference,
        plan: *mut lossrt_plan,
    ) -> lossrt_status;
    fn lossrt_cross_entropy_run(
        plan: lossrt_plan,
        args: *const lossrt_cross_entropy_args,
        workspace: *mut c_void,
        workspace_bytes: usize,
        stream: lossrt_stream,
    ) -> lossrt_status;
    fn lossrt_cross_entropy_get_desc(
        plan: lossrt_plan,
        desc: *mut lossrt_cross_entropy_desc,
    ) -> lossrt_status;
    fn lossrt_cross_entropy_candidates(
        context: lossrt_context,
        desc: *const lossrt_cross_entropy_desc,
        preference: *const lossrt_preference,
        skus: *mut *const c_char,
        capacity: usize,
        count: *mut usize,
    ) -> lossrt_status;
    fn lossrt_cross_entropy_tune(
        context: lossrt_context,
        desc: *const lossrt_cross_entropy_desc,
        preference: *const lossrt_preference,
        args: *const lossrt_cross_entropy_args,
        stream: lossrt_stream,
        sku: *mut *const c_char,
    ) -> lossrt_status;
    fn lossrt_pointwise_desc_init(desc: *mut lossrt_pointwise_desc, size: usize);
    fn lossrt_pointwise_args_init(args: *mut lossrt_pointwise_args, size: usize);
    fn lossrt_pointwise_select(
        context: lossrt_context,
        desc: *const lossrt_pointwise_desc,
        preference: *const lossrt_preference,
        plan: *mut lossrt_plan,
    ) -> lossrt_status;
    fn lossrt_pointwise_run(
        plan: lossrt_plan,
        args: *const lossrt_pointwise_args,
        workspace: *mut c_void,
        workspace_bytes: usize,
        stream: lossrt_stream,
    ) -> lossrt_status;
    fn lossrt_pointwise_get_desc(
        plan: lossrt_plan,
        desc: *mut lossrt_pointwise_desc,
    ) -> lossrt_status;
    fn lossrt_pointwise_candidates(
        context: lossrt_context,
        desc: *const lossrt_pointwise_desc,
        preference: *const lossrt_preference,
        skus: *mut *const c_char,
        capacity: usize,
        count: *mut usize,
    ) -> lossrt_status;
    fn lossrt_pointwise_tune(
        context: lossrt_context,
        desc: *const lossrt_pointwise_desc,
        preference: *const lossrt_preference,
        args: *const lossrt_pointwise_args,
        stream: lossrt_stream,
        sku: *mut *const c_char,
    ) -> lossrt_status;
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

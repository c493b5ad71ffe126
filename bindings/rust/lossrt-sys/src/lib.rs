//! The declarations of `lossrt.h`, which is their manual. The `lossrt` crate wraps them safely.
#![allow(non_camel_case_types)]

#[macro_use]
mod declare;
mod constants;
mod functions;
#[cfg(test)]
mod header_test;
mod structs;

pub use constants::*;
pub use functions::*;
pub use structs::*;

use std::os::raw::c_void;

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

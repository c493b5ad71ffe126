//! Loss functions for CUDA GPUs and the host: describe a loss, select a plan, run it.
//!
//! ```
//! use lossrt::{Context, CrossEntropyArgs, CrossEntropyDesc, Pass};
//!
//! let desc = CrossEntropyDesc::<f32>::new(1, 2).pass(Pass::Fused);
//! let plan = Context::host()?.select(&desc)?;
//! let (mut loss, mut gradient) = (0.0_f32, [0.0; 2]);
//! plan.run(
//!     CrossEntropyArgs::new(&[3.0, 3.0], &[0_i64])
//!         .loss(&mut loss)
//!         .gradient(&mut gradient),
//! )?;
//! assert_eq!(gradient, [-0.5, 0.5]);
//! # Ok::<(), lossrt::Error>(())
//! ```
//!
//! Slices on the host are safe: each is checked against the run's extents and strides. Device
//! memory goes in as a [`DeviceSlice`], through [`Plan::run_on_stream`], which is `unsafe`.
//!
//! Setters are named after the fields in `lossrt.h`, which documents them.
#![deny(unsafe_op_in_unsafe_fn, clippy::undocumented_unsafe_blocks)]

#[macro_use]
mod fields;
#[macro_use]
mod needs;
#[macro_use]
mod descriptor;
#[macro_use]
mod classification;

mod aligned;
mod args;
mod buffer;
mod context;
mod cross_entropy;
mod divergence;
mod element;
mod enums;
mod error;
mod linear_cross_entropy;
mod plan;
mod pointwise;
mod preference;
mod rescale;
mod shards;

pub use lossrt_sys as sys;

pub use aligned::AlignedBytes;
pub use args::Args;
pub use buffer::{DeviceSlice, Input, Output};
pub use context::{device_count, version, Context, ContextInfo, Stream};
pub use cross_entropy::{CrossEntropyArgs, CrossEntropyDesc};
pub use descriptor::{Descriptor, LossDescriptor};
pub use divergence::{DivergenceArgs, DivergenceDesc};
pub use element::{Bf16, Element, Scalar, F16};
pub use enums::*;
pub use error::{Error, Result};
pub use linear_cross_entropy::{LinearCrossEntropyArgs, LinearCrossEntropyDesc};
pub use plan::{Guarantee, Plan, PlanInfo};
pub use pointwise::{PointwiseArgs, PointwiseDesc};
pub use preference::Preference;
pub use rescale::{RescaleArgs, RescaleDesc};
pub use shards::{ShardedDescriptor, Statistics};

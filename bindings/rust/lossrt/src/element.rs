//! The types that buffers hold.

use crate::{Dtype, ElementType};

/// The bits of an IEEE half-precision number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct F16(pub u16);

/// The bits of a bfloat16: the upper half of an `f32`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Bf16(pub u16);

mod private {
    pub trait Typed {
        const TYPE: crate::ElementType;
    }
}
use private::Typed;

/// An element or a class index. Sealed.
pub trait Scalar: Typed + Copy + Send + Sync + 'static {}

/// The type of a loss's inputs and gradient. Sealed.
pub trait Element: Scalar {
    /// The type of weights, statistics and, by default, the loss: `f32`, or `f64` for `f64`.
    type Real: Element;
    const DTYPE: Dtype;
}

macro_rules! scalars {
    ($($type:ident = $variant:ident $(with $real:ty)?,)*) => {$(
        impl Typed for $type {
            const TYPE: ElementType = ElementType::$variant;
        }

        impl Scalar for $type {}

        $(impl Element for $type {
            type Real = $real;
            const DTYPE: Dtype = Dtype::$variant;
        })?
    )*

        impl ElementType {
            pub(crate) fn rust_name(self) -> &'static str {
                match self {
                    $(Self::$variant => stringify!($type),)*
                    _ => "bytes",
                }
            }
        }
    };
}

scalars! {
    F16 = F16 with f32,
    Bf16 = Bf16 with f32,
    f32 = F32 with f32,
    f64 = F64 with f64,
    i64 = I64,
    i32 = I32,
    u8 = U8,
}

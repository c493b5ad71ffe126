//! The header's enums, as Rust's.

use crate::{sys, Error, Result};

macro_rules! enums {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident = $value:ident,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[repr(i32)]
        pub enum $name {
            $($variant = sys::$value,)*
        }

        impl TryFrom<i32> for $name {
            type Error = Error;

            fn try_from(value: i32) -> Result<Self> {
                match value {
                    $(sys::$value => Ok(Self::$variant),)*
                    _ => Err(Error::new(
                        Status::UnknownEnum,
                        format!("{value} is no {} that this crate knows", stringify!($name)),
                    )),
                }
            }
        }
    )*};
}

enums! {
    /// Why a call failed.
    Status {
        NullPointer = LOSSRT_STATUS_NULL_POINTER,
        StructTooSmall = LOSSRT_STATUS_STRUCT_TOO_SMALL,
        UnknownField = LOSSRT_STATUS_UNKNOWN_FIELD,
        UnknownEnum = LOSSRT_STATUS_UNKNOWN_ENUM,
        OutOfRange = LOSSRT_STATUS_OUT_OF_RANGE,
        Inconsistent = LOSSRT_STATUS_INCONSISTENT,
        SizeOverflow = LOSSRT_STATUS_SIZE_OVERFLOW,
        MisalignedPointer = LOSSRT_STATUS_MISALIGNED_POINTER,
        OverlappingBuffers = LOSSRT_STATUS_OVERLAPPING_BUFFERS,
        WorkspaceMissing = LOSSRT_STATUS_WORKSPACE_MISSING,
        WorkspaceTooSmall = LOSSRT_STATUS_WORKSPACE_TOO_SMALL,
        WorkspaceMisaligned = LOSSRT_STATUS_WORKSPACE_MISALIGNED,
        WrongPlan = LOSSRT_STATUS_WRONG_PLAN,
        PreferenceUnmet = LOSSRT_STATUS_PREFERENCE_UNMET,
        UnknownSku = LOSSRT_STATUS_UNKNOWN_SKU,
        NoDriver = LOSSRT_STATUS_NO_DRIVER,
        NoDevice = LOSSRT_STATUS_NO_DEVICE,
        UnsupportedDevice = LOSSRT_STATUS_UNSUPPORTED_DEVICE,
        CudaError = LOSSRT_STATUS_CUDA_ERROR,
        OutOfMemory = LOSSRT_STATUS_OUT_OF_MEMORY,
        InternalError = LOSSRT_STATUS_INTERNAL_ERROR,
        NoCublaslt = LOSSRT_STATUS_NO_CUBLASLT,
    }

    /// An element type.
    Dtype {
        F16 = LOSSRT_DTYPE_F16,
        Bf16 = LOSSRT_DTYPE_BF16,
        F32 = LOSSRT_DTYPE_F32,
        F64 = LOSSRT_DTYPE_F64,
    }

    /// What a plan computes.
    Loss {
        None = LOSSRT_LOSS_NONE,
        CrossEntropy = LOSSRT_LOSS_CROSS_ENTROPY,
        LinearCrossEntropy = LOSSRT_LOSS_LINEAR_CROSS_ENTROPY,
        SmoothL1 = LOSSRT_LOSS_SMOOTH_L1,
        Huber = LOSSRT_LOSS_HUBER,
        Mse = LOSSRT_LOSS_MSE,
        L1 = LOSSRT_LOSS_L1,
        BceWithLogits = LOSSRT_LOSS_BCE_WITH_LOGITS,
        SigmoidFocal = LOSSRT_LOSS_SIGMOID_FOCAL,
        ForwardKl = LOSSRT_LOSS_FORWARD_KL,
        ReverseKl = LOSSRT_LOSS_REVERSE_KL,
        JensenShannon = LOSSRT_LOSS_JENSEN_SHANNON,
    }

    /// Whether a run gives the loss, its gradient or both.
    Pass {
        Forward = LOSSRT_PASS_FORWARD,
        Backward = LOSSRT_PASS_BACKWARD,
        Fused = LOSSRT_PASS_FUSED,
    }

    /// How the losses of rows or elements are combined.
    Reduction {
        None = LOSSRT_REDUCTION_NONE,
        Mean = LOSSRT_REDUCTION_MEAN,
        Sum = LOSSRT_REDUCTION_SUM,
    }

    /// How a value such as the loss is stored: as [`crate::Element::Real`], or like the input.
    ValueType {
        Real = LOSSRT_VALUE_TYPE_REAL,
        Input = LOSSRT_VALUE_TYPE_INPUT,
    }

    /// The value of a mean whose divisor is 0.
    EmptyMean {
        Nan = LOSSRT_EMPTY_MEAN_NAN,
        Zero = LOSSRT_EMPTY_MEAN_ZERO,
    }

    /// Where a context runs.
    Backend {
        Host = LOSSRT_BACKEND_HOST,
        Cuda = LOSSRT_BACKEND_CUDA,
    }

    /// Where a plan's machine code came from.
    Origin {
        Precompiled = LOSSRT_ORIGIN_PRECOMPILED,
        Ptx = LOSSRT_ORIGIN_PTX,
        Compiled = LOSSRT_ORIGIN_COMPILED,
    }

    /// The type of a cross entropy's targets.
    TargetKind {
        IndexI64 = LOSSRT_TARGET_INDEX_I64,
        IndexI32 = LOSSRT_TARGET_INDEX_I32,
        IndexU8 = LOSSRT_TARGET_INDEX_U8,
        Soft = LOSSRT_TARGET_SOFT,
    }

    /// What an index outside the classes does to its row.
    InvalidTarget {
        Report = LOSSRT_INVALID_TARGET_REPORT,
        Ignore = LOSSRT_INVALID_TARGET_IGNORE,
        Top = LOSSRT_INVALID_TARGET_TOP,
    }

    /// Which axis has stride 1: `[batches, rows, classes]` or `[batches, classes, rows]`.
    Layout {
        ClassesLast = LOSSRT_LAYOUT_CLASSES_LAST,
        ClassesMiddle = LOSSRT_LAYOUT_CLASSES_MIDDLE,
    }

    /// Whether a linear cross entropy's gradient is wanted, and how it is stored.
    GradientKind {
        None = LOSSRT_GRADIENT_NONE,
        Input = LOSSRT_GRADIENT_INPUT,
        Real = LOSSRT_GRADIENT_REAL,
        Accumulated = LOSSRT_GRADIENT_ACCUMULATED,
    }
}

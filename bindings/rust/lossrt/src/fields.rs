//! The macros that turn the generated tables into enums, structs and setters.

macro_rules! enumeration {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $value:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[repr(i32)]
        pub enum $name {
            $($variant = crate::sys::$value,)*
        }

        impl TryFrom<i32> for $name {
            type Error = crate::Error;

            fn try_from(value: i32) -> crate::Result<Self> {
                match value {
                    $(crate::sys::$value => Ok(Self::$variant),)*
                    _ => Err(crate::Error::new(
                        Status::UnknownEnum,
                        format!("{value} is no {} that this crate knows", stringify!($name)),
                    )),
                }
            }
        }
    };
}

/// A struct with its defaults.
macro_rules! initialized {
    ($init:ident) => {{
        fn call<S>(init: unsafe extern "C" fn(*mut S, usize)) -> S {
            let mut value = std::mem::MaybeUninit::uninit();
            // SAFETY: each `_init` function writes exactly `size` bytes.
            unsafe {
                init(value.as_mut_ptr(), std::mem::size_of::<S>());
                value.assume_init()
            }
        }
        call(crate::sys::$init)
    }};
}

/// Setters for the fields of `self.raw` that are numbers, flags or enums.
macro_rules! setters {
    // Saturates, so that no extent or stride is negative.
    (@convert usize, $value:ident) => { i64::try_from($value).unwrap_or(i64::MAX) };
    (@convert i64, $value:ident) => { $value };
    (@convert f64, $value:ident) => { $value };
    (@convert $($flag_or_enum:ident)::+, $value:ident) => { $value as i32 };
    ($($(#[$doc:meta])* $field:ident: $($type:ident)::+,)*) => {$(
        $(#[$doc])*
        pub fn $field(mut self, value: $($type)::+) -> Self {
            self.raw.$field = setters!(@convert $($type)::+, value);
            self
        }
    )*};
}

macro_rules! bind {
    ($args:ident.$field:ident = $view:expr) => {
        $args.raw.$field = $args.bind(stringify!($field), $view).cast()
    };
}

/// Setters that `bind!` their buffer.
macro_rules! buffers {
    ($($(#[$doc:meta])* $field:ident: $access:ident $(<$item:ty>)?,)*) => {$(
        $(#[$doc])*
        pub fn $field(mut self, buffer: impl crate::$access<'a $(, Item = $item)?>) -> Self {
            bind!(self.$field = buffer.into_view());
            self
        }
    )*};
}

/// An owned copy of a struct that the library fills.
macro_rules! record {
    (@convert String, $value:expr) => {
        // SAFETY: the caller's promise.
        unsafe { crate::error::text($value) }
    };
    (@convert bool, $value:expr) => { $value != 0 };
    (@convert usize, $value:expr) => { $value as usize };
    (@convert crate::$enumeration:ident, $value:expr) => { $value.try_into()? };
    (@convert $number:ident, $value:expr) => { $value };
    ($(#[$attribute:meta])* $name:ident($raw:ident) {
        $($(#[$doc:meta])* $field:ident: $($type:ident)::+,)*
    }) => {
        $(#[$attribute])*
        #[non_exhaustive]
        pub struct $name {
            $($(#[$doc])* pub $field: $($type)::+,)*
        }

        impl $name {
            /// Any text that `raw` points to must be alive.
            pub(crate) unsafe fn from_raw(raw: &crate::sys::$raw) -> crate::Result<Self> {
                Ok(Self { $($field: record!(@convert $($type)::+, raw.$field),)* })
            }
        }
    };
}

//! Makes the header's structs, and setters for their fields.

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
    (@convert usize $value:ident) => { crate::extent::signed($value) };
    (@convert i64 $value:ident) => { $value };
    (@convert f64 $value:ident) => { $value };
    (@convert $flag_or_enum:ident $value:ident) => { $value as i32 };
    ($($(#[$doc:meta])* $field:ident: $type:ident,)*) => {$(
        $(#[$doc])*
        pub fn $field(mut self, value: $type) -> Self {
            self.raw.$field = setters!(@convert $type value);
            self
        }
    )*};
}

/// Setters for the pointers of an `Args`. Each names the `Role` that its buffer is checked as.
macro_rules! buffers {
    ($($(#[$doc:meta])* $field:ident: $access:ident $(<$item:ty>)? as $role:ident,)*) => {$(
        $(#[$doc])*
        pub fn $field(mut self, buffer: impl $access<'a $(, Item = $item)?>) -> Self {
            self.raw.$field = self.bind(stringify!($field), Role::$role, buffer.into_view()).cast();
            self
        }
    )*};
}

//! Macros that declare the ABI and, for the test, state in C what Rust made of each declaration.

macro_rules! constants {
    ($($name:ident: $type:ty = $value:expr;)*) => {
        $(pub const $name: $type = $value;)*

        #[cfg(test)]
        pub(crate) fn constant_claims() -> Vec<String> {
            vec![$(format!("{} == {}", stringify!($name), $name)),*]
        }
    };
}

macro_rules! structs {
    ($($name:ident { $($field:ident: $type:ty,)* })*) => {
        $(
            #[repr(C)]
            #[derive(Clone, Copy, Debug)]
            pub struct $name {
                $(pub $field: $type,)*
            }

            #[cfg(test)]
            impl crate::header_test::InC for $name {
                fn in_c() -> String {
                    stringify!($name).into()
                }
            }
        )*

        #[cfg(test)]
        pub(crate) fn struct_claims() -> Vec<String> {
            use crate::header_test::{field_claim, size_claim};
            let mut claims = Vec::new();
            $(
                // SAFETY: zero is valid for numbers and raw pointers.
                let value: $name = unsafe { std::mem::zeroed() };
                claims.push(size_claim(&value));
                $(claims.push(field_claim(&value, &value.$field, stringify!($field)));)*
            )*
            claims
        }
    };
}

macro_rules! functions {
    // Every loss has the same seven calls.
    (loss $desc:ident, $args:ident {
        $desc_init:ident, $args_init:ident, $select:ident, $run:ident, $get_desc:ident,
        $candidates:ident, $tune:ident,
    } $($rest:tt)*) => {
        functions! {
            $($rest)*
            fn $desc_init(desc: *mut $desc, size: usize);
            fn $args_init(args: *mut $args, size: usize);
            fn $select(
                context: lossrt_context,
                desc: *const $desc,
                preference: *const lossrt_preference,
                plan: *mut lossrt_plan,
            ) -> lossrt_status;
            fn $run(
                plan: lossrt_plan,
                args: *const $args,
                workspace: *mut c_void,
                workspace_bytes: usize,
                stream: lossrt_stream,
            ) -> lossrt_status;
            fn $get_desc(plan: lossrt_plan, desc: *mut $desc) -> lossrt_status;
            fn $candidates(
                context: lossrt_context,
                desc: *const $desc,
                preference: *const lossrt_preference,
                skus: *mut *const c_char,
                capacity: usize,
                count: *mut usize,
            ) -> lossrt_status;
            fn $tune(
                context: lossrt_context,
                desc: *const $desc,
                preference: *const lossrt_preference,
                args: *const $args,
                stream: lossrt_stream,
                sku: *mut *const c_char,
            ) -> lossrt_status;
        }
    };
    ($(fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)?;)*) => {
        extern "C" {
            $(pub fn $name($($argument: $type),*) $(-> $result)?;)*
        }

        #[cfg(test)]
        pub(crate) fn function_claims() -> Vec<String> {
            use crate::header_test::InC;
            vec![$(crate::header_test::function_claim(
                stringify!($name),
                &[$(<$type>::in_c()),*],
                &[$(<$result>::in_c())?],
            )),*]
        }
    };
}

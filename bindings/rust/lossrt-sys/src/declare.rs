//! Macros that declare the ABI and, for the test, state in C what Rust made of each declaration.

macro_rules! constants {
    ($($name:ident: $type:ty = $value:expr;)*) => {
        $(pub const $name: $type = $value;)*

        #[cfg(test)]
        fn constant_claims() -> Vec<String> {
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
            impl header_test::InC for $name {
                fn in_c() -> String {
                    stringify!($name).into()
                }
            }
        )*

        #[cfg(test)]
        fn struct_claims() -> Vec<String> {
            let mut claims = Vec::new();
            $(
                // SAFETY: zero is valid for numbers and raw pointers.
                let value: $name = unsafe { std::mem::zeroed() };
                claims.push(header_test::size_claim(&value));
                $(claims.push(header_test::field_claim(&value, &value.$field, stringify!($field)));)*
            )*
            claims
        }
    };
}

macro_rules! functions {
    ($(fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)?;)*) => {
        extern "C" {
            $(pub fn $name($($argument: $type),*) $(-> $result)?;)*
        }

        #[cfg(test)]
        fn function_claims() -> Vec<String> {
            use header_test::InC;
            vec![$(header_test::function_claim(
                stringify!($name),
                &[$(<$type>::in_c()),*],
                &[$(<$result>::in_c())?],
            )),*]
        }
    };
}

//! Has the C compiler compare this crate with `lossrt.h`.

use super::*;
use std::collections::BTreeSet;
use std::io::Write;
use std::os::raw::c_char;
use std::process::{Command, Stdio};

const HEADER: &str = include_str!("../../../../include/lossrt.h");

/// A type's spelling in C.
pub trait InC {
    fn in_c() -> String;
}

macro_rules! spell {
    ($($type:ty: $c:literal,)*) => {
        $(impl InC for $type {
            fn in_c() -> String {
                $c.into()
            }
        })*
    };
}

spell! {
    c_void: "void",
    c_char: "char",
    u8: "uint8_t",
    i32: "int32_t",
    i64: "int64_t",
    u64: "uint64_t",
    usize: "size_t",
    f64: "double",
    lossrt_context_s: "struct lossrt_context_s",
    lossrt_plan_s: "struct lossrt_plan_s",
}

impl<T: InC> InC for *const T {
    fn in_c() -> String {
        T::in_c() + " const*"
    }
}

impl<T: InC> InC for *mut T {
    fn in_c() -> String {
        T::in_c() + "*"
    }
}

fn type_claim(expression: &str, c_type: &str) -> String {
    format!("__builtin_types_compatible_p(__typeof__({expression}), {c_type})")
}

pub fn size_claim<S: InC>(value: &S) -> String {
    format!("sizeof({}) == {}", S::in_c(), std::mem::size_of_val(value))
}

pub fn field_claim<S: InC, F: InC>(value: &S, field: &F, name: &str) -> String {
    let offset = field as *const F as usize - value as *const S as usize;
    let parent = S::in_c();
    let same_type = type_claim(&format!("(({parent}*)0)->{name}"), &F::in_c());
    format!("offsetof({parent}, {name}) == {offset} && {same_type}")
}

pub fn function_claim(name: &str, arguments: &[String], result: &[String]) -> String {
    let list = |types: &[String]| match types {
        [] => "void".into(),
        _ => types.join(", "),
    };
    type_claim(name, &format!("{}({})", list(result), list(arguments)))
}

fn claims() -> Vec<String> {
    [constant_claims(), struct_claims(), function_claims()].concat()
}

fn words(text: &str) -> BTreeSet<&str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .collect()
}

#[test]
fn constants_layouts_and_signatures_are_the_headers() {
    let mut compiler = Command::new("cc")
        .args(["-std=c11", "-fsyntax-only", "-xc", "-"])
        .stdin(Stdio::piped())
        .spawn()
        .expect("a C compiler");
    let mut source = compiler.stdin.take().unwrap();
    source.write_all(HEADER.as_bytes()).unwrap();
    for claim in claims() {
        writeln!(source, "_Static_assert({claim}, \"{claim}\");").unwrap();
    }
    drop(source);
    assert!(compiler.wait().unwrap().success());
}

#[test]
fn every_function_and_enum_value_is_declared() {
    let claims = claims().join(" ");
    let declared = words(&claims);
    let missing: Vec<_> = words(HEADER)
        .into_iter()
        .filter(|word| {
            word.starts_with("lossrt_") && HEADER.contains(&format!("{word}("))
                || word.starts_with("LOSSRT_") && HEADER.contains(&format!("{word} = "))
        })
        .filter(|word| !declared.contains(word))
        .collect();
    assert_eq!(missing, [""; 0]);
}

//! Nothing that a caller can set or read in C is missing from the safe crate.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
}

#[test]
fn every_enum_value_has_a_variant() {
    let (declared, wrapped) = (read("../lossrt-sys/src/constants.rs"), read("src/enums.rs"));
    let wrapped: BTreeSet<_> = words(&wrapped).collect();
    let missing: Vec<_> = words(&declared)
        .filter(|word| word.starts_with("LOSSRT_") && !wrapped.contains(word))
        .map(|word| &word["LOSSRT_".len()..])
        .collect();
    assert_eq!(
        missing,
        ["VERSION_MAJOR", "VERSION_MINOR", "AS_PLANNED", "STATUS_OK"]
    );
}

#[test]
fn every_field_is_named_where_its_struct_is_wrapped() {
    let declared = read("../lossrt-sys/src/structs.rs");
    for declaration in declared.split("    lossrt_").skip(1) {
        let (name, fields) = declaration.split_once(" {").unwrap();
        let module = match name.rsplit_once('_') {
            Some((module, _)) => module,
            None if name == "guarantee" => "plan",
            None => name,
        };
        let mut wrapper = read(format!("src/{module}.rs")) + &read("src/descriptor.rs");
        if module.ends_with("cross_entropy") {
            wrapper += &read("src/classification.rs");
        }
        let wrapped: BTreeSet<_> = words(&wrapper).chain(["size", "reserved"]).collect();
        for (field, _) in fields
            .lines()
            .filter_map(|line| line.trim().split_once(':'))
        {
            assert!(wrapped.contains(field), "lossrt_{name}.{field}");
        }
    }
}

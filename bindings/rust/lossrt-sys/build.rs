//! Finds the library: in `LOSSRT_LIB_DIR`, or else where pkg-config says.

use std::env;
use std::path::Path;
use std::process::{exit, Command};

fn variable(name: &str) -> Option<String> {
    println!("cargo:rerun-if-env-changed={name}");
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn ask_pkg_config() -> Option<String> {
    variable("PKG_CONFIG_PATH");
    variable("PKG_CONFIG_LIBDIR");
    let output = Command::new(variable("PKG_CONFIG").unwrap_or_else(|| "pkg-config".into()))
        .args(["--variable=libdir", "lossrt"])
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    let folder = String::from_utf8(output.stdout).ok()?;
    Some(folder.trim_end().replace("\\ ", " "))
}

fn main() {
    let is_static = env::var_os("CARGO_FEATURE_STATIC").is_some();
    match variable("LOSSRT_LIB_DIR").or_else(ask_pkg_config) {
        Some(folder) if Path::new(&folder).is_relative() => {
            eprintln!("{folder:?} must be an absolute path");
            exit(1);
        }
        Some(folder) => {
            println!("cargo:rustc-link-search=native={folder}");
            if is_static {
                println!("cargo:rerun-if-changed={folder}/liblossrt.a");
            }
        }
        // No error, since `cargo check` and `cargo doc` link nothing.
        None => println!(
            "cargo:warning=lossrt was not found: to link a program, set LOSSRT_LIB_DIR or add \
             lossrt.pc to PKG_CONFIG_PATH"
        ),
    }
    if is_static {
        println!("cargo:rustc-link-lib=static=lossrt");
        println!("cargo:rustc-link-lib=stdc++");
    } else {
        println!("cargo:rustc-link-lib=lossrt");
    }
}

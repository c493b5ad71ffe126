//! Finds the library: in `LOSSRT_LIB_DIR`, or else where pkg-config says.

use std::env;
use std::path::PathBuf;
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

fn link() -> Result<(), String> {
    let folder = variable("LOSSRT_LIB_DIR")
        .or_else(ask_pkg_config)
        .map(PathBuf::from)
        .ok_or("lossrt was not found: set LOSSRT_LIB_DIR, or add lossrt.pc to PKG_CONFIG_PATH")?;
    if folder.is_relative() {
        return Err(format!("{folder:?} must be an absolute path"));
    }
    println!("cargo:rustc-link-search=native={}", folder.display());
    if env::var_os("CARGO_FEATURE_STATIC").is_some() {
        println!("cargo:rerun-if-changed={}/liblossrt.a", folder.display());
        println!("cargo:rustc-link-lib=static=lossrt");
        println!("cargo:rustc-link-lib=stdc++");
    } else {
        println!("cargo:rustc-link-lib=lossrt");
    }
    Ok(())
}

fn main() {
    if let Err(message) = link() {
        eprintln!("{message}");
        exit(1);
    }
}

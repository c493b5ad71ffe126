"""Generates the declarations that repeat lossrt.h in C, C++, Rust and Python."""

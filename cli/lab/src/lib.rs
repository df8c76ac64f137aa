//! Reads a lab file, and judges a program's output against it.

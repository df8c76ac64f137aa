//! Reads and checks a site file.

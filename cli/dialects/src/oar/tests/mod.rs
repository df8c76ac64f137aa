//! Tests drawn from recorded runs of OAR 2.5.9.

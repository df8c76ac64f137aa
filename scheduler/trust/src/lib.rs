//! Join tokens, certificates and mutual TLS.

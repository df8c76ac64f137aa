//! Generates the gRPC client and server of the node protocol.

use tonic_build::manual::{Builder, Method, Service};

fn main() {
    let attach = Method::builder()
        .name("attach")
        .route_name("Attach")
        .input_type("crate::node::FromAgent")
        .output_type("crate::node::ToAgent")
        .codec_path("crate::node::codec::Codec")
        .client_streaming()
        .server_streaming()
        .build();
    let service = Service::builder().name("Nodes").package("wasq").method(attach).build();
    Builder::new().build_transport(false).compile(&[service]);
    println!("cargo::rerun-if-changed=build.rs");
}

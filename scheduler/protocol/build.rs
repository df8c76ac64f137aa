//! Generates the gRPC client and server of the node protocol.

use tonic_build::manual::{Builder, Method, MethodBuilder, Service};

fn main() {
    let methods = [
        method("Join", "Knock", "JoinAnswer"),
        method("Attach", "FromAgent", "ToAgent").client_streaming().server_streaming(),
        method("Fetch", "shipping::Want", "shipping::Shipment")
            .client_streaming()
            .server_streaming(),
        method("Deliver", "shipping::Parcel", "shipping::Delivered").client_streaming(),
        method("Tunnel", "Tunnelled", "Tunnelled").client_streaming().server_streaming(),
    ];
    let service = Service::builder().name("Nodes").package("wasq");
    let service = methods.into_iter().fold(service, |all, one| all.method(one.build()));
    Builder::new().build_transport(false).compile(&[service.build()]);
    println!("cargo::rerun-if-changed=build.rs");
}

/// The types are those of `crate::node`.
fn method(name: &str, input: &str, output: &str) -> MethodBuilder {
    Method::builder()
        .name(name.to_lowercase())
        .route_name(name)
        .input_type(format!("crate::node::{input}"))
        .output_type(format!("crate::node::{output}"))
        .codec_path("crate::node::codec::Codec")
}

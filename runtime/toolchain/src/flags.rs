//! The compiler flags that the libraries and every program must agree on.
//!
//! All code is built for threads, so that any object links into any program. Only the linker
//! decides whether memory is shared.

pub(crate) const TARGET: &str = "--target=wasm32-wasip1-threads -pthread -msimd128 -nostdinc \
    --no-default-config -mexception-handling -mllvm -wasm-enable-sjlj \
    -mllvm -wasm-use-legacy-eh=false -D_WASI_EMULATED_PROCESS_CLOCKS -D_WASI_EMULATED_SIGNAL \
    -D_WASI_EMULATED_MMAN -D_WASI_EMULATED_GETPID";

/// In the package, in the order that they are searched.
pub(crate) const C_HEADERS: [&str; 3] =
    ["lib/include", "lib/libc/include/wasm-wasi-musl", "lib/libc/include/generic-musl"];
pub(crate) const CXX_HEADERS: [&str; 2] = ["lib/libcxx/include", "lib/libcxxabi/include"];

/// The package's libc++ has no `__config_site`, and is configured from the command line.
pub(crate) const CXX: &str = "-fwasm-exceptions -D_LIBCPP_ABI_VERSION=1 -D_LIBCPP_ABI_NAMESPACE=__1 \
    -D_LIBCPP_HAS_THREADS=1 -D_LIBCPP_HAS_THREAD_API_PTHREAD=1 -D_LIBCPP_HAS_MONOTONIC_CLOCK=1 \
    -D_LIBCPP_HAS_TERMINAL=1 -D_LIBCPP_HAS_MUSL_LIBC=1 -D_LIBCPP_HAS_FILESYSTEM=1 \
    -D_LIBCPP_HAS_RANDOM_DEVICE=1 -D_LIBCPP_HAS_LOCALIZATION=1 -D_LIBCPP_HAS_UNICODE=1 \
    -D_LIBCPP_HAS_WIDE_CHARACTERS=1 -D_LIBCPP_HAS_VENDOR_AVAILABILITY_ANNOTATIONS=0 \
    -D_LIBCPP_DISABLE_VISIBILITY_ANNOTATIONS -D_LIBCXXABI_DISABLE_VISIBILITY_ANNOTATIONS \
    -D_LIBCPP_PSTL_BACKEND_SERIAL -D_LIBCPP_HARDENING_MODE_DEFAULT=_LIBCPP_HARDENING_MODE_NONE \
    -D_LIBCPP_ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_HARDENING_DEPENDENT";

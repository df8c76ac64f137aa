//! Which sources make each library, and with which flags.
//!
//! In the package, wasi-libc is its own files laid over musl's, and a part of both is rewritten in
//! Zig. Its threads are stubs, so musl's real locks are built instead, and `guest-sdk/c/libc` starts
//! the threads. The flags have no `-g`: a backtrace is to show the program's lines, not these.

use super::Pick::{self, AllBut, Only};
use super::{Group, Library, Recipe, Tool};
use crate::flags::{C_HEADERS, CXX, CXX_HEADERS, TARGET};
use crate::sdk;

const MUSL: &str = "lib/libc/musl";
const TOP: &str = "lib/libc/wasi/libc-top-half";
const BOTTOM: &str = "lib/libc/wasi/libc-bottom-half";
const FUTEX_CALLS: &str = "libc/musl/futex_calls.h";
const ALL: Pick = AllBut("");

const ZIG: &str = "-target wasm32-wasi -mcpu lime1+atomics+bulk_memory+simd128 -OReleaseFast -lc \
    -fcompiler-rt -fno-builtin -fno-single-threaded -fstrip --cache-dir cache \
    --global-cache-dir cache";

/// From musl, leaving out what needs Linux and what wasi-libc has its own version of.
const FROM_MUSL: [(&str, Pick); 20] = [
    ("complex", AllBut("cimag cimagf cimagl creal crealf creall")),
    ("conf", AllBut("fpathconf sysconf")),
    ("ctype", ALL),
    ("env", Only("setenv")),
    ("exit", Only("assert quick_exit")),
    ("fenv", AllBut("__flt_rounds")),
    ("legacy", Only("getpagesize")),
    (
        "locale",
        AllBut(
            "bind_textdomain_codeset catclose catgets catopen dcngettext locale_map newlocale \
             textdomain uselocale",
        ),
    ),
    (
        "math",
        AllBut(
            "__expo2 __expo2f __fpclassify __fpclassifyf __fpclassifyl __rem_pio2 __rem_pio2f \
             __rem_pio2l __signbit __signbitf __signbitl fmal nearbyint nearbyintf powl sinh sinhf",
        ),
    ),
    ("misc", Only("a64l basename dirname getopt getopt_long getsubopt realpath")),
    ("multibyte", ALL),
    ("network", Only("htonl htons ntohl ntohs")),
    ("regex", Only("fnmatch regerror")),
    ("search", ALL),
    ("signal", Only("psignal")),
    (
        "stdio",
        AllBut(
            "__fdopen __fopen_rb_ca __stdio_close __stdio_read __stdio_seek __stdio_write \
             __stdout_write fgetc fgetpos fmemopen fopen fputc freopen fseek fsetpos ftell getc \
             getchar ofl open_memstream open_wmemstream pclose popen printf putc putchar remove \
             rename stderr stdin stdout tempnam tmpfile tmpnam vdprintf vfprintf vfscanf vfwprintf \
             vsnprintf vsscanf vswprintf vswscanf",
        ),
    ),
    ("stdlib", Only("atof ecvt fcvt gcvt")),
    ("string", ALL),
    ("time", Only("__month_to_secs __year_to_secs asctime asctime_r ctime ctime_r difftime")),
    ("time", Only("ftime strptime timespec_get")),
];

const MUSL_LOCKS: &str = "__lock __wait lock_ptc vmlock pthread_attr_destroy pthread_attr_init \
    pthread_attr_setdetachstate pthread_attr_setscope pthread_attr_setstack \
    pthread_attr_setstacksize pthread_barrier_destroy pthread_barrier_init pthread_barrier_wait \
    pthread_barrierattr_destroy pthread_barrierattr_init pthread_cleanup_push \
    pthread_cond_broadcast pthread_cond_destroy pthread_cond_init pthread_cond_signal \
    pthread_cond_timedwait pthread_cond_wait pthread_condattr_destroy pthread_condattr_init \
    pthread_equal pthread_getconcurrency pthread_getspecific pthread_mutex_init pthread_mutex_lock \
    pthread_mutex_timedlock pthread_mutex_trylock pthread_mutex_unlock pthread_mutexattr_destroy \
    pthread_mutexattr_init pthread_mutexattr_settype pthread_once pthread_rwlock_destroy \
    pthread_rwlock_init pthread_rwlock_rdlock pthread_rwlock_timedrdlock \
    pthread_rwlock_timedwrlock pthread_rwlock_tryrdlock pthread_rwlock_trywrlock \
    pthread_rwlock_unlock pthread_rwlock_wrlock pthread_rwlockattr_destroy pthread_rwlockattr_init \
    pthread_setcancelstate pthread_setcanceltype pthread_setconcurrency pthread_setspecific \
    pthread_testcancel sem_destroy sem_getvalue sem_init sem_post sem_timedwait sem_trywait sem_wait";

const TOP_FOLDERS: &str = "dirent env errno exit fcntl internal locale math misc regex setjmp/wasm32 stat stdio stdlib time";
const CLOUDLIBC_FOLDERS: &str = "dirent errno fcntl poll sched stdio stdlib sys/ioctl sys/select \
    sys/stat sys/time sys/uio time unistd";

pub(super) fn of(library: Library) -> Recipe {
    match library {
        Library::C => libc(),
        Library::Cxx => libcxx(),
        Library::Additions => {
            let mut recipe = own("libc/", "libc/include/");
            // For the test of a thread routine's type.
            let flags = format!("-mgc {}", musl_headers());
            recipe.groups.push(group("sdk/libc/musl", ALL, &clang(&[], &flags)));
            recipe.groups.push(group("sdk/libc/cxx", ALL, &clang(&CXX_HEADERS, CXX)));
            recipe
        }
        Library::Mpi => own("mpi/", ""),
        Library::OpenMp => own("omp/", ""),
    }
}

fn own(folder: &'static str, only_headers: &'static str) -> Recipe {
    let headers = sdk::HEADERS.into_iter().filter(|path| path.starts_with(only_headers));
    let embedded: Vec<_> = headers.chain([folder]).collect();
    // The compiler would take the header before a block from malloc to be out of bounds.
    let flags = "-fno-builtin-malloc -fno-builtin-free -fno-strict-aliasing";
    let tool = clang(&["sdk/include", "sdk/libc/include"], flags);
    let has_sources = sdk::files(&[folder]).next().is_some();
    let groups = has_sources.then(|| group(&format!("sdk/{folder}"), ALL, &tool));
    Recipe { embedded, groups: groups.into_iter().collect() }
}

fn libc() -> Recipe {
    let plain = "-w -fno-trapping-math -DNDEBUG -DBULK_MEMORY_THRESHOLD=32";
    let top_flags = format!("{plain} {}", musl_headers());
    let top = clang(&[], &top_flags);
    let bottom = format!(
        "{plain} -I{BOTTOM}/headers/private -I{BOTTOM}/cloudlibc/src/include \
         -I{BOTTOM}/cloudlibc/src -I{TOP}/musl/src/include -I{MUSL}/src/include \
         -I{TOP}/musl/src/internal -I{MUSL}/src/internal"
    );
    let bottom = clang(&[], &bottom);
    let locks = clang(&[], &format!("{top_flags} -Wno-int-conversion -include sdk/{FUTEX_CALLS}"));
    let renamed = clang(&[], &format!("{top_flags} -Dsysconf=__wasilibc_sysconf"));

    let mut groups = vec![
        group("lib", Only("c"), &Tool::Zig(ZIG)),
        group(&format!("{MUSL}/src/thread"), Only(MUSL_LOCKS), &locks),
        group(&format!("{TOP}/musl/src/thread"), AllBut("pthread_cancel"), &top),
        group(&format!("{TOP}/musl/src/conf"), ALL, &renamed),
        group(&format!("{TOP}/sources"), ALL, &top),
        group(&format!("{BOTTOM}/sources"), AllBut("__main_void chdir getcwd"), &bottom),
        group(&format!("{BOTTOM}/sources/math"), ALL, &bottom),
        group(&format!("{BOTTOM}/signal"), ALL, &clang(&[], plain)),
        group(&format!("{BOTTOM}/mman"), ALL, &clang(&[], plain)),
        group(&format!("{BOTTOM}/getpid"), ALL, &clang(&[], plain)),
    ];
    for name in CLOUDLIBC_FOLDERS.split(' ') {
        groups.push(group(&format!("{BOTTOM}/cloudlibc/src/libc/{name}"), ALL, &bottom));
    }
    for name in TOP_FOLDERS.split(' ') {
        groups.push(group(&format!("{TOP}/musl/src/{name}"), ALL, &top));
    }
    for (name, pick) in FROM_MUSL {
        groups.push(group(&format!("{MUSL}/src/{name}"), pick, &top));
    }
    Recipe { embedded: vec![FUTEX_CALLS], groups }
}

fn libcxx() -> Recipe {
    let cxx = |more: &str| {
        let flags = format!(
            "{CXX} -std=c++23 -w -DNDEBUG -D_LIBCPP_BUILDING_LIBRARY -Ilib/libcxx/src {more}"
        );
        clang(&CXX_HEADERS, &flags)
    };
    let abi = cxx("-D_LIBCXXABI_BUILDING_LIBRARY -Ilib/libunwind/include");
    let standard =
        "-DLIBCXX_BUILDING_LIBCXXABI -DLIBC_NAMESPACE=__llvm_libc_common_utils -Ilib/libcxx/libc";
    // With musl it would copy files with a system call of Linux's.
    let portable = cxx(&format!("{standard} -U_LIBCPP_HAS_MUSL_LIBC -D_LIBCPP_HAS_MUSL_LIBC=0"));
    let standard = cxx(standard);
    let unwinder = "-w -DNDEBUG -fwasm-exceptions -fdeclspec -D__WASM_EXCEPTIONS__ \
        -D_LIBUNWIND_HIDE_SYMBOLS -Ilib/libunwind/include";
    let groups = vec![
        group("lib/libunwind/src", Only("Unwind-wasm"), &clang(&[], unwinder)),
        group("lib/libcxx/src/filesystem", Only("operations"), &portable),
        group("lib/libcxx/src", AllBut("new"), &standard),
        group("lib/libcxx/src/filesystem", AllBut("int128_builtins operations"), &standard),
        group("lib/libcxx/src/ryu", ALL, &standard),
        group("lib/libcxxabi/src", AllBut("cxa_noexception"), &abi),
    ];
    Recipe { embedded: Vec::new(), groups }
}

fn musl_headers() -> String {
    format!(
        "-I{TOP}/musl/src/include -I{MUSL}/src/include -I{TOP}/musl/src/internal \
         -I{MUSL}/src/internal -I{TOP}/musl/arch/wasm32 -I{MUSL}/arch/generic \
         -I{TOP}/headers/private -I{BOTTOM}/cloudlibc/src"
    )
}

/// `headers` come before the C library's.
fn clang(headers: &[&str], flags: &str) -> Tool {
    let headers = [headers, &C_HEADERS].concat().join(" -isystem ");
    Tool::Clang(format!("-c -O2 {TARGET} -isystem {headers} {flags}"))
}

fn group(folder: &str, pick: Pick, tool: &Tool) -> Group {
    Group { folder: folder.to_owned(), pick, tool: tool.clone() }
}

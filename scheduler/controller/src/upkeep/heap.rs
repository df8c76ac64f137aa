//! glibc keeps freed memory that lies between live blocks, as a drained queue or a closed database leaves it.

#![expect(unsafe_code, reason = "no safe wrapper covers malloc_trim")]

pub fn give_back_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, holds the allocator's locks, and touches only free blocks.
    unsafe {
        libc::malloc_trim(0);
    }
}

//! Makes glibc's allocator give memory back. Left alone, each thread keeps all that it ever held.

/// From now on, new threads share one heap, and a large block goes back to the kernel as it is freed. So
/// do the free pages of now.
pub fn release_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: these take the allocator's own locks, and touch no block that is in use.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 << 20);
        libc::malloc_trim(0);
    }
}

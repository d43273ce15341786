//! What is particular to x86-64: registers, structure layouts and the clock's machine code.

use libc::c_long;

pub(crate) const AUDIT_ARCH: u32 = 0xc000_003e;
/// Set in the numbers of the x32 entry point.
pub(crate) const X32_BIT: u32 = 0x4000_0000;
/// Later calls are unknown to the filter and to the tracer, so they are reported as absent.
pub(crate) const LAST_KNOWN_CALL: u32 = 456;
pub(crate) const SYS_FCHMODAT2: c_long = 452;
pub(crate) const SYS_FUTEX_WAIT: c_long = 455;

/// Where the seconds of the access, change and modification times lie in `struct stat`.
pub(crate) const STAT_TIMES: &[u64] = &[72, 88, 104];

/// In a clock call's sixth argument, this marks it as the patched vDSO's, which needs no stop.
pub(crate) const CLOCK_MARK: u32 = 0x1f3a_92c7;

#[derive(Clone, Copy)]
pub(crate) struct Registers(pub(crate) libc::user_regs_struct);

impl Registers {
    pub(crate) fn call(&self) -> c_long {
        self.0.orig_rax as c_long
    }

    pub(crate) fn arguments(&self) -> [u64; 6] {
        [self.0.rdi, self.0.rsi, self.0.rdx, self.0.r10, self.0.r8, self.0.r9]
    }

    /// The address of the next instruction.
    pub(crate) fn place(&self) -> u64 {
        self.0.rip
    }

    pub(crate) fn result(&self) -> i64 {
        self.0.rax as i64
    }

    /// The call has yet to be made, unless the kernel lacks it.
    pub(crate) fn is_at_entry(&self) -> bool {
        self.result() == -i64::from(libc::ENOSYS)
    }

    /// At a call's entry: another call is made in its place.
    pub(crate) fn calling(mut self, call: c_long, arguments: [u64; 6]) -> Self {
        self.0.orig_rax = call as u64;
        [self.0.rdi, self.0.rsi, self.0.rdx, self.0.r10, self.0.r8, self.0.r9] = arguments;
        self
    }

    /// From those of a call's entry, the registers that make the call again.
    pub(crate) fn repeating(mut self) -> Self {
        const CALL_INSTRUCTION: u64 = 2;
        self.0.rip = self.0.rip.wrapping_sub(CALL_INSTRUCTION);
        self.returning(self.call())
    }

    /// After a call. The kernel still restarts it, if `result` asks for that.
    pub(crate) fn with_result(mut self, result: i64) -> Self {
        self.0.rax = result as u64;
        self
    }

    /// The call returns `result`: at its entry without being made, at its exit without a restart.
    pub(crate) fn returning(mut self, result: i64) -> Self {
        self.0.orig_rax = u64::MAX;
        self.with_result(result)
    }
}

pub(crate) const STUB_SIZE: usize = 320;
/// The vDSO's functions, and where their replacements start in the stub.
pub(crate) const STUB_ENTRIES: [(&[u8], usize); 3] =
    [(b"__vdso_clock_gettime", 32), (b"__vdso_gettimeofday", 176), (b"__vdso_time", 272)];

// The stub starts with four words: the offsets in nanoseconds for the wall clocks and for the steady
// ones, a bit for each clock that the vDSO's own function can read, and that function's address. It asks
// the kernel for any other clock, and adds the right offset. Processor-time clocks get none.
std::arch::global_asm!(
    ".pushsection .rodata",
    ".globl quaranta_clock_stub",
    ".hidden quaranta_clock_stub",
    "quaranta_clock_stub:",
    "20: .quad 0",
    "21: .quad 0",
    "28: .quad 0",
    "29: .quad 0",
    // clock_gettime(clock, timespec)
    "22: cmp edi, 11",
    "    ja 30f",
    "    mov eax, [rip + 28b]",
    "    bt eax, edi",
    "    jnc 30f",
    "    push rdi",
    "    push rsi",
    "    push r8",
    "    call [rip + 29b]",
    "    pop r8",
    "    pop rsi",
    "    pop rdi",
    "    jmp 31f",
    "30: mov r9d, {mark}",
    "    mov eax, {clock_gettime}",
    "    syscall",
    "31: xor r9d, r9d",
    "    test eax, eax",
    "    jnz 24f",
    "    cmp edi, 11",
    "    ja 24f",
    "    mov rax, [rip + 20b]",
    "    mov ecx, {wall_clocks}",
    "    bt ecx, edi",
    "    jc 23f",
    "    mov rax, [rip + 21b]",
    "    lea ecx, [rdi - 2]",
    "    cmp ecx, 1",
    "    ja 23f",
    "    xor eax, eax",
    "23: add rax, [rsi + 8]",
    "    xor edx, edx",
    "    mov ecx, 1000000000",
    "    div rcx",
    "    add [rsi], rax",
    "    mov [rsi + 8], rdx",
    "    xor eax, eax",
    "24: ret",
    // gettimeofday(timeval, timezone)
    ".org quaranta_clock_stub + 176",
    "    test rsi, rsi",
    "    jz 25f",
    "    mov qword ptr [rsi], 0",
    "25: xor eax, eax",
    "    mov rsi, rdi",
    "    test rsi, rsi",
    "    jz 26f",
    "    xor edi, edi",
    "    call 22b",
    "    mov rax, [rsi + 8]",
    "    xor edx, edx",
    "    mov ecx, 1000",
    "    div rcx",
    "    mov [rsi + 8], rax",
    "    xor eax, eax",
    "26: ret",
    // time(seconds)
    ".org quaranta_clock_stub + 272",
    "    mov r8, rdi",
    "    sub rsp, 16",
    "    mov rsi, rsp",
    "    xor edi, edi",
    "    call 22b",
    "    pop rax",
    "    pop rcx",
    "    test r8, r8",
    "    jz 27f",
    "    mov [r8], rax",
    "27: ret",
    ".org quaranta_clock_stub + {size}",
    ".popsection",
    mark = const CLOCK_MARK,
    clock_gettime = const libc::SYS_clock_gettime,
    wall_clocks = const crate::clock::WALL_CLOCKS,
    size = const STUB_SIZE,
);

// SAFETY: the assembly above defines the symbol, with exactly this size.
unsafe extern "C" {
    #[link_name = "quaranta_clock_stub"]
    pub(crate) safe static STUB: [u8; STUB_SIZE];
}

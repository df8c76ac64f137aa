//! Turns rules into a seccomp program. The first rule that matches decides.
//!
//! seccompiler's own builder has one answer for a whole filter and no test on a range of calls, and
//! every further filter adds to the cost of starting a task.

use libc::{BPF_ABS, BPF_JEQ, BPF_JGT, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W, c_int, c_long};
use seccompiler::sock_filter;

use super::bits;
use crate::SandboxError;
use crate::error::During;

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xc000_00b7;

// Offsets into the kernel's `seccomp_data`.
const CALL: u32 = 0;
const CALLER_ARCHITECTURE: u32 = 4;
const ARGUMENTS: u32 = 16;

#[derive(Clone, Copy)]
pub(super) enum Answer {
    Allow,
    /// Skips the call and returns this errno.
    Fail(c_int),
}

/// A test on the low half of an argument, which is all that the kernel reads of an `int`.
pub(super) enum Test {
    Is(u32),
    AnyBit(u32),
}

/// Between rules, the accumulator always holds the call's number.
pub(crate) struct Filter(Vec<sock_filter>);

impl Default for Filter {
    fn default() -> Self {
        // Another architecture's calls have other numbers, so no rule could be trusted for them.
        Self(vec![
            load(CALLER_ARCHITECTURE),
            jump(BPF_JEQ, ARCHITECTURE, 1, 0),
            instruction(BPF_RET, libc::SECCOMP_RET_KILL_PROCESS),
            load(CALL),
        ])
    }
}

impl Filter {
    pub(super) fn above(&mut self, call: u32, answer: Answer) {
        self.0.extend([jump(BPF_JGT, call, 0, 1), give(answer)]);
    }

    pub(super) fn always(&mut self, calls: &[c_long], answer: Answer) {
        for (position, &call) in calls.iter().enumerate() {
            let to_answer = calls.len() - 1 - position;
            self.0.push(jump(BPF_JEQ, bits(call), to_answer, usize::from(to_answer == 0)));
        }
        self.0.push(give(answer));
    }

    pub(super) fn when(&mut self, call: c_long, argument: u8, test: Test, answer: Answer) {
        self.0.extend([
            jump(BPF_JEQ, bits(call), 0, 4),
            load(ARGUMENTS + 8 * u32::from(argument)),
            match test {
                Test::Is(value) => jump(BPF_JEQ, value, 0, 1),
                Test::AnyBit(mask) => jump(BPF_JSET, mask, 0, 1),
            },
            give(answer),
            load(CALL),
        ]);
    }

    pub(super) fn otherwise(mut self, answer: Answer) -> Self {
        self.0.push(give(answer));
        self
    }

    /// Binds this process and all that it starts.
    pub(crate) fn install(&self) -> Result<(), SandboxError> {
        seccompiler::apply_filter(&self.0).during("install the seccomp filter")
    }
}

fn instruction(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code.try_into().expect("opcodes are 16-bit"), jt: 0, jf: 0, k }
}

fn load(offset: u32) -> sock_filter {
    instruction(BPF_LD | BPF_W | BPF_ABS, offset)
}

fn jump(test: u32, value: u32, skip_if_true: usize, skip_if_false: usize) -> sock_filter {
    let skip = |count: usize| count.try_into().expect("no list has more than 255 calls");
    sock_filter {
        jt: skip(skip_if_true),
        jf: skip(skip_if_false),
        ..instruction(BPF_JMP | test, value)
    }
}

fn give(answer: Answer) -> sock_filter {
    instruction(
        BPF_RET,
        match answer {
            Answer::Allow => libc::SECCOMP_RET_ALLOW,
            Answer::Fail(errno) => libc::SECCOMP_RET_ERRNO | bits(errno),
        },
    )
}

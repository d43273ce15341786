//! Has a thread make one call for the clock, in place of its own next call, which it then repeats.
//!
//! This serves where the kernel will not lend the keeper a process's descriptors, as under gVisor.

use super::Tracer;
use super::calls::Pending;
use super::tracee::Stopped;
use crate::arch::Registers;

impl Tracer {
    /// At a call's entry. Gives the thread's own registers if it has been sent on an errand.
    pub(super) fn start_errand(
        &mut self,
        stopped: &Stopped,
        process: i32,
        own: Registers,
    ) -> Option<Pending> {
        let (call, arguments) = self.clock.next_errand(process, self.tasks.memory(stopped.0))?;
        stopped.set_registers(own.calling(call, arguments));
        Some(Pending::Errand(Box::new(own)))
    }

    /// At the entry of a call that the filter did not stop, which is seen only while an errand waits.
    pub(super) fn other_call_begins(&mut self, stopped: &Stopped, process: i32) {
        let registers = stopped.registers().filter(Registers::is_at_entry);
        let errand = registers.and_then(|own| self.start_errand(stopped, process, own));
        self.tasks.begin_call(stopped.0, errand, true);
    }
}

//! Ends a long reading of a run on another thread, once nobody waits for its result.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[derive(Default)]
pub struct Recall(AtomicBool);

impl Recall {
    /// While `wait` runs, any thread that calls `heed` unwinds.
    pub fn during(&self, wait: impl FnOnce()) {
        self.0.store(true, Relaxed);
        wait();
        self.0.store(false, Relaxed);
    }

    /// For the loops that take long. The unwinding prints nothing, and is caught where the thread began.
    #[inline]
    pub fn heed(&self) {
        if self.0.load(Relaxed) {
            std::panic::resume_unwind(Box::new("the run was recalled"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_unwinds_only_while_it_is_recalled() {
        let recall = Recall::default();
        std::thread::scope(|scope| {
            let reader = scope.spawn(|| {
                loop {
                    recall.heed();
                }
            });
            recall.during(|| assert!(reader.join().is_err()));
        });
        recall.heed();
    }
}

//! The agent's log. It goes to the coordinator, so that a run's folder has every host's, and no host keeps a file.

use parking_lot::Mutex;
use std::io;

/// What waits for the next message to the coordinator, which has to stay far below gRPC's limit.
const MOST_LINES: usize = 500;

struct Pending {
    lines: Vec<String>,
    dropped: usize,
}

static PENDING: Mutex<Pending> = Mutex::new(Pending {
    lines: Vec::new(),
    dropped: 0,
});

/// The subscriber writes each line in one piece.
struct Outbox;

impl io::Write for Outbox {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut pending = PENDING.lock();
        if pending.lines.len() < MOST_LINES {
            pending
                .lines
                .push(String::from_utf8_lossy(line).trim().to_owned());
        } else {
            pending.dropped += 1;
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// From now on, this process's warnings are kept for the coordinator. That adds the time by its own clock.
pub fn keep_for_coordinator() {
    let format = tracing_subscriber::fmt()
        .without_time()
        .with_level(false)
        .with_target(false);
    // A program that has a subscriber of its own keeps it.
    let _ = format
        .with_max_level(tracing::Level::WARN)
        .with_writer(|| Outbox)
        .try_init();
}

/// The lines that have been kept since the last call.
pub fn take() -> Vec<String> {
    let mut pending = PENDING.lock();
    let mut lines = std::mem::take(&mut pending.lines);
    if let dropped @ 1.. = std::mem::take(&mut pending.dropped) {
        lines.push(format!(
            "{dropped} more lines came at once, and were dropped"
        ));
    }
    lines
}

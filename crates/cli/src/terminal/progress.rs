use indicatif::{ProgressFinish, ProgressStyle};
use rdmatrix_coordinator::Progress;
use rdmatrix_report::summary::Event;
use rdmatrix_text::words;
use std::collections::HashMap;
use std::io::{self, Write};
use std::time::{Duration, Instant};

/// Between two lines about one phase, where there is no terminal.
const BETWEEN_LINES: Duration = Duration::from_secs(15);
/// The pace of less time than this says little.
const LEAST_TO_JUDGE: Duration = Duration::from_secs(1);

const EVENTS_A_SECOND: usize = 4;

/// On standard error. Where that is no terminal, there is a line for each phase instead, and more for a long one.
pub struct ProgressBar {
    bar: indicatif::ProgressBar,
    phase: String,
    began: Instant,
    last_line: Instant,
    is_silent: bool,
    /// The second of the soak's latest event, and how many of each kind that has had.
    events: (String, HashMap<&'static str, usize>),
}

/// If the rest of a phase goes at the pace that it has had so far.
fn time_left(done: usize, total: usize, elapsed: Duration) -> Option<Duration> {
    (elapsed >= LEAST_TO_JUDGE && (1..total).contains(&done)).then(|| {
        let seconds = elapsed.as_secs_f64() * (total - done) as f64 / done as f64;
        Duration::from_secs(seconds.ceil() as u64)
    })
}

impl ProgressBar {
    pub fn new() -> Self {
        Self::unless(false)
    }

    pub fn unless(is_silent: bool) -> Self {
        let style =
            ProgressStyle::with_template("{prefix:18} [{bar:20}] {human_pos}/{human_len} {msg}")
                .expect("the template is fixed");
        let bar = if is_silent {
            indicatif::ProgressBar::hidden()
        } else {
            indicatif::ProgressBar::new(0)
        };
        let bar = bar
            .with_style(style.progress_chars("=> "))
            .with_finish(ProgressFinish::AndClear);
        Self {
            bar,
            phase: String::new(),
            began: Instant::now(),
            last_line: Instant::now(),
            is_silent,
            events: Default::default(),
        }
    }

    fn write_line(&mut self, line: &str) {
        self.last_line = Instant::now();
        if self.bar.is_hidden() {
            let _ = writeln!(io::stderr(), "{line}");
        }
    }

    fn show_step(&mut self, phase: &str, done: usize, total: usize) {
        if self.phase != phase || (done as u64) < self.bar.position() {
            self.began = Instant::now();
        }
        if self.phase != phase {
            phase.clone_into(&mut self.phase);
            self.bar.set_prefix(phase.to_owned());
            self.write_line(&format!("{phase}..."));
        }
        let left = time_left(done, total, self.began.elapsed())
            .map(|left| format!("about {} left", words::time(left)));
        if let Some(left) = left
            .as_ref()
            .filter(|_| self.last_line.elapsed() >= BETWEEN_LINES)
        {
            self.write_line(&format!("{phase}: {}%, {left}", 100 * done / total));
        }
        self.bar.set_message(left.unwrap_or_default());
        self.bar.set_length(total.max(done) as u64);
        self.bar.set_position(done as u64);
    }

    /// One port that goes down fails the cells of all its peers, so each second shows only a few lines of each kind.
    fn show_event(&mut self, event: &Event) {
        if self.events.0 != event.time {
            self.events = (event.time.clone(), HashMap::new());
        }
        let count = self.events.1.entry(event.change).or_default();
        *count += 1;
        let line = match *count {
            ..=EVENTS_A_SECOND => format!("{} {}: {}", event.time, event.subject, event.detail),
            count if count == EVENTS_A_SECOND + 1 => {
                format!("{} and more, which the report lists", event.time)
            }
            _ => return,
        };
        let _ = self
            .bar
            .suspend(|| writeln!(io::stderr(), "{}", words::printable(&line)));
    }

    pub fn show(&mut self, progress: &Progress<'_>) {
        match *progress {
            _ if self.is_silent => {}
            Progress::Step { phase, done, total } => self.show_step(phase, done, total),
            Progress::Trouble(words) => self.bar.suspend(|| super::complain(words)),
            Progress::Soak(run, event) => self.show_event(&Event::of(run, event)),
            Progress::Lost { host, message } => self
                .bar
                .suspend(|| super::complain(&format!("{host}: {message}"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_left_follows_from_the_pace_so_far() {
        let left = |done, total, ms| time_left(done, total, Duration::from_millis(ms));
        assert_eq!(left(25, 100, 10_000), Some(Duration::from_secs(30)));
        assert_eq!(
            [left(0, 100, 5000), left(7, 0, 5000), left(25, 100, 200)],
            [None; 3]
        );
    }
}

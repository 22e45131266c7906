use indicatif::{ProgressFinish, ProgressStyle};
use rdmatrix_coordinator::Progress;
use std::io::{self, Write};

/// On standard error. Where that is no terminal, there is a line for each phase instead.
pub struct ProgressBar {
    bar: indicatif::ProgressBar,
    phase: String,
    is_silent: bool,
}

impl ProgressBar {
    pub fn new() -> Self {
        Self::unless(false)
    }

    pub fn unless(is_silent: bool) -> Self {
        let style =
            ProgressStyle::with_template("{msg:18} [{bar:28}] {human_pos}/{human_len} {elapsed}")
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
            is_silent,
        }
    }

    pub fn show(&mut self, progress: &Progress<'_>) {
        match *progress {
            _ if self.is_silent => {}
            Progress::Step { phase, done, total } => {
                if self.phase != phase {
                    phase.clone_into(&mut self.phase);
                    self.bar.set_message(phase.to_owned());
                    if self.bar.is_hidden() {
                        let _ = writeln!(io::stderr(), "{phase}...");
                    }
                }
                self.bar.set_length(total.max(done) as u64);
                self.bar.set_position(done as u64);
            }
            Progress::Lost { host, message } => self
                .bar
                .suspend(|| super::complain(&format!("{host}: {message}"))),
        }
    }
}

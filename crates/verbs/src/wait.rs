//! Waits that end at a deadline, or when another thread says so.

use rdmatrix_proto::{Failure, Reason, Stage};
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use rustix::io::Errno;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

pub struct Cancel {
    flag: AtomicBool,
    wake: OwnedFd,
}

impl Cancel {
    pub fn new() -> Result<Self, Failure> {
        let wake = eventfd(0, EventfdFlags::CLOEXEC)
            .map_err(|error| Failure::errno(Stage::CreateQueue, error.raw_os_error()))?;
        Ok(Self {
            flag: AtomicBool::new(false),
            wake,
        })
    }

    /// Ends every wait on this, now and later.
    pub fn cancel(&self) {
        self.flag.store(true, Ordering::Relaxed);
        // Adding one to an eventfd fails only at its largest value, when it is readable anyway.
        let _ = rustix::io::write(&self.wake, &1u64.to_ne_bytes());
    }

    /// A wait whose failures are told as failures of `stage`.
    pub fn within(&self, time: Duration, stage: Stage) -> Wait<'_> {
        Wait {
            cancel: self,
            deadline: Instant::now() + time,
            stage,
        }
    }

    /// Sleeps, unless cancelled.
    pub fn pause(&self, time: Duration, stage: Stage) -> Result<(), Failure> {
        match self.within(time, stage).any_readable(&[]) {
            Err(failure) if failure.reason() != Reason::Timeout => Err(failure),
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Wait<'a> {
    cancel: &'a Cancel,
    deadline: Instant,
    pub stage: Stage,
}

impl Wait<'_> {
    /// Ends at `deadline`, if that is sooner.
    #[must_use]
    pub fn until(self, deadline: Instant) -> Self {
        Self {
            deadline: self.deadline.min(deadline),
            ..self
        }
    }

    /// The time left.
    pub fn check(&self) -> Result<Duration, Failure> {
        if self.cancel.flag.load(Ordering::Relaxed) {
            return Err(Failure::new(self.stage, Reason::Cancelled));
        }
        self.deadline
            .checked_duration_since(Instant::now())
            .ok_or(Failure::new(self.stage, Reason::Timeout))
    }

    /// The index of the first of `files` that can be read.
    pub fn any_readable(&self, files: &[BorrowedFd<'_>]) -> Result<usize, Failure> {
        let wake = self.cancel.wake.as_fd();
        let mut set: Vec<_> = files
            .iter()
            .chain([&wake])
            .map(|file| PollFd::from_borrowed_fd(*file, PollFlags::IN))
            .collect();
        loop {
            let left = Timespec::try_from(self.check()?).ok();
            match poll(&mut set, left.as_ref()) {
                Ok(_) | Err(Errno::INTR) => {}
                Err(error) => return Err(Failure::errno(self.stage, error.raw_os_error())),
            }
            if let Some(index) = set[..files.len()]
                .iter()
                .position(|file| !file.revents().is_empty())
            {
                return Ok(index);
            }
        }
    }
}

//! incidents.jsonl. It is all the state that a watch keeps, so no crash can set two files at odds.

use rdmatrix_diagnose::watch::{Change, FILE, Incidents, State};
use rdmatrix_text::{InputError, words};
use std::collections::VecDeque;
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// The file before it, and the incidents that were open when that was full.
const OLDER: &str = "incidents.1.jsonl";
const CARRIED: &str = "carried.jsonl";
const FULL_BYTES: u64 = 16 << 20;
/// While the disk is full, older lines than these are lost.
const MOST_UNWRITTEN: usize = 2000;

pub(super) struct Log {
    folder: PathBuf,
    unwritten: VecDeque<String>,
    /// Then the file alone no longer says what is open.
    has_lost_lines: bool,
    full_bytes: u64,
    _lock: File,
}

fn line_of(change: &Change) -> String {
    serde_json::to_string(change).expect("every key is text") + "\n"
}

/// Gives the length of its whole lines. A crash may have cut the last one short.
fn replay(path: &Path, incidents: &mut Incidents) -> Result<Option<u64>, InputError> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read.map_err(|error| InputError::new(error).in_file(path))?,
    };
    let whole = bytes
        .iter()
        .rposition(|byte| *byte == b'\n')
        .map_or(0, |last| last + 1);
    for (number, line) in (1..).zip(bytes[..whole].split(|byte| *byte == b'\n')) {
        if !line.trim_ascii().is_empty() {
            let wrong = |error| {
                InputError::new(format!(
                    "this is no line of a watch ({error}); mend it, or move the file away"
                ))
                .on_line(number)
                .in_file(path)
            };
            incidents.replay(serde_json::from_slice(line).map_err(wrong)?);
        }
    }
    Ok(Some(whole as u64))
}

impl Log {
    pub fn open(folder: &Path) -> Result<(Self, Incidents), InputError> {
        let unusable = |error| {
            InputError::new(format!("cannot be the watch's folder: {error}")).in_file(folder)
        };
        let lock = fs::create_dir_all(folder)
            .and_then(|()| File::open(folder))
            .map_err(unusable)?;
        if matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
            return Err(InputError::new("another watch is using this folder").in_file(folder));
        }
        if folder.join("journal").exists() {
            return Err(InputError::new("this folder holds a run, whose lists of hosts a watch would overwrite; give another --out").in_file(folder));
        }
        let mut incidents = Incidents::default();
        replay(&folder.join(CARRIED), &mut incidents)?;
        let whole = replay(&folder.join(FILE), &mut incidents)?;
        let file = OpenOptions::new()
            .append(true)
            .create(true)
            .open(folder.join(FILE));
        file.and_then(|file| file.set_len(whole.unwrap_or(0)))
            .map_err(unusable)?;
        let log = Self {
            folder: folder.to_owned(),
            unwritten: VecDeque::new(),
            has_lost_lines: false,
            full_bytes: FULL_BYTES,
            _lock: lock,
        };
        Ok((log, incidents))
    }

    /// Gives the file's length. It opens the file anew each time, so that another program may move it away.
    fn write_lines(&mut self) -> io::Result<u64> {
        let mut file = OpenOptions::new()
            .append(true)
            .create(true)
            .open(self.folder.join(FILE))?;
        let (before, lines) = (
            file.metadata()?.len(),
            self.unwritten.make_contiguous().concat(),
        );
        if let Err(error) = file
            .write_all(lines.as_bytes())
            .and_then(|()| file.sync_data())
        {
            let _ = file.set_len(before);
            return Err(error);
        }
        self.unwritten.clear();
        Ok(before + lines.len() as u64)
    }

    /// A crash between the two steps leaves both files with the same last word on each incident.
    fn begin_new_file(&mut self, incidents: &Incidents) -> io::Result<()> {
        crate::write_file(&self.folder, CARRIED, |output| {
            for incident in incidents.open.iter().cloned() {
                let time = words::timestamp(incident.tracking.opened_ms / 1000);
                output.write_all(
                    line_of(&Change {
                        state: State::Open,
                        time,
                        incident,
                    })
                    .as_bytes(),
                )?;
            }
            output.flush().and_then(|()| output.get_ref().sync_data())
        })?;
        fs::rename(self.folder.join(FILE), self.folder.join(OLDER))?;
        self.has_lost_lines = false;
        File::create(self.folder.join(FILE)).map(drop)
    }

    /// `incidents` are as these changes have left them. What cannot be written now is tried again next time.
    pub fn append(&mut self, changes: &[Change], incidents: &Incidents) -> io::Result<()> {
        self.unwritten.extend(changes.iter().map(line_of));
        let excess = self.unwritten.len().saturating_sub(MOST_UNWRITTEN);
        self.has_lost_lines |= self.unwritten.drain(..excess).count() > 0;
        if self.unwritten.is_empty() && !self.has_lost_lines {
            return Ok(());
        }
        let path = self.folder.join(FILE);
        let length = self.write_lines().map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("cannot write {}: {error}", path.display()),
            )
        })?;
        if length >= self.full_bytes || self.has_lost_lines {
            self.begin_new_file(incidents)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(state: &str, id: &str) -> Change {
        let line = serde_json::json!({
            "state": state, "time": "2027-01-01T00:00:00Z", "id": id, "cause": "loss", "severity": "error", "scope": "port",
            "direction": "in", "summary": "", "hosts": [], "ports": [], "switches": [], "links": [], "evidence": [],
            "next_steps": [], "outages": [],
        });
        serde_json::from_value(line).unwrap()
    }

    fn record(log: &mut Log, incidents: &mut Incidents, state: &str, id: &str) -> io::Result<()> {
        incidents.replay(change(state, id));
        log.append(&[change(state, id)], incidents)
    }

    fn open_ids(folder: &Path) -> Vec<String> {
        Log::open(folder)
            .unwrap()
            .1
            .open
            .into_iter()
            .map(|own| own.id)
            .collect()
    }

    #[test]
    fn the_disk_is_bounded_and_an_old_incident_is_still_open() {
        let folder = tempfile::tempdir().unwrap();
        let (mut log, mut incidents) = Log::open(folder.path()).unwrap();
        log.full_bytes = 2000;
        record(&mut log, &mut incidents, "open", "old").unwrap();
        for state in ["open", "closed"].repeat(50) {
            record(&mut log, &mut incidents, state, "busy").unwrap();
        }
        drop(log);
        let files = fs::read_dir(folder.path()).unwrap();
        assert!(
            files
                .map(|file| file.unwrap().metadata().unwrap().len())
                .sum::<u64>()
                < 6000
        );
        assert_eq!(open_ids(folder.path()), ["old"]);
    }

    #[test]
    fn half_a_line_is_dropped_and_the_next_begins_afresh() {
        let folder = tempfile::tempdir().unwrap();
        let torn = line_of(&change("open", "whole")) + &line_of(&change("open", "torn"))[..40];
        fs::write(folder.path().join(FILE), torn).unwrap();
        let (mut log, mut incidents) = Log::open(folder.path()).unwrap();
        record(&mut log, &mut incidents, "open", "next").unwrap();
        drop(log);
        assert_eq!(open_ids(folder.path()), ["whole", "next"]);
    }

    #[test]
    fn what_a_full_disk_refuses_is_written_later() {
        let folder = tempfile::tempdir().unwrap();
        let (mut log, mut incidents) = Log::open(folder.path()).unwrap();
        let path = folder.path().join(FILE);
        fs::remove_file(&path).unwrap();
        std::os::unix::fs::symlink("/dev/full", &path).unwrap();
        let error = record(&mut log, &mut incidents, "open", "first").unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::StorageFull);
        fs::remove_file(&path).unwrap();
        log.append(&[], &incidents).unwrap();
        drop(log);
        assert_eq!(open_ids(folder.path()), ["first"]);
    }
}

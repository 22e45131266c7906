//! The append-only file of a run's records.
//!
//! It opens with a magic line and the format version. Each record follows as its length, a checksum
//! of that length, a checksum of the message, and the message. The length has its own checksum so that
//! damage to it is not taken for a torn end, which would silently drop all that follows.

use crate::Error;
use prost::Message;
use rdmatrix_proto::record::Entry;
use rdmatrix_proto::{Header, Record};
use rdmatrix_run::Run;
use rdmatrix_text::InputError;
use sha2::{Digest, Sha256};
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

pub const FILE: &str = "journal";
/// The format that is written. All earlier ones are read.
pub const FORMAT: u32 = 3;
const MAGIC: &[u8; 17] = b"rdmatrix journal\n";

fn frame(record: &Record, into: &mut Vec<u8>) {
    let start = into.len();
    into.resize(start + 12, 0);
    record.encode(into).expect("a Vec has room");
    let length = ((into.len() - start - 12) as u32).to_le_bytes();
    let head = [
        length,
        crc32fast::hash(&length).to_le_bytes(),
        crc32fast::hash(&into[start + 12..]).to_le_bytes(),
    ];
    into[start..start + 12].copy_from_slice(head.as_flattened());
}

/// Fills `into` with up to `count` bytes, and says whether all were there.
fn take(input: &mut impl Read, count: u64, into: &mut Vec<u8>) -> io::Result<bool> {
    into.clear();
    Ok(input.take(count).read_to_end(into)? as u64 == count)
}

fn word(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
}

/// The next record and its size, or `None` at the end, torn or not.
fn next_record(
    input: &mut impl BufRead,
    message: &mut Vec<u8>,
) -> io::Result<Option<(Record, u64)>> {
    if !take(input, 12, message)? {
        return Ok(None);
    }
    let (length, checksum) = (word(message, 0), word(message, 8));
    if crc32fast::hash(&message[..4]) == word(message, 4) {
        if !take(input, length.into(), message)? {
            return Ok(None);
        }
        if crc32fast::hash(message) == checksum {
            return Ok(Some((
                Record::decode(message.as_slice())?,
                12 + u64::from(length),
            )));
        }
    }
    // After a crash, a file system may leave zeros where the last writes should be.
    let ends_in_zeros =
        message.last() == Some(&0) && input.bytes().all(|byte| byte.is_ok_and(|byte| byte == 0));
    if ends_in_zeros {
        Ok(None)
    } else {
        Err(io::Error::other("a checksum does not match"))
    }
}

/// The run in a journal's bytes, and how many of them are whole records.
pub fn parse(mut input: impl BufRead) -> Result<(Run, u64), InputError> {
    let mut bytes = Vec::new();
    let is_whole = take(&mut input, MAGIC.len() as u64 + 4, &mut bytes).map_err(InputError::new)?;
    let incomplete = || {
        InputError::new(
            "its header is incomplete, so the run never began; start it again in an empty folder",
        )
    };
    if !MAGIC.starts_with(&bytes[..bytes.len().min(MAGIC.len())]) {
        return Err(InputError::new("this is not a journal of rdmatrix"));
    }
    match is_whole
        .then(|| word(&bytes, MAGIC.len()))
        .ok_or_else(incomplete)?
    {
        1..=FORMAT => {}
        0 => return Err(InputError::new("damaged in its header")),
        newer => {
            return Err(InputError::new(format!(
                "it has format {newer}, and this release reads up to {FORMAT}: use a newer rdmatrix"
            )));
        }
    }
    let (mut run, mut length) = (None::<Run>, bytes.len() as u64);
    loop {
        let damaged = |error: &dyn std::fmt::Display| {
            InputError::new(format!("damaged at byte {length}: {error}"))
        };
        let Some((record, size)) =
            next_record(&mut input, &mut bytes).map_err(|error| damaged(&error))?
        else {
            break;
        };
        match (&mut run, record.entry) {
            (None, Some(Entry::Header(header))) => {
                run = Some(Run::new(header).map_err(|error| damaged(&error))?)
            }
            (Some(run), Some(entry)) => run.apply(entry).map_err(|error| damaged(&error))?,
            _ => return Err(damaged(&"a record of an unknown kind")),
        }
        length += size;
    }
    Ok((run.ok_or_else(incomplete)?, length))
}

fn open(folder: &Path, options: &OpenOptions) -> Result<(File, PathBuf), InputError> {
    let path = folder.join(FILE);
    let file = options.open(&path).map_err(|error| {
        InputError::new(format!("no run can be opened here: {error}")).in_file(&path)
    })?;
    Ok((file, path))
}

pub fn read(folder: &Path) -> Result<Run, InputError> {
    if !folder.join(FILE).exists() {
        refuse_folder_of_watch(folder)?;
    }
    let (file, path) = open(folder, OpenOptions::new().read(true))?;
    let (mut run, _) =
        parse(BufReader::with_capacity(1 << 20, file)).map_err(|error| error.in_file(&path))?;
    let sha256 = sha256(&path).map_err(|error| InputError::new(error).in_file(&path))?;
    run.journal_sha256 = Some(sha256);
    Ok(run)
}

/// A run's lists of hosts would replace those that a drain script reads.
pub fn refuse_folder_of_watch(folder: &Path) -> Result<(), InputError> {
    if folder.join(rdmatrix_diagnose::watch::FILE).exists() {
        return Err(
            InputError::new("this is the folder of a watch, and not of a run").in_file(folder),
        );
    }
    Ok(())
}

/// As `sha256sum` prints it.
pub fn sha256(path: &Path) -> io::Result<String> {
    let (mut input, mut hash) = (
        BufReader::with_capacity(1 << 20, File::open(path)?),
        Sha256::new(),
    );
    loop {
        let bytes = input.fill_buf()?;
        if bytes.is_empty() {
            return Ok(hash
                .finalize()
                .iter()
                .map(|byte| format!("{byte:02x}"))
                .collect());
        }
        hash.update(bytes);
        let count = bytes.len();
        input.consume(count);
    }
}

const RESUME: &str = "What was written is kept; finish the run with --resume";
const START_AGAIN: &str = "Nothing is kept; make room, and give the command again";

pub struct Journal {
    file: File,
    path: PathBuf,
    length: u64,
    buffer: Vec<u8>,
    /// What the user can do after a write has failed.
    advice: &'static str,
}

fn lock(file: &File, folder: &Path) -> Result<(), InputError> {
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            Err(InputError::new("another rdmatrix is writing this run").in_file(folder))
        }
        // Some network file systems have no locks. There, `write` notices a second writer.
        _ => Ok(()),
    }
}

impl Journal {
    pub fn create(folder: &Path, header: &Header) -> Result<Self, Error> {
        refuse_folder_of_watch(folder)?;
        let path = folder.join(FILE);
        let created = fs::create_dir_all(folder)
            .and_then(|()| OpenOptions::new().append(true).create_new(true).open(&path));
        let file = created.map_err(|error| match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Error::WriteJournal {
                path: path.clone(),
                source: error,
                advice: "Make room, and give the command again",
            },
            _ if path.exists() => InputError::new(
                "this folder already holds a run; finish it with --resume, or give another --out",
            )
            .in_file(folder)
            .into(),
            _ => InputError::new(format!("cannot be the run's folder: {error}"))
                .in_file(folder)
                .into(),
        })?;
        lock(&file, folder)?;
        let first = Record {
            entry: Some(Entry::Header(header.clone())),
        };
        let is_measured =
            header.merge.is_none() && header.settings.iter().all(|own| own.import.is_none());
        let mut journal = Self {
            file,
            path,
            length: 0,
            buffer: [MAGIC.as_slice(), &FORMAT.to_le_bytes()].concat(),
            advice: START_AGAIN,
        };
        let begun = journal.append(&first).and_then(|()| journal.sync());
        if begun.is_err() {
            // Half a header would only block the folder.
            let _ = fs::remove_file(&journal.path);
        }
        if is_measured {
            journal.advice = RESUME;
        }
        begun.map(|()| journal)
    }

    /// Opens a run to go on with, and drops a torn last record.
    pub fn reopen(folder: &Path) -> Result<(Self, Run), Error> {
        let (file, path) = open(folder, OpenOptions::new().read(true).append(true))?;
        lock(&file, folder)?;
        let (run, length) = parse(BufReader::with_capacity(1 << 20, &file))
            .map_err(|error| error.in_file(&path))?;
        let journal = Self {
            file,
            path,
            length,
            buffer: Vec::new(),
            advice: RESUME,
        };
        journal
            .file
            .set_len(length)
            .map_err(|error| journal.failed(error))?;
        Ok((journal, run))
    }

    fn failed(&self, source: io::Error) -> Error {
        Error::WriteJournal {
            path: self.path.clone(),
            source,
            advice: self.advice,
        }
    }

    fn write(&mut self) -> io::Result<()> {
        if self.file.metadata()?.len() != self.length {
            return Err(io::Error::other("another process has changed it"));
        }
        self.file.write_all(&self.buffer)?;
        self.length += self.buffer.len() as u64;
        Ok(())
    }

    /// An earlier release would misread what is added to its run from here on.
    pub(crate) fn take_current_format(&self) -> Result<(), Error> {
        // A file that is open for appending takes no write elsewhere.
        let file = OpenOptions::new().write(true).open(&self.path);
        file.and_then(|file| file.write_all_at(&FORMAT.to_le_bytes(), MAGIC.len() as u64))
            .map_err(|error| self.failed(error))
    }

    /// For a journal that is of no use unless it is whole.
    pub(crate) fn remove(self) {
        let _ = fs::remove_file(&self.path);
    }

    pub fn append(&mut self, record: &Record) -> Result<(), Error> {
        frame(record, &mut self.buffer);
        let written = self.write();
        self.buffer.clear();
        written.map_err(|error| self.failed(error))
    }

    pub(crate) fn sha256(&self) -> Result<String, Error> {
        sha256(&self.path).map_err(|source| Error::ReadJournal {
            path: self.path.clone(),
            source,
        })
    }

    pub fn sync(&self) -> Result<(), Error> {
        self.file.sync_data().map_err(|error| self.failed(error))
    }
}

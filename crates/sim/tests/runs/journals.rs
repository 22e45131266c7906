//! Coordinators that die, and journals that are torn or damaged.

use crate::harness::{HOURS, drive, settings, simulator};
use crate::{judged, scenario, told};
use prost::Message;
use rdmatrix_coordinator::{Recorder, journal};
use rdmatrix_diagnose::{Status, Verdict};
use rdmatrix_proto::{Pass, Record, record::Entry};
use std::{collections::HashSet, fs, path::Path, time::Duration};

const HEAD: usize = 21;

fn stored(scenario: &str, folder: &Path, limit: Duration) -> Vec<u8> {
    drive(
        &mut Recorder::create(Some(folder), settings(scenario)).unwrap(),
        limit,
        simulator,
    );
    fs::read(folder.join(journal::FILE)).unwrap()
}

/// The bytes before the first record, and each record's message.
pub fn split(journal: &[u8]) -> (&[u8], Vec<&[u8]>) {
    let (mut rest, mut records) = (&journal[HEAD..], Vec::new());
    while let Some(length) = rest.first_chunk() {
        let (record, after) = rest[12..].split_at(u32::from_le_bytes(*length) as usize);
        records.push(record);
        rest = after;
    }
    (&journal[..HEAD], records)
}

/// Checks that no cell was measured twice, and gives how many results there are.
fn results(folder: &Path) -> usize {
    let (bytes, mut seen) = (
        fs::read(folder.join(journal::FILE)).unwrap(),
        HashSet::new(),
    );
    for record in split(&bytes).1 {
        if let Some(Entry::Results(rows)) = Record::decode(record).unwrap().entry {
            let mut cells = rows.sources.iter().zip(&rows.destinations);
            assert!(
                rows.pass() != Pass::First || cells.all(|(a, b)| seen.insert((rows.probe, *a, *b))),
                "a cell was measured twice"
            );
        }
    }
    seen.len()
}

#[test]
fn a_journal_cut_at_any_byte_resumes_or_says_why_not() {
    let folder = tempfile::tempdir_in("/dev/shm").unwrap();
    let whole = stored("hosts = 'a,b'", folder.path(), HOURS);
    let header_end =
        HEAD + 12 + u32::from_le_bytes(whole[HEAD..HEAD + 4].try_into().unwrap()) as usize;
    for end in 0..whole.len() {
        fs::write(folder.path().join(journal::FILE), &whole[..end]).unwrap();
        match Recorder::resume(folder.path()) {
            Err(error) => assert!(
                end < header_end && error.to_string().contains("header is incomplete"),
                "cut at {end}: {error}"
            ),
            Ok(mut recorder) => {
                assert_eq!(
                    judged(recorder.run()).verdict,
                    Verdict::Incomplete,
                    "cut at {end}"
                );
                drive(&mut recorder, HOURS, simulator);
                assert_eq!(
                    (
                        judged(&journal::read(folder.path()).unwrap()).verdict,
                        results(folder.path())
                    ),
                    (Verdict::Pass, 6),
                    "cut at {end}"
                );
            }
        }
    }
}

#[test]
fn damage_anywhere_is_never_read_as_success() {
    let folder = tempfile::tempdir().unwrap();
    let whole = stored("hosts = 'a,b'", folder.path(), HOURS);
    for at in 0..whole.len() {
        let mut bytes = whole.clone();
        bytes[at] ^= 0x10;
        match journal::parse(bytes.as_slice()) {
            Err(error) => {
                assert!(
                    at < HEAD || error.to_string().starts_with("damaged at byte"),
                    "byte {at}: {error}"
                )
            }
            Ok((run, _)) => {
                assert!(
                    at >= whole.len() - 14 && judged(&run).verdict == Verdict::Incomplete,
                    "byte {at}"
                )
            }
        }
    }
    let newer = [
        &whole[..HEAD - 4],
        &(journal::FORMAT + 1).to_le_bytes(),
        &whole[HEAD..],
    ]
    .concat();
    assert!(
        journal::parse(newer.as_slice())
            .is_err_and(|error| error.to_string().contains("use a newer rdmatrix"))
    );
    let zeroed = [&whole[..whole.len() / 2], &[0; 4096]].concat();
    assert!(
        journal::parse(zeroed.as_slice()).is_ok_and(|(run, _)| !run.finished),
        "zeros at the end are a torn write"
    );
}

#[test]
fn killing_coordinator_and_agents_at_random_loses_nothing() {
    for seed in 0..20 {
        let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(seed));
        let crash = format!(
            "kind = 'crash', hosts = 'n2', at = '{}ms', lasts = '50ms'",
            random.u32(1..600)
        );
        let faulty = scenario(
            "hosts = 'n[1-9]'\nrails = 2",
            &[
                &crash,
                "kind = 'drop-cm', hosts = 'n7', peers = 'n8', rail = 1, direction = 'out'",
            ],
        );
        let mut bytes = stored(
            &faulty,
            folder.path(),
            Duration::from_millis(random.u64(..900)),
        );
        for limit in [
            Duration::from_millis(random.u64(..700)),
            Duration::from_millis(random.u64(..700)),
            HOURS,
        ] {
            bytes.truncate(
                bytes
                    .len()
                    .saturating_sub(random.usize(14..300))
                    .max(HEAD + 12 + faulty.len() + 80),
            );
            fs::write(folder.path().join(journal::FILE), bytes).unwrap();
            drive(
                &mut Recorder::resume(folder.path()).unwrap(),
                limit,
                simulator,
            );
            bytes = fs::read(folder.path().join(journal::FILE)).unwrap();
        }
        let run = journal::read(folder.path()).unwrap();
        let assessment = judged(&run);
        assert_eq!(
            (
                results(folder.path()),
                assessment.grades.count(Status::Pass)
            ),
            (3 * 144, 143),
            "seed {seed}: {:?}",
            told(&assessment)
        );
    }
}

#[test]
fn a_host_that_did_not_start_is_measured_on_resuming() {
    let folder = tempfile::tempdir().unwrap();
    stored(
        &scenario(
            "hosts = 'n[1-5]'\nrails = 2",
            &["kind = 'no-start', hosts = 'n2'"],
        ),
        folder.path(),
        HOURS,
    );
    let mut recorder = Recorder::resume(folder.path()).unwrap();
    drive(&mut recorder, HOURS, |_| {
        simulator(&settings("hosts = 'n[1-5]'\nrails = 2"))
    });
    let assessment = judged(recorder.run());
    assert_eq!(
        (
            assessment.verdict,
            assessment.grades.count(Status::Pass),
            told(&assessment).len()
        ),
        (Verdict::Pass, 40, 0)
    );
}

#[test]
fn two_coordinators_cannot_write_one_folder() {
    let folder = tempfile::tempdir().unwrap();
    let _first = Recorder::create(Some(folder.path()), settings("hosts = 'a,b'")).unwrap();
    assert!(
        Recorder::resume(folder.path())
            .is_err_and(|error| error.to_string().contains("another rdmatrix"))
    );
}

#[test]
fn a_late_host_with_more_ports_than_the_plan_does_not_pass() {
    let folder = tempfile::tempdir().unwrap();
    let fleet = "hosts = 'n[1-7]'\nrails = 2\nhardware = [{ hosts = 'n[1-5]', model = 'small' }, { hosts = 'n[1-5]', rail = 1, state = 'missing' }]";
    stored(
        &scenario(fleet, &["kind = 'no-start', hosts = 'n[6-7]'"]),
        folder.path(),
        HOURS,
    );
    let mut recorder = Recorder::resume(folder.path()).unwrap();
    drive(&mut recorder, HOURS, |_| simulator(&settings(fleet)));
    assert_eq!(judged(recorder.run()).verdict, Verdict::Incomplete);
}

#[test]
fn a_resumed_run_in_which_no_agent_had_started_is_planned_again() {
    let (folder, top) = (tempfile::tempdir().unwrap(), "hosts = 'n[1-5]'\nrails = 3");
    stored(
        &scenario(top, &["kind = 'no-start', hosts = 'n[1-5]'"]),
        folder.path(),
        HOURS,
    );
    drive(&mut Recorder::resume(folder.path()).unwrap(), HOURS, |_| {
        simulator(&settings(top))
    });
    let run = journal::read(folder.path()).unwrap();
    assert_eq!((judged(&run).verdict, run.cells.len()), (Verdict::Pass, 60));
}

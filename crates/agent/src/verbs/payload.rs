//! The layout of a link's buffer, and bytes that only one attempt can have written.

use crate::Outcome;
use rdmatrix_verbs::Memory;
use std::ops::Range;

/// Takes the small write.
pub const SMALL: Range<usize> = 0..64;
/// The destination's proof of who it is, which the source reads.
pub const PROOF: Range<usize> = 64..128;
/// How many sends the destination has made room for since it opened, which the source reads.
pub const CREDIT: Range<usize> = 128..136;

/// How many turns may be on their way over a link.
pub const TURNS: u32 = 64;

/// Takes one of them.
pub fn turn(slot: u64) -> Range<usize> {
    let start = 256 + 8 * slot as usize;
    start..start + 8
}

/// Takes large messages. It starts on a page, as perftest's do.
pub fn body(size: u32) -> Range<usize> {
    4096..4096 + size as usize
}

fn pattern(nonce: u64, part: &Range<usize>) -> Vec<u8> {
    let mut bytes = vec![0; part.len()];
    fastrand::Rng::with_seed(nonce ^ (part.start as u64).rotate_right(16)).fill(&mut bytes);
    bytes
}

pub fn fill(buffer: &mut dyn Memory, part: Range<usize>, nonce: u64) -> Outcome<()> {
    buffer.write(part.start, &pattern(nonce, &part))
}

/// Leaves the first bytes wrong, so that even a message of two bytes cannot verify by chance.
pub fn spoil(buffer: &mut dyn Memory, part: Range<usize>, nonce: u64) -> Outcome<()> {
    let head = part.start..part.end.min(part.start + 64);
    let wrong: Vec<u8> = pattern(nonce, &head).iter().map(|byte| !byte).collect();
    buffer.write(head.start, &wrong)
}

pub fn holds(buffer: &dyn Memory, part: Range<usize>, nonce: u64) -> Outcome<bool> {
    Ok(buffer.read(part.clone())? == pattern(nonce, &part))
}

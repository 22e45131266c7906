//! The measurements of one pair in depth.

use crate::{PortId, matrix::Fault};
use rdmatrix_proto::{Reading, Spec};

/// What a measurement varies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Series {
    /// Nothing: the probe as a run makes it.
    Basic,
    ByCm,
    /// Both directions at once.
    Duplex,
    Size,
    Depth,
    QueuePairs,
    /// Host memory at one end, or at both, in a study of GPU memory.
    Memory,
}

impl Series {
    pub fn name(self) -> &'static str {
        match self {
            Self::Basic => "alone",
            Self::ByCm => "rdma_cm",
            Self::Duplex => "both-ways",
            Self::Size => "size",
            Self::Depth => "depth",
            Self::QueuePairs => "queue-pairs",
            Self::Memory => "memory",
        }
    }
}

pub struct Point {
    pub series: Series,
    /// From the second port to the first.
    pub reverse: bool,
    pub spec: Spec,
    /// `None` if an agent was lost.
    pub result: Option<Result<Reading, Fault>>,
}

impl Point {
    pub fn value(&self) -> Option<f64> {
        Some(self.result?.ok()?.value.into())
    }
}

pub struct Study {
    pub ports: [PortId; 2],
    pub points: Vec<Point>,
    pub finished: bool,
}

impl Study {
    /// The source and the destination.
    pub fn ends(&self, reverse: bool) -> [PortId; 2] {
        let [first, second] = self.ports;
        if reverse {
            [second, first]
        } else {
            [first, second]
        }
    }
}

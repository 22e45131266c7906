//! The fixed names that the files and the policy use.

use rdmatrix_run::PortId;

macro_rules! named {
    ($(#[$doc:meta])* $kind:ident { $($variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        pub enum $kind { $(#[serde(rename = $name)] $variant,)* }

        impl $kind {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}
pub(crate) use named;

named! {
    /// What kind of thing is suspect.
    Scope { Switch = "switch", Group = "group", Host = "host", Port = "port", Path = "path",
        Link = "link", }
}

named! {
    /// As seen from the suspect. A path or group that fails one way is `out`, from its first end.
    Direction { In = "in", Out = "out", Both = "both", }
}

impl Severity {
    pub(crate) fn error_if(is_error: bool) -> Self {
        if is_error { Self::Error } else { Self::Warning }
    }

    pub(crate) fn warning_if(is_warning: bool) -> Self {
        if is_warning {
            Self::Warning
        } else {
            Self::Note
        }
    }
}

impl Direction {
    pub(crate) fn opposite(self) -> Self {
        match self {
            Self::In => Self::Out,
            Self::Out => Self::In,
            Self::Both => Self::Both,
        }
    }

    /// Whether a payload from one port to another passes `port` in this direction.
    pub(crate) fn carries(self, port: PortId, (from, to): (PortId, PortId)) -> bool {
        (port == from && self != Self::In) || (port == to && self != Self::Out)
    }
}

named! {
    /// An error fails the run.
    Severity { Error = "error", Warning = "warning", Note = "note", }
}

named! {
    /// docs/causes.md explains each. Later releases may add more.
    Cause {
        RdmaDropped = "rdma-dropped",
        Unreachable = "unreachable",
        PartialPath = "partial-path",
        PathMtu = "path-mtu",
        MtuMismatch = "mtu-mismatch",
        CmBlocked = "cm-blocked",
        Gid = "gid",
        Pkey = "pkey",
        Slow = "slow",
        Loss = "loss",
        Flaky = "flaky",
        LinkDown = "link-down",
        MissingPort = "missing-port",
        Miscabled = "miscabled",
        Memlock = "memlock",
        AgentLost = "agent-lost",
        NoVerbs = "no-verbs",
        Firmware = "firmware",
        Configuration = "configuration",
        Counters = "counters",
        Incast = "incast",
        Policy = "policy",
        Unknown = "unknown",
        TrafficClass = "traffic-class",
        DuplicateAddress = "duplicate-address",
        Neighbour = "neighbour",
        Oversubscribed = "oversubscribed",
        GpuDirect = "gpu-direct",
        LinkErrors = "link-errors",
        Flapping = "flapping",
        Pause = "pause",
    }
}

impl Cause {
    /// Whether packets may fail to arrive for it. Otherwise they are only late, or were never sent.
    pub(crate) fn stops_packets(self) -> bool {
        !matches!(
            self,
            Self::Slow
                | Self::CmBlocked
                | Self::GpuDirect
                | Self::Policy
                | Self::Incast
                | Self::Oversubscribed
        )
    }
}

//! A link, as the output files give it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::fmt;

/// One end of a cable. What is not known is null.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct End {
    /// A host's or a switch's name.
    pub node: Option<String>,
    /// A switch's port, such as `17`, or a host's, such as `mlx5_0:1`.
    pub port: Option<String>,
    /// A GUID, a hardware address, or the IP address that a router answered from.
    pub address: Option<String>,
    /// Where the cabling plan has this end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rack: Option<String>,
    /// What the cabling plan says is written on the cable.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
}

/// One direction of one cable.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Link {
    pub from: End,
    pub to: End,
}

impl Link {
    /// The same for both directions of a cable.
    #[must_use]
    pub fn undirected(&self) -> Self {
        self.clone().min(self.clone().reversed())
    }
    #[must_use]
    pub fn reversed(self) -> Self {
        Self {
            from: self.to,
            to: self.from,
        }
    }
}

/// The alternate form adds the rack.
impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.node, &self.port, &self.address) {
            (Some(node), Some(port), _) => write!(f, "{node} port {port}")?,
            (Some(node), None, Some(address)) => write!(f, "{node} ({address})")?,
            (Some(node), None, None) => f.write_str(node)?,
            (None, _, Some(address)) => f.write_str(address)?,
            (None, _, None) => f.write_str("an unknown switch")?,
        }
        match &self.rack {
            Some(rack) if f.alternate() => write!(f, " (rack {rack})"),
            _ => Ok(()),
        }
    }
}

/// The alternate form adds the racks and the label.
impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !f.alternate() {
            return write!(f, "{} to {}", self.from, self.to);
        }
        write!(f, "{:#} to {:#}", self.from, self.to)?;
        match &self.from.label {
            Some(label) => write!(f, ", labelled {label}"),
            None => Ok(()),
        }
    }
}

use rdmatrix_core::topology::{Format, Topology};
use rdmatrix_proto::{Address, Gid, PortFacts};

const FULL: &str = include_str!("../../../../tests/fixtures/ibnetdiscover.out");
const PORTS: &str = include_str!("../../../../tests/fixtures/ibnetdiscover-p.out");

fn leaf(topology: &Topology, host: &str, guid: u64) -> Option<String> {
    let gids = vec![Gid { address: Some(Address { high: 0xfe80 << 48, low: guid }), ..Gid::default() }];
    let port = PortFacts { device: "mlx5_0".to_owned(), lid: Some(1), gids, ..PortFacts::default() };
    topology.leaf_of(host, Some(&port)).map(|leaf| topology.switches[leaf].name.clone())
}

#[test]
fn both_forms_of_ibnetdiscover_give_one_fabric() {
    for (text, format) in [(FULL, Format::Ibnetdiscover), (PORTS, Format::IbnetdiscoverPorts)] {
        let topology = Topology::parse(&text.replace('\n', "\r\n")).unwrap();
        let mut levels: Vec<_> = topology
            .switches
            .iter()
            .map(|switch| (switch.name.as_str(), switch.level, switch.children.len()))
            .collect();
        levels.sort_unstable();
        assert_eq!(
            (topology.format, levels),
            (format, vec![("leaf-a", 0, 0), ("leaf-b", 0, 0), ("spine", 1, 2)])
        );
        assert_eq!(leaf(&topology, "described-as-localhost", 0xb2).as_deref(), Some("leaf-b"));
        assert_eq!(
            leaf(&topology, "n1", 0xb2).as_deref(),
            Some("leaf-b"),
            "a GUID is believed before a name"
        );
        assert_eq!(leaf(&topology, "ops@N1.example.org", 0).as_deref(), Some("leaf-a"));
        assert_eq!(leaf(&topology, "other", 0), None);
    }
}

#[test]
fn slurm_trees_and_blocks_are_read() {
    let tree = Topology::parse("# two levels\nswitchname=top Switches=s[1-2]\nSwitchName=s1 Nodes=n[1-2]\nSwitchName=s2 \\\n Nodes=n3 LinkSpeed=9\n").unwrap();
    assert_eq!(tree.switches.iter().map(|switch| switch.level).collect::<Vec<_>>(), [1, 0, 0]);
    assert_eq!(leaf(&tree, "n3", 0).as_deref(), Some("s2"));
    let blocks =
        Topology::parse("BlockName=b1 Nodes=n[1-2]\nBlockName=b2 Nodes=n[3-4]\nBlockSizes=2,4\n").unwrap();
    assert_eq!((blocks.format, blocks.switches.len()), (Format::SlurmBlock, 2));
}

#[test]
fn a_foreign_or_broken_file_gets_its_line() {
    for (text, line) in [
        ("\n{\"switches\": []}", 2),
        ("SwitchName=a Nodes=n1\nSwitchName=b Nodes=n[2-", 2),
        ("SwitchName=a Nodes=n1\nSwitchName=b", 2),
        ("SwitchName=top Switches=s[1-2]\nSwitchName=s1 Nodes=n1", 1),
        ("SwitchName=a Switches=b\nSwitchName=b Switches=a", 1),
        (&PORTS[..PORTS.len() - 12], PORTS.lines().count()),
    ] {
        let error = Topology::parse(text).unwrap_err().to_string();
        assert!(error.starts_with(&format!("line {line}: ")), "{text}: {error}");
    }
}

#[test]
fn a_full_listing_that_is_cut_short_is_refused() {
    let last_line = FULL.trim_end().rfind('\n').unwrap();
    for end in 0..last_line {
        assert!(
            Topology::parse(&FULL[..end]).is_err_and(|error| error.to_string().starts_with("line ")),
            "cut at {end}"
        );
    }
}

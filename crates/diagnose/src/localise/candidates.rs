//! The suspects that the good cells do not contradict, each with its bad cells in order.

use super::{Evidence, Lead, Mark, Outpaced, Part, Suspect};
use crate::Direction;
use petgraph::unionfind::UnionFind;
use rdmatrix_core::topology::Topology;
use rdmatrix_core::{CellId, PortId, RailId, Run};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Default)]
struct Tally {
    /// Indexed by `Mark`.
    counts: [usize; 4],
    cells: Vec<CellId>,
}

impl Tally {
    fn add(&mut self, mark: Mark, cell: Option<CellId>) {
        self.counts[mark as usize] += 1;
        self.cells.extend(cell.filter(|_| matches!(mark, Mark::Bad | Mark::Low)));
    }

    fn is_pure(counts: [usize; 4], purity: f64) -> bool {
        let [bad, low, recovered, good] = counts.map(|count| count as f64);
        bad >= 2.0
            && bad + low >= purity * (bad + low + recovered + good)
            && bad >= purity * (bad + recovered)
    }
}

fn candidate<'a>(
    evidence: &Evidence<'_>,
    suspect: Suspect,
    direction: Direction,
    parts: impl Iterator<Item = &'a Tally> + Clone,
) -> Option<Lead> {
    let counts =
        parts.clone().fold([0; 4], |sum, part| std::array::from_fn(|mark| sum[mark] + part.counts[mark]));
    Tally::is_pure(counts, evidence.purity).then(|| {
        let mut cells: Vec<_> = parts.flat_map(|part| &part.cells).copied().collect();
        cells.sort_unstable();
        Lead { suspect, direction, cells, ties: Vec::new() }
    })
}

/// Calls `visit` for every pair of ports that says something.
fn each_pair(evidence: &Evidence<'_>, mut visit: impl FnMut(PortId, PortId, Mark, Option<CellId>)) {
    let run = evidence.run;
    for cell in run.cells.ids().filter(|cell| evidence.mark(*cell) != Mark::Silent) {
        let (source, destination) = run.cells.ports(cell);
        visit(source, destination, evidence.mark(cell), Some(cell));
    }
    for rail in run.rails().filter(|_| run.leaves_out_passed_cells()) {
        let ports: Vec<_> = run.ports_on(rail).collect();
        for (a, b) in ports.iter().flat_map(|a| ports.iter().map(move |b| (*a, *b))) {
            if a != b && run.cells.find(a, b).is_none() {
                visit(a, b, Mark::Good, None);
            }
        }
    }
}

/// Of two suspects that hold equally many cells, the less complex is taken. Of a split rail that is
/// the side with fewer reference hosts, which are known to work, and then the smaller side.
pub fn complexity(run: &Run, suspect: &Suspect) -> (u8, usize, usize) {
    match suspect {
        Suspect::Port(_) => (0, 0, 0),
        Suspect::Rail(_) => (1, 0, 0),
        Suspect::Switch(Part::Uplink | Part::Transit, _) => (2, 0, 0),
        Suspect::Switch(..) => (3, 0, 0),
        Suspect::Island(ports) => {
            (4, ports.iter().filter(|port| run.host_of(**port).reference).count(), ports.len())
        }
        _ => (5, 0, 0),
    }
}

/// A suspect needs two confirmed cells, and one that is wider than a port needs cells that no
/// one port is part of.
pub fn is_supported(evidence: &Evidence<'_>, lead: &Lead) -> bool {
    let mut pairs = lead
        .cells
        .iter()
        .filter(|cell| evidence.mark(**cell) == Mark::Bad)
        .map(|cell| evidence.run.cells.ports(*cell));
    let Some(first) = pairs.next() else { return false };
    match lead.suspect {
        // In a sample, a port's few peers may all lie beyond a split. Only those that work elsewhere can accuse it.
        Suspect::Port(port) if evidence.run.is_sampled() => {
            let peers = pairs
                .chain([first])
                .map(|(source, destination)| if source == port { destination } else { source });
            peers.filter(|peer| evidence.works(*peer)).nth(1).is_some()
        }
        Suspect::Port(_) => pairs.next().is_some(),
        Suspect::Rail(_) if lead.cells.len() <= 2 => false,
        _ => [first.0, first.1]
            .into_iter()
            .all(|port| pairs.clone().any(|pair| pair.0 != port && pair.1 != port)),
    }
}

type LeafPairs = FxHashMap<(Option<usize>, Option<usize>), Tally>;

fn switches(evidence: &Evidence<'_>, topology: &Topology, pairs: &LeafPairs, found: &mut Vec<Lead>) {
    let used: FxHashSet<usize> = pairs.keys().flat_map(|(a, b)| [*a, *b]).flatten().collect();
    let leaves = |switch| -> FxHashSet<usize> {
        topology.under(switch).into_iter().filter(|leaf| used.contains(leaf)).collect()
    };
    // A port that the file leaves out may be on any switch, so its good cells contradict none.
    let known = || pairs.iter().filter(|((a, b), tally)| a.and(*b).is_some() || !tally.cells.is_empty());
    for (index, switch) in topology.switches.iter().enumerate() {
        let under = leaves(index);
        if under.is_empty() {
            continue;
        }
        let inside = |leaf: &Option<usize>| leaf.is_some_and(|leaf| under.contains(&leaf));
        let mut try_part = |part, direction, holds: &dyn Fn(&Option<usize>, &Option<usize>) -> bool| {
            let parts = known().filter(|((a, b), _)| holds(a, b)).map(|(_, tally)| tally);
            let Some(lead) = candidate(evidence, Suspect::Switch(part, index), direction, parts) else {
                return;
            };
            // Both directions together compete with an upper switch, which has no direction.
            if let Some(out) = found.last().filter(|last| {
                last.suspect == lead.suspect && (last.direction, direction) == (Direction::Out, Direction::In)
            }) {
                let mut cells = [out.cells.as_slice(), &lead.cells].concat();
                cells.sort_unstable();
                cells.dedup();
                found.push(Lead { cells, direction: Direction::Both, ..lead });
                found.swap_remove(found.len() - 2);
            } else {
                found.push(lead);
            }
        };
        if under.len() < used.len() {
            try_part(Part::Uplink, Direction::Out, &|a, b| inside(a) && !inside(b));
            try_part(Part::Uplink, Direction::In, &|a, b| !inside(a) && inside(b));
        }
        if switch.children.is_empty() {
            try_part(Part::Whole, Direction::Out, &|a, _| inside(a));
            try_part(Part::Whole, Direction::In, &|_, b| inside(b));
        } else {
            let branches: Vec<_> = switch.children.iter().map(|child| leaves(*child)).collect();
            let turns_lower =
                |a: usize, b: usize| branches.iter().any(|branch| branch.contains(&a) && branch.contains(&b));
            let crosses = |a: &Option<usize>, b: &Option<usize>| {
                inside(a) && inside(b) && a.zip(*b).is_some_and(|(a, b)| !turns_lower(a, b))
            };
            try_part(Part::Transit, Direction::Both, &crosses);
        }
    }
}

/// `good` are the good pairs that are not among the connected ones.
fn islands(
    evidence: &Evidence<'_>,
    rail: &[CellId],
    good: &[(PortId, PortId)],
    mut connected: UnionFind<u32>,
    found: &mut Vec<Lead>,
) {
    let run = evidence.run;
    let mut members: FxHashMap<u32, Vec<PortId>> = FxHashMap::default();
    run.port_ids().for_each(|port| members.entry(connected.find_mut(port.0)).or_default().push(port));
    let mut crossing: FxHashMap<(u32, Direction), Vec<CellId>> = FxHashMap::default();
    for cell in rail {
        let (source, destination) = run.cells.ports(*cell);
        let (from, to) = (connected.find(source.0), connected.find(destination.0));
        if from != to && members[&from].len() > 1 && members[&to].len() > 1 {
            crossing.entry((from, Direction::Out)).or_default().push(*cell);
            crossing.entry((to, Direction::In)).or_default().push(*cell);
        }
    }
    for (from, to) in good.iter().map(|(from, to)| (connected.find(from.0), connected.find(to.0))) {
        if from != to && members[&from].len() > 1 && members[&to].len() > 1 {
            crossing.remove(&(from, Direction::Out));
            crossing.remove(&(to, Direction::In));
        }
    }
    let lead = |((island, direction), cells)| Lead {
        suspect: Suspect::Island(members[&island].clone()),
        direction,
        cells,
        ties: Vec::new(),
    };
    found.extend(crossing.into_iter().map(lead));
}

pub fn all(evidence: &Evidence<'_>) -> Vec<Lead> {
    let run = evidence.run;
    let mut ports = vec![[Tally::default(), Tally::default()]; run.ports.len()];
    let mut rails = vec![(Tally::default(), LeafPairs::default()); run.rail_count()];
    let mut connected = UnionFind::new(run.ports.len());
    // Where a port may keep some good cells, those of a switch that is slow one way would pass for slow
    // ports. So there, a good cell whose opposite is bad does not join its ends.
    let is_bad =
        |cell: &CellId| evidence.purity < 1.0 && matches!(evidence.mark(*cell), Mark::Bad | Mark::Low);
    let mut is_opposed = vec![false; run.cells.len()];
    run.cells
        .ids()
        .filter(is_bad)
        .filter_map(|cell| run.cells.reverse(cell))
        .for_each(|cell| is_opposed[cell.index()] = true);
    let mut one_way = Vec::new();
    each_pair(evidence, |source, destination, mark, cell| {
        let (a, b) = (run.port(source), run.port(destination));
        // Whether rails reach each other says nothing of a port on its own rail.
        if a.rail != b.rail {
            return;
        }
        let ends = [(source, Direction::Out, destination), (destination, Direction::In, source)];
        for (way, (port, direction, peer)) in ends.into_iter().enumerate() {
            if matches!(mark, Mark::Bad | Mark::Low) || !evidence.outpaced.hides(port, direction, peer) {
                ports[port.index()][way].add(mark, cell);
            }
        }
        let (whole, pairs) = &mut rails[a.rail.index()];
        whole.add(mark, cell);
        if run.topology.is_some() {
            pairs.entry((a.leaf, b.leaf)).or_default().add(mark, cell);
        }
        if matches!(mark, Mark::Good | Mark::Recovered) {
            if cell.is_some_and(|cell| is_opposed[cell.index()]) {
                one_way.push((source, destination));
            } else {
                connected.union(source.0, destination.0);
            }
        }
    });

    let mut found = Vec::new();
    for (port, [out, into]) in run.port_ids().zip(&ports) {
        found.extend(candidate(evidence, Suspect::Port(port), Direction::Out, [out].into_iter()));
        found.extend(candidate(evidence, Suspect::Port(port), Direction::In, [into].into_iter()));
    }
    for (rail, (whole, pairs)) in
        RailId::all(rails.len()).zip(&rails).filter(|(_, (whole, _))| !whole.cells.is_empty())
    {
        // Many bad ports make most of a rail's cells bad, so a rail is allowed hardly any good ones.
        let strict = Evidence {
            run,
            marks: Vec::new(),
            purity: evidence.purity.max(0.97),
            outpaced: Outpaced::default(),
        };
        found.extend(candidate(&strict, Suspect::Rail(rail), Direction::Both, [whole].into_iter()));
        islands(evidence, &whole.cells, &one_way, connected.clone(), &mut found);
        if let Some(topology) = &run.topology {
            switches(&strict, topology, pairs, &mut found);
        }
    }
    found
}

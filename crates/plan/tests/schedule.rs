use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rdmatrix_plan::schedule::{
    Action, BatchId, Batches, MOST_LEAD, Pacing, Rules, Schedule, round,
};
use rdmatrix_run::{HostId, PortId};
use std::collections::{BTreeSet, HashSet};

type Cell = (PortId, PortId);

/// `rails` has a bit for each rail of each host.
fn cells(rails: &[u8], cross_rail: bool) -> Vec<Cell> {
    let ports = |host: usize| {
        (0..4)
            .filter(move |rail| rails[host] >> rail & 1 == 1)
            .map(move |rail| PortId(4 * host as u32 + rail))
    };
    let pairs = (0..rails.len()).flat_map(|a| {
        (0..rails.len())
            .filter(move |b| a != *b)
            .map(move |b| (a, b))
    });
    let all =
        pairs.flat_map(|(a, b)| ports(a).flat_map(move |from| ports(b).map(move |to| (from, to))));
    all.filter(|(from, to)| cross_rail || from.0 % 4 == to.0 % 4)
        .collect()
}

/// Runs one pass with steps that take random times, checks every start, and gives the cells that were sent.
fn pass(hosts: usize, cells: &[Cell], rules: Rules, random: &mut fastrand::Rng) -> Vec<Cell> {
    let mut batches = Batches::new(hosts, rules.half_duplex);
    cells.iter().for_each(|&(from, to)| {
        batches.push(
            (from, to),
            (HostId(from.0 / 4), from),
            (HostId(to.0 / 4), to),
            |_| true,
        )
    });
    let items = |id: BatchId| batches.items_of(&batches.batches[id as usize]);
    let mut schedule = Schedule::new(hosts, &batches.batches, rules);
    let (mut steps, mut busy, mut sent, mut open) =
        (Vec::new(), HashSet::new(), Vec::new(), vec![0; hosts]);
    let is_free = rules.pacing == Pacing::Free;
    let uses = |&(from, to): &Cell| [(from, !rules.half_duplex), (to, false)];
    loop {
        while let Some(action) = schedule.next_action() {
            match action {
                Action::Open(id) => {
                    let source = batches.batches[id as usize].source.index();
                    open[source] += 1;
                    assert!(open[source] <= rules.window);
                    steps.push((id, 0));
                }
                Action::Start(id) => {
                    assert!(
                        items(id)
                            .iter()
                            .flat_map(uses)
                            .all(|slot| busy.insert(slot))
                            || is_free,
                        "two flows share a port"
                    );
                    steps.push((id, 1));
                    assert!(steps.iter().filter(|(_, step)| *step == 1).count() <= rules.max_flows);
                }
                Action::Cancel(_) => panic!("no host is late"),
            }
        }
        assert_eq!(
            schedule.is_over(),
            steps.is_empty(),
            "the schedule is stuck"
        );
        if steps.is_empty() {
            return sent;
        }
        match steps.swap_remove(random.usize(..steps.len())) {
            (id, 0) => schedule.connected(id),
            (id, 1) => {
                items(id)
                    .iter()
                    .flat_map(uses)
                    .for_each(|slot| assert!(busy.remove(&slot) || is_free));
                sent.extend(items(id));
                schedule.sent(id);
                steps.push((id, 2));
            }
            (id, _) => {
                open[batches.batches[id as usize].source.index()] -= 1;
                schedule.closed(id);
            }
        }
    }
}

#[test]
fn the_rounds_are_as_few_as_can_be() {
    for (hosts, half_duplex) in (2..40).flat_map(|hosts| [(hosts, false), (hosts, true)]) {
        let mut taken = HashSet::new();
        for (a, b) in (0..hosts)
            .flat_map(|a| (0..hosts).map(move |b| (a, b)))
            .filter(|(a, b)| a != b)
        {
            let round = round(hosts, HostId(a), HostId(b), half_duplex);
            assert!(taken.insert((round, a, !half_duplex)) && taken.insert((round, b, false)));
        }
        let rounds = taken
            .iter()
            .map(|(round, ..)| round)
            .collect::<HashSet<_>>()
            .len() as u32;
        assert_eq!(
            rounds,
            if half_duplex {
                2 * (hosts - 1 + hosts % 2)
            } else {
                hosts - 1
            }
        );
    }
}

#[test]
fn no_host_gets_far_ahead_of_a_slow_one_and_none_loses_a_cell_by_it() {
    let (hosts, slow) = (200, HostId(100));
    let mut batches = Batches::new(hosts, false);
    for (from, to) in cells(&vec![1; hosts], false) {
        batches.push(
            (),
            (HostId(from.0 / 4), from),
            (HostId(to.0 / 4), to),
            |()| true,
        );
    }
    let rules = Rules {
        pacing: Pacing::Rounds,
        half_duplex: false,
        window: 32,
        max_flows: usize::MAX,
        max_open: usize::MAX,
    };
    let mut schedule = Schedule::new(hosts, &batches.batches, rules);
    let (mut slow_flow, mut slow_round, mut sent) = (None, 0, 0);
    loop {
        // The slow host's flow ends only when nothing else can happen.
        let ended = match schedule.next_action() {
            Some(Action::Open(id)) => {
                assert!(batches.batches[id as usize].round <= slow_round + 1 + MOST_LEAD);
                schedule.connected(id);
                continue;
            }
            Some(Action::Start(id)) if batches.batches[id as usize].source == slow => {
                (slow_flow, slow_round) = (Some(id), batches.batches[id as usize].round);
                continue;
            }
            Some(Action::Start(id)) => Some(id),
            Some(Action::Cancel(_)) => panic!("no host is late"),
            None => slow_flow.take(),
        };
        let Some(id) = ended else { break };
        schedule.sent(id);
        schedule.closed(id);
        sent += 1;
    }
    assert_eq!(sent, hosts * (hosts - 1));
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn each_pair_goes_once_and_no_port_has_two_flows(
        rails in prop::collection::vec(0u8..16, 2..24),
        (cross_rail, half_duplex, seed) in any::<(bool, bool, u64)>(),
        window in 1usize..5,
        max_flows in prop::sample::select(vec![1, 3, usize::MAX]),
        max_open in prop::sample::select(vec![1, 5, usize::MAX]),
    ) {
        let (all, mut random) = (cells(&rails, cross_rail), fastrand::Rng::with_seed(seed));
        let rules = Rules { pacing: Pacing::Rounds, half_duplex, window, max_flows, max_open: usize::MAX };
        prop_assert_eq!(pass(rails.len(), &all, Rules { pacing: Pacing::Free, ..rules }, &mut random).len(), all.len());
        let mut sent = pass(rails.len(), &all, rules, &mut random);
        let done = BTreeSet::from_iter(sent.clone());
        let left: Vec<_> = all.iter().copied().filter(|cell| !done.contains(cell)).collect();
        sent.extend(pass(rails.len(), &left, Rules { pacing: Pacing::Exclusive, max_open, ..rules }, &mut random));
        sent.sort();
        prop_assert_eq!(sent, Vec::from_iter(BTreeSet::from_iter(all)));
    }
}

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}

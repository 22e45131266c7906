//! Clears or convicts the fabric, in a few sentences.

use super::{status, varied};
use rdmatrix_core::study::{Point, Series, Study};
use rdmatrix_core::{Run, words};
use rdmatrix_diagnose::{SHARE_OF_CEILING, Verdict};

struct Judge<'a> {
    run: &'a Run,
    study: &'a Study,
    /// The share of the best reading that counts as reaching it. Software providers' readings spread widely.
    enough: f64,
}

impl<'a> Judge<'a> {
    fn arrow(&self, reverse: bool) -> String {
        let [from, to] = self.study.ends(reverse).map(|port| self.run.full_name(port));
        format!("from {from} to {to}")
    }

    fn rates(&self) -> impl Iterator<Item = (&'a Point, f64)> + Clone + use<'a> {
        self.study
            .points
            .iter()
            .filter(|point| point.spec.probe().is_bandwidth())
            .filter_map(|point| Some((point, point.value()?)))
    }

    fn failures(&self) -> Vec<String> {
        let told = |reverse: bool| {
            let own = || {
                self.study.points.iter().filter(|point| point.reverse == reverse && status(point) != "pass")
            };
            let point = own().find(|point| status(point) == "fail").or(own().next())?;
            let at = if super::SWEEPS.contains(&point.series) {
                format!(" at {} {}", point.series.name(), varied(point).1)
            } else {
                String::new()
            };
            let why = match point.result {
                Some(Err(fault)) if fault.delivered == Some(false) => {
                    format!("{}; the payload did not arrive", fault.failure)
                }
                Some(Err(fault)) if fault.delivered == Some(true) => {
                    format!("{}; the small payload did arrive", fault.failure)
                }
                Some(Err(fault)) => fault.failure.to_string(),
                _ => "an agent was lost".to_owned(),
            };
            let how = if status(point) == "fail" { "fails" } else { "was not measured" };
            Some(format!("{} {how} {}{at}: {why}.", point.spec.probe().name(), self.arrow(reverse)))
        };
        [false, true].into_iter().filter_map(told).collect()
    }

    /// How the best reading is reached, by size and by depth.
    fn reaching(&self, best: &Point) -> String {
        let sweep = |series| {
            self.rates()
                .filter(move |(point, _)| point.series == series && point.spec.probe == best.spec.probe)
        };
        let knee = |series| {
            let top = sweep(series).map(|(_, gbps)| gbps).fold(0.0, f64::max);
            sweep(series).find(|(_, gbps)| *gbps >= self.enough * top).map(|(point, _)| (point, top))
        };
        let mut text = String::new();
        if let Some((point, _)) = knee(Series::Size) {
            text += &format!(" That is reached with messages from {}", varied(point).1);
        }
        match knee(Series::Depth).zip(sweep(Series::Depth).next()) {
            Some(((point, top), (_, single))) if point.spec.depth > 1 => {
                let (size, depth) = (words::bytes(point.spec.size.into()), point.spec.depth);
                text += &format!(
                    ", and at {size} from depth {depth}. Depth 1 falls short, at {} of {}:",
                    words::rate(single),
                    words::rate(top)
                );
                text + " it takes more concurrency to fill the link."
            }
            Some(((point, _), _)) => {
                text + &format!(", and at {} already with depth 1.", words::bytes(point.spec.size.into()))
            }
            None if text.is_empty() => text,
            None => text + ".",
        }
    }
}

pub fn conclude(run: &Run, study: &Study) -> (Verdict, String) {
    let facts = study.ports.map(|port| run.facts(port));
    let ceiling = facts.iter().map(|port| (*port)?.ceiling_gbps()).reduce(|a, b| Some(a?.min(b?))).flatten();
    let judge = Judge { run, study, enough: if ceiling.is_some() { 0.9 } else { 0.6 } };
    let (mut sentences, mut falls_short) = (judge.failures(), false);
    for reverse in [true, false] {
        // A read's payload goes the other way.
        let own = judge.rates().filter(|(point, _)| {
            point.reverse == reverse && point.spec.probe() != rdmatrix_proto::Probe::ReadBw
        });
        let reads = judge.rates().filter(|(point, _)| point.reverse == reverse);
        let by_rate = |a: &(&Point, f64), b: &(&Point, f64)| a.1.total_cmp(&b.1);
        let Some((best, gbps)) = own.max_by(by_rate).or(reads.max_by(by_rate)) else { continue };
        let (rate, arrow) = (words::rate(gbps), judge.arrow(reverse));
        let share = ceiling.map(|ceiling| {
            format!(
                ", {:.0}% of the {} that the links and slots carry",
                100.0 * gbps / ceiling,
                words::rate(ceiling)
            )
        });
        let is_short = ceiling.is_some_and(|ceiling| gbps < SHARE_OF_CEILING * ceiling);
        falls_short |= is_short;
        sentences.push(match (is_short, reverse) {
            (true, _) => {
                format!("The fabric falls short {arrow}: at best {rate}{}.", share.unwrap_or_default())
            }
            (false, true) => format!("The way back, {arrow}, carries {rate}."),
            (false, false) => format!(
                "The fabric delivers {rate} {arrow}{}.{}",
                share.unwrap_or_default(),
                judge.reaching(best)
            ),
        });
    }
    sentences.extend((!study.finished).then(|| "The study was interrupted.".to_owned()));
    let has = |wanted| study.points.iter().any(|point| status(point) == wanted);
    let verdict = match () {
        () if falls_short || has("fail") => Verdict::Fail,
        () if has("untested") || !study.finished => Verdict::Incomplete,
        () => Verdict::Pass,
    };
    (verdict, format!("{}{}", if run.is_simulated() { "Simulated. " } else { "" }, sentences.join(" ")))
}

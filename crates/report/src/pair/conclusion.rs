//! The assessment of a study, in a few sentences.

use super::{status, varied};
use rdmatrix_diagnose::{Verdict, Way, assess_study};
use rdmatrix_run::Run;
use rdmatrix_run::study::{Point, Series, Study};
use rdmatrix_text::words;

/// The share of the best reading that counts as reaching it. Software providers' readings spread widely.
const NEAR_BEST: f64 = 0.9;
const SOFTWARE_NEAR_BEST: f64 = 0.6;

struct Teller<'a> {
    run: &'a Run,
    study: &'a Study,
    enough: f64,
}

impl<'a> Teller<'a> {
    fn arrow(&self, reverse: bool) -> String {
        let [from, to] = self
            .study
            .ends(reverse)
            .map(|port| self.run.full_name(port));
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
                self.study
                    .points
                    .iter()
                    .filter(|point| point.reverse == reverse && status(point) != "pass")
            };
            let point = own()
                .find(|point| status(point) == "fail")
                .or(own().next())?;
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
            let how = if status(point) == "fail" {
                "fails"
            } else {
                "was not measured"
            };
            Some(format!(
                "{} {how} {}{at}: {why}.",
                point.spec.probe().name(),
                self.arrow(reverse)
            ))
        };
        [false, true].into_iter().filter_map(told).collect()
    }

    /// What the same direction carries without the GPUs, and with each of them alone.
    fn other_memory(&self, reverse: bool) -> Option<String> {
        let own = self
            .study
            .points
            .iter()
            .filter(|point| point.series == Series::Memory && point.reverse == reverse);
        let told = own.map(|point| {
            let (memory, outcome) = (super::memory_words(point), super::outcome(point));
            format!("From {memory}: {outcome}.")
        });
        Some(format!(
            "That is with GPU memory at both ends. {}",
            told.reduce(|all, next| format!("{all} {next}"))?
        ))
    }

    /// How the best reading is reached, by size, and by queue pairs or depth.
    fn reaching(&self, best: &Point, best_gbps: f64) -> String {
        let sweep = |series| {
            self.rates().filter(move |(point, _)| {
                point.series == series && point.spec.probe == best.spec.probe
            })
        };
        let knee = |series| {
            let top = sweep(series).map(|(_, gbps)| gbps).fold(0.0, f64::max);
            sweep(series)
                .find(|(_, gbps)| *gbps >= self.enough * top)
                .map(|(point, _)| (point, top))
        };
        let mut text = String::new();
        if let Some((point, _)) = knee(Series::Size) {
            text += &format!(" That is reached with messages from {}", varied(point).1);
        }
        // The sweep of depths has one queue pair.
        if let Some((_, of_one)) =
            knee(Series::Depth).filter(|(_, top)| *top < self.enough * best_gbps)
        {
            let enough =
                sweep(Series::QueuePairs).find(|(_, gbps)| *gbps >= self.enough * best_gbps);
            let (point, gbps) = enough.unwrap_or((best, best_gbps));
            if point.spec.queue_pairs > 1 {
                text += if text.is_empty() { "" } else { "." };
                let (of_one, rate, count) = (
                    words::rate(of_one),
                    words::rate(gbps),
                    point.spec.queue_pairs,
                );
                return format!(
                    "{text} One queue pair carries at most {of_one}, and {count} carry {rate}: it takes more concurrency to fill the link."
                );
            }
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
                text + &format!(
                    ", and at {} already with depth 1.",
                    words::bytes(point.spec.size.into())
                )
            }
            None if text.is_empty() => text,
            None => text + ".",
        }
    }
}

pub fn conclude(run: &Run, study: &Study) -> (Verdict, String) {
    let assessment = assess_study(run, study);
    let ceiling = assessment.ceiling_gbps;
    let teller = Teller {
        run,
        study,
        enough: if ceiling.is_some() {
            NEAR_BEST
        } else {
            SOFTWARE_NEAR_BEST
        },
    };
    let mut sentences = teller.failures();
    for (reverse, way) in [(false, assessment.there), (true, assessment.back)] {
        let Some(Way {
            best,
            gbps,
            falls_short,
        }) = way
        else {
            continue;
        };
        let (rate, arrow) = (words::rate(gbps), teller.arrow(reverse));
        let share = ceiling.map(|ceiling| {
            format!(
                ", {:.0}% of the {} that the links and slots carry",
                100.0 * gbps / ceiling,
                words::rate(ceiling)
            )
        });
        sentences.push(match (falls_short, reverse) {
            (true, _) => {
                format!(
                    "The fabric falls short {arrow}: at best {rate}{}.",
                    share.unwrap_or_default()
                )
            }
            (false, true) => format!("The way back, {arrow}, carries {rate}."),
            (false, false) => format!(
                "The fabric delivers {rate} {arrow}{}.{}",
                share.unwrap_or_default(),
                teller.reaching(best, gbps)
            ),
        });
        sentences.extend(teller.other_memory(reverse));
    }
    sentences.extend((!study.finished).then(|| "The study was interrupted.".to_owned()));
    (
        assessment.verdict,
        format!(
            "{}{}",
            if run.is_simulated() {
                "Simulated. "
            } else {
                ""
            },
            sentences.join(" ")
        ),
    )
}

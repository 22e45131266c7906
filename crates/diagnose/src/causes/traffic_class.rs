//! The run's traffic class is dropped, and another passes.

use super::inquiry::{Conclusion, Inquiry, Questions, Rule};
use crate::issue::{Cause, Evidence, Statement, statement};
use crate::search::Fault;
use crate::trials::Pair;
use rdmatrix_proto::{Probe, Question, Variation};
use rdmatrix_run::Run;

pub(super) const RULE: Rule = Rule { ask, conclude };

/// A class, and what to say if it passes. The next step has its number, since that is shown without the evidence.
macro_rules! class {
    ($class:literal) => {
        (
            $class,
            statement!("this traffic class is dropped, while another passes"; concat!(
                "If jobs use the class that passes, run with --traffic-class ", $class,
                ". If not, compare the DSCP maps and ACLs of the hosts and the switches."
            )),
        )
    };
}

/// The default, and the classes that sites give RoCE, each with ECN. A statement is known by its line.
const CLASSES: [(u32, Statement); 5] = [
    class!(0),   // DSCP 0
    class!(106), // DSCP 26
    class!(138), // DSCP 34
    class!(162), // DSCP 40
    class!(98),  // DSCP 24
];

fn ask(questions: &mut Questions<'_>, _: &Fault, pair @ (source, destination): Pair) {
    let run = questions.all.run;
    if !run
        .facts(source)
        .is_some_and(|port| port.is_roce() && !port.traffic_class_is_forced)
    {
        return;
    }
    let own_class = run.spec(Probe::Reach, source, destination).traffic_class;
    for (traffic_class, _) in CLASSES
        .into_iter()
        .filter(|(class, _)| class / 4 != own_class / 4)
    {
        questions.reach(pair, Variation::Class { traffic_class });
    }
}

struct PassesInClass(u32);

impl Evidence for PassesInClass {
    fn describe(&self, _: &Run) -> String {
        let (class, dscp) = (self.0, self.0 / 4);
        format!("The same addresses pass with --traffic-class {class} (DSCP {dscp}).")
    }
}

fn conclude(inquiry: &mut Inquiry<'_>) -> Option<Conclusion> {
    // A fault that has ended lets every class pass, so the pair's own must have failed again too.
    let trials = inquiry.trials;
    let still_failing = inquiry
        .pairs()
        .filter(|pair| trials.passed(*pair, Question::Again) == Some(false));
    let answers = still_failing.flat_map(|pair| trials.answers(pair, Question::Class));
    let class = answers
        .filter(|trial| trial.failure.is_none())
        .map(|trial| trial.parameter)
        .min()?;
    inquiry.note(PassesInClass(class));
    let (_, statement) = CLASSES.into_iter().find(|(own, _)| *own == class)?;
    Some(Conclusion::of_settings(Cause::TrafficClass, statement))
}

//! So many of so many datagrams were lost, and how likely that is.

use std::iter::Sum;
use std::ops::AddAssign;

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct Figures {
    pub sent: u64,
    pub lost: u64,
}

impl Figures {
    /// 0 if nothing was sent.
    pub fn share(self) -> f64 {
        self.lost as f64 / self.sent.max(1) as f64
    }

    /// How many would be lost at this share.
    pub(crate) fn expected(self, share: f64) -> f64 {
        self.sent as f64 * share
    }

    /// The logarithm of their likelihood if losses come by chance at this share, less a term that no share changes.
    pub(super) fn log_likelihood(self, share: f64) -> f64 {
        self.lost as f64 * share.ln() - self.expected(share)
    }

    /// The logarithm of how much likelier their own share is than the background's. 0 unless it is the higher.
    pub(crate) fn surprise(self, background: f64) -> f64 {
        if self.share() <= background {
            return 0.0;
        }
        self.log_likelihood(self.share()) - self.log_likelihood(background)
    }
}

impl AddAssign for Figures {
    fn add_assign(&mut self, other: Self) {
        self.sent += other.sent;
        self.lost += other.lost;
    }
}

impl Sum for Figures {
    fn sum<I: Iterator<Item = Self>>(each: I) -> Self {
        let mut sum = Self::default();
        each.for_each(|own| sum += own);
        sum
    }
}

/// A fault that only some of a place's flows meet is tried with these shares of them.
const SHARES_OF_FLOWS: [f64; 3] = [0.95, 0.5, 0.25];
/// Flows that all lose alike are taken for a mixture once in about 150 times, which only delays their finding.
const MOST_FOR_MIXTURE: f64 = 6.0;

/// Whether the flows lose alike, as those through one bad part do. If some lose no more than the background, the fault
/// lies where only the others pass.
pub(super) fn lose_alike(flows: impl Iterator<Item = Figures> + Clone, background: f64) -> bool {
    let share = flows.clone().sum::<Figures>().share();
    let of_clean = background.clamp(share / 1000.0, share / 5.0);
    let for_mixture = |lossy: f64| -> f64 {
        let of_flow = |flow: Figures| {
            let if_lossy = lossy.ln() + flow.log_likelihood(share / lossy);
            let if_clean = (1.0 - lossy).ln() + flow.log_likelihood(of_clean);
            let either = if_lossy.max(if_clean) + (-(if_lossy - if_clean).abs()).exp().ln_1p();
            either - flow.log_likelihood(share)
        };
        flows.clone().map(of_flow).sum()
    };
    SHARES_OF_FLOWS
        .into_iter()
        .all(|lossy| for_mixture(lossy) < MOST_FOR_MIXTURE)
}

/// Whether the first lose so much less than the second that one share does not fit both.
pub(super) fn is_spared(spared: Figures, lossy: Figures) -> bool {
    let share = [spared, lossy].into_iter().sum::<Figures>().share();
    let gain = |own: Figures| {
        own.log_likelihood(own.share().max(f64::MIN_POSITIVE)) - own.log_likelihood(share)
    };
    spared.share() < lossy.share() && gain(spared) + gain(lossy) >= MOST_FOR_MIXTURE
}

#[cfg(test)]
mod tests {
    use super::*;

    fn alike(sent: u64, lost: &[u64]) -> bool {
        lose_alike(lost.iter().map(|&lost| Figures { sent, lost }), 0.0)
    }

    #[test]
    fn a_clean_flow_clears_its_port_only_if_it_would_have_lost_some() {
        assert!(alike(15_000, &[140, 155, 162, 149, 131]));
        assert!(!alike(15_000, &[140, 155, 162, 149, 0]));
        assert!(alike(100, &[1, 0, 2, 0, 1]));
    }

    /// ln(P(10 | 10) / P(10 | 1)) of Poisson's distribution is 10 ln 10 - 9.
    #[test]
    fn surprise_is_a_ratio_of_likelihoods() {
        let figures = Figures {
            sent: 1000,
            lost: 10,
        };
        assert!((figures.surprise(0.001) - 14.026).abs() < 1e-3);
        assert_eq!(figures.surprise(0.02), 0.0);
    }
}

//! Samples that follow no pattern of the matrix.

/// At most `count` of the items, spread evenly. The stride is uneven, so that it does not follow a row's period.
pub(super) fn spread<T: Copy>(items: &[T], count: usize) -> Vec<T> {
    if items.len() <= count {
        return items.to_vec();
    }
    let start = |step: usize| step * items.len() / count;
    (0..count)
        .map(|step| items[start(step) + step * step * 7 % (start(step + 1) - start(step))])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_reaches_the_end_and_takes_nothing_twice() {
        let sample = spread(&(0..127).collect::<Vec<_>>(), 64);
        assert!(sample.len() == 64 && sample.is_sorted_by(|a, b| a < b) && sample[63] >= 125);
    }
}

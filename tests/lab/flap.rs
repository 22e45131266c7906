use crate::{Boot, repeats};

static LAB: Boot = Boot::new("flap", "n1 n2 n3 n4 n5", &[]);

#[test]
fn a_link_that_flaps_is_one_finding_and_its_peers_stay_good() {
    for number in repeats() {
        let (case, host) = (
            LAB.case(&format!("flap{number}"), 1),
            format!("n{}", number % 5 + 1),
        );
        assert_eq!(
            case.findings(),
            [format!("link-down port both {host}")],
            "run {number}"
        );
        let summary = case.summary();
        assert_eq!(
            [&summary["bad_hosts"], &summary["repair_hosts"]],
            [&serde_json::json!([host]); 2],
            "run {number}"
        );
    }
}

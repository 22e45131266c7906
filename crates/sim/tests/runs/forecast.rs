//! What `plan` promises.

use crate::harness::{HOURS, drive, settings, simulator};
use rdmatrix_coordinator::Recorder;
use rdmatrix_coordinator::forecast::forecast;

#[test]
fn the_forecast_is_within_a_quarter_on_healthy_fabrics() {
    let fabrics = [
        "hosts = 'n[1-2]'",
        "hosts = 'n[1-9]'\nrails = 2",
        "hosts = 'n[1-100]'\nrails = 4",
        "hosts = 'n[1-100]'\nrails = 2\nhardware = [{ neighbour_limit = 80 }]",
        "hosts = 'n[1-16]'\nhosts_per_switch = 4\nclos = { spines = 2 }",
        "hosts = 'n[1-32]'\nrails = 2\nhosts_per_switch = 8\nclos = { spines = 8, cable_gbps = 200 }",
        "hosts = 'n[1-64]'\nrails = 2\nhosts_per_switch = 16\nclos = { spines = 4, cable_gbps = 400, lldp = true }",
        "hosts = 'n[1-96]'\nhosts_per_switch = 16\nclos = { spines = 16, cable_gbps = 200, lldp = true }",
    ];
    let mut misses = Vec::new();
    for fabric in fabrics {
        let scenario = format!("queue_pair_time = '1ms'\n{fabric}");
        let mut recorder = Recorder::create(None, settings(&scenario)).unwrap();
        let taken = drive(&mut recorder, HOURS, simulator);
        let share = forecast(recorder.run()).time.div_duration_f64(taken);
        if !(0.75..=1.25).contains(&share) {
            misses.push(format!(
                "{share:.2} of {:?} for {fabric}",
                recorder.run().phases
            ));
        }
    }
    assert!(misses.is_empty(), "{misses:#?}");
}

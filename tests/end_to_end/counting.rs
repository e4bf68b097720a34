//! Zones, lines and totals, from the configuration to the report, the metrics and the console.

use crate::browser::Browser;
use crate::client::Client;
use crate::fixtures::{Folder, assert_well_formed};
use crate::peers::AWKWARD;
use crate::state::ABSENT;
use serde_json::Value;

/// A line down the middle of a camera's picture, one that faces the other way, and the right half as a zone.
pub fn layout(camera: &str) -> String {
    format!(
        "[[line]]\nname = 'door'\ncamera = '{camera}'\nfrom = [0.5, 1]\nto = [0.5, 0]\n\
         [[line]]\nname = 'gate'\ncamera = '{camera}'\nfrom = [0.7, 0]\nto = [0.7, 1]\n\
         [[zone]]\nname = '=till'\ncamera = '{camera}'\npolygon = [[0.5, 0], [1, 0], [1, 1], [0.5, 1]]\n"
    )
}

impl Folder {
    pub fn report(&self, options: &str) -> String {
        let outcome = self.run(&format!("report {options}"));
        assert_eq!(outcome.code, Some(0), "{}", outcome.log);
        outcome.out
    }

    /// The report must count just the passages that `events` have, and some of each kind.
    #[track_caller]
    pub fn assert_report_counts(&self, events: &[Value]) {
        let report = self.report("--state state");
        let rows = Vec::from_iter(report.lines().map(|line| Vec::from_iter(line.split(','))));
        let reported = [("zone", "visits"), ("line", "in"), ("line", "out")].map(|(kind, name)| {
            let column = rows[0].iter().position(|&title| title == name).unwrap();
            rows.iter().filter(|row| row[1] == kind).map(|row| row[column].parse::<usize>().unwrap()).sum::<usize>()
        });
        let logged = [("type", "zone.entered"), ("direction", "in"), ("direction", "out")]
            .map(|(field, value)| events.iter().filter(|event| event[field] == value).count());
        assert!(reported == logged && !logged.contains(&0), "{logged:?} were logged, but the report is\n{report}");
    }
}

#[test]
fn passages_are_events_and_reach_the_report_the_metrics_and_the_console() {
    let folder = Folder::new();
    let cameras = folder.two_views(100).map(|camera| camera + "start_time = 2027-01-04T22:59:55Z\n");
    let site = "[site]\ntime_zone = 'Europe/Paris'\n";
    folder.write("cams.toml", cameras.concat() + &layout("west") + &layout("east") + site);
    let events = folder.run("--cameras cams.toml --state state").lines();
    assert_well_formed(&events);
    folder.assert_report_counts(&events);
    let report = folder.report("--state state");
    assert!(report.contains("\r\n2027-01-04 23:00,site,") && report.contains(",zone,east,'=till,"), "{report}");
    let after_midnight = folder.report("--state state --by day --from 2027-01-05 --kind site");
    assert!(after_midnight.lines().skip(1).map(|line| &line[..16]).eq(["2027-01-05,site,"]), "{after_midnight}");
    folder.run("report --state state --from yesterday").assert_fails(2, "write a date");
    folder.run("report --state state --camera north").assert_fails(1, "no camera \"north\"");
    folder.run("forget --all --state state").lines();
    assert_eq!(folder.report("--state state"), report);

    let labelled = ABSENT.replace("absent\"", &format!("east\"\nlabel = '{AWKWARD}'"));
    folder.write("cams.toml", labelled + &layout("east") + site);
    let _running = folder.start("--cameras cams.toml --state state --listen 127.0.0.1:0");
    let admin = Client::admin(&folder, "state");
    assert_eq!(admin.send("GET api/v1/totals.csv", "").text(), report);
    let metrics = admin.send("GET metrics", "").text();
    assert!(metrics.contains(r#"reidd_zone_occupancy{camera="east",zone="=till"} 0"#), "{metrics}");
    let dashboard = include_str!("../../packaging/grafana.json");
    serde_json::from_str::<Value>(dashboard).unwrap();
    let words = dashboard.split(|c: char| !c.is_ascii_lowercase() && c != '_');
    for name in words.filter(|word| word.starts_with("reidd_")) {
        assert!(metrics.contains(&format!("\n{name}")), "the dashboard asks for {name}");
    }

    let browser = Browser::start();
    browser.open(&format!("{}#token={}", admin.url, folder.read("state/token").trim()));
    browser.click("//nav/a[.='Totals']");
    browser.sees("//p[contains(., 'Europe/Paris')]");
    browser.evaluate(
        "Object.assign(document.querySelector('[type=date]'), { value: '2027-01-04' }).dispatchEvent(new Event('change'))",
    );
    let visitors = &admin.get("totals?kind=site")[0]["visitors"];
    browser.sees(&format!("//section[.//h2='Visitors']//*[@aria-label='23:00: {visitors} visitors']"));
    browser.sees(&format!("//section[.//h2='=till · {AWKWARD}'][contains(., '0 there now')]"));
    browser.click("//option[.='7 days']");
    browser.sees("//section[.//h2='Visitors'][count(.//*[@class='column']) = 7]");
    assert_eq!(browser.errors(), [(); 0].map(|()| Value::Null));
}

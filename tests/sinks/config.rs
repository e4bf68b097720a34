use crate::peers::log::config;

const HOOK: &str = "[[sink]]\nkind = 'webhook'\nurl = 'http://192.0.2.1/424242'\n";

#[test]
fn each_mistake_gets_its_line_and_a_remedy_and_repeats_no_secret() {
    let cases = [
        (HOOK.replace("webhook", "genetec"), ":2: this sink section is of an unknown kind; use webhook"),
        (HOOK.replace("http:", "mqtt:"), ":3: this sink section needs a url such as https://HOST/PATH"),
        (HOOK.replace("http://", "me:424242@"), ":3: this sink section needs a url"),
        (HOOK.replace("//", "//me:4242#42@"), ":3: this sink section needs a url"),
        (HOOK.replace("webhook", "nx"), ":1: this sink section has no login"),
        (HOOK.repeat(2), ":4: this sink section has the name of an earlier sink"),
        (format!("{HOOK}topic = 'a'"), ":4: this sink section is of kind webhook, so topic does nothing"),
        (format!("{HOOK}format = 'onvif'"), "use json or cloudevents"),
        (format!("{HOOK}types = ['person.link']"), "cannot take \"person.link\"; it takes camera.up"),
        (format!("{HOOK}types = 'heartbeat'"), "needs types to be a list"),
        (format!("{HOOK}cameras = ['roof']"), "names \"roof\", but no camera has that name"),
        (format!("{HOOK}camera_ids = {{ roof = 'a' }}"), "names \"roof\", but no camera has that name"),
        (format!("{HOOK}min_confidence = 90"), "needs min_confidence to be from 0 to 1"),
        (format!("{HOOK}secret = 'whsec_424242!'"), "is base64 after any whsec_"),
        (format!("{HOOK}token = 'Bearer 424242'"), "leave out \"Bearer\""),
        (format!("{HOOK}verify_tls = false"), "has no https:// url, so verify_tls does nothing"),
        (format!("{}topic = 'a/#'", HOOK.replace("http:", "mqtt:").replace("webhook", "mqtt")), "with no + or #"),
    ];
    for (text, expected) in cases {
        let refusal = config(&text).expect_err(&text);
        assert!(refusal.contains(expected) && !refusal.contains("4242"), "{refusal}");
    }
}

#[test]
fn whole_numbers_and_patterns_are_understood() {
    let sink = &config(&format!("{HOOK}min_confidence = 1\nmax_age_seconds = 5\ntypes = ['camera.*']")).unwrap()[0];
    assert_eq!((sink.filter.min_confidence, sink.filter.max_age_seconds), (1.0, 5.0));
    assert_eq!(sink.filter.types, ["camera.up", "camera.down"]);
}

#[test]
fn debugging_output_holds_no_secret() {
    let sinks = config(&format!("{}secret = '424242'", HOOK.replace("//", "//me:424242@"))).unwrap();
    assert!(!format!("{sinks:?}").contains("4242") && !format!("{sinks:?}").contains("52, 50"));
}

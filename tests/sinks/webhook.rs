use crate::peers::log::{linked, one_of_each};
use crate::peers::receiver::{Receiver, Request, status};
use crate::peers::{AWKWARD, certificate};
use crate::{check, send};
use base64::prelude::{BASE64_STANDARD, Engine};
use std::process::Command;

fn openssl_signature(request: &Request, key: &str) -> String {
    let signed = tempfile::NamedTempFile::new().unwrap();
    let parts = [request.header("webhook-id"), request.header("webhook-timestamp"), &request.body];
    std::fs::write(&signed, parts.join(".")).unwrap();
    let mac = Command::new("openssl").args(["dgst", "-sha256", "-binary", "-hmac", key]).arg(signed.path()).output();
    format!("v1,{}", BASE64_STANDARD.encode(mac.unwrap().stdout))
}

#[test]
fn openssl_makes_the_same_signature_for_each_reading_of_the_secret() {
    let encoded = BASE64_STANDARD.encode("a key");
    let secrets: [(&str, &[&str]); 3] =
        [(&format!("whsec_{encoded}"), &["a key"]), ("a key", &["a key"]), (&encoded, &[&encoded, "a key"])];
    for (secret, keys) in secrets {
        let receiver = Receiver::start(|_| status(200));
        let keys_of_sink = format!("secret = '{secret}'\nuser = 'me'\npassword = 'pw'");
        send(&receiver.sink("webhook", &keys_of_sink), [linked(AWKWARD, 1, 0.9)]);
        let request = receiver.accepted().remove(0);
        let signatures: Vec<_> = keys.iter().map(|key| openssl_signature(&request, key)).collect();
        assert_eq!(request.header("webhook-signature"), signatures.join(" "));
        assert_eq!((request.header("webhook-id"), request.header("authorization")), ("5e1f-1", "Basic bWU6cHc="));
        assert_eq!(request.json()["camera"], AWKWARD);
    }
}

#[test]
fn a_cloud_event_wraps_the_plain_one() {
    let [plain, wrapped] = [(); 2].map(|()| Receiver::start(|_| status(200)));
    send(
        &(plain.sink("webhook", "") + &wrapped.sink("webhook", "name = 'ce'\nformat = 'cloudevents'")),
        one_of_each(AWKWARD),
    );
    assert_eq!((plain.accepted().len(), wrapped.accepted().len()), (16, 16));
    for (plain, wrapped) in plain.accepted().iter().zip(wrapped.accepted()) {
        let event = plain.json();
        let envelope = wrapped.json();
        assert_eq!(wrapped.header("content-type"), "application/cloudevents+json");
        assert_eq!(
            [&envelope["specversion"], &envelope["source"], &envelope["id"]],
            ["1.0", "urn:reidd:5e1f", plain.header("webhook-id")]
        );
        assert_eq!(envelope["type"], format!("reidd.{}", event["type"].as_str().unwrap()));
        assert_eq!(
            [&envelope["data"], &envelope["time"], &envelope["subject"]],
            [&event, &event["time"], &event["camera"]]
        );
    }
}

#[test]
fn an_unknown_certificate_is_refused_until_it_is_trusted() {
    let folder = tempfile::tempdir().unwrap();
    let [certificate, key] = certificate(folder.path());
    let receiver =
        Receiver::on(0, Some(reidd_net::tls::server_config(&certificate, &key).unwrap().into()), |_| status(200));
    let check = |more: &str| check(&receiver.sink("webhook", more).replace("http:", "https:"));
    let refusal = check("").unwrap_err();
    assert!(refusal.contains("see ca_file"), "{refusal}");
    assert!(receiver.accepted().is_empty());
    assert_eq!(check(&format!("ca_file = {certificate:?}")).unwrap(), "answered a heartbeat with 200 OK");
    check("verify_tls = false").unwrap();
}

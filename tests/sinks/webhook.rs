use crate::peers::log::{linked, one_of_each};
use crate::peers::receiver::{Receiver, status};
use crate::peers::{AWKWARD, certificate};
use crate::{check, send};
use base64::prelude::{BASE64_STANDARD, Engine};
use std::process::Command;

#[test]
fn openssl_makes_the_same_signature() {
    let receiver = Receiver::start(|_| status(200));
    let secret = format!("secret = 'whsec_{}'\nuser = 'me'\npassword = 'pw'", BASE64_STANDARD.encode("a key"));
    send(&receiver.sink("webhook", &secret), [linked(AWKWARD, 1, 0.9)]);
    let (request, signed) = (receiver.accepted().remove(0), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(
        &signed,
        [request.header("webhook-id"), request.header("webhook-timestamp"), &request.body].join("."),
    )
    .unwrap();
    let mac =
        Command::new("openssl").args(["dgst", "-sha256", "-binary", "-hmac", "a key"]).arg(signed.path()).output();
    assert_eq!(request.header("webhook-signature"), format!("v1,{}", BASE64_STANDARD.encode(mac.unwrap().stdout)));
    assert_eq!((request.header("webhook-id"), request.header("authorization")), ("5e1f-1", "Basic bWU6cHc="));
    assert_eq!(request.json()["camera"], AWKWARD);
}

#[test]
fn a_cloud_event_wraps_the_plain_one() {
    let [plain, wrapped] = [(); 2].map(|()| Receiver::start(|_| status(200)));
    send(
        &(plain.sink("webhook", "") + &wrapped.sink("webhook", "name = 'ce'\nformat = 'cloudevents'")),
        one_of_each(AWKWARD),
    );
    assert_eq!((plain.accepted().len(), wrapped.accepted().len()), (12, 12));
    for (plain, wrapped) in plain.accepted().iter().zip(wrapped.accepted()) {
        let (event, envelope) = (plain.json(), wrapped.json());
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

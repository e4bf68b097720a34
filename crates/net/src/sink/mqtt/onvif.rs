//! ONVIF's JSON forms of events and of analytics frames.

use super::{Message, level};
use crate::sink::payload::{self, Facts};
use reidd_site::wire::{Body, Event};
use serde_json::{Map, Value, json};

const MODULE: &str = "reidd";

/// `from_camera` becomes `FromCamera`.
fn onvif_name(name: &str) -> String {
    name.split(['.', '_']).flat_map(|word| [word[..1].to_ascii_uppercase(), word[1..].to_owned()]).collect()
}

/// An event's notification and, if it has a box, a frame. `camera` is the receiver's name for its camera.
pub fn messages(prefix: &str, camera: Option<&str>, event: &Event) -> Vec<Message> {
    let Facts { track, rect, person, .. } = Facts::of(event);
    let uuid = person.map(|person| payload::person_uuid(event, person).to_string());
    let mut data = Map::from_iter(track.map(|track| ("ObjectId".to_owned(), json!(track))));
    data.extend(uuid.iter().map(|uuid| (format!("{MODULE}:UUID"), json!(uuid))));
    for (name, value) in payload::fields(event) {
        let value = match value {
            Value::Array(problems) if name == "problems" => {
                problems.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("; ").into()
            }
            Value::Array(_) | Value::Object(_) => continue,
            _ if ["time", "type", "camera", "track"].contains(&&*name) => continue,
            simple => simple,
        };
        data.insert(format!("{MODULE}:{}", onvif_name(&name)), value);
    }
    let source = Map::from_iter(camera.map(|camera| ("VideoSource".to_owned(), json!(camera))));
    let place = camera.map(|camera| format!("/&{}", level(camera))).unwrap_or_default();
    let notification = Message::unretained(
        format!("{prefix}/onvif-ej/RuleEngine/{MODULE}:{}{place}", onvif_name(event.body.kind())),
        payload::bytes(&json!({ "UtcTime": event.time, "Source": source, "Data": data })),
    );
    let (Some(camera), Some(track), Some(rect)) = (camera, track, rect) else { return vec![notification] };

    // From -1 to 1, with y upwards.
    let centred = |fraction: f32| (f64::from(2.0 * fraction - 1.0) * 1e4).round() / 1e4;
    let [left, top, right, bottom] = rect.edges().map(centred);
    let [x, y] = rect.centre().map(centred);
    let mut object = json!({
        "@ObjectId": track,
        "Appearance": {
            "Shape": {
                "BoundingBox": { "@left": left, "@top": -top, "@right": right, "@bottom": -bottom },
                "CenterOfGravity": { "@x": x, "@y": -y },
            },
            "Class": { "Type": [{ "#text": "Human" }] },
        },
    });
    if let Some(uuid) = uuid {
        object["@UUID"] = uuid.into();
    }
    let mut frame = json!({ "@UtcTime": event.time, "@Source": MODULE, "Object": [object] });
    if matches!(event.body, Body::TrackEnded { .. }) {
        frame["ObjectTree"] = json!({ "Delete": [{ "@ObjectId": track }] });
    }
    let topic = format!("{prefix}/onvif-mj/VideoAnalytics/{}/{MODULE}", level(camera));
    vec![notification, Message::unretained(topic, payload::bytes(&json!({ "Frame": [frame] })))]
}

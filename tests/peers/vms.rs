//! Nx Witness and Frigate, as far as their sources show them: nx_open's `generic_event.h` and `login.h`, and Frigate's
//! `api/event.py` and `api/auth.py`.

use super::receiver::{Answer, Receiver, Request, status};
use serde_json::{Value, json};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub const LOGIN: &str = "user = 'reidd'\npassword = 'p@ss\"424242'\n";

fn knows(request: &Request, user_field: &str) -> bool {
    request.json() == json!({ user_field: "reidd", "password": "p@ss\"424242" })
}

/// A session ends after `session` events.
pub fn nx(session: usize) -> Receiver {
    let events = AtomicUsize::new(0);
    Receiver::start(move |request| {
        let (body, token) = (request.json(), format!("vms-{}", events.load(Relaxed) / session));
        let sound = ["timestamp", "source", "caption", "description"].iter().all(|field| body[field].is_string())
            && body["deviceIds"].as_array().is_some_and(|ids| ids.iter().all(Value::is_string))
            && body["state"] == "instant";
        match &request.line[..] {
            "POST /rest/v3/login/sessions" if knows(request, "username") => {
                Answer(200, "", json!({ "token": token, "expiresInS": 60 }).to_string())
            }
            _ if request.header("authorization") != format!("Bearer {token}") => Answer(401, "", request.body.clone()),
            "POST /rest/v4/events/generic" if sound => {
                events.fetch_add(1, Relaxed);
                status(200)
            }
            _ => status(400),
        }
    })
}

/// Has the cameras `lobby` and `front_door`, and numbers its events `1.5-0`, `1.5-1` and so on.
pub fn frigate() -> Receiver {
    let events = AtomicUsize::new(0);
    Receiver::start(move |request| {
        let body = request.json();
        match request.line.split('/').collect::<Vec<_>>()[..] {
            ["POST ", "api", "login"] if knows(request, "user") => {
                Answer(200, "Set-Cookie: lane=2\r\nSet-Cookie: frigate_token=a.b.c; HttpOnly\r\n", String::new())
            }
            _ if request.header("authorization") != "Bearer a.b.c" => status(401),
            ["GET ", "api", "config"] => {
                Answer(200, "", json!({ "cameras": { "lobby": {}, "front_door": {} } }).to_string())
            }
            ["POST ", "api", "events", "lobby" | "front_door", _, "create"] => {
                let id = format!("1.5-{}", events.fetch_add(1, Relaxed));
                Answer(200, "", json!({ "success": true, "event_id": id }).to_string())
            }
            ["PUT ", "api", "events", _, "end"] => status(if body.is_object() { 200 } else { 422 }),
            ["POST ", "api", "events", _, "sub_label"] => status(if body["subLabel"].is_string() { 200 } else { 422 }),
            _ => status(404),
        }
    })
}

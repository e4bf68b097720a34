//! Nx Witness and Frigate, as far as their sources show them: nx_open's `generic_event.h` and `login.h`, and Frigate's
//! `api/event.py` and `api/auth.py`. Also the two warnings with which XProtect refuses an analytics event.

use super::receiver::{Answer, Receiver, Request, status};
use serde_json::{Value, json};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

pub const LOGIN: &str = "user = 'reidd'\npassword = 'p@ss\"424242'\n";

fn knows(request: &Request, user_field: &str) -> bool {
    request.json() == json!({ user_field: "reidd", "password": "p@ss\"424242" })
}

/// A session ends after `session` events.
pub fn nx(session: usize) -> Receiver {
    let events = AtomicUsize::new(0);
    Receiver::start(move |request| {
        let body = request.json();
        let token = format!("vms-{}", events.load(Relaxed) / session);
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

/// Knows the analytics events and the devices' addresses that are given.
pub fn milestone(messages: &'static [&str], devices: &'static [&str]) -> Receiver {
    Receiver::start(move |request| {
        let has =
            |before: &str, known: &[&str]| known.iter().any(|name| request.body.contains(&format!("{before}{name}<")));
        let warning = if !has("<Message>", messages) {
            "Warning: Event message not known"
        } else if !has("<Source><Name>", devices) {
            "Warning: Device not known"
        } else {
            ""
        };
        Answer(200, "", warning.to_owned())
    })
}

/// What a Frigate holds, and how it misbehaves.
#[derive(Default)]
pub struct FrigateState {
    /// Each one's sub label, and whether it is open. Their ids are `1.5-0`, `1.5-1` and so on.
    pub events: Vec<(Value, bool)>,
    /// It makes the next event, but a proxy answers with an error.
    pub loses_next_reply: bool,
    /// It has not yet stored any event, and so knows none.
    pub is_storing: bool,
    pub user_is_viewer: bool,
}

/// Has the cameras `lobby` and `front_door`.
pub fn frigate() -> Receiver {
    frigate_with(Arc::default())
}

pub fn frigate_with(state: Arc<Mutex<FrigateState>>) -> Receiver {
    Receiver::start(move |request| {
        let state = &mut *state.lock().unwrap();
        let body = request.json();
        match request.line.split('/').collect::<Vec<_>>()[..] {
            ["POST ", "api", "login"] if knows(request, "user") => {
                Answer(200, "Set-Cookie: lane=2\r\nSet-Cookie: frigate_token=a.b.c; HttpOnly\r\n", String::new())
            }
            _ if request.header("authorization") != "Bearer a.b.c" => status(401),
            ["GET ", "api", "config"] => {
                Answer(200, "", json!({ "cameras": { "lobby": {}, "front_door": {} } }).to_string())
            }
            ["GET ", "api", "events?cameras=lobby&labels=reidd&in_progress=1"] => {
                let open = state.events.iter().enumerate().filter(|(_, (_, is_open))| *is_open);
                let listed =
                    open.map(|(number, (label, _))| json!({ "id": format!("1.5-{number}"), "sub_label": label }));
                Answer(200, "", listed.collect::<Value>().to_string())
            }
            _ if state.user_is_viewer => status(403),
            ["POST ", "api", "events", "lobby" | "front_door", _, "create"] => {
                let id = format!("1.5-{}", state.events.len());
                state.events.push((body["sub_label"].clone(), body["duration"].is_null()));
                if std::mem::take(&mut state.loses_next_reply) {
                    return status(504);
                }
                Answer(200, "", json!({ "success": true, "event_id": id }).to_string())
            }
            ["PUT ", "api", "events", _, "end"] if !body.is_object() => status(422),
            ["PUT ", "api", "events", id, "end"] if !state.is_storing => match id.strip_prefix("1.5-") {
                Some(number) => {
                    state.events[number.parse::<usize>().unwrap()].1 = false;
                    status(200)
                }
                None => status(404),
            },
            ["POST ", "api", "events", _, "sub_label"] => status(if body["subLabel"].is_string() { 200 } else { 422 }),
            _ => status(404),
        }
    })
}

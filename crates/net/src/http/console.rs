//! The console's files, built into the binary.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use reidd_site::Site;

macro_rules! files {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../../../console/", $name)))),*] };
}

#[rustfmt::skip]
const FILES: &[(&str, &str)] = files![
    "index.html", "icon.svg", "frame.css", "pages.css", "main.js", "api.js", "dom.js", "words.js", "parts.js", "site.js",
    "wall.js", "feed.js", "people.js", "journey.js", "actions.js", "search.js", "map.js", "layout.js", "health.js",
    "chart.js", "totals.js", "enrol.js", "watchlist.js"
];

pub fn router() -> Router<Site> {
    FILES.iter().fold(Router::new(), |router, &(name, text)| {
        let (path, media_type) = match name.rsplit('.').next() {
            Some("html") => ("/".to_owned(), "text/html; charset=utf-8"),
            Some("css") => (format!("/console/{name}"), "text/css; charset=utf-8"),
            Some("svg") => (format!("/console/{name}"), "image/svg+xml"),
            _ => (format!("/console/{name}"), "text/javascript; charset=utf-8"),
        };
        router.route(&path, get(([(CONTENT_TYPE, media_type)], text)))
    })
}

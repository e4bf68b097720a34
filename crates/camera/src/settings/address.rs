//! Urls as people type them, with the password taken out so that GStreamer's messages cannot repeat it.

use percent_encoding::percent_decode_str;
use reidd_core::domain::Secret;
use url::Url;

#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    /// With no user or password before the host. Some cameras take them in the path, so it is secret still.
    pub location: Secret,
    /// With its port: all of the url that may be shown.
    pub host: String,
    pub login: Option<(String, Secret)>,
}

/// One way to read a url.
struct Reading<'a> {
    login: Option<&'a str>,
    url: Url,
}

/// A `%` that starts no escape shows that the text was typed raw.
fn unescape(text: &str) -> String {
    let escaped = text.split('%').skip(1).all(|rest| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2);
    percent_decode_str(text).decode_utf8().ok().filter(|_| escaped).map_or_else(|| text.to_owned(), Into::into)
}

/// A raw password may hold `@` and `/`, and a path may hold `@`, so the login may end at any `@` or be absent.
fn readings<'a>(scheme: &str, rest: &'a str) -> Vec<Reading<'a>> {
    let splits = rest.match_indices('@').map(|(at, _)| (Some(&rest[..at]), &rest[at + 1..]));
    let plausible = [(None, rest)].into_iter().chain(splits).filter_map(|(login, place)| {
        let user = login.map_or("", |login| login.split(':').next().unwrap_or(login));
        let authority = place.split('/').next().unwrap_or(place);
        let url = Url::parse(&format!("{scheme}://{place}"))
            .ok()
            .filter(|url| url.host_str().is_some_and(|host| !host.is_empty()))?;
        let well_formed = !user.contains(['/', '[']) && !authority.contains(['@', '#']) && !authority.ends_with(':');
        // The parser passes over further slashes after `http://`, and so may find a login behind them.
        (well_formed && !url.authority().contains('@')).then_some(Reading { login, url })
    });
    plausible.collect()
}

impl Address {
    pub fn is_tls(&self) -> bool {
        ["rtsps:", "https:", "rtmps:"].iter().any(|scheme| self.location.0.starts_with(scheme))
    }

    /// `user` and `password` are from their own keys. An error completes the sentence "camera NAME ...".
    pub fn parse(url: &str, user: Option<&str>, password: Option<Secret>) -> Result<Self, &'static str> {
        let (scheme, rest) = url.split_once("://").unwrap_or(("rtsp", url));
        let mut readings = readings(scheme, rest);
        if password.is_some() {
            readings.truncate(1);
        }
        let reading = match &readings[..] {
            [reading] => reading,
            [] => {
                return Err("has a url with no usable host; write it as in rtsp://HOST/PATH or rtsp://HOST:PORT/PATH");
            }
            _ => return Err("has a url that can be read two ways; move the login to the user and password keys"),
        };
        let (url_user, url_password) = match reading.login.map(|login| login.split_once(':').ok_or(login)) {
            Some(Ok((user, password))) => (Some(unescape(user)), Some(Secret(unescape(password)))),
            Some(Err(user)) => (Some(unescape(user)), None),
            None => (None, None),
        };
        if user.is_some() && url_user.as_deref().is_some_and(|other| Some(other) != user)
            || password.is_some() && url_password.is_some()
        {
            return Err("has a login in its url and in its keys; keep one of them");
        }
        let login = match (user.map(str::to_owned).or(url_user), password.or(url_password)) {
            (Some(user), password) => Some((user, password.unwrap_or(Secret(String::new())))),
            (None, Some(_)) => return Err("has a password but no user; add user = \"...\""),
            (None, None) => None,
        };
        let mut url = reading.url.clone();
        // GStreamer wants an application and a stream in an RTMP path, though the stream's name may be empty.
        if url.scheme().starts_with("rtmp") && url.path().matches('/').count() == 1 {
            url.set_path(&format!("{}/", url.path()));
        }
        Ok(Self { location: Secret(url.to_string()), host: url.authority().to_owned(), login })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::seq::IndexedRandom;
    use rand::{RngExt, rngs::StdRng};
    use reidd_testing::{damage, fuzz};

    fn jumble(random: &mut StdRng, most_pieces: usize) -> String {
        let pieces = [
            "@",
            ":",
            "/",
            "//",
            "?",
            "#",
            "%",
            "%41",
            "%ff",
            "[",
            "]",
            "[::1]",
            ".",
            "\\",
            " ",
            "\t",
            "é",
            "\u{202e}",
            "cam",
            "554",
            "99999",
            "192.0.2.1",
            "xn--",
        ];
        (0..random.random_range(0..=most_pieces)).map(|_| *pieces.choose(random).unwrap()).collect()
    }

    #[test]
    fn a_login_after_a_slash_too_many_is_not_shown_as_the_host() {
        assert!(Address::parse("https:///me:secret@host/", None, None).is_err());
    }

    #[test]
    fn fuzz_urls() {
        let mut read = 0;
        let cases = fuzz(5000, |random| {
            let scheme = ["rtsp", "rtsps", "http", "https", "rtmp"].choose(random).unwrap();
            let password = format!("{}hunter2{}", jumble(random, 3), jumble(random, 3));
            let typed = format!("{scheme}://me:{password}@host:8554/{}", jumble(random, 4));
            if let Ok(address) = Address::parse(&typed, None, None) {
                assert!(!address.host.contains("hunter2"), "{typed:?} shows its password as {:?}", address.host);
                read += 1;
            }

            let mut damaged =
                if random.random() { typed } else { format!("{scheme}://{}", jumble(random, 12)) }.into_bytes();
            damage(&mut damaged, random);
            let damaged = String::from_utf8_lossy(&damaged);
            if let Ok(address) = Address::parse(&damaged, None, None) {
                let location = Url::parse(&address.location.0).unwrap();
                assert!(location.username().is_empty() && location.password().is_none(), "{damaged:?} keeps its login");
            }
        });
        assert!(read > cases / 2, "only {read} were read");
    }
}

use super::*;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;
use reidd_camera::settings::Address;
use reidd_core::domain::Secret;
use reidd_testing::seeded;

const LOBBY: &str = "[[camera]]\nname = \"lobby\"\nurl = \"rtsp://192.0.2.10/one\"\n";

fn refusal(text: &str) -> String {
    Config::parse(text, Path::new("cams.toml")).expect_err(text).to_string()
}

#[test]
fn the_sample_configuration_is_valid() {
    let config = Config::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("cams.toml")).unwrap();
    assert_eq!(config.cameras.iter().map(|camera| &camera.name[..]).collect::<Vec<_>>(), ["lobby", "dock"]);
}

#[test]
fn a_file_from_notepad_reads_like_a_clean_one() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("\u{feff}{}", LOBBY.replace('\n', "\r\n").replace("rtsp", " RTSP"))).unwrap();
    assert_eq!(Config::read(file.path()).unwrap(), Config::parse(LOBBY, file.path()).unwrap());
}

#[test]
fn a_camera_that_is_switched_off_is_left_out_but_can_still_be_named() {
    let off = "[[camera]]\nname = 'dock'\nurl = 'absent.mp4'\nenabled = false\n";
    let naming = "[[walk]]\nfrom = 'dock'\nto = 'lobby'\nshortest_seconds = 9\n";
    let config = Config::parse(&format!("{off}{LOBBY}enabled = true\n{naming}"), Path::new("cams.toml")).unwrap();
    assert!(
        config.cameras.len() == 1 && config.walks.is_empty() && config.names == [("lobby".to_owned(), None)],
        "{config:?}"
    );
    assert!(refusal(off).contains("enabled = false on every camera"));
    assert!(
        refusal(&format!("{LOBBY}enabled = 'no'")).contains("cams.toml:4: camera \"lobby\" needs enabled to be true")
    );
}

#[test]
fn each_mistake_gets_its_line_and_a_remedy() {
    let cases = [
        (String::new(), "cams.toml:1: the file has no cameras; add [[camera]]"),
        (LOBBY.replace("[[camera]]", "[camera]"), "cams.toml:1: the file needs each camera under [[camera]]"),
        (
            LOBBY.replace("camera", "cameras"),
            "cams.toml:1: the file has an unknown key \"cameras\"; did you mean camera?",
        ),
        (
            format!("{LOBBY}pasword = \"x\""),
            "cams.toml:4: camera \"lobby\" has an unknown key \"pasword\"; did you mean password?",
        ),
        (
            format!("{LOBBY}ignore = [[0, 0], [640, 0], [0, 360]]"),
            "cams.toml:4: camera \"lobby\" has a corner at 640; give fractions",
        ),
        (
            format!("{LOBBY}ignore = [[0, 0], [1, 1]]"),
            "cams.toml:4: camera \"lobby\" has a polygon to ignore with fewer than three",
        ),
        (
            format!("{LOBBY}ignore = \"0,0,1,1\""),
            "cams.toml:4: camera \"lobby\" needs ignore to be polygons of [x, y] corners",
        ),
        (format!("{LOBBY}certificate = \"a.pem\""), "cams.toml:4: camera \"lobby\" has no rtsps:// url"),
        (
            LOBBY.replace("= \"l", "=\u{a0}\"l"),
            "cams.toml:2: missing opening quote, expected `\"`; this line has a no-break space",
        ),
        (LOBBY.repeat(2), "cams.toml:5: camera \"lobby\" has the name of an earlier camera"),
        (LOBBY.replace("rtsp:", "ftp:"), "cams.toml:3: camera \"lobby\" has a url of another kind"),
        (LOBBY.replace("rtsp:", "v4l2:"), "cams.toml:3: camera \"lobby\" needs a device's whole path"),
        (LOBBY.replace("rtsp:", "http:") + "transport = \"udp\"", "cams.toml:4: camera \"lobby\" has no rtsp:// url"),
        (format!("{LOBBY}rotate = 45"), "cams.toml:4: camera \"lobby\" needs rotate to be 90, 180 or 270"),
        (format!("{LOBBY}rotate = \"90\""), "cams.toml:4: camera \"lobby\" needs rotate to be 90, 180 or 270"),
        (LOBBY.replace("rtsp://", ""), "cams.toml:3: camera \"lobby\" names 192.0.2.10/one, which is not a file"),
        (LOBBY.replace("//", "//me:12/34@"), "cams.toml:3: camera \"lobby\" has a url that can be read two ways"),
        (format!("{LOBBY}password = \"x\""), "cams.toml:3: camera \"lobby\" has a password but no user"),
        (
            format!("{LOBBY}start_time = 2027-01-04T08:00:00Z"),
            "cams.toml:4: camera \"lobby\" is live, so start_time does nothing",
        ),
        (
            format!(
                "{LOBBY}{}[[walk]]\nfrom = \"lobby\"\nto = \"dock\"\nshortest_seconds = 9\nlongest_seconds = 5",
                LOBBY.replace("lobby", "dock")
            ),
            "cams.toml:11: this walk section needs longest_seconds to be over its shortest, 9",
        ),
        (format!("{LOBBY}[[walk]]\nfrom = \"lobby\"\nto = \"roof\""), "cams.toml:6: this walk section names \"roof\""),
    ];
    for (text, expected) in cases {
        assert!(refusal(&text).starts_with(expected), "{}", refusal(&text));
    }
}

#[test]
fn each_mistake_in_a_zone_or_a_line_gets_its_line_and_a_remedy() {
    let zone = "[[zone]]\nname = 'till'\ncamera = 'lobby'\npolygon = [[0, 0], [1, 0], [0.5, 0.5]]\n";
    let line = "[[line]]\nname = 'door'\ncamera = 'lobby'\nfrom = [0.5, 1]\nto = [0.5, 0]\n";
    let layouts = Config::parse(&format!("{LOBBY}{zone}{line}"), Path::new("cams.toml")).unwrap().layouts;
    assert_eq!((layouts["lobby"].zones[0].polygon.len(), layouts["lobby"].lines[0].from), (3, [0.5, 1.0]));
    let cases = [
        (zone.replace("'lobby'", "'shop'"), "6: zone \"till\" names \"shop\", but no camera"),
        (zone.replace("[1, 0]", "[640, 0]"), "7: zone \"till\" has a corner at 640"),
        (zone.replace("[1, 0]", "[1, 1]"), "7: zone \"till\" has its corners in one line"),
        (zone.replace("[1, 0], ", ""), "7: zone \"till\" needs polygon to be 3 to 100"),
        (line.replace("[0.5, 0]", "[0.5, 1]"), "8: line \"door\" ends where it starts"),
        (line.replace("[0.5, 0]", "[0.5, 0, 1]"), "8: line \"door\" needs to to be [x, y]"),
        (line.replace("[0.5, 0]", "[nan, 0]"), "8: line \"door\" has a corner at NaN"),
        (line.replace("door", "till") + zone, "5: line \"till\" has the name of another zone or line"),
        ("[site]\ntime_zone = 'Paris'".to_owned(), "5: this site section has an unknown time_zone"),
    ];
    for (text, expected) in cases {
        let message = refusal(&format!("{LOBBY}{text}"));
        assert!(message.starts_with(&format!("cams.toml:{expected}")), "{message}");
    }
}

#[test]
fn no_message_repeats_a_password() {
    let urls = ["rtsp:/me:424242@host", "me:424242@host/", "rtsp://me:424242@", "rtsp://me:424242@host\\q"];
    let keys = ["password = 424242", "password = \"424242", "password = x424242"];
    for text in urls
        .map(|url| LOBBY.replace("rtsp://192.0.2.10/one", url))
        .into_iter()
        .chain(keys.map(|key| format!("{LOBBY}{key}")))
    {
        assert!(!refusal(&text).contains("424242"), "{}", refusal(&text));
    }
}

#[test]
fn an_at_sign_in_the_path_is_not_a_login() {
    let address = Address::parse("rtsp://[::1]/live@1", None, None).unwrap();
    assert_eq!((&address.location.0[..], address.login), ("rtsp://[::1]/live@1", None));
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_password_is_read_right_or_refused_as_ambiguous(password in "[xy1@#%:/? é]{1,8}") {
        let parse = |typed: &str| Address::parse(&format!("rtsp://me:{typed}@host:8554/a?b=c"), None, None);
        let location = Secret("rtsp://host:8554/a?b=c".to_owned());
        let expected = Address { location, host: "host:8554".to_owned(), login: Some(("me".to_owned(), Secret(password.clone()))) };
        prop_assert_eq!(parse(&utf8_percent_encode(&password, NON_ALPHANUMERIC).to_string()), Ok(expected.clone()));
        prop_assume!(!password.contains("%11"));
        match parse(&password) {
            Ok(address) => prop_assert_eq!(address, expected),
            Err(problem) => prop_assert!(password.contains('/') && problem.contains("two ways")),
        }
    }
}

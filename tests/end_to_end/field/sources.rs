//! Cameras that do not speak RTSP.

use super::camera::{Script, ScriptedCamera};
use super::servers::{certify, free_addresses, start_mediamtx, trusting};
use super::{H264, connect, open};
use crate::fixtures::Folder;
use crate::support::footage;
use base64::prelude::*;
use reidd_camera::ingest::StopToken;
use reidd_core::domain::DownReason;
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::time::{Duration, Instant};

const SMALL: &str = "videoscale ! video/x-raw,width=192,height=144";

fn config(url: &str) -> String {
    format!("[[camera]]\nname = \"cam\"\nurl = {url:?}\n")
}

/// Answers `/video` with the parts of `body` a tenth of a second apart, if the login is me and p@ss.
fn serve(content_type: &'static str, body: Vec<Vec<u8>>) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let answer = move |mut stream: TcpStream| {
        let lines = BufReader::new(&stream).lines().map_while(Result::ok);
        let request = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
        if !request.contains(&BASE64_STANDARD.encode("me:p@ss")) {
            return write!(stream, "HTTP/1.0 401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"cam\"\r\n\r\n");
        }
        if !request.starts_with("GET /video ") {
            return write!(stream, "HTTP/1.0 404 Not Found\r\n\r\n");
        }
        write!(stream, "HTTP/1.0 200 OK\r\nContent-Type: {content_type}\r\n\r\n")?;
        for part in &body {
            stream.write_all(part)?;
            std::thread::sleep(Duration::from_millis(100));
        }
        Ok(())
    };
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            // The client hangs up when it has seen enough.
            let _ = answer(stream);
        }
    });
    address
}

fn mjpeg_camera() -> SocketAddr {
    let folder = Folder::new();
    folder.record("frame.jpg", 1, &format!("{SMALL} ! jpegenc"));
    let jpeg = std::fs::read(folder.path("frame.jpg")).unwrap();
    let head = format!("--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {}\r\n\r\n", jpeg.len());
    serve("multipart/x-mixed-replace;boundary=frame", vec![[head.as_bytes(), &jpeg, b"\r\n"].concat(); 40])
}

#[test]
fn mjpeg_and_flv_are_read_over_http_with_a_login() {
    let folder = Folder::new();
    folder.record("clip.flv", 40, &format!("{SMALL} ! {} ! flvmux streamable=true", footage::H264));
    let flv = std::fs::read(folder.path("clip.flv")).unwrap();
    let flv_camera = serve("video/x-flv", flv.chunks(flv.len() / 40).map(<[u8]>::to_vec).collect());
    for (address, codec) in [(mjpeg_camera(), "MJPEG"), (flv_camera, "H.264")] {
        folder.write("cams.toml", config(&format!("http://me:p@ss@{address}/video")));
        let checked = folder.run("check --cameras cams.toml");
        assert!(checked.out.starts_with(&format!("cam: {codec}, 192 x 144")), "{}{}", checked.out, checked.log);
        assert!(!checked.out.contains("unknown fps"), "{}", checked.out);
    }
}

#[test]
fn failures_over_http_and_rtmp_are_named_without_their_urls() {
    let camera = mjpeg_camera();
    let [absent] = free_addresses();
    let cases = [
        (format!("http://{camera}/video?key=424242"), DownReason::Unauthorized),
        (format!("http://me:424242@{camera}/video"), DownReason::Unauthorized),
        (format!("http://me:p@ss@{camera}/424242"), DownReason::NotFound),
        (format!("http://me:424242@{absent}/video"), DownReason::Unreachable),
        (format!("rtmp://{absent}/live/424242"), DownReason::Unreachable),
    ];
    for (url, reason) in cases {
        let failure = connect(&config(&url)).unwrap_err();
        assert!(failure.reason == reason && !failure.detail.contains("424242"), "{url}: {failure:?}");
    }
}

#[test]
fn a_device_that_is_not_plugged_in_is_named() {
    let folder = Folder::new();
    let failure = connect(&config(&format!("v4l2://{}", folder.path("video9").display()))).unwrap_err();
    assert!(failure.reason == DownReason::NotFound && failure.detail.contains("video9"), "{failure:?}");
}

#[test]
fn rtmp_and_hls_from_mediamtx_come_at_their_own_pace() {
    let folder = Folder::new();
    let camera = ScriptedCamera::start(Script::playing(&H264));
    let [rtmp, hls] = free_addresses();
    let settings = format!(
        "rtsp: no\nrtmpAddress: {rtmp}\nhlsAddress: {hls}\nhlsVariant: mpegts\n\
 authInternalUsers: [{{user: me, pass: secret, permissions: [action: read]}}]"
    );
    let _server = start_mediamtx(&folder, &camera, &settings, hls);
    for url in [format!("http://me:secret@{hls}/cam/index.m3u8"), format!("rtmp://{rtmp}/cam?user=me&pass=secret")] {
        let mut session = open(&config(&url)).unwrap();
        let mut arrivals = Vec::new();
        for _ in 0..40 {
            session.next_frame(&StopToken::never()).unwrap_or_else(|failure| panic!("{url}: {failure}"));
            arrivals.push(Instant::now());
        }
        // The camera sends ten frames a second, and a segment holds ten.
        let gaps: Vec<_> = arrivals.windows(2).map(|pair| (pair[1] - pair[0]).as_millis()).collect();
        let spaced = gaps.iter().filter(|&&gap| gap > 30).count();
        assert!(session.codec() == "H.264" && spaced > 15, "{url}: {gaps:?}");
    }
    let refused = connect(&config(&format!("rtmp://{rtmp}/cam?user=me&pass=424242"))).unwrap_err();
    assert!(refused.detail.contains("the login") && !refused.detail.contains("424242"), "{refused}");
}

#[test]
fn https_from_mediamtx_needs_a_trusted_certificate() {
    let folder = Folder::new();
    let camera = ScriptedCamera::start(Script::playing(&H264));
    certify(&folder, "server", "-addext subjectAltName=IP:127.0.0.1");
    let [hls] = free_addresses();
    let settings = format!(
        "rtsp: no\nrtmp: no\nhlsAddress: {hls}\nhlsVariant: mpegts\nhlsEncryption: yes\nhlsServerCert: server.pem\nhlsServerKey: server.key"
    );
    let _server = start_mediamtx(&folder, &camera, &settings, hls);
    let config = config(&format!("https://{hls}/cam/index.m3u8"));
    let failure = connect(&config).unwrap_err();
    assert!(failure.detail.contains("certificate is trusted"), "{failure}");
    assert_eq!(connect(&(config + &trusting(&folder, "server"))), Ok("H.264".to_owned()));
}

//! A camera on loopback that follows a script, for the faults that real servers cannot be made to have.

use gstreamer::prelude::*;
use gstreamer_app::AppSink;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

const RTP_CLOCK: f64 = 90_000.0;

pub const PLAIN_REPLY: &str = "Content-Type: application/sdp\n\nv=0\no=- 1 1 IN IP4 127.0.0.1\ns=x\nt=0 0\n\
    m=video 0 RTP/AVP 96\na=rtpmap:96 H264/90000\na=control:video\n";

/// The RTP packets of each frame.
#[derive(Clone)]
pub struct Clip(pub Arc<Vec<Vec<Vec<u8>>>>);

impl Clip {
    /// `pipeline` ends in a payloader.
    pub fn film(pipeline: &str) -> Self {
        gstreamer::init().unwrap();
        let pipeline = gstreamer::parse::launch(&format!("{pipeline} ! appsink name=out sync=false")).unwrap();
        let out: AppSink = pipeline.downcast_ref::<gstreamer::Bin>().unwrap().by_name("out").and_downcast().unwrap();
        pipeline.set_state(gstreamer::State::Playing).unwrap();
        let samples = std::iter::from_fn(|| out.pull_sample().ok());
        let packets: Vec<_> = samples.map(|sample| sample.buffer().unwrap().map_readable().unwrap().to_vec()).collect();
        pipeline.set_state(gstreamer::State::Null).unwrap();
        Self(Arc::new(packets.chunk_by(|a, b| a[4..8] == b[4..8]).map(<[_]>::to_vec).collect()))
    }
}

/// What becomes of one frame.
#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Sent,
    /// Not sent, and leaving no gap in the packets' numbers.
    Withheld,
    /// Sent without its second packet.
    Holed,
    /// The connection closes in the middle of a packet.
    Cut,
    /// Sent after moving the camera's clock by this many seconds.
    Shifted(i32),
    /// From here on the camera neither sends nor answers, and keeps the connection.
    Unplugged,
}

#[derive(Clone)]
pub struct Script {
    /// The headers and body that answer DESCRIBE. `HOST` stands for the camera's address.
    pub reply: String,
    /// `WWW-Authenticate` values, and the test of an `Authorization` value given the method.
    pub challenges: Vec<&'static str>,
    pub admits: fn(&str, &str) -> bool,
    /// The status that answers DESCRIBE, in place of the reply.
    pub refusal: Option<&'static str>,
    /// Played in a loop.
    pub clip: Clip,
    pub rate: f64,
    /// By the frame's number in its connection, from 0.
    pub fate: fn(usize) -> Fate,
}

impl Script {
    pub fn playing(clip: &Clip) -> Self {
        let reply = PLAIN_REPLY.to_owned();
        let clip = clip.clone();
        Self {
            reply,
            challenges: Vec::new(),
            admits: |_, _| true,
            refusal: None,
            clip,
            rate: 10.0,
            fate: |_| Fate::Sent,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub url: String,
    pub login: Option<String>,
}

pub struct ScriptedCamera {
    pub host: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl ScriptedCamera {
    pub fn start(script: Script) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let requests = Arc::default();
        let host = listener.local_addr().unwrap().to_string();
        let log = Arc::downgrade(&requests);
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| log.strong_count() > 0) {
                let script = script.clone();
                let log = log.clone();
                thread::spawn(move || {
                    let _ = converse(&stream, &script, &log);
                    stream.shutdown(Shutdown::Both)
                });
            }
        });
        Self { host, requests }
    }

    pub fn config(&self, name: &str) -> String {
        format!("[[camera]]\nname = {name:?}\nurl = \"rtsp://{}/stream\"\n", self.host)
    }

    pub fn requests(&self, method: &str) -> Vec<Request> {
        self.requests.lock().unwrap().iter().filter(|request| request.method == method).cloned().collect()
    }
}

impl Drop for ScriptedCamera {
    fn drop(&mut self) {
        // Wakes the listener, which then finds the log gone.
        self.requests = Arc::default();
        let _ = TcpStream::connect(&self.host);
    }
}

/// `None` once the camera is unplugged.
type Wire = Arc<Mutex<Option<TcpStream>>>;

fn send(wire: &Wire, bytes: &[u8]) -> io::Result<()> {
    wire.lock().unwrap().as_mut().map_or(Ok(()), |stream| stream.write_all(bytes))
}

fn converse(stream: &TcpStream, script: &Script, log: &Weak<Mutex<Vec<Request>>>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut input = BufReader::new(stream);
    let wire = Arc::new(Mutex::new(Some(stream.try_clone()?)));
    let reply = script.reply.replace("HOST", &stream.local_addr()?.to_string());
    let mut channel = 0;
    while let Some(&first) = input.fill_buf()?.first() {
        if first == b'$' {
            let mut header = [0; 4];
            input.read_exact(&mut header)?;
            input.read_exact(&mut vec![0; usize::from(u16::from_be_bytes([header[2], header[3]]))])?;
            continue;
        }
        let lines: Vec<_> = (&mut input).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let header = |name: &str| lines.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        let [method, url] = [0, 1].map(|word| lines.first().and_then(|line| line.split(' ').nth(word)).unwrap_or(""));
        let (login, Some(log)) = (header("Authorization"), log.upgrade()) else { break };
        log.lock().unwrap().push(Request { method: method.into(), url: url.into(), login: login.map(Into::into) });
        let admitted = script.challenges.is_empty() || login.is_some_and(|login| (script.admits)(method, login));
        let mut status = "200 OK";
        let mut body = String::new();
        let headers = match method {
            "OPTIONS" => "Public: DESCRIBE, SETUP, PLAY, TEARDOWN\n".to_owned(),
            _ if !admitted => {
                status = "401 Unauthorized";
                script.challenges.iter().map(|challenge| format!("WWW-Authenticate: {challenge}\n")).collect()
            }
            "DESCRIBE" if let Some(refusal) = script.refusal => {
                status = refusal;
                String::new()
            }
            "DESCRIBE" => {
                let (headers, sdp) = reply.split_once("\n\n").unwrap();
                body = sdp.replace('\n', "\r\n");
                format!("{headers}\nContent-Length: {}\n", body.len())
            }
            "SETUP" => {
                let transport = header("Transport").unwrap();
                channel = transport.split_once("interleaved=").unwrap().1.as_bytes()[0] - b'0';
                format!("Session: 1\nTransport: {transport}\n")
            }
            _ => "Session: 1\n".to_owned(),
        };
        let head = format!("RTSP/1.0 {status}\nCSeq: {}\n{headers}\n", header("CSeq").unwrap_or("0"));
        send(&wire, (head.replace('\n', "\r\n") + &body).as_bytes())?;
        if method == "PLAY" && admitted {
            let video = reply.lines().find(|line| line.starts_with("m=video")).unwrap();
            let payload = video.split(' ').nth(3).unwrap().parse().unwrap();
            let script = script.clone();
            let wire = wire.clone();
            thread::spawn(move || play(&wire, &script, channel, payload));
        }
    }
    Ok(())
}

fn play(wire: &Wire, script: &Script, channel: u8, payload: u8) -> io::Result<()> {
    let began = Instant::now();
    let mut sequence = 0u16;
    let mut shift = 0.0;
    for (number, packets) in script.clip.0.iter().cycle().enumerate() {
        let seconds = number as f64 / script.rate;
        let fate = (script.fate)(number);
        let mut bytes = Vec::new();
        thread::sleep(Duration::from_secs_f64(seconds).saturating_sub(began.elapsed()));
        match fate {
            _ if Arc::strong_count(wire) == 1 => break,
            Fate::Withheld => continue,
            Fate::Unplugged => {
                *wire.lock().unwrap() = None;
                break;
            }
            Fate::Shifted(by) => shift += f64::from(by),
            _ => {}
        }
        let stamp = ((seconds + shift) * RTP_CLOCK) as i64 as u32;
        for (index, packet) in packets.iter().enumerate() {
            sequence = sequence.wrapping_add(1);
            if fate != Fate::Holed || index != 1 {
                bytes.extend(
                    [[b'$', channel], (packet.len() as u16).to_be_bytes(), [packet[0], packet[1] & 0x80 | payload]]
                        .concat(),
                );
                bytes.extend([&sequence.to_be_bytes()[..], &stamp.to_be_bytes(), &packet[8..]].concat());
            }
        }
        if fate == Fate::Cut {
            send(wire, &bytes[..bytes.len() / 2 + 1])?;
            return wire.lock().unwrap().as_ref().unwrap().shutdown(Shutdown::Both);
        }
        send(wire, &bytes)?;
    }
    Ok(())
}

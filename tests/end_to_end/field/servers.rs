//! TLS, and a second make of server.

use super::camera::{Script, ScriptedCamera};
use super::{H264, connect};
use crate::fixtures::Folder;
use crate::live::pattern_camera;
use crate::support::server::Server;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

/// Makes `NAME.pem` and `NAME.key`.
pub fn certify(folder: &Folder, name: &str, options: &str) {
    let arguments = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -out {name}.pem -keyout {name}.key {options}"
    );
    let made =
        Command::new("openssl").args(arguments.split_whitespace()).current_dir(folder.path(".")).output().unwrap();
    assert!(made.status.success(), "{made:?}");
}

pub fn trusting(folder: &Folder, name: &str) -> String {
    format!("certificate = {:?}\n", folder.path(&format!("{name}.pem")))
}

#[test]
fn rtsps_takes_only_a_pinned_certificate_or_one_that_a_given_issuer_made_for_this_host() {
    let folder = Folder::new();
    let issued = |host| {
        format!("-CA issuer.pem -CAkey issuer.key -addext basicConstraints=CA:FALSE -addext subjectAltName={host}")
    };
    certify(&folder, "issuer", "");
    certify(&folder, "self-signed", "");
    certify(&folder, "right-host", &issued("IP:127.0.0.1"));
    certify(&folder, "wrong-host", &issued("DNS:camera.example"));
    let cases = [
        ("self-signed", None, false),
        ("self-signed", Some("self-signed"), true),
        ("self-signed", Some("issuer"), false),
        ("right-host", Some("issuer"), true),
        ("right-host", Some("self-signed"), false),
        ("wrong-host", Some("issuer"), false),
    ];
    for (shown, trusted, connects) in cases {
        let server = Server::start(0, &[("cam", pattern_camera())], None);
        server.use_tls(&folder.path(&format!("{shown}.pem")), &folder.path(&format!("{shown}.key")));
        let keys = trusted.map_or(String::new(), |name| trusting(&folder, name));
        match connect(&(server.camera("cam").replace("rtsp:", "RTSPS:") + &keys)) {
            Ok(_) => assert!(connects, "{shown} was trusted by {trusted:?}"),
            Err(failure) => {
                assert!(!connects && failure.detail.contains("not trusted"), "{shown}, {trusted:?}: {failure}")
            }
        }
    }
}

pub struct Mediamtx(Child);

impl Drop for Mediamtx {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Serves `camera` as the path `cam`, with all protocols off but those in `settings`. It returns once `last` listens.
pub fn start_mediamtx(folder: &Folder, camera: &ScriptedCamera, settings: &str, last: SocketAddr) -> Mediamtx {
    let source = format!("source: 'rtsp://{}/stream', sourceOnDemand: yes, rtspTransport: tcp", camera.host);
    folder.write("mediamtx.yml", format!("webrtc: no\nsrt: no\n{settings}\npaths: {{cam: {{{source}}}}}\n"));
    let installed = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/mediamtx/bin/mediamtx");
    let mut command = Command::new(if installed.exists() { &installed } else { Path::new("mediamtx") });
    let started = command.arg("mediamtx.yml").current_dir(folder.path(".")).stdout(Stdio::null()).spawn();
    let server = Mediamtx(started.expect("mediamtx is on the PATH, or scripts/setup has installed it"));
    let pause = |_| std::thread::sleep(Duration::from_millis(100));
    assert!((0..300).any(|_| TcpStream::connect(last).map_err(pause).is_ok()), "mediamtx did not start");
    server
}

pub fn free_addresses<const N: usize>() -> [SocketAddr; N] {
    [(); N].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()).map(|free| free.local_addr().unwrap())
}

#[test]
fn mediamtx_is_read_with_and_without_tls() {
    let folder = Folder::new();
    let camera = ScriptedCamera::start(Script::playing(&H264));
    certify(&folder, "server", "");
    let [plain, tls] = free_addresses();
    let settings = format!(
        "rtmp: no\nhls: no\nrtspTransports: [tcp]\nrtspEncryption: optional\n\
         rtspAddress: {plain}\nrtspsAddress: {tls}\nrtspServerCert: server.pem\nrtspServerKey: server.key\n\
         authInternalUsers: [{{user: me, pass: 'p@ss#1', permissions: [action: read]}}]"
    );
    let _server = start_mediamtx(&folder, &camera, &settings, tls);

    let config = |url: String| format!("[[camera]]\nname = \"cam\"\nurl = {url:?}\n");
    assert_eq!(connect(&config(format!("rtsp://me:p@ss#1@{plain}/cam"))), Ok("H.264".to_owned()));
    let pinned = config(format!("rtsps://me:p@ss#1@{tls}/cam")) + &trusting(&folder, "server");
    assert_eq!(connect(&pinned), Ok("H.264".to_owned()));
    assert!(connect(&config(format!("rtsp://me:wrong@{plain}/cam"))).unwrap_err().detail.contains("refused the login"));
}

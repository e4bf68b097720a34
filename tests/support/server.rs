//! GStreamer's RTSP server on loopback.

use gstreamer::{Structure, glib};
use gstreamer_rtsp_server::prelude::*;
use gstreamer_rtsp_server::{RTSPAuth, RTSPFilterResult, RTSPMediaFactory, RTSPServer, RTSPToken};
use std::path::Path;

pub struct Server {
    server: RTSPServer,
    source: glib::Source,
    main_loop: glib::MainLoop,
}

fn viewer() -> RTSPToken {
    RTSPToken::builder().field("media.factory.role", "viewer").build()
}

impl Server {
    /// Serves each pipeline under its path. Port 0 takes any free one.
    pub fn start(port: u16, streams: &[(&str, String)], login: Option<(&str, &str)>) -> Self {
        gstreamer::init().expect("GStreamer is installed");
        let server = RTSPServer::new();
        server.set_address("127.0.0.1");
        server.set_service(&port.to_string());
        if let Some((user, password)) = login {
            let auth = RTSPAuth::new();
            let viewer = viewer();
            auth.set_supported_methods(gstreamer_rtsp_server::gst_rtsp::RTSPAuthMethod::Digest);
            auth.add_digest(user, password, &viewer);
            server.set_auth(Some(&auth));
        }
        for (path, pipeline) in streams {
            let factory = RTSPMediaFactory::new();
            factory.set_launch(&format!("( {pipeline} )"));
            let rights =
                Structure::builder("viewer").field("media.factory.access", true).field("media.factory.construct", true);
            factory.add_role_from_structure(&rights.build());
            server.mount_points().expect("a new server has them").add_factory(&format!("/{path}"), factory);
        }
        let context = glib::MainContext::new();
        let id = server.attach(Some(&context)).expect("the port is free");
        let source = context.find_source_by_id(&id).expect("just attached");
        let main_loop = glib::MainLoop::new(Some(&context), false);
        let running = main_loop.clone();
        std::thread::spawn(move || running.run());
        Self { server, source, main_loop }
    }

    /// For a server with no login.
    #[allow(dead_code, reason = "the demo has no TLS")]
    pub fn use_tls(&self, certificate: &Path, key: &Path) {
        let auth = RTSPAuth::new();
        auth.set_tls_certificate(Some(&gio::TlsCertificate::from_files(certificate, key).expect("they are PEM")));
        auth.set_default_token(Some(&mut viewer()));
        self.server.set_auth(Some(&auth));
    }

    pub fn port(&self) -> u16 {
        self.server.bound_port() as u16
    }

    /// A `[[camera]]` named after the stream at `path`.
    pub fn camera(&self, path: &str) -> String {
        format!("[[camera]]\nname = \"{path}\"\nurl = \"rtsp://127.0.0.1:{}/{path}\"\n", self.port())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.source.destroy();
        self.server.client_filter(Some(&mut |_, _| RTSPFilterResult::Remove));
        self.main_loop.quit();
    }
}

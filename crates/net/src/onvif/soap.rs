//! SOAP calls with a WS-Security login.

use crate::tls;
use anyhow::{Context, Result, bail};
use base64::prelude::*;
use jiff::{SignedDuration, Timestamp};
use quick_xml::escape::escape;
use reidd_core::domain::Secret;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use roxmltree::{Document, Node};
use std::net::IpAddr;
use std::time::Duration;
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REPLY_BYTES: u64 = 4 << 20;
const WSS: &str = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss";

pub fn envelope(header: &str, body: &str) -> String {
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?><s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope"><s:Header>{header}</s:Header><s:Body>{body}</s:Body></s:Envelope>"#
    )
}

/// The first element of this name in or below `node`. Cameras are careless with namespaces, so any will do.
pub fn element_in<'a>(node: Node<'a, 'a>, name: &str) -> Option<Node<'a, 'a>> {
    node.descendants().find(|node| node.has_tag_name(name))
}

pub fn text_in<'a>(node: Node<'a, 'a>, name: &str) -> Option<&'a str> {
    Some(element_in(node, name)?.text()?.trim())
}

/// A url that a device gave, at the address that it answered from. Devices often name an address that they no longer
/// have, and none may send the login on to another host.
pub fn url_on(address: IpAddr, url: &str) -> Option<Url> {
    let mut url = Url::parse(url).ok()?;
    url.set_ip_host(address).and(url.set_username("")).and(url.set_password(None)).ok()?;
    Some(url)
}

pub struct Client<'a> {
    agent: ureq::Agent,
    pub login: Option<&'a (String, Secret)>,
    /// How far the camera's clock is ahead. It refuses a login that is dated otherwise.
    pub clock_offset: SignedDuration,
}

impl Client<'_> {
    pub fn new() -> Self {
        // Cameras sign their own certificates, and the login is a digest.
        let config = ureq::Agent::config_builder()
            .tls_config(tls::for_http(Vec::new()).disable_verification(true).build())
            .max_redirects(0)
            .proxy(None)
            .http_status_as_error(false)
            .timeout_global(Some(TIMEOUT));
        Self { agent: config.build().into(), login: None, clock_offset: SignedDuration::ZERO }
    }

    fn security_header(&self) -> Result<String> {
        let Some((user, Secret(password))) = self.login else { return Ok(String::new()) };
        let nonce: [u8; 16] = rand::random();
        let created = format!("{:.0}", Timestamp::now().checked_add(self.clock_offset)?);
        let proof = digest(&SHA1_FOR_LEGACY_USE_ONLY, &[&nonce, created.as_bytes(), password.as_bytes()].concat());
        Ok(format!(
            "<Security xmlns=\"{WSS}-wssecurity-secext-1.0.xsd\"><UsernameToken><Username>{}</Username>\
             <Password Type=\"{WSS}-username-token-profile-1.0#PasswordDigest\">{}</Password>\
             <Nonce EncodingType=\"{WSS}-soap-message-security-1.0#Base64Binary\">{}</Nonce>\
             <Created xmlns=\"{WSS}-wssecurity-utility-1.0.xsd\">{created}</Created></UsernameToken></Security>",
            escape(user),
            BASE64_STANDARD.encode(proof),
            BASE64_STANDARD.encode(nonce),
        ))
    }

    /// Calls an operation of the `service` called `device` or `media`, and has `read` pick from the reply.
    pub fn call<T>(
        &self,
        url: &Url,
        [service, operation]: [&str; 2],
        arguments: &str,
        read: impl FnOnce(Node) -> Option<T>,
    ) -> Result<T> {
        let namespace = format!("http://www.onvif.org/ver10/{service}/wsdl");
        let body = format!(
            r#"<{operation} xmlns="{namespace}" xmlns:tt="http://www.onvif.org/ver10/schema">{arguments}</{operation}>"#
        );
        let content_type = format!(r#"application/soap+xml; charset=utf-8; action="{namespace}/{operation}""#);
        let request = self.agent.post(url.as_str()).content_type(content_type);
        let mut reply = request.send(envelope(&self.security_header()?, &body)).context("it did not answer")?;
        let bytes = reply.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec()?;
        let text = String::from_utf8_lossy(&bytes);
        let status = reply.status();
        if status == 401 || !status.is_success() && text.contains("NotAuthorized") {
            match self.login {
                None => bail!("it wants a login; give --user and --password-file"),
                Some(_) => bail!(
                    "it refused the login; check that it has an ONVIF user of that name, and allows WS-UsernameToken"
                ),
            }
        }
        let document = Document::parse(&text).ok().filter(|_| status.is_success());
        let document = document.with_context(|| format!("it answered {operation} with {status} and no result"))?;
        read(document.root()).with_context(|| format!("its answer to {operation} cannot be understood"))
    }
}

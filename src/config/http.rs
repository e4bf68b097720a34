//! `[http]`.

use super::ConfigError;
use super::table::Table;
use reidd_net::http::Http;

pub fn http(top: &Table) -> Result<Http, ConfigError> {
    let Some(table) = top.table("http", &["listen", "certificate", "key"])? else { return Ok(Http::default()) };
    let listen = table.text("listen")?.map(str::parse).transpose();
    let tls = match (table.existing_file("certificate")?, table.existing_file("key")?) {
        (Some(certificate), Some(key)) => Some([certificate, key]),
        (None, None) => None,
        _ => return Err(table.error("certificate", "needs both certificate and key, or neither")),
    };
    Ok(Http { listen: listen.map_err(|remedy| table.error("listen", format!("cannot listen there; {remedy}")))?, tls })
}

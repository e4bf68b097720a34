//! Copies a model's files into place, if they are the ones that were pinned.

use super::{PinnedFile, Published};
use anyhow::{Context, Result, bail, ensure};
use ring::digest::{SHA384, digest};
use std::fs::{File, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

const DOWNLOAD_TIME: Duration = Duration::from_secs(600);
const CONNECT_TIME: Duration = Duration::from_secs(20);

/// A folder that holds a model's files.
#[derive(Clone, Debug)]
pub enum Origin {
    Local(PathBuf),
    Web(String),
}

impl From<&str> for Origin {
    fn from(text: &str) -> Self {
        match text.split_once("://") {
            Some(_) => Self::Web(text.trim_end_matches('/').to_owned()),
            None => Self::Local(text.into()),
        }
    }
}

impl Origin {
    fn open(&self, name: &str) -> Result<Box<dyn Read>> {
        match self {
            Self::Local(folder) => {
                let path = folder.join(name);
                let missing = || format!("cannot read {}; name the folder that holds that file", path.display());
                Ok(Box::new(File::open(&path).with_context(missing)?))
            }
            Self::Web(folder) => {
                let config = ureq::Agent::config_builder()
                    .tls_config(reidd_net::tls::for_http(reidd_net::tls::authorities(None)?).build())
                    .timeout_connect(Some(CONNECT_TIME))
                    .timeout_global(Some(DOWNLOAD_TIME));
                let reply = ureq::Agent::from(config.build()).get(format!("{folder}/{name}")).call();
                let remedy = || format!("cannot download {name}; with no network, bring the files and give --from");
                Ok(Box::new(reply.with_context(remedy)?.into_body().into_reader()))
            }
        }
    }

    fn read(&self, file: &PinnedFile) -> Result<Vec<u8>> {
        let PinnedFile { name, bytes: length, sha384 } = *file;
        let mut bytes = Vec::new();
        self.open(name)?.take(length + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {name}"))?;
        if bytes.len() as u64 != length {
            let how = if (bytes.len() as u64) < length { "shorter" } else { "longer" };
            bail!("{name} is {how} than the publisher's {length} bytes, so nothing was installed");
        }
        ensure!(checksum(&bytes) == sha384, "{name} does not have the publisher's SHA-384, so nothing was installed");
        Ok(bytes)
    }
}

fn checksum(bytes: &[u8]) -> String {
    digest(&SHA384, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Published<'_> {
    /// Returns the file to open. Nothing is written until every file has been checked.
    pub fn install(&self, origin: &Origin, models: &Path) -> Result<PathBuf> {
        let contents = self.files.iter().map(|file| origin.read(file)).collect::<Result<Vec<_>>>()?;
        let folder = models.join(self.name);
        let write = || {
            std::fs::create_dir_all(&folder)?;
            // The first file marks the model as installed, so it comes last.
            for (file, bytes) in self.files.iter().zip(&contents).rev() {
                let mut unfinished = tempfile::NamedTempFile::new_in(&folder)?;
                unfinished.write_all(bytes)?;
                unfinished.as_file().set_permissions(Permissions::from_mode(0o644))?;
                unfinished.as_file().sync_all()?;
                unfinished.persist(folder.join(file.name))?;
            }
            std::io::Result::Ok(())
        };
        write().with_context(|| format!("cannot write to {}", folder.display()))?;
        Ok(self.file_in(models))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::published::CATALOGUE;
    use std::io::{BufRead, BufReader};
    use std::net::TcpListener;

    const FILES: [(&str, &[u8]); 2] = [("tiny.xml", b"<net/>"), ("tiny.bin", b"\x01\x02\x03\x04")];

    /// Serves each file in turn, whatever is asked for.
    fn server(files: [&'static [u8]; 2]) -> Origin {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = Origin::from(format!("http://{}/zoo/", listener.local_addr().unwrap()).as_str());
        std::thread::spawn(move || {
            for ((name, _), bytes) in FILES.into_iter().zip(files) {
                let (mut stream, _) = listener.accept().unwrap();
                let request: Vec<_> =
                    BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
                assert_eq!(request[0], format!("GET /zoo/{name} HTTP/1.1"));
                write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n").unwrap();
                stream.write_all(bytes).unwrap();
            }
        });
        origin
    }

    fn install(origin: &Origin, models: &Path) -> Result<PathBuf> {
        let checksums = FILES.map(|(_, bytes)| checksum(bytes));
        let pinned = |index: usize| {
            let (name, bytes) = FILES[index];
            PinnedFile { name, bytes: bytes.len() as u64, sha384: &checksums[index] }
        };
        Published { name: "tiny", files: &[pinned(0), pinned(1)], ..CATALOGUE[0] }.install(origin, models)
    }

    #[test]
    fn the_pinned_files_are_installed_from_a_server_or_a_folder_for_everybody_to_read() {
        let [downloaded, copied] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        install(&server(FILES.map(|(_, bytes)| bytes)), downloaded.path()).unwrap();
        let model = install(&Origin::Local(downloaded.path().join("tiny")), copied.path()).unwrap();
        assert_eq!(model, copied.path().join("tiny/tiny.xml"));
        for (name, bytes) in FILES {
            let file = model.with_file_name(name);
            assert_eq!(std::fs::read(&file).unwrap(), bytes);
            assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o644);
        }
    }

    #[test]
    fn other_bytes_are_refused_and_leave_nothing() {
        let models = tempfile::tempdir().unwrap();
        for (weights, saying) in
            [(&b"\x01\x02\x03\x05"[..], "SHA-384"), (b"\x01", "shorter"), (b"<html></html>", "longer")]
        {
            let said = install(&server([FILES[0].1, weights]), models.path()).unwrap_err().to_string();
            assert!(said.contains("tiny.bin") && said.contains(saying), "{said}");
            assert_eq!(models.path().read_dir().unwrap().count(), 0);
        }
    }
}

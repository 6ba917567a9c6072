//! A throwaway certificate authority, made with `openssl`.

use std::process::Command;

use tempfile::TempDir;

/// An authority, and a certificate for `127.0.0.1` that servers and clients both use.
#[derive(Debug)]
pub struct Certificates(TempDir);

impl Certificates {
    /// Makes them in a scratch folder.
    pub fn generate() -> Self {
        let folder = tempfile::tempdir().expect("a scratch folder");
        for arguments in [
            "-subj /CN=authority -keyout ca-key.pem -out ca.pem",
            "-subj /CN=loopback -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca-key.pem \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        ] {
            let output = Command::new("openssl")
                .args("req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256".split(' '))
                .args(arguments.split_whitespace())
                .current_dir(folder.path())
                .output()
                .expect("openssl 3 on PATH");
            assert!(output.status.success(), "{output:?}");
        }
        Self(folder)
    }

    /// The path of `ca`, `cert` or `key`.
    pub fn path(&self, name: &str) -> String {
        format!("{}/{name}.pem", self.0.path().display())
    }

    /// The query of a URL that trusts the authority and presents the certificate.
    pub fn query(&self) -> String {
        let options = ["ca", "cert", "key"].map(|name| format!("{name}={}", self.path(name)));
        options.join("&")
    }

    pub(crate) fn redis_config(&self, port: u16) -> String {
        let [ca, cert, key] = ["ca", "cert", "key"].map(|name| self.path(name));
        format!(
            "tls-port {port}\ntls-ca-cert-file {ca:?}\ntls-cert-file {cert:?}\n\
             tls-key-file {key:?}\ntls-replication yes\ntls-cluster yes\n"
        )
    }
}

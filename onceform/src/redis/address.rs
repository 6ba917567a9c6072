//! What a Redis URL says.

use std::{collections::HashMap, fmt};

use percent_encoding::percent_decode_str;
use url::{Host, Url};

use super::{ConnectError, ConnectError::InvalidUrl, tls::TlsFiles};

const DEFAULT_PREFIX: &str = "of:";

/// Where one server listens.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Endpoint {
    Tcp(String, u16),
    Unix(String),
}

impl Endpoint {
    /// An address that this server named. An empty host means its own.
    pub(super) fn neighbour(&self, host: &str, port: u16) -> Self {
        match self {
            Self::Tcp(own, _) if host.is_empty() => Self::Tcp(own.clone(), port),
            _ => Self::Tcp(host.into(), port),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(host, port) => write!(f, "{host}:{port}"),
            Self::Unix(path) => f.write_str(path),
        }
    }
}

/// How the primaries are found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Deployment {
    Single,
    Sentinel { service: String },
    Cluster,
}

#[derive(Clone, Default)]
pub(super) struct Login {
    pub user: Option<String>,
    pub password: Option<String>,
    pub database: u32,
}

pub(super) struct Address {
    pub deployment: Deployment,
    pub seeds: Vec<Endpoint>,
    pub login: Login,
    pub sentinel_login: Login,
    pub tls: Option<TlsFiles>,
    pub prefix: String,
}

impl Address {
    /// The outer split is done here because no URL library takes a list of hosts.
    pub(super) fn parse(url: &str) -> Result<Self, ConnectError> {
        const SCHEMES: ConnectError = InvalidUrl(
            "start it with redis://, rediss:// (TLS), redis+sentinel://, redis+cluster:// or unix://",
        );
        let (scheme, rest) = url.trim().split_once("://").ok_or(SCHEMES)?;
        let scheme = scheme.to_ascii_lowercase();
        let (protocol, variant) = scheme.split_once('+').unwrap_or((&scheme, ""));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (credentials, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        let path = path.trim_end_matches('/');

        let (secure, variant) = match protocol {
            "redis" | "valkey" => (false, variant),
            "rediss" | "valkeys" => (true, variant),
            "unix" => (false, "unix"),
            _ => return Err(SCHEMES),
        };
        let (deployment, seeds, database) = match variant {
            "" => (Deployment::Single, endpoints(hosts, 6379)?, path),
            "cluster" => (Deployment::Cluster, endpoints(hosts, 6379)?, path),
            "unix" => (Deployment::Single, vec![Endpoint::Unix(rest.into())], ""),
            "sentinel" => {
                let (service, database) = path.split_once('/').unwrap_or((path, ""));
                let service = decode(service)?.ok_or(InvalidUrl(
                    "name the primary after the Sentinels, as in redis+sentinel://a,b,c/mymaster",
                ))?;
                let deployment = Deployment::Sentinel { service };
                (deployment, endpoints(hosts, 26379)?, database)
            }
            _ => return Err(SCHEMES),
        };

        let mut options: HashMap<_, _> = form_urlencoded::parse(query.as_bytes())
            .into_owned()
            .collect();
        let mut option = |name: &str| options.remove(name);
        let database = match option("db").as_deref().unwrap_or(database) {
            "" => 0,
            number => number.parse().or(Err(InvalidUrl(
                "the database after the host must be a number, as in redis://host:6379/0",
            )))?,
        };
        let files = TlsFiles {
            authority: option("ca"),
            certificate: option("cert"),
            key: option("key"),
        };
        if !secure && files != TlsFiles::default() {
            return Err(InvalidUrl("ca, cert and key need TLS: use rediss://"));
        }
        // Other clients that share the URL may need this one.
        option("protocol");
        let address = Self {
            deployment,
            seeds,
            login: Login {
                user: decode(user)?,
                password: decode(password)?,
                database,
            },
            sentinel_login: Login {
                user: option("sentinel_username"),
                password: option("sentinel_password"),
                database: 0,
            },
            tls: secure.then_some(files),
            prefix: option("prefix").unwrap_or(DEFAULT_PREFIX.into()),
        };
        if !options.is_empty() {
            return Err(InvalidUrl(
                "its options are prefix, db, ca, cert, key, sentinel_username and \
                 sentinel_password; write a ? in a password as %3F",
            ));
        }
        Ok(address)
    }
}

fn endpoints(hosts: &str, default_port: u16) -> Result<Vec<Endpoint>, ConnectError> {
    let endpoint = |host: &str| {
        let url = Url::parse(&format!("redis://{}", host.trim())).ok()?;
        let host = match url.host()? {
            Host::Ipv6(address) => address.to_string(),
            host => host.to_string(),
        };
        Some(Endpoint::Tcp(host, url.port().unwrap_or(default_port)))
    };
    let endpoints: Option<_> = hosts.split(',').map(endpoint).collect();
    endpoints.ok_or(InvalidUrl(
        "give each server as host or host:port, and write ? @ % in a password as %3F %40 %25",
    ))
}

fn decode(text: &str) -> Result<Option<String>, ConnectError> {
    let text = percent_decode_str(text).decode_utf8();
    let text = text.or(Err(InvalidUrl("write a % in it as %25")))?;
    Ok((!text.is_empty()).then(|| text.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tcp(host: &str, port: u16) -> Endpoint {
        Endpoint::Tcp(host.into(), port)
    }

    #[test]
    fn a_sentinel_url_names_hosts_service_database_and_both_logins() {
        let url =
            " REDISS+sentinel://app:p%40ss/w#rd@a,[::1]:7/orders/3?sentinel_password=s&prefix=x:\n";
        let address = Address::parse(url).unwrap();
        let service = "orders".into();
        assert_eq!(address.deployment, Deployment::Sentinel { service });
        assert_eq!(address.seeds, [tcp("a", 26379), tcp("::1", 7)]);
        assert_eq!(address.login.user.as_deref(), Some("app"));
        assert_eq!(address.login.password.as_deref(), Some("p@ss/w#rd"));
        assert_eq!(address.login.database, 3);
        assert_eq!(address.sentinel_login.password.as_deref(), Some("s"));
        assert_eq!(address.prefix, "x:");
        assert!(address.tls.is_some());
    }

    #[test]
    fn short_urls_get_the_usual_defaults() {
        let address = Address::parse("redis://:secret@localhost/").unwrap();
        assert_eq!(address.seeds, [tcp("localhost", 6379)]);
        assert_eq!((address.login.user, address.login.database), (None, 0));
        let address = Address::parse("unix:///run/redis.sock?db=2").unwrap();
        assert_eq!(address.seeds, [Endpoint::Unix("/run/redis.sock".into())]);
        assert_eq!(address.login.database, 2);
    }

    #[test]
    fn a_malformed_url_is_refused_without_being_quoted() {
        for url in [
            "",
            "localhost:6379",
            "http://:hunter2@host",
            "redis://",
            "redis://:hunter2@host:port",
            "redis://:hunter2@host/orders",
            "redis://:hunter2?x@host",
            "redis://host?hunter2=1",
            "redis://host?ca=hunter2",
            "redis+sentinel://:hunter2@host",
        ] {
            let message = Address::parse(url).err().expect(url).to_string();
            assert!(!message.contains("hunter2"), "{message}");
        }
    }
}

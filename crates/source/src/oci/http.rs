//! Requests to a registry and to the places that it names, with the user's proxy and CA settings.

use std::io::Read;
use std::time::Duration;

use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Proxy};
use url::{Host, Url};

use crate::SourceError;
use crate::error::Result;

pub type Response = ureq::http::Response<ureq::Body>;

const PATIENCE: Option<Duration> = Some(Duration::from_secs(30));
const MAX_REDIRECTS: usize = 8;

pub struct Client {
    direct: Agent,
    proxied: Agent,
    /// Only a registry on loopback may send us there, or speak plain HTTP.
    allows_loopback: bool,
}

pub fn is_loopback(address: &Url) -> bool {
    match address.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(ip)) => ip.is_loopback(),
        Some(Host::Ipv6(ip)) => ip.to_canonical().is_loopback(),
        None => false,
    }
}

fn is_allowed(address: &Url, allows_loopback: bool) -> bool {
    if is_loopback(address) { allows_loopback } else { address.scheme() == "https" }
}

pub fn header<'a>(response: &'a Response, name: &str) -> &'a str {
    response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

impl Client {
    pub fn new(registry: &Url) -> Self {
        let roots = rustls_native_certs::load_native_certs().certs;
        let roots: Vec<_> = roots.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
        #[allow(deprecated, reason = "it lacks post-quantum key exchange, which takes a second provider")]
        let provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(provider.into())
            .root_certs(RootCerts::Specific(roots.into()))
            .build();
        let agent = |proxy| {
            let config = Agent::config_builder().tls_config(tls.clone()).proxy(proxy);
            let config = config.user_agent(concat!("quaranta/", env!("CARGO_PKG_VERSION")));
            let config = config.timeout_connect(PATIENCE).timeout_per_read(PATIENCE);
            config.http_status_as_error(false).max_redirects(0).build().new_agent()
        };
        Self {
            direct: agent(None),
            proxied: agent(Proxy::try_from_env()),
            allows_loopback: is_loopback(registry),
        }
    }

    fn agent_for(&self, address: &Url) -> Result<&Agent> {
        if !is_allowed(address, self.allows_loopback) {
            let place = address.origin().ascii_serialization();
            return Err(SourceError::new(format!("the registry points to {place}, which is refused"))
                .with_hint("only a registry on loopback may use plain HTTP or an address on loopback"));
        }
        Ok(if is_loopback(address) { &self.direct } else { &self.proxied })
    }

    /// Follows redirects, and gives the address that answered. `authorization` stays with the first host.
    pub fn get(&self, first: &Url, accept: &str, authorization: Option<&str>) -> Result<(Url, Response)> {
        self.get_within(first, accept, authorization, &|_| true)
    }

    /// Stops at a redirect that `may_follow` refuses, and gives that redirect with its target.
    fn get_within(
        &self,
        first: &Url,
        accept: &str,
        authorization: Option<&str>,
        may_follow: &dyn Fn(&Url) -> bool,
    ) -> Result<(Url, Response)> {
        let mut address = first.clone();
        for _ in 0..MAX_REDIRECTS {
            let mut request = self.agent_for(&address)?.get(address.as_str()).header("Accept", accept);
            if let Some(value) = authorization.filter(|_| address.origin() == first.origin()) {
                request = request.header("Authorization", value);
            }
            let response = request.call().map_err(|error| unreachable(&address, &error))?;
            match address.join(header(&response, "Location")) {
                Ok(next) if response.status().is_redirection() && may_follow(&next) => address = next,
                Ok(next) if response.status().is_redirection() => return Ok((next, response)),
                _ => return Ok((address, response)),
            }
        }
        Err(SourceError::new(format!("{} redirects without end", first.authority())))
    }

    pub fn post(&self, address: &Url, form: &[(&str, &str)]) -> Result<Response> {
        let request = self.agent_for(address)?.post(address.as_str());
        request.send_form(form.iter().copied()).map_err(|error| unreachable(address, &error))
    }
}

/// Asks for a file, and gives the last address, the status and the body. A redirect that `may_follow`
/// refuses is the answer, with its target as the address.
pub fn download(address: &Url, may_follow: &dyn Fn(&Url) -> bool) -> Result<(Url, u16, Box<dyn Read>)> {
    let (last, response) = Client::new(address).get_within(address, "*/*", None, may_follow)?;
    Ok((last, response.status().as_u16(), Box::new(response.into_body().into_reader())))
}

pub fn unreachable(address: &Url, error: &dyn std::fmt::Display) -> SourceError {
    let hint = match error.to_string().contains("certificate") {
        true => "for a private CA, set SSL_CERT_FILE to a file that holds its certificate",
        false => "check the registry's name and HTTPS_PROXY, or use --offline",
    };
    SourceError::new(format!("cannot reach {}: {error}", address.authority())).with_hint(hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_and_loopback_are_for_a_registry_on_loopback() {
        for (address, from_afar, from_loopback) in [
            ("https://blobs.example/a", true, true),
            ("http://blobs.example/a", false, false),
            ("http://localhost.example/a", false, false),
            ("http://127.0.0.1:5000/a", false, true),
            ("https://[::ffff:127.0.0.1]/a", false, true),
            ("file:///etc/passwd", false, false),
        ] {
            let allowed = [false, true].map(|loopback| is_allowed(&address.parse().unwrap(), loopback));
            assert_eq!(allowed, [from_afar, from_loopback], "{address}");
        }
    }
}

//! One repository of a registry, reached with the user's stored login where it asks for one.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use serde_json::Value;
use url::Url;

use super::http::{self, Client, Response};
use super::logins::{self, Login};
use super::manifest::{DOCUMENT_CAP, Descriptor, Store};
use super::reference::{DEFAULT_REGISTRY, Digest, Repository};
use crate::SourceError;
use crate::error::{At, Result};
use crate::files::pattern;

const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json";

pub struct Registry<'a> {
    repository: &'a Repository,
    client: Client,
    base: Url,
    authorization: Option<String>,
    /// What a tag stood for, since registries count each request for a manifest.
    tagged: Vec<u8>,
    /// Holds one blob at a time.
    download: PathBuf,
}

impl<'a> Registry<'a> {
    pub fn new(repository: &'a Repository, download: PathBuf) -> Result<Self> {
        let Repository { host, name, .. } = repository;
        let prefix = if host == DEFAULT_REGISTRY { "registry-1." } else { "" };
        let mut base = Url::parse(&format!("https://{prefix}{host}/v2/{name}/"))
            .map_err(|error| SourceError::new(format!("`{host}` does not name a registry: {error}")))?;
        let client = Client::new(&base);
        let speaks_no_tls = |error: SourceError| !error.to_string().contains("certificate");
        if http::is_loopback(&base) && client.get(&at(&base, "/v2/"), "*/*", None).is_err_and(speaks_no_tls) {
            let _ = base.set_scheme("http");
        }
        Ok(Self { repository, client, base, authorization: None, tagged: Vec::new(), download })
    }

    /// What the repository's tag stands for today.
    pub fn current_digest(&mut self) -> Result<Digest> {
        self.tagged = self.document(self.repository.tag())?;
        Ok(Digest::of(&self.tagged))
    }

    fn document(&mut self, version: &str) -> Result<Vec<u8>> {
        let response = self.get(&format!("manifests/{version}"), MANIFEST_TYPES)?;
        self.body(response)
    }

    fn body(&self, response: Response) -> Result<Vec<u8>> {
        let bytes = response.into_body().into_with_config().limit(DOCUMENT_CAP).read_to_vec();
        bytes.map_err(|error| http::unreachable(&self.base, &error))
    }

    fn get(&mut self, path: &str, accept: &str) -> Result<Response> {
        let address = at(&self.base, path);
        let (mut answerer, mut response) =
            self.client.get(&address, accept, self.authorization.as_deref())?;
        // A place that the registry redirects to has no claim on the user's login.
        if response.status() == 401 && answerer.origin() == address.origin() {
            self.authorization = self.answer(http::header(&response, "WWW-Authenticate"))?;
            (answerer, response) = self.client.get(&address, accept, self.authorization.as_deref())?;
        }
        if !response.status().is_success() && answerer.origin() != address.origin() {
            let (store, status) = (answerer.host_str().unwrap_or_default(), response.status());
            return Err(SourceError::new(format!(
                "the registry sent {path} on to {store}, which answered {status}"
            ))
            .with_hint("see whether your network lets that host through, or try again later"));
        }
        if response.status().is_success() { Ok(response) } else { Err(self.refusal(path, &response)) }
    }

    /// The `Authorization` header that meets a challenge.
    fn answer(&self, challenge: &str) -> Result<Option<String>> {
        let login = logins::find(&self.repository.host, &self.repository.name)?;
        let basic = if let Some(Login::Basic(value)) = &login { Some(value.as_str()) } else { None };
        let is_bearer = challenge.to_ascii_lowercase().starts_with("bearer");
        let realm =
            parameter(challenge, "realm").filter(|_| is_bearer).and_then(|realm| Url::parse(realm).ok());
        let Some(mut realm) = realm else { return Ok(basic.map(Into::into)) };

        let scope = format!("repository:{}:pull", self.repository.name);
        let mut wanted = vec![("scope", scope.as_str())];
        wanted.extend(parameter(challenge, "service").map(|service| ("service", service)));
        let response = if let Some(Login::Refresh(token)) = &login {
            wanted.extend([
                ("grant_type", "refresh_token"),
                ("refresh_token", token),
                ("client_id", "quaranta"),
            ]);
            self.client.post(&realm, &wanted)?
        } else {
            realm.query_pairs_mut().extend_pairs(&wanted);
            self.client.get(&realm, "application/json", basic)?.1
        };
        if !response.status().is_success() {
            return Err(self.refusal("a token", &response));
        }
        let granted: Value = serde_json::from_slice(&self.body(response)?).unwrap_or_default();
        Ok(granted["token"]
            .as_str()
            .or(granted["access_token"].as_str())
            .map(|token| format!("Bearer {token}")))
    }

    fn refusal(&self, what: &str, response: &Response) -> SourceError {
        let Repository { host, name, .. } = self.repository;
        let hint = match response.status().as_u16() {
            401 | 403 => format!("check the image's name; if it is private, run `docker login {host}`"),
            404 => "check the image's name, and its tag or digest".into(),
            429 => format!("the registry limits downloads; wait, or run `docker login {host}`"),
            _ => "try again later".into(),
        };
        SourceError::new(format!("{host} answered {} for {what} of {name}", response.status()))
            .with_hint(hint)
    }
}

fn at(base: &Url, path: &str) -> Url {
    base.join(path).unwrap_or_else(|_| base.clone())
}

fn parameter<'a>(challenge: &'a str, name: &str) -> Option<&'a str> {
    let mut pairs = pattern!(r#"([A-Za-z_]+) *= *(?:"([^"]*)"|([^", ]+))"#).captures_iter(challenge);
    let pair = pairs.find(|pair| pair[1].eq_ignore_ascii_case(name))?;
    Some(pair.get(2).or(pair.get(3))?.as_str())
}

impl Store for Registry<'_> {
    fn manifest(&mut self, digest: &Digest) -> Result<Vec<u8>> {
        if Digest::of(&self.tagged) == *digest {
            Ok(self.tagged.clone())
        } else {
            self.document(&digest.to_string())
        }
    }

    /// A descriptor's own `urls` are never followed.
    fn blob(&mut self, blob: &Descriptor) -> Result<PathBuf> {
        let body = self.get(&format!("blobs/{}", blob.digest), "*/*")?.into_body().into_reader();
        let mut file = File::create(&self.download).at(&self.download)?;
        match io::copy(&mut body.take(blob.size), &mut file) {
            Err(error) if error.kind() != io::ErrorKind::StorageFull => {
                Err(http::unreachable(&self.base, &error))
            }
            copied => copied.map(|_| self.download.clone()).at(&self.download),
        }
    }
}

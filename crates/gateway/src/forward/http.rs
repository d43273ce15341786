//! Forwards HTTP. Each request is parsed and written anew, so that none can hide inside another.

use std::convert::Infallible;
use std::rc::Rc;

use http::uri::Authority;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, Uri, request};
use hyper::body::{Body, Incoming};
use hyper::upgrade::OnUpgrade;
use hyper::{client, server};
use hyper_util::rt::TokioIo;
use tokio::sync::Mutex;
use tokio::task::spawn_local;

use super::body::Relayed;
use super::dial::NETWORK_HINT;
use super::scrub::Filter;
use super::{Key, Route, Transcript, Trouble, Witness, splice};
use crate::wire::Stream;

const HOP_BY_HOP: [&str; 6] =
    ["connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade", "http2-settings"];
/// With these, a key could come back packed or in parts.
const HIDING: [&str; 3] = ["range", "if-range", "grpc-accept-encoding"];
/// Of a body that is searched for a field that authenticates.
const FORM_LIMIT: usize = 1 << 20;
/// Also bounds what one piece of a compressed reply unpacks to.
const READ_LIMIT: usize = 64 << 10;
/// In a reply, which may set many cookies.
const MOST_HEADERS: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Version {
    One,
    Two,
}

#[derive(Clone)]
struct ThisThread;

impl<F: Future + 'static> hyper::rt::Executor<F> for ThisThread {
    fn execute(&self, future: F) {
        spawn_local(future);
    }
}

/// One client connection's outward twin, which speaks the same version.
struct Relay {
    route: Route,
    version: Version,
    witness: Rc<dyn Witness>,
    one: Mutex<Option<client::conn::http1::SendRequest<Relayed>>>,
    two: Mutex<Option<client::conn::http2::SendRequest<Relayed>>>,
}

pub(crate) async fn serve(near: Box<dyn Stream>, route: Route, version: Version, witness: Rc<dyn Witness>) {
    let relay = Rc::new(Relay {
        route: route.clone(),
        version,
        witness: witness.clone(),
        one: None.into(),
        two: None.into(),
    });
    let service = hyper::service::service_fn(move |request| {
        let relay = relay.clone();
        async move { Ok::<_, Infallible>(relay.answer(request).await) }
    });
    let near = TokioIo::new(near);
    let ending = match version {
        Version::One => {
            let mut settings = server::conn::http1::Builder::new();
            settings.half_close(true).serve_connection(near, service).with_upgrades().await
        }
        Version::Two => server::conn::http2::Builder::new(ThisThread).serve_connection(near, service).await,
    };
    if let Some(error) = ending.err().filter(hyper::Error::is_parse) {
        witness.trouble(&route.refusal(format!("it is not well-formed HTTP ({error})")));
        witness.trouble(&Trouble::Unreadable);
    }
}

impl Relay {
    async fn answer(&self, request: Request<Incoming>) -> Response<Relayed> {
        let (head, body) = request.into_parts();
        let transcript = self.witness.request(&head);
        let mut body = Some(Relayed::request(body, transcript.clone()));
        let trouble = match self.forward(head, &mut body, &transcript).await {
            Ok(response) => return response,
            Err(trouble) => trouble,
        };
        self.witness.trouble(&trouble);
        // What it tried to send is evidence too.
        if let Some(body) = body {
            _ = body.collect(0).await;
        }
        let (mut head, ()) = Response::new(()).into_parts();
        head.status = match trouble {
            Trouble::Refused(_) => StatusCode::FORBIDDEN,
            _ => StatusCode::BAD_GATEWAY,
        };
        transcript.answered(&head);
        Response::from_parts(head, Relayed::whole(head_line(&trouble).into(), transcript))
    }

    /// Leaves `body` where it is until there is somewhere to send it.
    async fn forward(
        &self,
        mut head: request::Parts,
        body: &mut Option<Relayed>,
        transcript: &Rc<dyn Transcript>,
    ) -> Result<Response<Relayed>, Trouble> {
        let (route, scrubber) = (&self.route, &self.route.outward.scrubber);
        self.check_names(&head)?;
        route.own_credentials().map_or(Ok(()), |own| own.check_head(&mut head))?;
        let wants_websocket = head.headers.get("upgrade").is_some_and(is_websocket);
        let near = head.extensions.remove::<OnUpgrade>().filter(|_| wants_websocket);
        let has_no_body = head.method == Method::HEAD;
        tidy(&mut head.headers, near.is_some());
        if !scrubber.is_idle() {
            HIDING.iter().for_each(|name| _ = head.headers.remove(*name));
            head.headers.insert("accept-encoding", HeaderValue::from_static("identity"));
        }
        let keys = route.keys();
        keys.iter().for_each(|key| key.add_to_headers(&mut head.headers));
        head.uri = self.target(&head.uri, &keys).map_err(|error| route.refusal(error))?;
        add_to_body(route, &mut head.headers, body, transcript).await?;
        let has_body = body.as_ref().is_some_and(|body| !body.is_end_stream());
        // Unless it is told so, hyper drops a GET's body of unknown length.
        if self.version == Version::One && has_body && !head.headers.contains_key("content-length") {
            head.headers.insert("transfer-encoding", HeaderValue::from_static("chunked"));
        }

        let request = || {
            Request::from_parts(
                head,
                body.take().unwrap_or_else(|| Relayed::whole("".into(), transcript.clone())),
            )
        };
        let (mut head, body) = self.send(request).await?.into_parts();
        let far = std::mem::take(&mut head.extensions).remove::<OnUpgrade>();
        let is_upgraded = head.status == StatusCode::SWITCHING_PROTOCOLS;
        let filter = match scrubber.is_idle() || has_no_body || body.is_end_stream() {
            true => None,
            false => {
                Some(Filter::new(scrubber, &route.outward.room, &mut head.headers).ok_or_else(|| {
                    let hint = "it was asked for no compression; only gzip and deflate can be undone";
                    route.failure("its reply is packed so that the key cannot be taken out", hint)
                })?)
            }
        };
        scrubber.headers(&mut head.headers);
        tidy(&mut head.headers, is_upgraded);
        head.headers.remove("alt-svc");
        if is_upgraded {
            let (near, far) =
                near.zip(far).ok_or_else(|| route.refusal("the host switched protocols unasked"))?;
            let (outward, witness) = (route.outward.clone(), self.witness.clone());
            spawn_local(async move {
                if let (Ok(near), Ok(far)) = tokio::join!(near, far) {
                    splice::websocket(TokioIo::new(near), TokioIo::new(far), &outward, &*witness).await;
                }
            });
        }
        transcript.answered(&head);
        Ok(Response::from_parts(head, Relayed::reply(body, transcript.clone(), scrubber.clone(), filter)))
    }

    /// A shared front end would hand a request with another name to another site.
    fn check_names(&self, head: &request::Parts) -> Result<(), Trouble> {
        let hosts = head.headers.get_all("host").iter().map(HeaderValue::as_bytes);
        let names: Vec<_> = hosts.chain(head.uri.authority().map(|it| it.as_str().as_bytes())).collect();
        let is_ours = |name: &[u8]| {
            !name.contains(&b'@') && Authority::try_from(name).is_ok_and(|it| self.route.is_named(it.host()))
        };
        match names.iter().find(|name| !is_ours(name)) {
            _ if head.method == Method::CONNECT => Err(self.route.refusal("it asked for a tunnel")),
            _ if names.is_empty() => Err(self.route.refusal("the request named no host")),
            Some(other) => {
                Err(self.route.refusal(format!("the request named {}", String::from_utf8_lossy(other))))
            }
            None => Ok(()),
        }
    }

    fn target(&self, uri: &Uri, keys: &[&Key]) -> Result<Uri, http::Error> {
        let query = uri
            .query()
            .map(|query| keys.iter().fold(query.to_owned(), |query, key| key.add_to_query(&query)));
        let target = query.map_or_else(|| uri.path().to_owned(), |query| format!("{}?{query}", uri.path()));
        let mut parts =
            if self.version == Version::Two { uri.clone().into_parts() } else { Default::default() };
        parts.path_and_query = Some(target.try_into()?);
        Ok(Uri::from_parts(parts)?)
    }

    async fn send(&self, request: impl FnOnce() -> Request<Relayed>) -> Result<Response<Incoming>, Trouble> {
        let broken = |error: hyper::Error| match error.is_user() {
            true => self.route.refusal(error),
            false => self.route.failure(error, NETWORK_HINT),
        };
        if self.version == Version::Two {
            let mut kept = self.two.lock().await;
            let sender = match kept.take().filter(|sender| !sender.is_closed()) {
                Some(sender) => sender,
                None => {
                    let far = TokioIo::new(self.route.dial(Some("h2")).await?);
                    let (sender, connection) =
                        client::conn::http2::handshake(ThisThread, far).await.map_err(broken)?;
                    spawn_local(connection);
                    sender
                }
            };
            let response = kept.insert(sender).send_request(request());
            drop(kept);
            return response.await.map_err(broken);
        }
        let mut kept = self.one.lock().await;
        let is_open = match kept.as_mut() {
            Some(sender) => sender.ready().await.is_ok(),
            None => false,
        };
        let sender = match kept.take().filter(|_| is_open) {
            Some(sender) => sender,
            None => {
                let far = TokioIo::new(self.route.dial(Some("http/1.1")).await?);
                let mut settings = client::conn::http1::Builder::new();
                settings.max_buf_size(READ_LIMIT).max_headers(MOST_HEADERS);
                let (sender, connection) = settings.handshake(far).await.map_err(broken)?;
                spawn_local(connection.with_upgrades());
                sender
            }
        };
        kept.insert(sender).send_request(request()).await.map_err(broken)
    }
}

/// The cause stays outside, since it may tell of the user's own network.
fn head_line(trouble: &Trouble) -> &'static str {
    if matches!(trouble, Trouble::Refused(_)) { "Forbidden\n" } else { "Bad gateway\n" }
}

fn is_websocket(upgrade: &HeaderValue) -> bool {
    upgrade.as_bytes().eq_ignore_ascii_case(b"websocket")
}

/// Drops what concerns one connection alone. No extension is agreed, so messages stay readable.
fn tidy(headers: &mut HeaderMap, is_websocket: bool) {
    if headers.contains_key("transfer-encoding") {
        headers.remove("content-length");
    }
    HOP_BY_HOP
        .iter()
        .chain(&["sec-websocket-extensions", "expect"])
        .for_each(|name| _ = headers.remove(*name));
    if is_websocket {
        headers.insert("connection", HeaderValue::from_static("Upgrade"));
        headers.insert("upgrade", HeaderValue::from_static("websocket"));
    }
}

async fn add_to_body(
    route: &Route,
    headers: &mut HeaderMap,
    body: &mut Option<Relayed>,
    transcript: &Rc<dyn Transcript>,
) -> Result<(), Trouble> {
    let keys = route.keys();
    let kind = headers.get("content-type").and_then(|kind| kind.to_str().ok()).unwrap_or_default();
    let kind = kind.to_ascii_lowercase();
    let is_json = kind.contains("json");
    let is_form =
        (is_json || kind.contains("urlencoded")) && keys.iter().any(|key| !key.body_fields.is_empty());
    // Where other credentials are refused, no form may pass unread, however it is sent.
    let must_read = route.own_credentials().is_some();
    let is_read = |body: &mut Relayed| match body.size_hint().exact() {
        Some(size) => size > 0 && (must_read || size < FORM_LIMIT as u64),
        None => must_read,
    };
    let Some(form) = body.take_if(|body| is_form && is_read(body)) else { return Ok(()) };
    let bytes = form.collect(FORM_LIMIT).await.map_err(|it| route.refusal(it))?;
    if bytes.len() >= FORM_LIMIT {
        return Err(route.refusal("its body is too large to check for another credential"));
    }
    route.own_credentials().map_or(Ok(()), |own| own.check_body(&String::from_utf8_lossy(&bytes)))?;
    let bytes = match String::from_utf8(bytes) {
        Ok(text) => keys.iter().fold(text, |text, key| key.add_to_body(&text, is_json)).into_bytes(),
        Err(error) => error.into_bytes(),
    };
    headers.insert("content-length", bytes.len().into());
    *body = Some(Relayed::whole(bytes.into(), transcript.clone()));
    Ok(())
}

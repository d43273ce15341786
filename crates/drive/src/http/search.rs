//! Finds a server's endpoint by sending its opening message to each likely route in turn.
//!
//! The search uses the real opening, because many servers allow only one.

use std::collections::{HashMap, VecDeque};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::connection::Connection;
use super::routes::{Route, resolve, routes};
use super::{Arrivals, Outcome};
use crate::Stage;

const MOST_TRIES: usize = 400;
const MOST_KEYS: usize = 4;
/// A port that stays silent for this long gives way to the others.
const SILENCE: Duration = Duration::from_secs(1);
/// After a route has said that it is not ready.
const BREATHER: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(crate) struct Search {
    pending: VecDeque<(Route, Option<String>)>,
    seen: Vec<Route>,
    tries: usize,
    /// When each address that was not ready gets its next try.
    resumes_at: HashMap<SocketAddr, Instant>,
    pub current: Option<(Connection, Instant)>,
    /// Why no route has worked, once a port has answered.
    pub refusal: Option<String>,
}

impl Search {
    /// Adds the routes that the server's sockets and words suggest.
    pub fn widen(&mut self, stage: &mut dyn Stage, printed: &str) {
        for route in routes(&stage.bound(), &format!("{printed}\n{}", stage.arguments())) {
            if !self.seen.contains(&route) && self.seen.len() < MOST_TRIES {
                self.seen.push(route.clone());
                self.pending.push_back((route, None));
            }
        }
    }

    /// Gives the connection once a route has answered as an MCP server.
    pub fn advance(
        &mut self,
        stage: &mut dyn Stage,
        opening: &Value,
        arrivals: &mut Arrivals,
    ) -> Option<Connection> {
        if let Some((mut connection, since)) = self.current.take() {
            connection.receive(stage, arrivals);
            let address = connection.route.address;
            let has_others = self.pending.iter().any(|(route, _)| route.address != address);
            match connection.outcome.take() {
                Some(Outcome::Found) => return Some(connection),
                Some(outcome) => {
                    arrivals.stray.extend(connection.remains());
                    self.rule_out(stage, &connection, outcome);
                }
                None if has_others && since.elapsed() > SILENCE && stage.is_waiting() => {
                    self.pending.retain(|(route, _)| route.address != address);
                    arrivals.stray.extend(connection.remains());
                }
                None => self.current = Some((connection, since)),
            }
        }
        if self.current.is_none()
            && self.tries < MOST_TRIES
            && let Some(next) = self.pending.iter().position(|(route, _)| self.is_due(route))
            && let Some((route, key)) = self.pending.remove(next)
        {
            let mut connection = Connection::new(route, key);
            connection.send(stage, opening.clone());
            self.current = Some((connection, Instant::now()));
        }
        None
    }

    fn is_due(&self, route: &Route) -> bool {
        self.resumes_at.get(&route.address).is_none_or(|at| *at <= Instant::now())
    }

    fn rule_out(&mut self, stage: &mut dyn Stage, connection: &Connection, outcome: Outcome) {
        let route = &connection.route;
        let listens = format!("it listens on port {}", route.address.port());
        self.tries += usize::from(!matches!(outcome, Outcome::NotListening));
        match outcome {
            Outcome::Found => {}
            // A socket is bound before it listens, so the address may be worth another try.
            Outcome::NotListening => {
                self.pending.retain(|(other, _)| other.address != route.address);
                self.seen.retain(|other| other.address != route.address);
            }
            Outcome::NotReady => {
                self.refusal = Some(format!("{listens}, but is not ready (status 503)"));
                self.pending.push_back((route.clone(), connection.key()));
                self.resumes_at.insert(route.address, Instant::now() + BREATHER);
            }
            Outcome::Moved(location) => {
                let moved = resolve(&route.path, &location).map(|path| Route { path, ..route.clone() });
                if let Some(moved) = moved.filter(|moved| moved != route && self.tries < MOST_TRIES / 4) {
                    self.pending.push_front((moved, connection.key()));
                }
            }
            Outcome::Locked(status) => {
                self.refusal = Some(format!("{listens}, but wants a login (status {status})"));
                if connection.key().is_none() {
                    for key in stage.own_keys().into_iter().take(MOST_KEYS) {
                        self.pending.push_front((route.clone(), Some(key)));
                    }
                }
            }
            Outcome::Other => {
                self.refusal.get_or_insert(format!("{listens}, but no usual path there answers as one"));
            }
        }
    }
}

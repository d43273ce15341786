//! Accepts TCP connections, and bounds how many are open.

use std::cell::{Cell, RefCell};
use std::io;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::time::Duration;

use quaranta_record::{Connection, Event};
use socket2::SockRef;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, spawn_local, yield_now};

use crate::hub::Hub;
use crate::session;
use crate::wire::{Link, Wire};

/// Four boxes' worth must fit the usual limit of 1,024 open files.
const CONNECTION_LIMIT: usize = 200;
/// A connection that was silent this long, on the box's clock, makes way for a new one.
const STALE_AFTER: Duration = Duration::from_secs(1);

struct Open {
    heard_at: Rc<Cell<Duration>>,
    task: JoinHandle<()>,
}

#[derive(Default)]
pub(crate) struct Connections(RefCell<Vec<Open>>);

impl Connections {
    /// With so many, each gets small buffers.
    pub fn are_many(&self) -> bool {
        self.0.borrow().len() > 16
    }

    fn make_room(&self, now: Duration) -> bool {
        let mut open = self.0.borrow_mut();
        open.retain(|open| !open.task.is_finished());
        if open.len() >= CONNECTION_LIMIT
            && let Some(quietest) = (0..open.len()).min_by_key(|&index| open[index].heard_at.get())
            && open[quietest].heard_at.get() + STALE_AFTER < now
        {
            open.swap_remove(quietest).task.abort();
        }
        open.len() < CONNECTION_LIMIT
    }
}

pub(crate) fn adopt(socket: OwnedFd) -> io::Result<TcpListener> {
    let listener = std::net::TcpListener::from(socket);
    listener.set_nonblocking(true)?;
    TcpListener::from_std(listener)
}

pub(crate) async fn accept_all(hub: Rc<Hub>, listener: TcpListener) {
    loop {
        if listener.accept().await.and_then(|(stream, _)| admit(&hub, stream)).is_err() {
            hub.lose("connection", 1);
        }
        hub.note_read();
        // Short connections get to finish, so that a burst of them stays under the limit.
        yield_now().await;
    }
}

fn admit(hub: &Rc<Hub>, stream: TcpStream) -> io::Result<()> {
    let peer = hub.book.peer(dialled_address(&stream)?);
    let refuse = || SockRef::from(&stream).set_linger(Some(Duration::ZERO));
    if hub.own_addresses.contains(&peer.address.ip()) {
        return refuse();
    }
    hub.sink.record(Event::Connection(Connection { peer: peer.clone() }));
    let now = hub.sink.clock().elapsed();
    if hub.refuses(&peer) {
        return refuse();
    }
    if !hub.connections.make_room(now) {
        hub.lose("data", 1);
        return refuse();
    }
    stream.set_nodelay(true)?;
    let heard_at = Rc::new(Cell::new(now));
    let link = Link { hub: hub.clone(), peer, tls: false, heard_at: heard_at.clone() };
    let task = spawn_local(session::serve(Wire::new(link, Box::new(stream))));
    hub.connections.0.borrow_mut().push(Open { heard_at, task });
    Ok(())
}

/// A connection that was not redirected has no original destination but its own.
fn dialled_address(stream: &TcpStream) -> io::Result<SocketAddr> {
    let local = stream.local_addr()?;
    let socket = SockRef::from(stream);
    let is_ipv4 = local.ip().to_canonical().is_ipv4();
    let original = if is_ipv4 { socket.original_dst_v4() } else { socket.original_dst_v6() };
    Ok(original.ok().and_then(|address| address.as_socket()).unwrap_or(local))
}

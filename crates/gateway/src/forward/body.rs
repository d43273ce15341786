//! A body that streams through the gateway, no faster than its reader takes it.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};

use super::Transcript;
use super::scrub::{Filter, Scrubber};

enum Way {
    Out,
    Back(Scrubber, Option<Box<Filter>>),
}

pub(super) struct Relayed {
    /// Absent once it has ended.
    source: Option<Incoming>,
    /// What the filter has left of the last frame.
    unread: Bytes,
    ready: VecDeque<Frame<Bytes>>,
    way: Way,
    transcript: Rc<dyn Transcript>,
}

impl Relayed {
    pub fn request(source: Incoming, transcript: Rc<dyn Transcript>) -> Self {
        Self { source: Some(source), unread: Bytes::new(), ready: VecDeque::new(), way: Way::Out, transcript }
    }

    pub fn reply(
        source: Incoming,
        transcript: Rc<dyn Transcript>,
        scrubber: Scrubber,
        filter: Option<Filter>,
    ) -> Self {
        Self { way: Way::Back(scrubber, filter.map(Box::new)), ..Self::request(source, transcript) }
    }

    /// The transcript is not shown these bytes.
    pub fn whole(bytes: Bytes, transcript: Rc<dyn Transcript>) -> Self {
        Self {
            source: None,
            unread: Bytes::new(),
            ready: [Frame::data(bytes)].into(),
            way: Way::Out,
            transcript,
        }
    }

    /// Reads it to its end, and keeps about `limit` bytes at most.
    pub async fn collect(mut self, limit: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while let Some(frame) = poll_fn(|cx| Pin::new(&mut self).poll_frame(cx)).await {
            bytes.extend(frame?.data_ref().filter(|_| bytes.len() < limit).into_iter().flatten());
        }
        Ok(bytes)
    }

    fn take(&mut self, frame: Option<Frame<Bytes>>) -> io::Result<()> {
        let (data, mut trailers) = match frame.map(Frame::into_data) {
            Some(Ok(data)) => (Some(data), None),
            Some(Err(frame)) => (None, frame.into_trailers().ok()),
            None => (None, None),
        };
        if data.is_none() {
            self.source = None;
        }
        let data = match &mut self.way {
            Way::Out => {
                data.iter().for_each(|data| self.transcript.sent(data));
                trailers.iter().for_each(|trailers| self.transcript.sent_trailers(trailers));
                data.unwrap_or_default()
            }
            Way::Back(scrubber, filter) => {
                trailers.iter_mut().for_each(|trailers| scrubber.headers(trailers));
                let data = match (filter, data) {
                    (Some(filter), Some(data)) => {
                        self.unread = data;
                        filter.push(&mut self.unread)?
                    }
                    (Some(filter), None) => filter.finish()?.into(),
                    (None, data) => data.unwrap_or_default(),
                };
                self.transcript.received(&data);
                data
            }
        };
        self.ready.extend((!data.is_empty()).then(|| Frame::data(data)));
        self.ready.extend(trailers.map(Frame::trailers));
        Ok(())
    }

    fn is_filtered(&self) -> bool {
        matches!(self.way, Way::Back(_, Some(_)))
    }
}

impl Body for Relayed {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        while self.ready.is_empty()
            && let Self { source: Some(source), unread, .. } = &mut *self
        {
            let frame = match unread.is_empty() {
                true => ready!(Pin::new(source).poll_frame(cx)).transpose().map_err(io::Error::other)?,
                false => Some(Frame::data(std::mem::take(unread))),
            };
            self.take(frame)?;
        }
        Poll::Ready(self.ready.pop_front().map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.ready.is_empty()
            && self.source.as_ref().is_none_or(|it| it.is_end_stream() && !self.is_filtered())
    }

    fn size_hint(&self) -> SizeHint {
        match &self.source {
            Some(source) if self.ready.is_empty() && !self.is_filtered() => source.size_hint(),
            _ => SizeHint::default(),
        }
    }
}

//! A failure to set a box up, named by its step.

use std::io;

use serde::{Deserialize, Serialize};

use crate::host::Host;

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("cannot {step}: {cause}")]
pub struct SetupError {
    pub(crate) layer: Layer,
    step: String,
    cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Layer {
    Kernel,
    Wsl,
    Processor,
    Keeper,
    Namespaces,
    Files,
    Proc,
    Overlay,
    Network,
    Tracer,
    Gvisor,
    /// One of the run's own, which says nothing of the host.
    Limit,
}

impl SetupError {
    /// The likely cause on this host, and how to mend it. It may run to several lines.
    pub fn hint(&self) -> String {
        Host::inspect().hint(self.layer)
    }
}

pub(crate) trait Step<T> {
    fn step(self, layer: Layer, step: impl ToString) -> Result<T, SetupError>;
}

impl<T, E: Into<io::Error>> Step<T> for Result<T, E> {
    fn step(self, layer: Layer, step: impl ToString) -> Result<T, SetupError> {
        self.map_err(|error| SetupError { layer, step: step.to_string(), cause: error.into().to_string() })
    }
}

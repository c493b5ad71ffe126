//! What a refused call returns.

use crate::{sys, Status};
use std::ffi::CStr;
use std::fmt;
use std::os::raw::c_char;

pub type Result<T> = std::result::Result<T, Error>;

/// A status, and a message that names the field, its value and what is allowed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    code: i32,
    message: String,
}

impl Error {
    pub(crate) fn new(status: Status, message: impl Into<String>) -> Self {
        Self {
            code: status as i32,
            message: message.into(),
        }
    }

    /// [`Status::UnknownEnum`] stands for a status that is newer than this crate.
    pub fn status(&self) -> Status {
        Status::try_from(self.code).unwrap_or(Status::UnknownEnum)
    }

    pub fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        // SAFETY: every code has a static name.
        let name = unsafe { text(sys::lossrt_status_name(self.code)) };
        write!(formatter, "{name}: {}", self.message)
    }
}

impl std::error::Error for Error {}

pub(crate) fn check(code: sys::lossrt_status) -> Result<()> {
    if code == sys::LOSSRT_STATUS_OK {
        return Ok(());
    }
    // SAFETY: the message is this thread's, and is copied before its next call.
    let message = unsafe { text(sys::lossrt_last_error()) };
    Err(Error { code, message })
}

/// Copies a C string, which must not be null.
pub(crate) unsafe fn text(pointer: *const c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(pointer) }
        .to_string_lossy()
        .into_owned()
}

//! One run's buffers, and the checks that make borrowed ones safe.

use crate::buffer::View;
use crate::descriptor::Role;
use crate::{Backend, Descriptor, Error, Result, Status};
use std::marker::PhantomData;
use std::os::raw::c_void;

/// One run's buffers and values, which it borrows until the run returns.
#[must_use]
pub struct Args<'a, D: Descriptor> {
    pub(crate) raw: D::RawArgs,
    buffers: Vec<(&'static str, Role, View)>,
    borrows: PhantomData<&'a mut ()>,
}

impl<D: Descriptor> Args<'_, D> {
    pub(crate) fn from_raw(raw: D::RawArgs) -> Self {
        Self {
            raw,
            buffers: Vec::new(),
            borrows: PhantomData,
        }
    }

    /// Every pointer in `raw` comes from here, so none escapes the checks.
    pub(crate) fn bind(&mut self, field: &'static str, role: Role, view: View) -> *mut c_void {
        self.buffers.retain(|buffer| buffer.0 != field);
        self.buffers.push((field, role, view));
        view.pointer
    }

    /// For an input that was given as an `Output`.
    pub(crate) fn bind_input_as_gradient(&mut self) -> *mut c_void {
        let input = self.buffers.iter().find(|buffer| buffer.1 == Role::Input);
        let (_, _, view) = *input.expect("the constructor binds the input");
        self.bind("gradient", Role::Gradient, view)
    }

    /// Refuses all that a safe call cannot vouch for: device pointers, and work that outlives it.
    pub(crate) fn check_safe(&self, backend: Backend) -> Result<()> {
        if backend != Backend::Host {
            return inconsistent("the context is a GPU's, which needs an `_on_stream` call".into());
        }
        match self.buffers.iter().find(|(_, _, view)| !view.borrowed) {
            Some((field, ..)) => inconsistent(format!(
                "{field} is a DeviceSlice, which needs an `_on_stream` call"
            )),
            None => Ok(()),
        }
    }

    pub(crate) fn checked(&self, desc: &D, backend: Backend) -> Result<&D::RawArgs> {
        for &(field, role, view) in &self.buffers {
            if view.borrowed && backend != Backend::Host {
                return inconsistent(format!("{field} is host memory; a GPU needs a DeviceSlice"));
            }
            if let Some(item) = desc.needed_item(role).filter(|&item| item != view.item) {
                return inconsistent(format!(
                    "{field} holds {}; the descriptor says {item}",
                    view.item
                ));
            }
            let needed = desc.needed_len(&self.raw, role);
            if (view.len as u64) < needed {
                let message = format!("{field} has {} elements; the run needs {needed}", view.len);
                return Err(Error::new(Status::OutOfRange, message));
            }
        }
        Ok(&self.raw)
    }
}

fn inconsistent<T>(message: String) -> Result<T> {
    Err(Error::new(Status::Inconsistent, message))
}

//! One run's buffers, and the checks that make borrowed ones safe.

use crate::buffer::View;
use crate::needs::{Need, Needs};
use crate::{Backend, Descriptor, Error, Result, Status};
use std::marker::PhantomData;
use std::os::raw::c_void;

type Rule<D> = fn(&Needs<D>) -> Need;

/// One run's buffers and values, which it borrows until the run returns.
#[must_use]
pub struct Args<'a, D: Descriptor> {
    pub(crate) raw: D::RawArgs,
    buffers: Vec<(&'static str, Rule<D>, View)>,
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
    pub(crate) fn bind(&mut self, field: &'static str, rule: Rule<D>, view: View) -> *mut c_void {
        self.buffers.retain(|buffer| buffer.0 != field);
        self.buffers.push((field, rule, view));
        view.pointer
    }

    /// For binding a gradient to an input that was given as an `Output`.
    pub(crate) fn view_of(&self, input: &str) -> View {
        let buffer = self.buffers.iter().find(|buffer| buffer.0 == input);
        buffer.expect("the constructor binds its inputs").2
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

    pub(crate) fn check_no_statistics(&self, reason: &str) -> Result<()> {
        let mut fields = self.buffers.iter().map(|buffer| buffer.0);
        match fields.find(|field| field.ends_with("_statistics")) {
            Some(field) => inconsistent(format!("{field} must not be given, as {reason}")),
            None => Ok(()),
        }
    }

    pub(crate) fn checked(
        &self,
        desc: &D,
        backend: Backend,
        exchange_bytes: usize,
    ) -> Result<&D::RawArgs> {
        let needs = Needs {
            desc: desc.raw(),
            args: &self.raw,
            exchange_bytes: exchange_bytes as u64,
        };
        for &(field, rule, view) in &self.buffers {
            if view.borrowed && backend != Backend::Host {
                return inconsistent(format!("{field} is host memory; a GPU needs a DeviceSlice"));
            }
            let Need { len: needed, item } = rule(&needs);
            if let Some(item) = item.filter(|&item| item != view.item) {
                return inconsistent(format!(
                    "{field} holds {}; the descriptor says {item}",
                    view.item
                ));
            }
            if (view.len as u64) < needed {
                let message = format!("{field} has {} elements; the run needs {needed}", view.len);
                return Err(Error::new(Status::OutOfRange, message));
            }
        }
        Ok(&self.raw)
    }
}

pub(crate) fn inconsistent<T>(message: String) -> Result<T> {
    Err(Error::new(Status::Inconsistent, message))
}

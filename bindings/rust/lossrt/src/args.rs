//! One run's buffers, and the checks that make borrowed ones safe.

use crate::buffer::View;
use crate::{sys, Backend, Descriptor, ElementType, Error, Plan, Result, Status};
use std::ffi::CStr;
use std::marker::PhantomData;
use std::os::raw::c_void;

/// One run's buffers and values, which it borrows until the run returns.
#[must_use]
pub struct Args<'a, D: Descriptor> {
    pub(crate) raw: D::RawArgs,
    buffers: Vec<(&'static str, View)>,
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
    pub(crate) fn bind(&mut self, field: &'static str, view: View) -> *mut c_void {
        self.buffers.retain(|buffer| buffer.0 != field);
        self.buffers.push((field, view));
        view.pointer
    }

    /// For binding a gradient to an input that was given as an `Output`.
    pub(crate) fn view_of(&self, input: &str) -> View {
        let buffer = self.buffers.iter().find(|buffer| buffer.0 == input);
        buffer.expect("the constructor binds its inputs").1
    }

    /// Refuses all that a safe call cannot vouch for: device pointers, and work that outlives it.
    pub(crate) fn check_safe(&self, backend: Backend) -> Result<()> {
        if backend != Backend::Host {
            return inconsistent("the context is a GPU's, which needs an `_on_stream` call".into());
        }
        match self.buffers.iter().find(|(_, view)| !view.borrowed) {
            Some((field, _)) => inconsistent(format!(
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

    /// The C struct, if each buffer holds all that the plan says this run may touch. The safe
    /// API's soundness rests on this.
    pub(crate) fn checked(&self, plan: &Plan<D>) -> Result<&D::RawArgs> {
        let operands =
            plan.raw_operands(Some(&self.raw))
                .map_err(|error| match error.status() {
                    // Whatever the buffer's length, it is too short.
                    Status::SizeOverflow => Error::new(Status::OutOfRange, error.message()),
                    _ => error,
                })?;
        for &(field, view) in &self.buffers {
            if view.borrowed && plan.info().backend != Backend::Host {
                return inconsistent(format!("{field} is host memory; a GPU needs a DeviceSlice"));
            }
            let operand = operands.iter().find(|operand| {
                // SAFETY: operands' names are never freed.
                unsafe { CStr::from_ptr(operand.name) }.to_bytes() == field.as_bytes()
            });
            match operand {
                None => return inconsistent(format!("the library does not know {field}")),
                // The run itself refuses it, and says why.
                Some(operand) if operand.usage == sys::LOSSRT_OPERAND_REFUSED => {}
                Some(operand) => check_buffer(field, view, operand)?,
            }
        }
        Ok(&self.raw)
    }
}

fn check_buffer(field: &str, view: View, operand: &sys::lossrt_operand) -> Result<()> {
    let item = match operand.element_type.try_into()? {
        ElementType::Bytes => ElementType::U8,
        item => item,
    };
    if view.item != item {
        let (given, wanted) = (view.item.rust_name(), item.rust_name());
        return inconsistent(format!(
            "{field} holds {given}; the descriptor says {wanted}"
        ));
    }
    let needed = operand.bytes / view.item_bytes as u64;
    if (view.len as u64) < needed {
        let message = format!("{field} has {} elements; the run needs {needed}", view.len);
        return Err(Error::new(Status::OutOfRange, message));
    }
    Ok(())
}

pub(crate) fn inconsistent<T>(message: String) -> Result<T> {
    Err(Error::new(Status::Inconsistent, message))
}

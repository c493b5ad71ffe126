//! Host memory with the alignment that workspaces and statistics need.

use crate::{DeviceSlice, Error, Result, Status};
use std::ops::{Deref, DerefMut, Range};

/// Bytes that start at a multiple of an alignment. Pass them to a run as `&mut bytes[..]`.
#[derive(Debug)]
pub struct AlignedBytes {
    memory: Vec<u8>,
    used: Range<usize>,
}

impl AlignedBytes {
    pub fn zeroed(len: usize, alignment: usize) -> Result<Self> {
        let alignment = if len == 0 { 1 } else { alignment.max(1) };
        let capacity = len.saturating_add(alignment - 1);
        let mut memory = Vec::new();
        memory
            .try_reserve_exact(capacity)
            .map_err(|_| Error::new(Status::OutOfMemory, format!("cannot allocate {len} bytes")))?;
        memory.resize(capacity, 0);
        let start = (alignment - memory.as_ptr() as usize % alignment) % alignment;
        let used = start..start + len;
        Ok(Self { memory, used })
    }

    pub(crate) fn as_device_slice(&mut self) -> DeviceSlice<u8> {
        match self.len() {
            0 => DeviceSlice::empty(),
            len => DeviceSlice::new(self.as_mut_ptr(), len),
        }
    }
}

impl Deref for AlignedBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.memory[self.used.clone()]
    }
}

impl DerefMut for AlignedBytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.memory[self.used.clone()]
    }
}

//! One kernel choice: what it needs, what it promises, and running it.

use crate::error::{check, text};
use crate::{
    sys, AlignedBytes, Args, Context, Descriptor, DeviceSlice, Guarantee, Operand, PlanInfo,
    Result, Stream,
};
use std::mem::size_of;
use std::ptr::{null, null_mut};

#[derive(Debug)]
struct Handle(sys::lossrt_plan);

// SAFETY: plans are immutable, and belong to no thread.
unsafe impl Send for Handle {}
// SAFETY: likewise.
unsafe impl Sync for Handle {}

impl Handle {
    fn info(&self) -> Result<PlanInfo> {
        let mut raw = initialized!(lossrt_plan_info_init);
        // SAFETY: the handle is alive, and SKU names are never freed.
        unsafe {
            check(sys::lossrt_plan_get_info(self.0, &mut raw))?;
            PlanInfo::from_raw(&raw)
        }
    }

    fn guarantee(&self) -> Result<Guarantee> {
        let mut raw = initialized!(lossrt_guarantee_init);
        // SAFETY: the handle is alive.
        unsafe {
            check(sys::lossrt_plan_get_guarantee(self.0, &mut raw))?;
            Guarantee::from_raw(&raw)
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the handle is this value's own.
        unsafe { sys::lossrt_plan_destroy(self.0) }
    }
}

/// A kernel chosen for a descriptor. It serves any smaller shape, on many threads at once.
#[derive(Debug)]
pub struct Plan<D> {
    handle: Handle,
    desc: D,
    info: PlanInfo,
    guarantee: Guarantee,
}

impl<D: Descriptor> Plan<D> {
    pub(crate) fn select(
        context: &Context,
        desc: &D,
        preference: Option<&sys::lossrt_preference>,
    ) -> Result<Self> {
        let preference = preference.map_or(null(), |preference| preference);
        let mut handle = Handle(null_mut());
        // SAFETY: the context is alive, and the structs are initialised.
        check(unsafe { D::SELECT(context.as_raw(), desc.raw(), preference, &mut handle.0) })?;
        Ok(Self {
            info: handle.info()?,
            guarantee: handle.guarantee()?,
            desc: *desc,
            handle,
        })
    }

    pub fn as_raw(&self) -> sys::lossrt_plan {
        self.handle.0
    }

    pub fn desc(&self) -> &D {
        &self.desc
    }

    pub fn info(&self) -> &PlanInfo {
        &self.info
    }

    /// The kernel's name, which fixes the order of every sum.
    pub fn sku(&self) -> &str {
        &self.info.sku
    }

    pub fn precision_guarantee(&self) -> &Guarantee {
        &self.guarantee
    }

    /// In bytes.
    pub fn workspace_size(&self) -> usize {
        self.info.workspace_bytes
    }

    /// The launches of a run, one a line.
    pub fn describe(&self) -> Result<String> {
        let mut launches = null();
        // SAFETY: the handle is alive, and so is the text that it gives.
        unsafe {
            check(sys::lossrt_plan_describe(self.handle.0, &mut launches))?;
            Ok(text(launches))
        }
    }

    /// The type, shape and size of every buffer of a run at the descriptor's extents.
    pub fn operands(&self) -> Result<Vec<Operand>> {
        copied(self.raw_operands(None)?)
    }

    /// [`operands`](Self::operands), for a run with the extents, strides and flags of `args`.
    pub fn operands_for(&self, args: &Args<D>) -> Result<Vec<Operand>> {
        copied(self.raw_operands(Some(&args.raw))?)
    }

    pub(crate) fn raw_operands(
        &self,
        args: Option<&D::RawArgs>,
    ) -> Result<Vec<sys::lossrt_operand>> {
        let args: *const D::RawArgs = args.map_or(null(), |args| args);
        // No struct has more pointers than fit in it.
        let capacity = size_of::<D::RawArgs>() / size_of::<usize>();
        let (mut operands, mut count) = (vec![initialized!(lossrt_operand_init); capacity], 0);
        // SAFETY: the handle is alive, `args` is its family's, and at most `capacity` are written.
        check(unsafe {
            sys::lossrt_plan_get_operands(
                self.handle.0,
                args.cast(),
                operands.as_mut_ptr(),
                capacity,
                &mut count,
            )
        })?;
        operands.truncate(count);
        Ok(operands)
    }

    /// Runs a host plan on borrowed memory. A buffer that is too short or of the wrong type is
    /// refused, and nothing is written. A workspace, where the plan needs one, is allocated for the
    /// call.
    pub fn run(&self, args: Args<D>) -> Result<()> {
        args.check_safe(self.info.backend)?;
        let mut workspace = self.host_workspace()?;
        // SAFETY: the only raw memory is the workspace, and the host is done when it returns.
        unsafe { self.run_on_stream(args, workspace.as_device_slice(), Stream::DEFAULT) }
    }

    pub(crate) fn host_workspace(&self) -> Result<AlignedBytes> {
        AlignedBytes::zeroed(self.info.workspace_bytes, self.info.workspace_alignment)
    }

    /// Queues a run and returns. Lengths and types are checked as by [`run`](Self::run).
    ///
    /// # Safety
    ///
    /// - The stream belongs to the plan's CUDA context.
    /// - Each [`DeviceSlice`], the workspace included, is `len` elements of that context's memory.
    /// - Until the stream has finished the run, and every replay of a graph that captured it, that
    ///   memory stays allocated, nothing else writes it, and nothing else reads the outputs.
    pub unsafe fn run_on_stream(
        &self,
        args: Args<D>,
        workspace: DeviceSlice<u8>,
        stream: Stream,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.enqueue(&args, workspace, stream) }
    }

    /// `run_on_stream`, for arguments that serve several steps.
    pub(crate) unsafe fn enqueue(
        &self,
        args: &Args<D>,
        workspace: DeviceSlice<u8>,
        stream: Stream,
    ) -> Result<()> {
        let args = args.checked(self)?;
        let DeviceSlice { pointer, len } = workspace;
        // SAFETY: the buffers are long enough, and the rest is the caller's promise.
        check(unsafe { D::RUN(self.handle.0, args, pointer.cast(), len, stream.0) })
    }
}

fn copied(operands: Vec<sys::lossrt_operand>) -> Result<Vec<Operand>> {
    // SAFETY: operands' names are never freed.
    let copy = |raw| unsafe { Operand::from_raw(raw) };
    operands.iter().map(copy).collect()
}

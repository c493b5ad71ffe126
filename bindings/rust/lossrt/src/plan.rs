//! One kernel choice: what it needs, what it promises, and running it.

use crate::error::{check, text};
use crate::{
    sys, AlignedBytes, Args, Backend, Context, Descriptor, DeviceSlice, Dtype, Loss, Origin, Pass,
    Result, Stream,
};
use std::ptr::{null, null_mut};

/// What a plan is and needs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PlanInfo {
    pub sku: String,
    pub workspace_bytes: usize,
    pub workspace_alignment: usize,
    /// The same in every process, so results can be cached by it.
    pub fingerprint: u64,
    pub loss: Loss,
    pub pass: Pass,
    pub dtype: Dtype,
    pub backend: Backend,
    pub architecture: i32,
    pub origin: Origin,
    /// For sharded classes, else 0: the all-gathers of a run, and the bytes that a shard gives each.
    pub exchanges: usize,
    pub exchange_bytes: usize,
}

/// A plan's error bounds and promises, as `lossrt_guarantee` in `lossrt.h` defines them.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Guarantee {
    pub arithmetic_dtype: Dtype,
    pub accumulator_dtype: Dtype,
    pub deterministic: bool,
    /// A row's outputs have the same bits whatever rows surround it.
    pub batch_invariant: bool,
    pub loss_relative: f64,
    pub loss_absolute: f64,
    pub statistic_absolute: f64,
    pub gradient_relative: f64,
    pub gradient_of_largest: f64,
    pub gradient_absolute: f64,
    pub gradient_underflow: f64,
    pub gradient_cancellation: f64,
    pub logit_relative: f64,
    pub product_relative: f64,
}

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
        let sku = unsafe {
            check(sys::lossrt_plan_get_info(self.0, &mut raw))?;
            text(raw.sku)
        };
        Ok(PlanInfo {
            sku,
            workspace_bytes: raw.workspace_bytes as usize,
            workspace_alignment: raw.workspace_alignment as usize,
            fingerprint: raw.fingerprint,
            loss: raw.loss.try_into()?,
            pass: raw.pass.try_into()?,
            dtype: raw.dtype.try_into()?,
            backend: raw.backend.try_into()?,
            architecture: raw.architecture,
            origin: raw.origin.try_into()?,
            exchanges: raw.exchanges as usize,
            exchange_bytes: raw.exchange_bytes as usize,
        })
    }

    fn guarantee(&self) -> Result<Guarantee> {
        let mut raw = initialized!(lossrt_guarantee_init);
        // SAFETY: the handle is alive.
        check(unsafe { sys::lossrt_plan_get_guarantee(self.0, &mut raw) })?;
        Ok(Guarantee {
            arithmetic_dtype: raw.arithmetic_dtype.try_into()?,
            accumulator_dtype: raw.accumulator_dtype.try_into()?,
            deterministic: raw.deterministic != 0,
            batch_invariant: raw.batch_invariant != 0,
            loss_relative: raw.loss_relative,
            loss_absolute: raw.loss_absolute,
            statistic_absolute: raw.statistic_absolute,
            gradient_relative: raw.gradient_relative,
            gradient_of_largest: raw.gradient_of_largest,
            gradient_absolute: raw.gradient_absolute,
            gradient_underflow: raw.gradient_underflow,
            gradient_cancellation: raw.gradient_cancellation,
            logit_relative: raw.logit_relative,
            product_relative: raw.product_relative,
        })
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
        let args = args.checked(&self.desc, self.info.backend, self.info.exchange_bytes)?;
        let DeviceSlice { pointer, len } = workspace;
        // SAFETY: the buffers are long enough, and the rest is the caller's promise.
        check(unsafe { D::RUN(self.handle.0, args, pointer.cast(), len, stream.0) })
    }
}

//! Cross entropy on device pointers, compared with the host's. Exits with 77 where there is no GPU.
//!
//! A real program has its own CUDA bindings. This one opens the driver, and so links to nothing.

use lossrt::{Context, CrossEntropyArgs, CrossEntropyDesc, DeviceSlice, Pass, Statistics, Stream};
use std::mem::{size_of, size_of_val, transmute};
use std::os::raw::{c_char, c_int, c_void};
use std::process::exit;
use std::ptr::null_mut;

extern "C" {
    fn dlopen(name: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

const RTLD_NOW: c_int = 2;
const CUDA_VERSION: c_int = 12000;

type GetProcAddress =
    unsafe extern "C" fn(*const c_char, *mut *mut c_void, c_int, u64, *mut c_int) -> c_int;

/// The address of a driver function, by a name that ends in a zero byte.
unsafe fn find(name: &str) -> *mut c_void {
    let driver = dlopen("libcuda.so.1\0".as_ptr().cast(), RTLD_NOW);
    let get: Option<GetProcAddress> =
        transmute(dlsym(driver, "cuGetProcAddress_v2\0".as_ptr().cast()));
    let mut function = null_mut();
    get.expect("a CUDA 12 driver")(name.as_ptr().cast(), &mut function, CUDA_VERSION, 0, &mut 0);
    assert!(!function.is_null(), "the driver has no {name}");
    function
}

macro_rules! cuda {
    ($name:ident($($value:expr => $type:ty),*)) => {{
        let function: unsafe extern "C" fn($($type),*) -> c_int =
            transmute(find(concat!(stringify!($name), "\0")));
        assert_eq!(function($($value),*), 0, stringify!($name));
    }};
}

/// The memory is freed when the process ends.
unsafe fn allocate<T>(len: usize) -> DeviceSlice<T> {
    let mut pointer = null_mut();
    cuda!(cuMemAlloc(&mut pointer => *mut *mut T, len.max(1) * size_of::<T>() => usize));
    DeviceSlice::new(pointer, len)
}

unsafe fn upload<T>(values: &[T]) -> DeviceSlice<T> {
    let copy = allocate(values.len());
    let bytes = size_of_val(values);
    cuda!(cuMemcpyHtoD(copy.pointer => *mut T, values.as_ptr() => *const T, bytes => usize));
    copy
}

/// Waits for the default stream.
unsafe fn download(values: DeviceSlice<f32>) -> Vec<f32> {
    let mut copy = vec![0.0; values.len];
    let bytes = size_of_val(&copy[..]);
    cuda!(cuMemcpyDtoH(copy.as_mut_ptr() => *mut f32, values.pointer => *mut f32, bytes => usize));
    copy
}

fn main() -> lossrt::Result<()> {
    if lossrt::device_count()? == 0 {
        eprintln!("there is no GPU");
        exit(77);
    }
    let (rows, classes) = (8, 1000);
    let mut logits: Vec<f32> = (0..rows * classes).map(|i| (i as f32).sin()).collect();
    let targets: Vec<i64> = (0..rows as i64).collect();
    let desc = CrossEntropyDesc::<f32>::new(rows, classes).pass(Pass::Fused);
    let plan = Context::cuda(0)?.select(&desc)?;

    // SAFETY: all memory is the primary context's, is never freed, and is read after the run.
    let (loss, gradient) = unsafe {
        let mut primary = null_mut();
        cuda!(cuDevicePrimaryCtxRetain(&mut primary => *mut *mut c_void, 0 => c_int));
        cuda!(cuCtxPushCurrent(primary => *mut c_void));
        let (logits, loss) = (upload(&logits), allocate::<f32>(1));
        let args = CrossEntropyArgs::in_place(logits, upload(&targets)).loss(loss);
        plan.run_on_stream(args, allocate(plan.workspace_size()), Stream::DEFAULT)?;
        (download(loss)[0], download(logits))
    };

    // SAFETY: likewise. With one shard, `own` can be all of `all`, and there is nothing to gather.
    let sharded_loss = unsafe {
        let desc = desc.pass(Pass::Forward).shards(1).total_classes(classes);
        let plan = Context::cuda(0)?.select(&desc)?;
        let (own, loss) = (allocate(plan.info().exchange_bytes), allocate::<f32>(1));
        let args = CrossEntropyArgs::new(upload(&logits), upload(&targets)).loss(loss);
        let (statistics, workspace) = (
            Statistics { own, all: own },
            allocate(plan.workspace_size()),
        );
        plan.run_sharded_on_stream(args, statistics, workspace, Stream::DEFAULT, |_| {
            lossrt::Result::Ok(())
        })?;
        download(loss)[0]
    };

    let mut host_loss = 0.0_f32;
    let args = CrossEntropyArgs::in_place(&mut logits, &targets).loss(&mut host_loss);
    Context::host()?.select(&desc)?.run(args)?;
    println!("{}: loss {loss:.5}, on the host {host_loss:.5}", plan.sku());
    let agree = |a: &f32, b: &f32| (a - b).abs() <= 4e-5 * b.abs();
    assert!(agree(&loss, &host_loss) && agree(&sharded_loss, &host_loss));
    assert!(gradient.iter().zip(&logits).all(|(a, b)| agree(a, b)));

    let refused = plan.run(CrossEntropyArgs::new(&logits, &targets));
    println!("with host slices: {}", refused.unwrap_err());
    Ok(())
}

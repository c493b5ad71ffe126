//! Each buffer's least length is exactly what the library touches.

use lossrt::*;

const CANARY: f32 = 1234.5;

fn select<D: Descriptor>(desc: D) -> Plan<D> {
    Context::host().unwrap().select(&desc).unwrap()
}

/// `run` takes `len` elements and writes nothing after them; it refuses one fewer, untouched.
#[track_caller]
fn needs(field: &str, len: usize, run: impl Fn(&mut [f32]) -> Result<()>) -> Vec<f32> {
    let mut memory = vec![CANARY; len + 64];
    let error = run(&mut memory[..len - 1]).unwrap_err();
    let expected = format!("{field} has {} elements; the run needs {len}", len - 1);
    assert_eq!(error.message(), expected);
    assert!(memory.iter().all(|&value| value == CANARY));
    run(&mut memory[..len]).unwrap();
    assert!(memory.split_off(len).iter().all(|&value| value == CANARY));
    memory
}

/// Also, the last element is written.
#[track_caller]
fn fills(field: &str, len: usize, run: impl Fn(&mut [f32]) -> Result<()>) {
    assert_ne!(needs(field, len, run)[len - 1], CANARY);
}

static FLOATS: [f32; 512] = [0.25; 512];
static INDICES: [i64; 512] = [0; 512];

fn backward() -> CrossEntropyDesc<f32> {
    CrossEntropyDesc::new(3, 4).batches(2).pass(Pass::Backward)
}

fn args<'a>() -> CrossEntropyArgs<'a, f32> {
    CrossEntropyArgs::new(&FLOATS, &INDICES)
}

#[test]
fn a_gradient_follows_the_extents_strides_layout_and_padding() {
    let strided = backward().gradient_row_stride(10);
    let middle = backward().layout(Layout::ClassesMiddle);
    type Change = fn(CrossEntropyArgs<f32>) -> CrossEntropyArgs<f32>;
    let cases: [(_, Change, _); 9] = [
        (backward(), |args| args, 24),
        (backward(), |args| args.rows(2).classes(3), 12),
        (strided, |args| args, 54),
        (strided, |args| args.rows(2), 34),
        (strided, |args| args.gradient_row_stride(20), 104),
        (strided, |args| args.zero_padding(true), 60),
        (strided, |args| args.gradient_batch_stride(5), 29),
        (middle, |args| args, 24),
        (middle, |args| args.gradient_class_stride(10), 73),
    ];
    for (desc, change, len) in cases {
        let plan = select(desc);
        fills("gradient", len, |memory| {
            plan.run(change(args()).gradient(memory))
        });
    }
}

#[test]
fn a_gradient_in_place_needs_its_padding_too() {
    let plan = select(backward().logits_row_stride(10).gradient_row_stride(10));
    fills("gradient", 60, |memory| {
        plan.run(CrossEntropyArgs::in_place(memory, &INDICES).zero_padding(true))
    });
}

#[test]
fn logits_and_targets_follow_their_own_strides() {
    let desc = backward().logits_row_stride(5).targets_batch_stride(100);
    let run = |desc, args: CrossEntropyArgs<f32>| select(desc).run(args.gradient(&mut [0.0; 24]));
    needs("logits", 29, |memory| {
        run(desc, CrossEntropyArgs::new(memory, &INDICES))
    });
    let soft = desc.target_kind(TargetKind::Soft);
    needs("targets", 112, |memory| {
        run(soft, CrossEntropyArgs::new(&FLOATS, memory))
    });
    let spaced = desc.targets_row_stride(2);
    needs("targets", 105, |memory| {
        run(
            spaced,
            CrossEntropyArgs::new(&FLOATS, &INDICES[..memory.len()]),
        )
    });
}

#[test]
fn rows_classes_and_single_values_have_their_lengths() {
    let forward = backward().pass(Pass::Forward);
    let mean = select(forward);
    fills("loss", 1, |memory| mean.run(args().loss(memory)));
    fills("lse", 6, |memory| {
        mean.run(args().loss(&mut 0.0_f32).lse(memory))
    });
    fills("divisor", 1, |memory| {
        mean.run(args().loss(&mut 0.0_f32).divisor(memory))
    });
    let unreduced = select(forward.reduction(Reduction::None));
    fills("loss", 6, |memory| unreduced.run(args().loss(memory)));
    let weighted = select(forward.has_class_weights(true));
    needs("class_weights", 4, |memory| {
        weighted.run(args().loss(&mut 0.0_f32).class_weights(memory))
    });

    let plan = select(backward().reduction(Reduction::None));
    for (broadcast, len) in [(false, 6), (true, 1)] {
        needs("upstream", len, |memory| {
            let args = args().upstream(memory).broadcast_upstream(broadcast);
            plan.run(args.gradient(&mut [0.0; 24]))
        });
    }
}

#[test]
fn pointwise_and_rescale_buffers_follow_their_strides() {
    let desc = PointwiseDesc::<f32>::new(Loss::SmoothL1, 3, 4).reduction(Reduction::None);
    let plan = select(desc.input_row_stride(5).targets_row_stride(6));
    let run = |args: PointwiseArgs<f32>| plan.run(args.loss(&mut [0.0_f32; 12]));
    needs("input", 14, |memory| {
        run(PointwiseArgs::new(memory, &FLOATS))
    });
    needs("targets", 16, |memory| {
        run(PointwiseArgs::new(&FLOATS, memory))
    });
    fills("loss", 12, |memory| {
        plan.run(PointwiseArgs::new(&FLOATS, &FLOATS).loss(memory))
    });

    let plan = select(desc.pass(Pass::Backward).gradient_row_stride(7));
    for (columns, padded, len) in [(4, false, 18), (4, true, 21), (0, true, 21)] {
        needs("gradient", len, |memory| {
            let args = PointwiseArgs::new(&FLOATS, &FLOATS).gradient(memory);
            plan.run(args.columns(columns).zero_padding(padded))
        });
    }

    let plan = select(RescaleDesc::new());
    fills("gradient", 29, |memory| {
        let args = RescaleArgs::new(memory, &2.0_f32).gradient_row_stride(5);
        plan.run(args.batches(2).rows(3).columns(4))
    });
}

#[test]
fn a_stride_whose_span_would_wrap_around_is_refused() {
    let plan = select(backward());
    for stride in [1 << 62, 1 << 63, usize::MAX] {
        let result = plan.run(args().logits_row_stride(stride).gradient(&mut [0.0; 24]));
        assert_eq!(result.unwrap_err().status(), Status::OutOfRange);
    }
}

#[test]
fn no_rows_need_no_memory() {
    let mut loss = CANARY;
    let plan = select(CrossEntropyDesc::<f32>::new(0, 4).reduction(Reduction::Sum));
    plan.run(CrossEntropyArgs::new(&[], &[0_i64; 0]).loss(&mut loss))
        .unwrap();
    assert_eq!(loss, 0.0);
}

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
fn pointwise_weights_and_the_targets_gradient_have_their_lengths() {
    let args = || PointwiseArgs::new(&FLOATS, &FLOATS);
    let desc = PointwiseDesc::<f32>::new(Loss::BceWithLogits, 3, 4);
    let plan = select(desc.has_weights(true).weights_row_stride(6));
    for (stride, broadcast, len) in [(0, false, 16), (9, false, 22), (0, true, 4)] {
        needs("weights", len, |memory| {
            let args = args().weights(memory).weights_row_stride(stride);
            plan.run(args.broadcast_weights(broadcast).loss(&mut 0.0_f32))
        });
    }
    let plan = select(desc.has_pos_weights(true));
    for (broadcast, len) in [(false, 4), (true, 1)] {
        needs("pos_weights", len, |memory| {
            let args = args().pos_weights(memory).broadcast_pos_weights(broadcast);
            plan.run(args.loss(&mut 0.0_f32))
        });
    }
    let both = desc
        .loss(Loss::Mse)
        .pass(Pass::Backward)
        .has_targets_gradient(true);
    let plan = select(both.targets_gradient_row_stride(7));
    for (padded, len) in [(false, 18), (true, 21)] {
        fills("targets_gradient", len, |memory| {
            let args = args().targets_gradient(memory).zero_padding(padded);
            plan.run(args.gradient(&mut [0.0; 12]))
        });
    }
}

#[test]
fn a_divergences_buffers_follow_their_strides() {
    let args = || DivergenceArgs::new(&FLOATS, &FLOATS);
    let desc = DivergenceDesc::<f32>::new(Loss::ReverseKl, 3, 4).batches(2);
    let plan = select(desc.logits_row_stride(5).teacher_batch_stride(100));
    let run = |args: DivergenceArgs<f32>| plan.run(args.loss(&mut 0.0_f32));
    needs("logits", 29, |memory| {
        run(DivergenceArgs::new(memory, &FLOATS))
    });
    needs("teacher", 116, |memory| {
        run(DivergenceArgs::new(&FLOATS, memory).teacher_row_stride(6))
    });
    needs("row_weights", 6, |memory| run(args().row_weights(memory)));
    fills("row_losses", 4, |memory| {
        run(args().rows(2).row_losses(memory))
    });
    fills("divisor", 1, |memory| run(args().divisor(memory)));

    let plan = select(desc.has_row_mask(true).reduction(Reduction::None));
    fills("loss", 6, |memory| {
        plan.run(args().row_mask(&[1; 6]).loss(memory))
    });
    needs("row_mask", 6, |memory| {
        plan.run(
            args()
                .row_mask(&[1; 6][..memory.len()])
                .loss(&mut [0.0_f32; 6]),
        )
    });
    let plan = select(desc.pass(Pass::Backward).gradient_row_stride(10));
    for (padded, len) in [(false, 54), (true, 60)] {
        fills("gradient", len, |memory| {
            plan.run(args().gradient(memory).zero_padding(padded))
        });
    }
}

#[test]
fn a_linear_cross_entropys_buffers_follow_the_descriptors_strides() {
    type Args<'a> = LinearCrossEntropyArgs<'a, f32>;
    let args = || Args::new(&FLOATS, &FLOATS, &INDICES);
    let desc = LinearCrossEntropyDesc::<f32>::new(3, 2, 5);
    let plan = select(desc.hidden_row_stride(4).weight_row_stride(3));
    let run = |args: Args| plan.run(args.loss(&mut 0.0_f32));
    needs("hidden", 10, |memory| {
        run(Args::new(memory, &FLOATS, &INDICES))
    });
    needs("weight", 14, |memory| {
        run(Args::new(&FLOATS, memory, &INDICES))
    });
    needs("targets", 3, |memory| {
        run(Args::new(&FLOATS, &FLOATS, &INDICES[..memory.len()]))
    });
    fills("lse", 2, |memory| run(args().rows(2).lse(memory)));
    let plan = select(desc.has_class_weights(true));
    needs("class_weights", 4, |memory| {
        plan.run(args().classes(4).class_weights(memory).loss(&mut 0.0_f32))
    });

    let backward = desc.pass(Pass::Backward);
    let plan = select(
        backward
            .hidden_gradient_kind(GradientKind::Input)
            .hidden_gradient_row_stride(7),
    );
    for (rows, len) in [(3, 16), (2, 9)] {
        fills("hidden_gradient", len, |memory| {
            plan.run(args().rows(rows).hidden_gradient(memory))
        });
    }
    let plan = select(
        backward
            .weight_gradient_kind(GradientKind::Real)
            .weight_gradient_row_stride(6),
    );
    for (rows, classes, len) in [(3, 5, 26), (3, 2, 8), (0, 5, 26)] {
        fills("weight_gradient", len, |memory| {
            plan.run(args().rows(rows).classes(classes).weight_gradient(memory))
        });
    }
    let plan = select(
        backward
            .has_bias(true)
            .bias_gradient_kind(GradientKind::Real),
    );
    needs("bias", 5, |memory| {
        plan.run(args().bias(memory).bias_gradient(&mut [0.0_f32; 5]))
    });
    fills("bias_gradient", 4, |memory| {
        plan.run(args().classes(4).bias(&FLOATS).bias_gradient(memory))
    });
}

#[test]
fn a_shard_needs_every_classes_weight_and_the_plans_statistics() {
    let desc = CrossEntropyDesc::<f32>::new(3, 4)
        .shards(2)
        .total_classes(7);
    let plan = select(desc.has_class_weights(true));
    for (total, len) in [(7, 7), (6, 6)] {
        needs("class_weights", len, |memory| {
            let mut loss = 0.0_f32;
            let args = args().total_classes(total).class_weights(memory);
            plan.run_sharded(args.loss(&mut loss), |own, all| {
                all.copy_from_slice(&own.repeat(2));
                Ok(())
            })
        });
    }

    let plan = select(desc);
    let part = plan.info().exchange_bytes;
    let bytes = |len| AlignedBytes::zeroed(len, 16).unwrap();
    needs("own_statistics", part, |memory| {
        plan.run(args().rows(1).own_statistics(&mut bytes(memory.len())[..]))
    });
    needs("all_statistics", 2 * part, |memory| {
        let all = bytes(memory.len());
        plan.run(args().step(1).all_statistics(&all[..]).loss(&mut 0.0_f32))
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

//! Each buffer's least length is exactly what the library touches.

use lossrt::*;

const CANARY: f32 = 1234.5;

fn select<D: Descriptor>(desc: D) -> Plan<D> {
    Context::host().unwrap().select(&desc).unwrap()
}

/// `run` takes `len` elements and writes nothing after them; it refuses one fewer, untouched.
fn needs(field: &str, len: usize, run: impl Fn(&mut [f32]) -> Result<()>) -> Vec<f32> {
    let mut memory = vec![CANARY; len + 64];
    let error = run(&mut memory[..len - 1]).unwrap_err();
    let expected = format!("{field} has {} elements; the run needs {len}", len - 1);
    assert_eq!(error.message(), expected);
    assert_eq!(memory, vec![CANARY; len + 64], "{expected}");
    run(&mut memory[..len]).expect(&expected);
    assert_eq!(memory.split_off(len), [CANARY; 64], "{expected}");
    memory
}

/// Also, the last element is written.
fn fills(field: &str, len: usize, run: impl Fn(&mut [f32]) -> Result<()>) {
    assert_ne!(needs(field, len, run)[len - 1], CANARY, "{len} of {field}");
}

/// Each line has a check, a buffer, its length, a descriptor, and arguments that hold the memory.
macro_rules! lengths {
    (|$memory:ident| $($check:ident $field:ident[$len:expr]: $desc:expr, $args:expr;)*) => {
        $($check(stringify!($field), $len, |$memory| select($desc).run($args));)*
    };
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
    lengths! { |memory|
        fills gradient[24]: backward(), args().gradient(memory);
        fills gradient[12]: backward(), args().gradient(memory).rows(2).classes(3);
        fills gradient[54]: strided, args().gradient(memory);
        fills gradient[34]: strided, args().gradient(memory).rows(2);
        fills gradient[104]: strided, args().gradient(memory).gradient_row_stride(20);
        fills gradient[60]: strided, args().gradient(memory).zero_padding(true);
        fills gradient[29]: strided, args().gradient(memory).gradient_batch_stride(5);
        fills gradient[24]: middle, args().gradient(memory);
        fills gradient[73]: middle, args().gradient(memory).gradient_class_stride(10);
        fills gradient[60]: strided.logits_row_stride(10),
            CrossEntropyArgs::in_place(memory, &INDICES).zero_padding(true);
    }
}

#[test]
fn logits_and_targets_follow_their_own_strides() {
    let desc = backward().logits_row_stride(5).targets_batch_stride(100);
    lengths! { |memory|
        needs logits[29]: desc, args().logits(memory).gradient(&mut [0.0; 24]);
        needs targets[112]: desc.target_kind(TargetKind::Soft),
            args().targets(memory).gradient(&mut [0.0; 24]);
        needs targets[105]: desc.targets_row_stride(2),
            args().targets(&INDICES[..memory.len()]).gradient(&mut [0.0; 24]);
    }
}

#[test]
fn rows_classes_and_single_values_have_their_lengths() {
    let mean = backward().pass(Pass::Forward);
    let unreduced = backward().reduction(Reduction::None);
    lengths! { |memory|
        fills loss[1]: mean, args().loss(memory);
        fills loss[6]: unreduced.pass(Pass::Forward), args().loss(memory);
        fills lse[6]: mean, args().lse(memory).loss(&mut 0.0_f32);
        fills divisor[1]: mean, args().divisor(memory).loss(&mut 0.0_f32);
        needs class_weights[4]: mean.has_class_weights(true),
            args().class_weights(memory).loss(&mut 0.0_f32);
        needs upstream[6]: unreduced, args().upstream(memory).gradient(&mut [0.0; 24]);
        needs upstream[1]: unreduced,
            args().upstream(memory).broadcast_upstream(true).gradient(&mut [0.0; 24]);
    }
}

#[test]
fn pointwise_and_rescale_buffers_follow_their_strides() {
    let args = || PointwiseArgs::new(&FLOATS, &FLOATS);
    let desc = PointwiseDesc::<f32>::new(Loss::BceWithLogits, 3, 4);
    let weighted = desc.has_weights(true).weights_row_stride(6);
    let backward = desc.pass(Pass::Backward).gradient_row_stride(7);
    let both = backward.loss(Loss::Mse).has_targets_gradient(true);
    lengths! { |memory|
        needs input[14]: desc.input_row_stride(5), args().input(memory).loss(&mut 0.0_f32);
        needs targets[16]: desc.targets_row_stride(6), args().targets(memory).loss(&mut 0.0_f32);
        fills loss[12]: desc.reduction(Reduction::None), args().loss(memory);
        needs weights[16]: weighted, args().weights(memory).loss(&mut 0.0_f32);
        needs weights[22]: weighted,
            args().weights(memory).weights_row_stride(9).loss(&mut 0.0_f32);
        needs weights[4]: weighted,
            args().weights(memory).broadcast_weights(true).loss(&mut 0.0_f32);
        needs pos_weights[4]: desc.has_pos_weights(true),
            args().pos_weights(memory).loss(&mut 0.0_f32);
        needs pos_weights[1]: desc.has_pos_weights(true),
            args().pos_weights(memory).broadcast_pos_weights(true).loss(&mut 0.0_f32);
        needs gradient[18]: backward, args().gradient(memory);
        needs gradient[21]: backward, args().gradient(memory).zero_padding(true);
        needs gradient[21]: backward, args().gradient(memory).zero_padding(true).columns(0);
        fills targets_gradient[18]: both.targets_gradient_row_stride(7),
            args().targets_gradient(memory).gradient(&mut [0.0; 21]);
        fills targets_gradient[21]: both.targets_gradient_row_stride(7),
            args().targets_gradient(memory).zero_padding(true).gradient(&mut [0.0; 21]);
        fills gradient[29]: RescaleDesc::new(),
            RescaleArgs::new(memory, &2.0_f32).batches(2).rows(3).columns(4).gradient_row_stride(5);
    }
}

#[test]
fn a_divergences_buffers_follow_their_strides() {
    let args = || DivergenceArgs::new(&FLOATS, &FLOATS);
    let desc = DivergenceDesc::<f32>::new(Loss::ReverseKl, 3, 4).batches(2);
    let masked = desc.has_row_mask(true).reduction(Reduction::None);
    let backward = desc.pass(Pass::Backward).gradient_row_stride(10);
    lengths! { |memory|
        needs logits[29]: desc.logits_row_stride(5), args().logits(memory).loss(&mut 0.0_f32);
        needs teacher[116]: desc.teacher_batch_stride(100),
            args().teacher(memory).teacher_row_stride(6).loss(&mut 0.0_f32);
        needs row_weights[6]: desc, args().row_weights(memory).loss(&mut 0.0_f32);
        fills row_losses[4]: desc, args().row_losses(memory).rows(2).loss(&mut 0.0_f32);
        fills divisor[1]: desc, args().divisor(memory).loss(&mut 0.0_f32);
        fills loss[6]: masked, args().loss(memory).row_mask(&[1; 6]);
        needs row_mask[6]: masked, args().row_mask(&[1; 6][..memory.len()]).loss(&mut [0.0_f32; 6]);
        fills gradient[54]: backward, args().gradient(memory);
        fills gradient[60]: backward, args().gradient(memory).zero_padding(true);
    }
}

#[test]
fn a_linear_cross_entropys_buffers_follow_the_descriptors_strides() {
    let args = || LinearCrossEntropyArgs::new(&FLOATS, &FLOATS, &INDICES);
    let desc = LinearCrossEntropyDesc::<f32>::new(3, 2, 5);
    let backward = desc.pass(Pass::Backward).hidden_gradient_row_stride(7);
    let of_hidden = backward.hidden_gradient_kind(GradientKind::Input);
    let backward = desc.pass(Pass::Backward).weight_gradient_row_stride(6);
    let of_weight = backward.weight_gradient_kind(GradientKind::Real);
    let backward = desc.pass(Pass::Backward).has_bias(true);
    let of_bias = backward.bias_gradient_kind(GradientKind::Real);
    lengths! { |memory|
        needs hidden[10]: desc.hidden_row_stride(4), args().hidden(memory).loss(&mut 0.0_f32);
        needs weight[14]: desc.weight_row_stride(3), args().weight(memory).loss(&mut 0.0_f32);
        needs targets[3]: desc, args().targets(&INDICES[..memory.len()]).loss(&mut 0.0_f32);
        fills lse[2]: desc, args().lse(memory).rows(2).loss(&mut 0.0_f32);
        needs class_weights[4]: desc.has_class_weights(true),
            args().class_weights(memory).classes(4).loss(&mut 0.0_f32);
        fills hidden_gradient[16]: of_hidden, args().hidden_gradient(memory);
        fills hidden_gradient[9]: of_hidden, args().hidden_gradient(memory).rows(2);
        fills weight_gradient[26]: of_weight, args().weight_gradient(memory);
        fills weight_gradient[8]: of_weight, args().weight_gradient(memory).classes(2);
        fills weight_gradient[26]: of_weight, args().weight_gradient(memory).rows(0);
        needs bias[5]: of_bias, args().bias(memory).bias_gradient(&mut [0.0_f32; 5]);
        fills bias_gradient[4]: of_bias, args().bias_gradient(memory).classes(4).bias(&FLOATS);
    }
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

    let part = select(desc).info().exchange_bytes;
    let bytes = |len| AlignedBytes::zeroed(len, 16).unwrap();
    lengths! { |memory|
        needs own_statistics[part]: desc,
            args().own_statistics(&mut bytes(memory.len())[..]).rows(1);
        needs all_statistics[2 * part]: desc,
            args().all_statistics(&bytes(memory.len())[..]).step(1).loss(&mut 0.0_f32);
    }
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

//! Sharded classes on the host, with ranks that are threads.

use lossrt::*;
use std::ops::Range;
use std::sync::{Barrier, Mutex};

const ROWS: usize = 3;
const FEATURES: usize = 2;
const CLASSES: usize = 7;
const SHARDS: [Range<usize>; 3] = [0..2, 2..2, 2..7];
const TARGETS: [i64; ROWS] = [6, -100, 1];

type AllGather<'a> = &'a dyn Fn(&[u8], &mut [u8]) -> Result<()>;

/// What `rank` returns for each shard's classes.
fn on_every_rank<R: Send>(rank: impl Fn(Range<usize>, AllGather) -> R + Sync) -> Vec<R> {
    let parts = Mutex::new(vec![Vec::new(); SHARDS.len()]);
    let barrier = Barrier::new(SHARDS.len());
    let run = &|index: usize| {
        rank(SHARDS[index].clone(), &|own, all| {
            parts.lock().unwrap()[index] = own.to_vec();
            barrier.wait();
            all.copy_from_slice(&parts.lock().unwrap().concat());
            barrier.wait();
            Ok(())
        })
    };
    std::thread::scope(|scope| {
        let threads = [0, 1, 2].map(|index| scope.spawn(move || run(index)));
        threads.map(|thread| thread.join().unwrap()).into()
    })
}

fn select<D: Descriptor>(desc: D) -> Plan<D> {
    Context::host().unwrap().select(&desc).unwrap()
}

fn wave(len: usize) -> Vec<f64> {
    (1..=len).map(|i| ((i * i) as f64).sin()).collect()
}

#[track_caller]
fn assert_near(values: &[f64], expected: &[f64]) {
    assert_eq!(values.len(), expected.len());
    let near = values
        .iter()
        .zip(expected)
        .all(|(a, b)| (a - b).abs() < 1e-13);
    assert!(near, "{values:?} is not {expected:?}");
}

fn plain() -> CrossEntropyDesc<f64> {
    CrossEntropyDesc::new(ROWS, CLASSES).label_smoothing(0.2)
}

/// Each shard reads its classes from the whole logits.
fn sharded(shards: usize) -> CrossEntropyDesc<f64> {
    let desc = plain().logits_row_stride(CLASSES);
    desc.shards(shards).total_classes(CLASSES)
}

#[test]
fn every_rank_gets_the_unsharded_loss_and_argmax() {
    let (logits, desc) = (wave(ROWS * CLASSES), plain().has_argmax(true));
    let (mut expected, mut best) = (0.0_f64, [0; ROWS]);
    let args = CrossEntropyArgs::new(&logits, &TARGETS).loss(&mut expected);
    select(desc).run(args.argmax(&mut best)).unwrap();

    let plan = select(sharded(3).classes(5).has_argmax(true));
    let results = on_every_rank(|classes, all_gather| {
        let (mut loss, mut argmax) = (0.0_f64, [0; ROWS]);
        let args = CrossEntropyArgs::new(&logits[classes.start..], &TARGETS)
            .first_class(classes.start)
            .classes(classes.len())
            .loss(&mut loss)
            .argmax(&mut argmax);
        plan.run_sharded(args, all_gather).unwrap();
        (loss, argmax)
    });
    assert_near(&[results[0].0], &[expected]);
    assert_eq!(results, [(results[0].0, best); 3]);
}

#[test]
fn a_chunked_linear_plans_gradients_add_up_to_the_unsharded_ones() {
    let (hidden, weight) = (wave(ROWS * FEATURES), wave(CLASSES * FEATURES));
    let run = |plan: &Plan<_>, classes: Range<usize>, all_gather: AllGather| {
        let (mut loss, mut hidden_gradient) = (0.0_f64, [0.0_f64; ROWS * FEATURES]);
        let mut weight_gradient = vec![0.0_f64; classes.len() * FEATURES];
        let args =
            LinearCrossEntropyArgs::new(&hidden, &weight[classes.start * FEATURES..], &TARGETS)
                .first_class(classes.start)
                .classes(classes.len())
                .loss(&mut loss)
                .hidden_gradient(&mut hidden_gradient)
                .weight_gradient(&mut weight_gradient);
        plan.run_sharded(args, all_gather).unwrap();
        (loss, hidden_gradient, weight_gradient)
    };
    let desc = LinearCrossEntropyDesc::new(ROWS, FEATURES, CLASSES)
        .label_smoothing(0.2)
        .pass(Pass::Fused)
        .hidden_gradient_kind(GradientKind::Real)
        .weight_gradient_kind(GradientKind::Input);
    let whole = run(&select(desc), 0..CLASSES, &|_, _| {
        panic!("no shards, no exchange")
    });

    let chunked = Preference::new().sku("linear_cross_entropy.fused.f64.plain.rows_r2.v1");
    let desc = desc.classes(5).shards(3).total_classes(CLASSES);
    let plan = Context::host()
        .unwrap()
        .select_with(&desc, &chunked)
        .unwrap();
    assert_eq!(plan.info().exchanges, 2);
    let parts = on_every_rank(|classes, all_gather| run(&plan, classes, all_gather));
    assert_near(&[parts[0].0, parts[1].0, parts[2].0], &[whole.0; 3]);
    let sum = |i| parts.iter().map(|part| part.1[i]).sum();
    assert_near(&(0..ROWS * FEATURES).map(sum).collect::<Vec<_>>(), &whole.1);
    assert_near(
        &parts
            .into_iter()
            .flat_map(|part| part.2)
            .collect::<Vec<_>>(),
        &whole.2,
    );
}

#[test]
fn a_shard_can_be_fed_in_pieces_and_finished_by_hand() {
    let logits = wave(ROWS * CLASSES);
    let (mut expected, mut loss) = (0.0_f64, 0.0_f64);
    let args = |first: usize| CrossEntropyArgs::new(&logits[first..], &TARGETS).first_class(first);
    select(plain()).run(args(0).loss(&mut expected)).unwrap();

    let plan = select(sharded(1));
    let mut statistics = AlignedBytes::zeroed(plan.info().exchange_bytes, 16).unwrap();
    for (first, classes) in [(0, 3), (3, 4)] {
        let piece = args(first)
            .classes(classes)
            .accumulate_statistics(first > 0);
        plan.run(piece.own_statistics(&mut statistics[..])).unwrap();
    }
    plan.run(
        args(0)
            .step(1)
            .all_statistics(&statistics[..])
            .loss(&mut loss),
    )
    .unwrap();
    assert_near(&[loss], &[expected]);
}

#[test]
fn the_all_gathers_error_ends_the_run() {
    let (logits, mut loss) = (wave(ROWS * CLASSES), 7.0_f64);
    let plan = select(sharded(1));
    let args = CrossEntropyArgs::new(&logits, &TARGETS).loss(&mut loss);
    let error: Box<dyn std::error::Error> = plan
        .run_sharded(args, |_, _| Err("the link is down".into()))
        .unwrap_err();
    assert_eq!(
        (error.to_string().as_str(), loss),
        ("the link is down", 7.0)
    );
}

#[test]
fn fields_for_stepping_by_hand_are_refused_where_they_would_be_lost() {
    let (logits, desc) = (wave(ROWS * CLASSES), sharded(1));
    let args = || CrossEntropyArgs::new(&logits, &TARGETS);
    for args in [
        args().step(1),
        args().accumulate_statistics(true),
        args().all_statistics(&[0]),
    ] {
        let error: Error = select(desc).run_sharded(args, |_, _| Ok(())).unwrap_err();
        assert!(error.message().ends_with("as this call runs every step"));
    }
    let tuned =
        Context::host()
            .unwrap()
            .tune(&desc, &Preference::new(), args().all_statistics(&[0]));
    assert!(tuned
        .unwrap_err()
        .message()
        .starts_with("all_statistics must not be given"));
}

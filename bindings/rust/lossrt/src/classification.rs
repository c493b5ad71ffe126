//! The options, per-row buffers and shards that plain and linear cross entropy have in common.

/// The closure says whether the caller has set fields for running one step at a time.
macro_rules! classification {
    ($desc:ident, $args:ident, $steps_by_hand:expr) => {
        impl<T: crate::Element> $desc<T> {
            setters! {
                ignore_index: i64,
                label_smoothing: f64,
                z_loss: f64,
                softcap: f64,
                logit_scale: f64,
                target_kind: crate::TargetKind,
                invalid_target: crate::InvalidTarget,
                has_class_weights: bool,
                has_entropy: bool,
                has_argmax: bool,
                /// `classes` is then the largest shard's. See [`crate::Plan::run_sharded`].
                shards: usize,
                total_classes: usize,
            }
        }

        impl<'a, T: crate::Element> $args<'a, T> {
            buffers! {
                /// With shards, one for each of the `total_classes`.
                class_weights: Input<T::Real> as per_class,
                row_weights: Input<T::Real> as terms,
                upstream_lse: Input<T::Real> as terms,
                upstream_entropy: Input<T::Real> as terms,
                row_losses: Output<T::Real> as terms,
                lse: Output<T::Real> as terms,
                entropy: Output<T::Real> as terms,
                z_terms: Output<T::Real> as terms,
                argmax: Output<i64> as terms,
                divisor: Output<T::Real> as one,
                invalid_count: Output<i64> as one,
            }

            setters! {
                first_class: usize,
                total_classes: usize,
            }
        }

        impl<T: crate::Element> crate::needs::Needs<'_, $desc<T>> {
            fn per_class(&self) -> u64 {
                extent!(self.classes).max(extent!(self.total_classes))
            }

            fn own_statistics(&self) -> u64 {
                self.exchange_bytes
            }

            fn all_statistics(&self) -> u64 {
                self.exchange_bytes.saturating_mul(self.desc.shards as u64)
            }
        }

        impl<T: crate::Element> crate::ShardedDescriptor for $desc<T> {}

        impl<T: crate::Element> crate::shards::Stepped for $desc<T> {
            const STEPS_BY_HAND: fn(&Self::RawArgs) -> bool = $steps_by_hand;

            fn shard_count(&self) -> usize {
                self.raw.shards as usize
            }

            fn set_step(args: &mut $args<T>, step: usize, statistics: crate::Statistics) {
                use crate::buffer::IntoView;
                args.raw.step = step as i64;
                bind!(args.own_statistics as own_statistics = statistics.own.into_view());
                bind!(args.all_statistics as all_statistics = statistics.all.into_view());
            }
        }
    };
}

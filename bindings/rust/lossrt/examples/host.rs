//! The mean cross entropy of two rows of logits, and its gradient.

use lossrt::{Context, CrossEntropyArgs, CrossEntropyDesc, Pass};

fn main() -> lossrt::Result<()> {
    let logits = [2.0, 1.0, 0.1, 0.5, 2.5, 0.3];
    let targets = [0_i64, 1];
    let (mut loss, mut gradient) = (0.0_f32, [0.0; 6]);

    let desc = CrossEntropyDesc::<f32>::new(2, 3).pass(Pass::Fused);
    let plan = Context::host()?.select(&desc)?;
    let args = CrossEntropyArgs::new(&logits, &targets);
    plan.run(args.loss(&mut loss).gradient(&mut gradient))?;

    let bound = plan.precision_guarantee().loss_relative;
    println!("{}, relative error {bound:e}", plan.sku());
    println!("loss {loss:.4}, first gradient {:.4}", gradient[0]);
    Ok(())
}

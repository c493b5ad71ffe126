// Each token's loss and the model's best guess, with what the plan promises about them.
#include <array>
#include <cstddef>
#include <iostream>
#include <lossrt.hpp>
#include <vector>

int main() try {
  const std::array logits{2.0F, 1.0F, 0.1F, 0.5F, 2.5F, 0.3F};
  const std::array<int64_t, 2> targets{0, 2};
  std::array<float, 2> losses{};
  std::array<int64_t, 2> guesses{};

  const auto plan = lossrt::Context::host().select(lossrt::CrossEntropyDesc{
      .rows = 2, .classes = 3, .reduction = lossrt::Reduction::kNone, .has_argmax = true});
  std::vector<std::byte> workspace(plan.workspace_size());
  plan.run({.logits = logits.data(),
            .targets = targets.data(),
            .loss = losses.data(),
            .argmax = guesses.data()},
           workspace.data(), workspace.size());

  std::cout << plan.sku() << ", relative error " << plan.precision_guarantee().loss_relative
            << '\n';
  std::cout.precision(4);
  for (size_t row = 0; row < losses.size(); ++row) {
    std::cout << "loss " << losses[row] << ", guess " << guesses[row] << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

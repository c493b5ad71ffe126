// The test program for the simulated driver.
#include "fixture.h"
#include "simulator/inspection.h"

namespace lossrt::test {

bool driver_is_simulated() { return true; }
std::optional<int64_t> launches_so_far() { return simulator::counts().launches; }

}  // namespace lossrt::test

int main(int argc, char** argv) { return lossrt::test::run_test_program(argc, argv); }

// The driver calls on streams, their capture into graphs, and events.
#include <chrono>
#include <optional>
#include <thread>

#include "simulator/driver.h"

namespace lossrt::simulator {
namespace {

using Graph = std::vector<Work>;

struct Capture {
  CUstreamCaptureMode mode;
  std::thread::id thread = std::this_thread::get_id();
  bool invalidated = false;
  Graph graph = {};
};

struct Stream {
  CUcontext context;
  unsigned long long context_id;
  bool blocking;  // synchronises with the legacy stream
  std::unique_ptr<Capture> capture = nullptr;
};

struct Event {
  bool timed;
  std::optional<std::chrono::steady_clock::time_point> time = {};
};

auto& streams = *new Handles<CUstream, Stream>;
auto& events = *new Handles<CUevent, Event>;
auto& graphs = *new Handles<CUgraph, Graph, CUDA_ERROR_INVALID_VALUE>;
auto& executable_graphs = *new Handles<CUgraphExec, Graph, CUDA_ERROR_INVALID_VALUE>;
thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

bool is_legacy(CUstream stream) { return stream == nullptr || stream == CU_STREAM_LEGACY; }
bool is_built_in(CUstream stream) { return is_legacy(stream) || stream == CU_STREAM_PER_THREAD; }

Capture* capture_of(CUstream stream) {
  context_of(stream);
  return is_built_in(stream) ? nullptr : streams.at(stream).capture.get();
}

// A call that conflicts with captures fails, and spoils them.
template <class Conflicts>
void refuse_if_capturing(CUresult result, std::string_view reason, Conflicts conflicts) {
  bool found = false;
  for (auto& [handle, stream] : streams) {
    if (stream->capture && conflicts(*stream, *stream->capture)) {
      found = stream->capture->invalidated = true;
    }
  }
  if (found) refuse(result, reason);
}

void check_legacy_use(CUstream stream) {
  if (!is_legacy(stream)) return;
  refuse_if_capturing(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                      "the legacy stream is used while a blocking stream captures",
                      [id = current_context().id](const Stream& other, const Capture&) {
                        return other.blocking && other.context_id == id;
                      });
}

void create(CUstream* stream, unsigned flags) {
  const Context& context = current_context();
  required(stream) = streams.add({context.handle, context.id, flags != CU_STREAM_NON_BLOCKING});
}

void destroy(CUstream stream) { streams.remove(stream); }

void get_context(CUstream stream, CUcontext* context) {
  required(context) = context_of(stream).handle;
}

void get_green_context(CUstream stream, CUgreenCtx* green) {
  const Context& context = context_of(stream);
  required(green) = context.is_green() ? reinterpret_cast<CUgreenCtx>(context.handle) : nullptr;
}

void exchange_capture_mode(CUstreamCaptureMode* mode) { std::swap(required(mode), thread_mode); }

void begin_capture(CUstream stream, CUstreamCaptureMode mode) {
  if (is_built_in(stream)) {
    refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "only a created stream can capture");
  }
  if (capture_of(stream) != nullptr) refuse(CUDA_ERROR_ILLEGAL_STATE, "the stream is capturing");
  streams.at(stream).capture = std::make_unique<Capture>(Capture{mode});
}

void end_capture(CUstream stream, CUgraph* graph) {
  required(graph) = nullptr;
  Capture* const active = capture_of(stream);
  if (active == nullptr) refuse(CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing");
  Capture capture = std::move(*active);
  streams.at(stream).capture.reset();
  if (capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
      capture.thread != std::this_thread::get_id()) {
    refuse(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture");
  }
  if (capture.invalidated) refuse(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  *graph = graphs.add(std::move(capture.graph));
}

void instantiate(CUgraphExec* executable, CUgraph graph, unsigned long long /*flags*/) {
  required(executable) = executable_graphs.add(graphs.at(graph));
}

void launch_graph(CUgraphExec executable, CUstream stream) {
  for (const Work& work : executable_graphs.at(executable)) enqueue(stream, work);
}

void destroy_graph(CUgraph graph) { graphs.remove(graph); }
void destroy_executable_graph(CUgraphExec executable) { executable_graphs.remove(executable); }

void create_event(CUevent* event, unsigned flags) {
  current_context();
  required(event) = events.add({.timed = (flags & CU_EVENT_DISABLE_TIMING) == 0});
}

void destroy_event(CUevent event) { events.remove(event); }

void record_event(CUevent event, CUstream stream) {
  events.at(event);
  enqueue(stream, [event] { events.at(event).time = std::chrono::steady_clock::now(); });
}

void get_elapsed_time(float* milliseconds, CUevent start, CUevent end) {
  const auto time_of = [](const Event& event) {
    if (!event.timed || !event.time) refuse(CUDA_ERROR_INVALID_HANDLE, "the event has no time");
    return *event.time;
  };
  const auto elapsed = time_of(events.at(end)) - time_of(events.at(start));
  required(milliseconds) = std::chrono::duration<float, std::milli>(elapsed).count();
}

}  // namespace

Context& context_of(CUstream stream) {
  if (is_built_in(stream)) return current_context();
  const Stream& created = streams.at(stream);
  Context& context = context_at(created.context);
  if (context.id != created.context_id) {
    refuse(CUDA_ERROR_INVALID_HANDLE, "the stream's context has been reset");
  }
  return context;
}

void enqueue(CUstream stream, Work work) {
  check_legacy_use(stream);
  Capture* const capture = capture_of(stream);
  if (capture == nullptr) {
    work();
  } else if (capture->invalidated) {
    refuse(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  } else {
    capture->graph.push_back(std::move(work));
  }
}

void require_no_barring_capture() {
  if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  refuse_if_capturing(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                      "allocating, freeing and loading are barred during a capture",
                      [](const Stream&, const Capture& capture) {
                        if (capture.thread == std::this_thread::get_id()) {
                          return capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED;
                        }
                        return capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                               thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
                      });
}

void synchronize_stream(CUstream stream) {
  check_legacy_use(stream);
  if (Capture* const capture = capture_of(stream)) {
    capture->invalidated = true;
    refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a capturing stream is synchronised");
  }
  ++driver().counts.synchronizations;
}

std::vector<Symbol> stream_symbols() {
  return {
      LOSSRT_SYMBOL(cuStreamCreate, 2000, create),
      LOSSRT_SYMBOL(cuStreamDestroy, 4000, destroy),
      LOSSRT_SYMBOL(cuStreamSynchronize, 2000, synchronize_stream),
      LOSSRT_SYMBOL_UNTIL(cuStreamGetCtx, 9020, 12050, get_context),
      LOSSRT_SYMBOL(cuStreamGetGreenCtx, 12040, get_green_context),
      LOSSRT_SYMBOL(cuThreadExchangeStreamCaptureMode, 10010, exchange_capture_mode),
      LOSSRT_SYMBOL(cuStreamBeginCapture, 10010, begin_capture),
      LOSSRT_SYMBOL(cuStreamEndCapture, 10000, end_capture),
      LOSSRT_SYMBOL(cuGraphInstantiateWithFlags, 11040, instantiate),
      LOSSRT_SYMBOL(cuGraphLaunch, 10000, launch_graph),
      LOSSRT_SYMBOL(cuGraphDestroy, 10000, destroy_graph),
      LOSSRT_SYMBOL(cuGraphExecDestroy, 10000, destroy_executable_graph),
      LOSSRT_SYMBOL(cuEventCreate, 2000, create_event),
      LOSSRT_SYMBOL(cuEventDestroy, 4000, destroy_event),
      LOSSRT_SYMBOL(cuEventRecord, 2000, record_event),
      LOSSRT_SYMBOL(cuEventElapsedTime, 2000, get_elapsed_time),
  };
}

}  // namespace lossrt::simulator

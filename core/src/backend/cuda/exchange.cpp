#include "backend/cuda/exchange.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <vector>

#include "backend/cuda/nccl_member.h"
#include "base/report.h"
#include "plan/devices.h"

namespace candor::detail {

/// The replicas that share a GPU add up their values on the first of them, its leader. The leaders
/// then sum through NCCL, which takes one member from each GPU.
class GpuRing final : public DeviceLink {
 public:
  struct Seat {
    int device_index = 0;
    int leader = 0;
    std::vector<int> followers;
    std::optional<cuda::NcclMember> nccl;  ///< A leader's, if there are several.
    cuda::Stream beside;  ///< For sums that travel while the backward pass goes on.
    cuda::Event filled;
    cuda::Event copied;
    std::vector<cuda::Event> summed;  ///< For each bucket.
    void* values = nullptr;
  };

  explicit GpuRing(std::span<const int> device_indices) : seats(device_indices.size()) {
    std::vector<int> leaders;
    std::vector<int> leaders_gpus;
    for (int i = 0; i < std::ssize(device_indices); ++i) {
      const cuda::DeviceGuard scope(device_indices[i]);
      Seat& seat = seats[i];
      seat.device_index = device_indices[i];
      seat.leader = static_cast<int>(std::ranges::find(device_indices, device_indices[i]) -
                                     device_indices.begin());
      (seat.leader == i ? leaders : seats[seat.leader].followers).push_back(i);
      if (seat.leader == i) leaders_gpus.push_back(device_indices[i]);
      seat.beside = cuda::make_stream();
      seat.filled = cuda::make_event();
      seat.copied = cuda::make_event();
    }
    shares_gpus = leaders.size() < device_indices.size();
    if (leaders.size() == 1) return;
    const cuda::DeviceGuard scope(device_indices.front());
    std::vector<cuda::NcclMember> all = cuda::NcclMember::connect(leaders_gpus);
    for (std::size_t i = 0; i < all.size(); ++i) seats[leaders[i]].nccl = std::move(all[i]);
  }
  GpuRing(const GpuRing&) = delete;
  GpuRing& operator=(const GpuRing&) = delete;

  ~GpuRing() override {
    for (Seat& seat : seats) {
      const cuda::DeviceGuard scope(seat.device_index);
      for (const cuda::Event& sum : seat.summed) {
        if (!is_broken) cudaEventSynchronize(sum.get());  // Or it would be aborted.
      }
      seat = {};
    }
  }

  std::vector<Seat> seats;
  bool shares_gpus = false;
  std::atomic<bool> is_broken = false;
};

std::shared_ptr<DeviceLink> join_gpus(std::span<const int> device_indices) {
  return std::make_shared<GpuRing>(device_indices);
}

namespace cuda {
namespace {

std::size_t bytes_in(const Bucket& bucket) { return bucket.elements * size_of(bucket.dtype); }

class HostExchange final : public Exchange {
 public:
  HostExchange(Device& device, Communicator& communicator, std::span<const Bucket> buckets)
      : device_(device), communicator_(communicator), buckets_(buckets) {}

  void send(int bucket, void* values) override {
    device_.queue().download(values, {communicator_.outbox(bucket), bytes_in(buckets_[bucket])});
    communicator_.send(bucket);
    communicator_.poll();
  }

  void await(int bucket, void* values) override {
    communicator_.await(bucket);
    device_.upload({communicator_.sums(bucket), bytes_in(buckets_[bucket])}, values);
  }

  void close() override {}

 private:
  Device& device_;
  Communicator& communicator_;
  std::span<const Bucket> buckets_;
};

/// A vote is the barrier between the threads, as it also lets them go when one has failed.
class RingExchange final : public Exchange {
 public:
  RingExchange(Device& device, Communicator& communicator, std::span<const Bucket> buckets)
      : gpu_(device.launcher()),
        communicator_(communicator),
        ring_(static_cast<GpuRing&>(*communicator.device_link())),
        own_(ring_.seats[communicator.local_index()]),
        buckets_(buckets),
        // All send those in one order, as NCCL needs, but may place the others anywhere among them.
        overlaps_(!ring_.shares_gpus && std::ranges::all_of(buckets, [](const Bucket& bucket) {
          return bucket.timing == Transfer::Timing::early;
        })) {
    if (ring_.is_broken) {
      fail({.code = "device-failure",
            .message = "an earlier failure has broken the link between these GPUs",
            .fix = "make a new strategy, and load the model in its scope"});
    }
    while (own_.summed.size() < buckets.size()) own_.summed.push_back(make_event());
    communicator_.vote();
  }

  /// A sum that some replica never joins would keep the GPU busy for ever.
  ~RingExchange() override {
    if (is_closed_ || !own_.nccl) return;
    ring_.is_broken = true;
    own_.nccl.reset();
  }

  void send(int bucket, void* values) override {
    if (!overlaps_) return;
    record(own_.filled, gpu_.stream());
    wait_for(own_.filled, own_.beside.get());
    sum_over_gpus(bucket, values, own_.beside.get());
  }

  void await(int bucket, void* values) override {
    if (overlaps_) {
      wait_for(own_.summed[bucket], gpu_.stream());
      return;
    }
    const GpuRing::Seat& leader = ring_.seats[own_.leader];
    own_.values = values;
    record(own_.filled, gpu_.stream());
    communicator_.vote();
    for (const int follower : own_.followers) add(ring_.seats[follower], buckets_[bucket]);
    if (&leader == &own_) sum_over_gpus(bucket, values, gpu_.stream());
    communicator_.vote();
    if (&leader != &own_) copy(leader, bucket);
    communicator_.vote();
    for (const int follower : own_.followers) wait_for(ring_.seats[follower].copied, gpu_.stream());
  }

  void close() override {
    communicator_.vote();
    is_closed_ = true;
  }

 private:
  void add(const GpuRing::Seat& follower, const Bucket& bucket) const {
    wait_for(follower.filled, gpu_.stream());
    const auto add_as = [&]<class T>(T) {
      gpu_.launch(bucket.elements,
                  AddTo<T>{static_cast<T*>(own_.values), static_cast<const T*>(follower.values)});
    };
    if (bucket.dtype == DType::float32) {
      add_as(float{});
    } else {
      add_as(std::int32_t{});
    }
  }

  void sum_over_gpus(int bucket, void* values, cudaStream_t stream) const {
    if (own_.nccl) {
      own_.nccl->sum(values, buckets_[bucket].elements, buckets_[bucket].dtype, stream);
    }
    record(own_.summed[bucket], stream);
  }

  void copy(const GpuRing::Seat& leader, int bucket) const {
    wait_for(leader.summed[bucket], gpu_.stream());
    check(cudaMemcpyAsync(own_.values, leader.values, bytes_in(buckets_[bucket]),
                          cudaMemcpyDeviceToDevice, gpu_.stream()),
          "cudaMemcpyAsync");
    record(own_.copied, gpu_.stream());
  }

  const Launcher& gpu_;
  Communicator& communicator_;
  GpuRing& ring_;
  GpuRing::Seat& own_;
  std::span<const Bucket> buckets_;
  bool overlaps_;
  bool is_closed_ = false;
};

}  // namespace

std::unique_ptr<Exchange> open_exchange(Device& device, Communicator& communicator,
                                        std::span<const Bucket> buckets) {
  if (communicator.device_link() != nullptr) {
    return std::make_unique<RingExchange>(device, communicator, buckets);
  }
  return std::make_unique<HostExchange>(device, communicator, buckets);
}

}  // namespace cuda
}  // namespace candor::detail

#include <span>

#include "backend/cpu/conv/grid.h"
#include "backend/cpu/conv/regions.h"

// In NHWC, a row of a window is one run of memory. So a convolution is a matrix product whose left
// side is read where it lies, and only the weights are packed.

namespace candor::detail::cpu {
namespace {

/// Does a product that has no epilogue, some of its terms at a time.
void multiply_in_blocks(PatchProduct product, void (*multiply)(const PatchProduct&)) {
  std::vector<Run> block;
  std::int64_t terms = 0;
  const auto add_block = [&] {
    product.runs = block.data();
    product.run_count = std::ssize(block);
    multiply(product);
    product.epilogue.addend = product.result;
    block.clear();
    terms = 0;
  };
  for (const Run& run : std::span(product.runs, product.run_count)) {
    Range{0, run.length}.in_blocks(block_terms, [&](Range part) {
      if (terms >= block_terms) add_block();
      block.push_back({run.offset + part.begin, run.row + part.begin, part.size()});
      terms += part.size();
    });
  }
  add_block();
}

class Direct {
 public:
  explicit Direct(const Convolution& convolution)
      : c_(convolution),
        has_long_patches_(c_.has_long_patches()),
        streams_(c_.streams()),
        pixels_(c_.target().without(-1).elements()),
        columns_(c_.target()[-1]),
        loops_(&product_loops(columns_)),
        pairs_(paired_loops(c_)),
        row_unit_(rows_together(c_)),
        depth_(c_.source()[-1] / (pairs_ != nullptr ? 2 : 1)),
        paired_source_(pairs_ != nullptr ? c_.source().elements() / 2 : 0),
        regions_(regions_of(c_.with_source(c_.source().with(-1, depth_)))),
        taps_(taps_in_use()),
        keeps_weights_(c_.infers && std::ssize(taps_) == c_.taps() &&
                       pixels_ <= most_rows_for_keeping),
        grid_(threads_for((terms_of(regions_) + pixels_) * round_up(columns_, loops_->lanes)),
              pixels_, columns_, columns_in_cache(), *loops_),
        packed_(*loops_, c_.taps() * c_.source()[-1], grid_.block_columns()),
        kept_(*loops_, c_.taps() * depth_, columns_) {}

  std::int64_t scratch_floats() const {
    return grid_.parts() * packed_.floats + paired_source_.count();
  }

  /// All columns as panels, so any block of them is laid out as `pack` would have it.
  std::optional<Kernel::Packing> packing() const {
    if (!keeps_weights_) return std::nullopt;
    // The buffer's size tells the depth.
    const std::uint64_t layout = (columns_ << 32) + (c_.taps() << 8) + (loops_->lanes << 2) +
                                 (pairs_ != nullptr ? 2 : 0) + (c_.is_transposed() ? 1 : 0);
    const auto write = [self = *this](const std::byte* weights, std::byte* packed) {
      self.pack_to_keep(reinterpret_cast<const float*>(weights), reinterpret_cast<float*>(packed));
    };
    return Kernel::Packing{layout, {round_up(kept_.floats, 2 * cache_line) * sizeof(float), write}};
  }

  void operator()(Factors io) const {
    if (pairs_ != nullptr) {
      float* paired = io.scratch + grid_.parts() * packed_.floats;
      paired_source_.run([&](int, std::int64_t begin, std::int64_t end) {
        pairs_->pair_neighbours(io.first + 2 * begin, end - begin, paired + begin);
      });
      io.first = paired;
    }
    // Regions take turns, a slab of the batch at a time, so that its borders are still in cache.
    constexpr std::int64_t slab_floats = 65'536;
    const std::int64_t floats = c_.x.elements() + c_.y.elements();
    const std::int64_t chunks = grid_.row_chunks();
    const std::int64_t slabs = regions_.size() == 1 ? 1 : divide_up(floats, slab_floats * chunks);
    const auto own = [&](int part) { return io.scratch + part * packed_.floats; };
    grid_.run(
        [&](int part, Range columns) {
          if (io.packed == nullptr) pack(io.second, columns, own(part));
        },
        [&](int part, Range columns, std::int64_t chunk) {
          const float* packed = io.packed != nullptr ? kept(io, columns.begin) : own(part);
          for (std::int64_t slab = chunk * slabs; slab < (chunk + 1) * slabs; ++slab) {
            for (const Region& region : regions_) {
              const Range pixels = Range{0, region.pixels()}.share(slab, slabs * chunks, row_unit_);
              multiply(io, region, pixels, columns, packed);
            }
          }
        });
  }

 private:
  /// With more, packing the weights anew costs too little to be worth a second copy of them.
  static constexpr std::int64_t most_rows_for_keeping = 1024;

  const float* kept(const Factors& io, std::int64_t column) const {
    return io.packed + divide_up(std::min(column, columns_), kept_.width) * kept_.panel_step;
  }

  /// The pixels after `rows`, on both sides. But kept weights come from main memory, so then the
  /// rows of a block fetch the next between them. A border is too scattered for either.
  std::array<Ahead, 2> wanted_next(const Factors& io, const Region& region, Range rows,
                                   Range columns, std::span<const std::int64_t> patches,
                                   std::span<const std::int64_t> places) const {
    if (region.runs.empty() || 4 * region.pixels() < pixels_) return {};
    if (io.packed != nullptr) {
      const float* start = kept(io, columns.end);
      const std::int64_t floats = kept(io, columns.end + columns.size()) - start;
      return {Ahead{start + floats * rows.begin / region.pixels(),
                    floats * rows.size() / region.pixels()}};
    }
    if (!streams_ || rows.end == region.pixels()) return {};
    return {after(io.first + region.runs.back().offset, patches, rows),
            columns.size() == columns_ ? after(io.result, places, rows) : Ahead()};
  }

  std::vector<std::int64_t> taps_in_use() const {
    std::vector<bool> used(c_.taps());
    for (const Region& region : regions_) {
      for (const Run& run : region.runs) {
        std::fill_n(used.begin() + run.row / depth_, run.length / depth_, true);
      }
    }
    std::vector<std::int64_t> taps;
    for (std::int64_t tap = 0; tap < c_.taps(); ++tap) {
      if (used[tap]) taps.push_back(tap);
    }
    return taps;
  }

  std::int64_t columns_in_cache() const {
    // Tiles copy the patches for each block of columns, and their CPUs have large caches.
    const std::int64_t few = keeps_weights_ ? 8192 : 65'536;
    const std::int64_t cached_weights = is_on_tiles(c_) && !keeps_weights_ ? 262'144 : few;
    const std::int64_t depth = std::max<std::int64_t>(1, std::ssize(taps_) * depth_);
    return divide_up(cached_weights, depth);
  }

  void pack(const float* weights, Range columns, float* packed) const {
    for (const std::int64_t tap : taps_) {
      float* rows = packed + tap * depth_ * packed_.width;
      pack_tap(c_, *loops_, weights, tap, columns, packed_, rows);
      if (pairs_ == nullptr) continue;
      packed_.for_each(columns, rows, [&](Range, float* panel) {
        pairs_->pair_rows({2 * depth_, packed_.width, panel, packed_.width, panel, packed_.width});
      });
    }
  }

  void pack_to_keep(const float* weights, float* all) const {
    std::vector<float> panel(packed_.panel_step);
    kept_.for_each({0, columns_}, all, [&](Range columns, float* to) {
      pack(weights, columns, panel.data());
      std::copy_n(panel.begin(), kept_.panel_step, to);
    });
  }

  void multiply(const Factors& io, const Region& region, Range pixels, Range columns,
                const float* packed) const {
    constexpr std::int64_t most_rows = 4 * whole_rows;
    const std::int64_t at_once = row_unit_ == whole_rows ? most_rows / 2 : most_rows;
    const auto product = pairs_ != nullptr ? pairs_->multiply_patches : loops_->multiply_patches;
    const bool in_blocks = has_long_patches_ && io.epilogue.is_empty();
    std::array<std::int64_t, most_rows> patches;
    std::array<std::int64_t, most_rows> places;
    pixels.in_blocks(at_once, [&](Range rows) {
      region.locate(rows.begin, rows.size(), patches.data(), places.data());
      const auto [ahead, also_ahead] = wanted_next(io, region, rows, columns, patches, places);
      const PatchProduct all{.rows = rows.size(),
                             .columns = columns.size(),
                             .left = io.first,
                             .patches = patches.data(),
                             .runs = region.runs.data(),
                             .run_count = std::ssize(region.runs),
                             .right = (io.packed != nullptr ? kept_ : packed_).at(packed),
                             .result = io.result + columns.begin,
                             .places = places.data(),
                             .epilogue = moved(io.epilogue, columns.begin, columns.begin),
                             .ahead = ahead,
                             .also_ahead = also_ahead};
      if (in_blocks) return multiply_in_blocks(all, product);
      product(all);
    });
  }

  Convolution c_;
  bool has_long_patches_;
  bool streams_;
  std::int64_t pixels_;
  std::int64_t columns_;
  const ProductLoops* loops_;
  const PairLoops* pairs_;
  std::int64_t row_unit_;
  std::int64_t depth_;  ///< The channels of the source, or their pairs.
  Partition paired_source_;
  std::vector<Region> regions_;
  std::vector<std::int64_t> taps_;
  bool keeps_weights_;
  Grid grid_;
  PanelLayout packed_;  ///< With room for the weights before they are paired.
  PanelLayout kept_;
};

}  // namespace

Algorithm direct(const Convolution& convolution) {
  const Direct algorithm(convolution);
  return {algorithm, algorithm.scratch_floats(),
          paired_loops(convolution) != nullptr ? "direct, bfloat16" : "direct",
          algorithm.packing()};
}

}  // namespace candor::detail::cpu

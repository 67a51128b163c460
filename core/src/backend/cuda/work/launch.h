#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <utility>
#include <variant>

#include "backend/cuda/work/attention.h"
#include "backend/cuda/work/copies.h"
#include "backend/cuda/work/formulas.h"
#include "backend/cuda/work/pooling.h"
#include "backend/cuda/work/recurrence.h"
#include "backend/cuda/work/row_norm.h"
#include "backend/cuda/work/scans.h"

namespace candor::detail::cuda {

template <class... Kinds>
struct List {
  using AnyOne = std::variant<Kinds...>;

  template <class... More>
  List<Kinds..., More...> operator+(List<More...>) const;
};

template <class... Rule>
using Folds = List<Teams<Fold<Rule>>..., Teams<Gathered<Rule>>...>;

template <class... T>
using ForNumbers =
    decltype(List<Map<T>..., RunningTotals<T>...>() + Folds<Sum<T>..., Extreme<T>...>());

template <class... T>
using ForFloats = List<Updates<T>..., Scatter<T>..., Teams<Softmax<T>>...>;

template <class... T>
using ForSizes = List<StridedCopy<T>..., Gather<T>...>;

template <std::size_t... shape>
List<ProductsInTiles<Deep::neither, shape>..., ProductsInTiles<Deep::left, shape>...,
     ProductsInTiles<Deep::both, shape>...>
    for_tiles(std::index_sequence<shape...>);

/// All of our own kernels.
using Work =
    decltype(List<Copies, Literals, StridedCopy<float, Bfloat16>, MakeKeys, MergeRuns,
                  SortedPositions, FirstOccurrences, FiniteChecks, AddTo<float>,
                  AddTo<std::int32_t>, Iota, Draws, Finish, NormGradient, Pool, Unpool, CellStep,
                  CellStepGradient, Teams<RowNorm>, Teams<RowNormGradient>,
                  Teams<AttentionRows>>() +
             Folds<Moments, GradientSums, RowNormSums, FirstOutside, Bounds>() +
             ForNumbers<float, double, std::int32_t, std::int64_t>() + ForFloats<float, double>() +
             ForSizes<std::uint8_t, std::uint16_t, float, double>() +
             for_tiles(std::make_index_sequence<tile_shapes.size()>()))::AnyOne;
static_assert(sizeof(Work) < 4096, "a kernel's arguments are limited");

/// Whether a kernel on the current GPU can be readied while the one before it runs.
bool can_launch_early();

/// Does `count` items or blocks, of which there is at least one, in any order.
[[nodiscard]] cudaError_t launch_on(cudaStream_t stream, std::int64_t count, const Work& work,
                                    bool early);

}  // namespace candor::detail::cuda

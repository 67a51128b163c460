#pragma once

#include "candor/augment.h"
#include "candor/layer.h"

// In training, each does what its function in augment.h does, and in inference nothing. They take a
// batch of images, and give floats. Given {images, masks}, they give both. A seed gives a layer a
// stream of its own; each call still draws anew.

namespace candor {

struct AugmentationOptions {
  Seed seed{};
  std::string name{};
};

/// Mirrors each image of (batch, height, width, channels), with a chance of one half for each axis.
struct RandomFlip : Layer {
  explicit RandomFlip(Flip mode = Flip::horizontal_and_vertical,
                      const AugmentationOptions& options = {},
                      Location where = Location::current());
};

/// A random window of each image, as (batch, height, width, channels). So that the size is the
/// same, in inference it resizes the largest central window of these proportions.
struct RandomCrop : Layer {
  RandomCrop(std::int64_t height, std::int64_t width, const AugmentationOptions& options = {},
             Location where = Location::current());
};

struct RandomWarpOptions {
  FillMode fill_mode = FillMode::reflect;
  Interpolation interpolation = Interpolation::bilinear;
  Seed seed{};
  double fill_value = 0;
  std::optional<double> mask_fill_value{};
  std::string name{};
};

/// Turns each image of (batch, height, width, channels) by a random share of a full turn: see
/// random_rotation.
struct RandomRotation : Layer {
  explicit RandomRotation(const RandomFactor& factor, const RandomWarpOptions& options = {},
                          Location where = Location::current());
};

/// Zooms each image of (batch, height, width, channels) about its centre: see random_zoom.
struct RandomZoom : Layer {
  explicit RandomZoom(const RandomFactor& height_factor, const RandomFactor& width_factor = {},
                      const RandomWarpOptions& options = {}, Location where = Location::current());
};

/// Shifts each image of (batch, height, width, channels) by random shares of its height and width:
/// see random_translation.
struct RandomTranslation : Layer {
  RandomTranslation(const RandomFactor& height_factor, const RandomFactor& width_factor,
                    const RandomWarpOptions& options = {}, Location where = Location::current());
};

struct RandomColorOptions {
  PixelRange value_range{};
  Seed seed{};
  std::string name{};
};

/// x + f * the value range, with f drawn for each image of (batch, height, width, channels): see
/// random_brightness.
struct RandomBrightness : Layer {
  explicit RandomBrightness(const RandomFactor& factor, const RandomColorOptions& options = {},
                            Location where = Location::current());
};

/// mean + f * (x - mean), with f drawn for each image of (batch, height, width, channels): see
/// random_contrast.
struct RandomContrast : Layer {
  explicit RandomContrast(const RandomFactor& factor, const RandomColorOptions& options = {},
                          Location where = Location::current());
};

struct RandomColorJitterOptions {
  PixelRange value_range{};
  RandomFactor brightness_factor{};
  RandomFactor contrast_factor{};
  RandomFactor saturation_factor{};
  RandomFactor hue_factor{};
  Seed seed{};
  std::string name{};
};

/// Changes the brightness, contrast, saturation and hue of (batch, height, width, 3) at random.
struct RandomColorJitter : Layer {
  explicit RandomColorJitter(const RandomColorJitterOptions& options,
                             Location where = Location::current());
};

struct RandomErasingOptions {
  RandomFactor factor = 1;
  RandomFactor scale{0.02, 0.33};
  std::optional<double> fill_value{};
  PixelRange value_range{};
  Seed seed{};
  std::string name{};
};

/// Overwrites a random rectangle of each image of (batch, height, width, channels): see
/// random_erasing.
struct RandomErasing : Layer {
  explicit RandomErasing(const RandomErasingOptions& options = {},
                         Location where = Location::current());
};

// These two take {images, labels}. A model is not given its labels, so they belong in a train_step.

/// w * an example + (1 - w) * another, for images and labels alike, with w from Beta(alpha, alpha).
struct MixUp : Layer {
  explicit MixUp(double alpha = 0.2, const AugmentationOptions& options = {},
                 Location where = Location::current());
};

/// Pastes a rectangle of another image into each of (batch, height, width, channels), and mixes
/// their labels, (batch, classes), by area.
struct CutMix : Layer {
  explicit CutMix(const RandomFactor& factor = 1, const AugmentationOptions& options = {},
                  Location where = Location::current());
};

}  // namespace candor

#include "candor/pretrained.h"

#include <array>
#include <filesystem>
#include <utility>

#include "adapters.h"
#include "allocation_failure.h"
#include "architecture.h"
#include "base/atomic_file.h"
#include "base/paths.h"
#include "base/report.h"
#include "hub.h"
#include "json.h"
#include "storage/config_json.h"
#include "strategy_access.h"
#include "transformers/builder.h"

namespace candor {

using namespace detail;

struct detail::Pretrained {
  Model model;
  std::vector<std::string> labels;
  nlohmann::json config;
  nlohmann::json preprocessing;
  std::vector<CheckpointWeight> weights;
  Record<Tensor> pooler;       ///< A model with no head keeps it, only to write it back.
  std::size_t omitted_prefix;  ///< And writes its tensors' names without these many letters.
};

namespace {

constexpr std::array pretrained_tasks{PretrainedTask::features,
                                      PretrainedTask::classification,
                                      PretrainedTask::token_classification,
                                      PretrainedTask::question_answering,
                                      PretrainedTask::masked_lm,
                                      PretrainedTask::causal_lm};

bool has_labels(PretrainedTask task) {
  return task == PretrainedTask::classification || task == PretrainedTask::token_classification;
}

[[noreturn]] void reject_pretrained_options(std::string message, const char* fix) {
  fail({.code = "invalid-argument", .message = std::move(message), .fix = fix});
}

/// Nothing, for a head that Candor lacks.
std::optional<PretrainedTask> stored_task(const ModelFamily& family,
                                          const ModelSettings& settings) {
  const nlohmann::json classes = settings.find("architectures");
  if (classes.empty()) return PretrainedTask::features;
  for (const PretrainedTask task : pretrained_tasks) {
    const std::optional<std::string> name = family.architecture(task);
    if (name && classes.is_array() && classes.front() == *name) return task;
  }
  return std::nullopt;
}

PretrainedTask chosen_task(const ModelFamily& family, const ModelSettings& settings,
                           const PretrainedOptions& options) {
  std::optional<PretrainedTask> task = options.task ? options.task : stored_task(family, settings);
  if (!options.task && !options.labels.empty() && task != PretrainedTask::token_classification) {
    task = PretrainedTask::classification;
  }
  if (task && family.architecture(*task)) return *task;
  std::vector<std::string> known;
  for (const PretrainedTask each : pretrained_tasks) {
    if (const auto name = family.architecture(each)) known.push_back(*name);
  }
  fail({.code = "not-convertible",
        .message = task ? fmt::format("a {} model has no head for this task", family.name)
                        : fmt::format("Candor lacks the head of {}",
                                      dump_json(settings.find("architectures"))),
        .facts = {"it has " + list_of(known)},
        .fix = "choose one of those with .task; with PretrainedTask::features, add a head of your "
               "own"});
}

void check_pretrained_options(const ModelFamily& family, PretrainedTask task,
                              const PretrainedOptions& options) {
  if (!options.labels.empty() && !has_labels(task)) {
    reject_pretrained_options("there are labels, but the task is no classification",
                              "leave out .labels or .task");
  }
  if (options.token_type_ids && family.body.token_types.empty()) {
    reject_pretrained_options(fmt::format("a {} model has no token types", family.name),
                              "leave out .token_type_ids");
  }
  if (options.attention_mask && family.kind == FamilyKind::vision) {
    reject_pretrained_options("images have no padding", "leave out .attention_mask");
  }
}

std::vector<std::string> stored_labels(const ModelSettings& settings) {
  const nlohmann::json names = settings.find("id2label");
  std::vector<std::string> labels(names.empty() ? settings.size("num_labels", 2, 1 << 20)
                                                : std::ssize(names));
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const std::string id = std::to_string(i);
    if (!names.empty() && !(names.contains(id) && names[id].is_string())) {
      settings.reject("id2label", "a name for each number from 0");
    }
    labels[i] = names.empty() ? "LABEL_" + id : names[id].get<std::string>();
  }
  return labels;
}

/// The settings as they are to be saved.
nlohmann::json config_for(const ModelSettings& settings, const std::string& architecture,
                          const std::vector<std::string>& new_labels) {
  nlohmann::json config = settings.values();
  config["architectures"] = nlohmann::json::array({architecture});
  config["dtype"] = "float32";
  if (config.contains("torch_dtype")) config["torch_dtype"] = "float32";
  if (new_labels.empty()) return config;
  for (const char* key : {"id2label", "label2id", "num_labels", "_num_labels", "problem_type"}) {
    config.erase(key);
  }
  for (std::size_t i = 0; i < new_labels.size(); ++i) {
    config["id2label"][std::to_string(i)] = new_labels[i];
    config["label2id"][new_labels[i]] = i;
  }
  return config;
}

/// What a config.json and the user ask for, checked before any weights are fetched.
class PretrainedRequest {
 public:
  PretrainedRequest(ModelSettings settings, const PretrainedOptions& options)
      : settings_(std::move(settings)),
        options_(options),
        family_(family_of(settings_)),
        design_(design_of(family_, settings_)),
        task_(chosen_task(family_, settings_, options)) {
    check_pretrained_options(family_, task_, options);
    if (task_ == PretrainedTask::masked_lm) settings_.require("tie_word_embeddings", true);
    settings_.reject_refused();
  }

  Pretrained with_random_weights() const {
    std::optional<WeightBudget> none;
    return build({}, true, none);
  }

  Pretrained with_weights_of(const std::string& source) const {
    const bool is_other_task = task_ != stored_task(family_, settings_);
    if (has_labels(task_) && is_other_task && options_.labels.empty()) {
      reject_pretrained_options(fmt::format("'{}' has no classifier for this task", source),
                                "name the classes of a new one in .labels");
    }
    const bool is_new =
        !options_.labels.empty() || (task_ == PretrainedTask::question_answering && is_other_task);
    const nlohmann::json preprocessing = preprocessing_of(source);
    Checkpoint files(source, family_.prefix);
    Pretrained made = build_within(files, preprocessing, is_new);
    const Record<Tensor> pooler = files.load(made.weights);
    if (task_ == PretrainedTask::features) made.pooler = pooler;
    return made;
  }

 private:
  nlohmann::json preprocessing_of(const std::string& source) const {
    if (family_.kind != FamilyKind::vision || !options_.include_preprocessing) return {};
    if (const auto path = find_hub_file(source, "preprocessor_config.json")) {
      return read_json_object(*path);
    }
    fail({.code = "file-missing",
          .message = fmt::format(
              "preprocessor_config.json of '{}', which says how to scale the pixels, was not found",
              source),
          .fix = "set .include_preprocessing = false, and scale them yourself"});
  }

  /// So that a config cannot take much more memory than its files. The slack lets the tensors that
  /// are missing be named.
  Pretrained build_within(const Checkpoint& files, const nlohmann::json& preprocessing,
                          bool is_new) const try {
    std::optional<WeightBudget> budget(std::in_place, 2 * files.count_values(),
                                       WeightBudget::Start::zeros);
    return build(preprocessing, is_new, budget);
  } catch (const Error& error) {
    if (error.code() != "weight-mismatch") throw;
    files.reject(
        {fmt::format("the config calls for more than twice the {} values that the files hold",
                     files.count_values())});
  }

  Pretrained build(const nlohmann::json& preprocessing, bool is_new,
                   std::optional<WeightBudget>& budget) const {
    TransformerBuilder builder(family_, design_);
    family_.kind == FamilyKind::vision ? builder.embed_image(preprocessing)
                                       : builder.embed_text(options_);
    builder.add_blocks();
    if (is_new) budget.reset();  // The head's weights then come from their initializers.
    const bool has_stored_labels = has_labels(task_) && options_.labels.empty();
    const std::vector<std::string> labels =
        has_stored_labels ? stored_labels(settings_) : options_.labels;
    const Model model = builder.head(task_, std::ssize(labels), is_new);
    LayerAccess::state(model).origin->name = family_.name;  // For summaries and weights' paths.
    return {
        .model = model,
        .labels = labels,
        .config = config_for(settings_, family_.architecture(task_).value_or(""), options_.labels),
        .preprocessing = preprocessing,
        .weights = builder.weights(),
        .pooler = {},
        .omitted_prefix = task_ == PretrainedTask::features ? family_.prefix.size() : 0};
  }

  ModelSettings settings_;
  const PretrainedOptions& options_;
  const ModelFamily& family_;
  TransformerDesign design_;
  PretrainedTask task_;
};

std::shared_ptr<const Pretrained> load_pretrained(const std::string& source,
                                                  const PretrainedOptions& options,
                                                  Location where) {
  const EntryScope scope("PretrainedModel", where);
  refuse_inside_run("PretrainedModel");
  return catching_bad_alloc([&] {
    ModelSettings settings(read_json_object(hub_file(source, "config.json")),
                           fmt::format("the config.json of '{}'", source));
    return std::make_shared<const Pretrained>(
        PretrainedRequest(std::move(settings), options).with_weights_of(source));
  });
}

}  // namespace

PretrainedModel::PretrainedModel(std::shared_ptr<const Pretrained> parts)
    : Model(parts->model), parts_(std::move(parts)) {}

PretrainedModel::PretrainedModel(const std::string& source, const PretrainedOptions& options,
                                 Location where)
    : PretrainedModel(load_pretrained(source, options, where)) {}

PretrainedModel PretrainedModel::from_config(const Config& config, const PretrainedOptions& options,
                                             Location where) {
  const EntryScope scope("PretrainedModel", where);
  const PretrainedRequest request({json_of(config), "the config"}, options);
  return PretrainedModel(std::make_shared<const Pretrained>(request.with_random_weights()));
}

const std::vector<std::string>& PretrainedModel::labels() const { return parts_->labels; }

void PretrainedModel::save_pretrained(const std::string& folder, Location where) const {
  const EntryScope scope("save_pretrained", where);
  catching_bad_alloc([&] {
    refuse_inside_run("save_pretrained");
    refuse_adapters(*this, "transformers");
    if (!strategy().is_chief()) return;
    const std::string config = dump_json(parts_->config);
    TensorFile file{{}, {{"format", "pt"}}};
    for (const CheckpointWeight& weight : parts_->weights) {
      file.tensors.entry(weight.name.substr(parts_->omitted_prefix)) = weight.stored_value();
    }
    for (const auto& [name, tensor] : parts_->pooler) {
      file.tensors.entry(name.substr(parts_->omitted_prefix)) = tensor;
    }
    write_tensor_file(path_in(folder, "model.safetensors"), file);
    write_atomically(path_in(folder, "config.json"), config);
    if (parts_->preprocessing.is_null()) return;
    write_atomically(path_in(folder, "preprocessor_config.json"), dump_json(parts_->preprocessing));
  });
}

}  // namespace candor

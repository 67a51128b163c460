#include "hub.h"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string_view>

#include "base/atomic_file.h"
#include "base/paths.h"
#include "base/report.h"
#include "download.h"
#include "download_bar.h"
#include "hub_settings.h"
#include "json.h"
#include "tensor_file.h"

namespace candor::detail {
namespace {

/// Names go into paths and URLs, so they must not be able to lead anywhere else.
bool is_plain_name(std::string_view name) {
  return !name.empty() && name[0] != '.' && std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  });
}

void check_model_name(const std::string& model) {
  const std::size_t slash = model.find('/');
  if (slash != std::string::npos && is_plain_name(model.substr(0, slash)) &&
      is_plain_name(model.substr(slash + 1))) {
    return;
  }
  fail(
      {.code = "invalid-argument",
       .message = fmt::format("'{}' is neither a model on the hub nor a folder", model),
       .fix =
           "give a name with its owner, such as \"timm/resnet50.a1_in1k\", or a path that exists"});
}

void check_file_name(const std::string& name) {
  if (is_plain_name(name)) return;
  fail({.code = "file-damaged",
        .message = fmt::format("'{}' is not the name of a file in the model's own folder", name),
        .fix = "use a whole, unchanged copy of the model"});
}

bool is_commit_hash(std::string_view text) {
  return text.size() == 40 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool is_local_source(const std::string& source) {
  std::error_code ignored;
  return is_directory(path_of(source), ignored);
}

std::optional<std::string> if_present(const std::string& file) {
  std::error_code ignored;
  return exists(path_of(file), ignored) ? std::optional(file) : std::nullopt;
}

/// One model's folder, laid out as the hub's own client does, so that its downloads are found too.
class CachedModel {
 public:
  CachedModel(const std::string& cache, std::string model) {
    check_model_name(model);
    folder_ = path_in(cache, "models--" + model.replace(model.find('/'), 1, "--"));
    std::string commit;
    std::ifstream(path_of(reference())) >> commit;
    if (is_commit_hash(commit)) revision_ = commit;
  }

  /// That of the first file that was fetched, so that all the files belong together.
  const std::string& revision() const { return revision_; }
  std::string file(const std::string& name) const {
    return path_in(folder_, fmt::format("snapshots/{}/{}", revision_, name));
  }
  std::string draft(const std::string& name) const {
    return path_in(folder_, fmt::format("blobs/{}.{}.partial", revision_, name));
  }

  /// A mirror may not say which commit it has served.
  std::string store(PartialFile& whole, const std::string& name, std::string_view commit) {
    if (is_commit_hash(commit)) revision_ = commit;
    whole.publish(file(name));
    if (is_commit_hash(commit)) write_atomically(reference(), commit);
    return file(name);
  }

  void require_writable() const { check_writable(reference()); }

 private:
  std::string reference() const { return path_in(folder_, "refs/main"); }

  std::string folder_;
  std::string revision_ = "main";
};

[[noreturn]] void reject_download(const std::string& model, const std::string& url,
                                  const HttpResponse& response) {
  const char* advice =
      "try again; on a slow line raise HF_HUB_DOWNLOAD_TIMEOUT, or fetch the file "
      "another way and give its path";
  if (response.status == 401 || response.status == 403) {
    advice =
        "check the name; for a private or gated model, set HF_TOKEN to a token that can read it";
  } else if (response.status == 404) {
    advice =
        "check the name, and that the model has this file; if the file is newer than what is "
        "in the cache, delete the model's folder there";
  } else if (response.status == 429) {
    advice =
        "the hub has had too many requests: wait some minutes, or set HF_TOKEN, which raises "
        "the limit";
  }
  fail({.code = "download-failed",
        .message = fmt::format("'{}' could not be downloaded: {}", model,
                               response.failure.empty()
                                   ? fmt::format("the server answered {}", response.status)
                                   : response.failure),
        .facts = {"from " + url},
        .fix = advice});
}

/// A proxy's login page, or a cut that HTTP cannot see, must not stay in the cache.
void check_download(PartialFile& file, const std::string& url) try {
  if (url.ends_with(".safetensors")) {
    const TensorReader checked{ByteReader(file.path())};
  } else if (url.ends_with(".json") && parse_json(read_whole_file(file.path())).is_discarded()) {
    fail({.code = "file-damaged",
          .message = "what was downloaded is not JSON",
          .fix = "try again, and check that no proxy answers in the hub's place"});
  }
} catch (const Error& error) {
  file.clear();
  Diagnostic finding = error.diagnostics().front();
  if (finding.code == "file-format") {
    finding.code = "file-damaged";  // It is not what was asked for.
  }
  finding.facts.push_back("from " + url);
  fail(std::move(finding));
}

std::optional<std::string> fetch_from_hub(const std::string& model, const std::string& name,
                                          const HubSettings& hub, bool is_required) {
  CachedModel cached(hub.cache, model);
  cached.require_writable();
  PartialFile draft(cached.draft(name));
  // Another process may have fetched it while this one waited for the draft.
  if (std::optional<std::string> path = local_hub_file(model, name)) return path;
  if (!is_commit_hash(cached.revision())) draft.clear();  // A branch may have moved on.

  const std::string url =
      fmt::format("{}/{}/resolve/{}/{}", hub.endpoint, model, cached.revision(), name);
  DownloadBar bar(std::cerr, model);
  HttpRequest request{.url = url, .token = hub.token, .timeout_seconds = hub.timeout_seconds};
  if (hub.shows_progress) {
    request.on_progress = [&](std::int64_t done, std::int64_t total) { bar.show(done, total); };
  }
  HttpResponse response = download(request, draft);
  if (response.status == 404 && !is_required) return std::nullopt;
  if (!response.failure.empty() || !response.has_content()) reject_download(model, url, response);
  check_download(draft, url);
  return cached.store(draft, name, response.headers["x-repo-commit"]);
}

}  // namespace

std::optional<std::string> local_hub_file(const std::string& source, const std::string& name) {
  check_file_name(name);
  if (is_local_source(source)) return if_present(path_in(source, name));
  return if_present(CachedModel(HubSettings::from_environment().cache, source).file(name));
}

std::optional<std::string> find_hub_file(const std::string& source, const std::string& name) {
  std::optional<std::string> path = local_hub_file(source, name);
  if (path || is_local_source(source)) return path;
  const HubSettings hub = HubSettings::from_environment();
  return hub.offline ? std::nullopt : fetch_from_hub(source, name, hub, false);
}

std::string hub_file(const std::string& source, const std::string& name) {
  if (const std::optional<std::string> path = local_hub_file(source, name)) return *path;
  if (is_local_source(source)) {
    fail({.code = "file-missing",
          .message = fmt::format("the folder '{}' has no {}", source, name),
          .fix = "give a folder that save_pretrained has written"});
  }
  const HubSettings hub = HubSettings::from_environment();
  if (hub.offline) {
    fail({.code = "download-failed",
          .message = fmt::format(
              "{} of '{}' is not in the cache, and HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE is set",
              name, source),
          .facts = {fmt::format("the cache is '{}'", hub.cache)},
          .fix = "run once without it, or give the path of a copy"});
  }
  return fetch_from_hub(source, name, hub, true).value_or("");
}

Record<Tensor> load_from_hub(const std::string& source) {
  return read_tensor_file(hub_file(source, "model.safetensors")).tensors;
}

}  // namespace candor::detail

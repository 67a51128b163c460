#include "hub.h"

#include <candor/safetensors.h>

#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>

#include "download_bar.h"
#include "hub_settings.h"
#include "mock_server.h"
#include "support/support.h"

namespace candor::test {
namespace {

/// Each test has a hub of its own, which serves one model, and an empty cache.
class Hub : public ::testing::Test {
 protected:
  Hub() {
    for (const char* name : {"HF_HUB_CACHE", "HF_TOKEN", "HF_HUB_OFFLINE"}) set(name, "");
    set("HF_HOME", home.path());
    set("HF_HUB_DOWNLOAD_TIMEOUT", "60");
    set("no_proxy", "127.0.0.1");
    serve({});

    const std::string file = home.path() / "served.safetensors";
    save_safetensors(file, {{"w", Tensor({1.0, 2.0}, {2})}});
    weights.assign(std::istreambuf_iterator<char>(std::ifstream(file).rdbuf()), {});
  }

  ~Hub() override {
    for (const auto& [name, value] : environment_) {
      value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
    }
  }

  void set(const char* name, const std::string& value) {
    const char* old = std::getenv(name);
    environment_.emplace(name, old != nullptr ? std::optional<std::string>(old) : std::nullopt);
    setenv(name, value.c_str(), 1);
  }

  void serve(std::vector<std::string> replies) {
    server = std::make_unique<MockServer>(std::move(replies));
    set("HF_ENDPOINT", server->url() + "/");
  }

  static std::string reply(const std::string& head, const std::string& body = {}) {
    return "HTTP/1.1 " + head +
           "\r\nConnection: close\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" +
           body;
  }

  static void expect_weights() { expect_values(detail::load_from_hub("owner/net")["w"], {1, 2}); }

  static std::string failure(const std::string& model = "owner/net") {
    return to_string(errors_of([&] { detail::load_from_hub(model); }).at(0));
  }

  const TemporaryFolder home;
  const std::filesystem::path folder = home.path() / "hub/models--owner--net";
  const std::string commit = std::string(40, 'a');
  std::string weights;
  std::unique_ptr<MockServer> server;

 private:
  std::map<std::string, std::optional<std::string>> environment_;
};

using ::testing::AllOf;

TEST_F(Hub, ReadsTheEnvironmentAsItsOwnClientDoes) {
  const auto settings = detail::HubSettings::from_environment;
  set("HOME", "/me");
  set("HF_HOME", "");
  set("XDG_CACHE_HOME", "");
  EXPECT_EQ(settings().cache, "/me/.cache/huggingface/hub");
  set("XDG_CACHE_HOME", "/caches");
  EXPECT_EQ(settings().cache, "/caches/huggingface/hub");
  set("HF_HOME", "~/hf");
  EXPECT_EQ(settings().cache, "/me/hf/hub");
  set("HF_HUB_CACHE", "/models");
  EXPECT_EQ(settings().cache, "/models");

  set("HF_HUB_OFFLINE", "0");
  EXPECT_FALSE(settings().offline);
  set("HF_HUB_OFFLINE", "Yes");
  EXPECT_TRUE(settings().offline);
  set("HF_HUB_DOWNLOAD_TIMEOUT", "soon");
  EXPECT_THAT(failure(), HasSubstr("HF_HUB_DOWNLOAD_TIMEOUT is 'soon'"));
}

TEST_F(Hub, RejectsNamesThatLeadElsewhere) {
  for (const char* name : {"net", "../net", "owner/..", "a/b/c", "/net", "owner/net?x"}) {
    EXPECT_THAT(failure(name), HasSubstr("invalid-argument")) << name;
  }
}

TEST_F(Hub, OfflineUsesOnlyTheCacheThatItsOwnClientFilled) {
  serve({reply("200 OK", weights)});
  set("HF_HUB_OFFLINE", "1");
  EXPECT_THAT(failure(), AllOf(HasSubstr("download-failed"), HasSubstr("HF_HUB_OFFLINE")));

  create_directories(folder / "refs");
  std::ofstream(folder / "refs/main") << commit;
  create_directories(folder / "snapshots" / commit);
  create_symlink(home.write("blob", weights), folder / "snapshots" / commit / "model.safetensors");
  expect_weights();
  EXPECT_THAT(server->requests(), ElementsAre());
}

#if CANDOR_CURL

TEST_F(Hub, DownloadsOnce) {
  serve({reply("200 OK", weights), reply("500 Asked Twice")});
  expect_weights();
  expect_weights();
  EXPECT_THAT(server->requests(),
              ElementsAre(AllOf(HasSubstr("GET /owner/net/resolve/main/model.safetensors "),
                                Not(HasSubstr("Authorization")))));
}

TEST_F(Hub, FollowsRedirectsButKeepsTheTokenAtHome) {
  const MockServer storage({reply("200 OK", weights)});
  serve({reply("307 Renamed\r\nLocation: /owner/new"),
         reply("302 Found\r\nX-Repo-Commit: " + commit + "\r\nLocation: " + storage.url())});
  set("HF_TOKEN", "secret\n");
  expect_weights();
  const auto authorized = HasSubstr("Authorization: Bearer secret\r\n");
  EXPECT_THAT(server->requests(), ElementsAre(authorized, authorized));
  EXPECT_THAT(storage.requests(), ElementsAre(Not(HasSubstr("secret"))));
  EXPECT_TRUE(exists(folder / "snapshots" / commit / "model.safetensors"));
  set("HF_HUB_OFFLINE", "1");
  expect_weights();
}

TEST_F(Hub, SaysWhyItWasRefused) {
  serve({reply("404 Not Found", "no"), reply("401 Unauthorized", "no")});
  EXPECT_THAT(failure(), AllOf(HasSubstr("download-failed"), HasSubstr("answered 404"),
                               HasSubstr(server->url() + "/owner/net")));
  EXPECT_THAT(failure(), HasSubstr("HF_TOKEN"));
}

TEST_F(Hub, KeepsNothingThatIsNotWhole) {
  const std::string whole = reply("200 OK", weights);
  const std::string unmeasured = "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n" + weights;
  serve({whole.substr(0, whole.size() - 4), unmeasured.substr(0, unmeasured.size() - 4),
         reply("200 OK", "<html>Please log in</html>"), whole});
  EXPECT_THAT(failure(), HasSubstr("download-failed"));
  EXPECT_THAT(failure(), HasSubstr("cut short"));
  EXPECT_THAT(failure(), HasSubstr("not a safetensors file"));
  EXPECT_FALSE(exists(folder / "snapshots"));
  expect_weights();
}

TEST_F(Hub, GivesUpOnASilentServer) {
  serve({""});
  set("HF_HUB_DOWNLOAD_TIMEOUT", "1");
  EXPECT_THAT(failure(), AllOf(HasSubstr("download-failed"), HasSubstr("too slow")));
}

#else

TEST_F(Hub, SaysHowToTurnDownloadsOn) {
  EXPECT_THAT(failure(), AllOf(HasSubstr("not-in-build"), HasSubstr("-DCANDOR_CURL=ON"),
                               HasSubstr("libcurl4-openssl-dev")));
}

#endif

TEST(DownloadBar, DrawsOnlyChangesAndErasesItself) {
  std::ostringstream terminal;
  {
    detail::DownloadBar bar(terminal, "net");
    bar.show(0, 0);
    bar.show(10'000'000, 40'000'000);
    bar.show(10'000'001, 40'000'000);
  }
  EXPECT_EQ(terminal.str(), "\rnet 0 MB\033[K\rnet [=====               ] 10/40 MB\033[K\r\033[K");
}

}  // namespace
}  // namespace candor::test

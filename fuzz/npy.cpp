#include <fmt/format.h>

#include "candor/readers.h"
#include "fuzz.h"

namespace candor::fuzz {

std::vector<std::string> seeds() {
  std::vector<std::string> files;
  for (const std::string type :
       {"|b1", "|u1", "|i1", "<u2", ">i2", "<u4", ">i4", ">u8", "<i8", "<f2", ">f4", "<f8"}) {
    for (const char version : {1, 2, 3}) {
      const std::string header =
          fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': (2, 1, 3), }}\n", type,
                      version == 2 ? "True" : "False");
      std::string file = "\x93NUMPY";
      file += {version, 0, static_cast<char>(header.size())};
      file.append(version == 1 ? 1 : 3, '\0').append(header).append(6 * (type[2] - '0'), '\0');
      files.push_back(file);
    }
  }
  return files;
}

void parse(const Trial& input) { load_npy(input.path).to_vector(); }

}  // namespace candor::fuzz
